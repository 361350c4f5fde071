"""Every limit, against one real server that cannot grow much."""

import resource
import sys

import orjson
import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kith.domain.json_values import count_values
from tests.harness.client import ok
from tests.harness.oversized import BATCH, IMPORT, INES, MB, OVERSIZED, SAVE, body, fields, upload
from tests.harness.processes import Deployment
from tests.harness.workbooks import NAME_ROW, workbook

# The cap counts what is reserved. orjson reserves twelve times the size of a body, and touches little of that.
MARGIN = 512 * MB


@pytest.fixture(scope="module")
def capped(databases, tmp_path_factory):
    if sys.platform != "linux":
        pytest.skip("Only Linux caps another process's memory")
    folder = tmp_path_factory.mktemp("limits")
    with databases.migrated() as url, Deployment(folder, KITH_DATABASE_URL=url) as kith:
        warm = kith.serve().scope("warm")
        warm.save(**INES, content="Ines prefers yearly invoices.")
        ok(warm.post(IMPORT, params={"dryRun": True}, **upload(workbook())))
        cap = psutil.Process(kith.server.popen.pid).memory_info().data + MARGIN
        resource.prlimit(kith.server.popen.pid, resource.RLIMIT_DATA, (cap, cap))
        yield kith.api


@pytest.mark.parametrize("name", OVERSIZED)
def test_too_much_is_refused_by_name_and_leaves_nothing(capped, name):
    case, scopes = OVERSIZED[name], capped.read("/v1/scopes")
    response = capped.scope("refused").post(case.path, **case.build())
    assert (response.status_code, case.names in response.json()["detail"]) == (case.status, True), (
        response.text
    )
    assert len(response.content) < 10_000
    # A write that is stored makes its scope.
    assert capped.read("/v1/scopes") == scopes


def test_refused_bodies_do_not_pile_up(capped):
    request = body(INES | {"unknown": "x" * 19 * MB})
    assert {capped.post(SAVE, **request).status_code for _ in range(16)} == {422}


def test_one_costly_item_fails_alone(capped):
    costly, sound = ok(capped.post(BATCH, **body({"items": [fields(900_000), INES]})))["items"]
    assert (costly["error"]["code"], sound["created"]) == ("too_many_values", True)


def test_a_body_at_the_limit_is_taken_though_its_text_looks_like_values(capped):
    save = orjson.dumps(
        {"name": "Oda Lind", "properties": {f"note_{n}": '{",[\\' * 200_000 for n in range(2)}}
    )
    ok(capped.post(SAVE, content=save.ljust(20 * MB)))
    assert capped.record("Oda Lind")["properties"]["note_1"] == '{",[\\' * 200_000


def test_a_workbook_costs_what_it_holds_and_not_what_it_declares(capped):
    far = b'<row r="2000000000"><c t="inlineStr"><is><t>Marek Dunn</t></is></c><c r="XFD2000000000"/></row>'
    file = workbook(NAME_ROW + far, above_rows=b'<dimension ref="A1:XFD2000000000"/>')
    assert ok(capped.post(IMPORT, params={"wait": 30}, **upload(file)))["created"] == 1


def test_a_costly_line_or_cell_fails_alone(capped):
    lines = [{"name": "Lena Voss", "note": "x" * 1_000_001}, {"name": "Tomas Reyl", "note": [{}] * MB}]
    report = ok(capped.post(IMPORT, params={"wait": 30}, **upload(b"\n".join(map(orjson.dumps, lines)))))
    cell, line = report["rejected"]
    assert (cell["column"], cell["rowStored"], "1,000,000" in cell["reason"]) == ("note", True, True)
    assert (line["row"], line["rowStored"], "30,000" in line["reason"]) == (2, False, True)


_texts = st.text('",[]{}\\:x\n')


@given(
    st.recursive(_texts | st.integers(0, 9), lambda inner: st.lists(inner) | st.dictionaries(_texts, inner))
)
def test_values_are_counted_whatever_the_strings_hold(value):
    def counted(one):
        if not isinstance(one, dict | list):
            return 0
        return max(len(one), 1) + sum(map(counted, one.values() if isinstance(one, dict) else one))

    assert count_values(orjson.dumps(value)) == counted(value)
