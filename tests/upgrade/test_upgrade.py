"""A database that the release made, commit ca3c05a, opens whole under today's code. record.py made the data."""

import gzip
import json
from contextlib import contextmanager

import psycopg
import pytest

from kith.config import Settings
from kith.db.engine import connect
from kith.db.migrate import migrate
from tests.harness.client import ok
from tests.harness.server import run_server
from tests.harness.workload import reading
from tests.index.test_replaced_text import MISPLACED, rows
from tests.standins.bedrock import Bedrock
from tests.upgrade.history import ERASED, INES, MAREK, PEOPLE, PLAN, SYNC, TWIN, send_file
from tests.upgrade.replies import DUMP, ask, differences, recording

RELEASED = recording()
# The stored replies and finished jobs grow older every day, and must not be pruned.
A_CENTURY = 36_500


@pytest.fixture(scope="module")
def serve_upgraded(databases, embedder, tmp_path_factory):
    @contextmanager
    def serve(workers):
        with databases.empty() as url, Bedrock() as model:
            with psycopg.connect(url) as conn:
                conn.execute(gzip.decompress(DUMP.read_bytes()))
            model.answers(reading)
            folder = tmp_path_factory.mktemp("data")
            settings = Settings(database_url=url, data_dir=folder, retention_days=A_CENTURY, **model.settings)
            engine = connect(url, settings)
            migrate(engine)
            engine.dispose()
            with run_server(settings, embedder, workers) as server:
                yield server

    return serve


@pytest.fixture(scope="module")
def idle(serve_upgraded):
    """A server that runs no jobs and gets no writes, so that all is as the release left it."""
    with serve_upgraded(workers=False) as server:
        yield server


@pytest.fixture(scope="module")
def working(serve_upgraded):
    """The tests share it, and each changes only records that the others leave alone."""
    with serve_upgraded(workers=True) as server:
        yield server


@pytest.fixture
def api(working):
    return working.client(RELEASED["keys"]["admin"])


def changed_replies(server, recorded):
    callers = {(one["key"], one["scope"]) for one in recorded}
    clients = {(key, scope): server.client(RELEASED["keys"][key], scope) for key, scope in callers}
    return [
        f"{one['key']} in {one['scope']}, {one['request']}: {difference}"
        for one in recorded
        for difference in differences(one["reply"], ask(clients[one["key"], one["scope"]], one["request"]))
    ]


def facts(api):
    return api.pages("/v1/records"), api.edges(history=True), api.pages("/v1/context")


def texts(api, record):
    return " ".join(one["text"] for one in api.pages(f"/v1/records/{record}/memories"))


def bosses(api):
    return {one["to"]["recordId"] for one in api.edges(relationType="reports_to")}


def test_every_read_gives_what_the_release_gave(idle):
    changed = changed_replies(idle, RELEASED["reads"])
    assert not changed, "\n".join(changed[:30])


def test_recall_finds_by_keyword_and_by_meaning_what_the_release_found_best(idle):
    api = idle.client(RELEASED["keys"]["admin"])
    for one in RELEASED["recalls"]:
        results = ask(api, one["request"])["body"][one["source"]]
        assert any(not list(differences(one["best"], result)) for result in results), (one, results)


def test_queued_work_and_that_of_a_lost_worker_finishes(api):
    backlog = api.scope("backlog")
    backlog.settle()
    assert bosses(backlog) >= {
        backlog.record(f"{name}@elm.example")["recordId"] for name in ("queued", "running")
    }
    assert [one["relationType"] for one in backlog.edges(record="zoe@elm.example")] == ["works_at"]
    found = backlog.recall(query="farming llamas", arms=["vector"])["memories"]
    assert found[0]["text"] == "Zoe breeds alpacas."
    assert sorted(one["status"] for one in backlog.pages("/v1/imports")) == ["done", "failed"]
    assert backlog.record("tove@elm.example")["properties"]["job_title"] == "Baker"


def test_work_on_earlier_text_does_not_bring_an_erased_record_back(api):
    backlog = api.scope("backlog")
    backlog.settle()
    assert ERASED in texts(backlog, "uma@elm.example")
    assert backlog.get(f"/v1/records/{ERASED}").status_code == 404


def test_a_failed_job_can_be_retried(api):
    failures = api.scope("failures")
    (job,) = failures.pages("/v1/jobs", status="failed")
    ok(failures.post(f"/v1/jobs/{job['jobId']}/retry"))
    assert failures.settle()["failedJobs"] == 0
    assert bosses(failures) == {failures.record("failed@elm.example")["recordId"]}


def test_the_same_sync_text_and_document_again_change_nothing(api):
    before = facts(api)
    assert api.save(**SYNC)["job"] is None
    assert api.save(email=MAREK, content="Marek is allergic to shellfish.")["job"] is None
    assert api.document(**PLAN)["job"] is None
    assert facts(api) == before


def test_the_same_import_again_changes_nothing(api):
    crm = api.scope("crm")
    before = facts(crm)
    report = send_file(crm, PEOPLE)
    assert (report["status"], report["unchanged"]) == ("done", 3)
    assert facts(crm) == before


@pytest.mark.parametrize("name", ["Łukasz Wróbel", "Søren Østergaard", "İpek Đurić-O’Neil"])
def test_a_new_text_is_linked_to_a_stored_name_with_accents(api, name):
    text = f"Had lunch with {name} today."
    api.save(email="new@mail.example", content=text)
    assert text in texts(api, name)


def test_what_the_release_stored_with_accents_is_found_in_plain_letters(idle):
    api = idle.client(RELEASED["keys"]["admin"])
    assert api.record("Soren Ostergaard")["name"] == "Søren Østergaard"
    assert "keeps bees" in texts(api, "Lukasz Wrobel")
    for name, op, value in [("city", "eq", "lodz"), ("name", "contains", "lukasz")]:
        found = ok(
            api.post("/v1/records/search", json={"where": [{"property": name, "op": op, "value": value}]})
        )
        assert [one["recordId"] for one in found["items"]] == ["own-id-7"]


@pytest.mark.parametrize("name", ["Politechnika Łódzka", "Großmann & Søn"])
def test_a_save_promotes_a_stored_stub_by_its_name_with_accents(api, name):
    stub = api.record(name)
    reply = api.save(type="company", name=name)
    assert (reply["recordId"], reply["promoted"]) == (stub["recordId"], True)


def test_a_merge_can_be_undone(api):
    (twin,) = api.record(INES)["mergedIds"]
    assert "hives" in texts(api, INES)
    ok(api.post(f"/v1/records/{twin}/unmerge"))
    assert (api.record(TWIN)["recordId"], api.record(INES)["mergedIds"]) == (twin, [])
    assert "hives" in texts(api, TWIN)
    assert "hives" not in texts(api, INES)


def test_an_erasure_reaches_all_that_was_stored(working):
    other = working.client(RELEASED["keys"]["other"])

    def traces():
        stored = other.get("/v1/export").text + json.dumps(other.recall(query="musical instruments"))
        return [word for word in ("harpsichord", "moreau", INES) if word in stored.lower()]

    assert len(traces()) == 3
    ok(other.delete(f"/v1/records/{INES}"))
    assert traces() == []


def test_a_retry_gets_the_reply_that_was_kept(working, api):
    before = facts(api.scope("retries"))
    assert changed_replies(working, RELEASED["retries"]) == []
    assert facts(api.scope("retries")) == before


def test_the_comparison_allows_new_fields_and_nothing_else():
    then = {"items": [{"seats": 1, "name": None}]}
    assert not list(differences(then, {"items": [{"seats": 1, "name": None, "new": 2}], "newer": 3}))
    for items in ([], [{"seats": 1}], [{"seats": 2, "name": None}], [{"seats": True, "name": None}], None):
        assert list(differences(then, {"items": items}))


def test_replaced_text_is_set_aside_and_former_values_are_indexed(idle):
    assert rows(idle, "SELECT shelf FROM memory_terms WHERE shelf > 2")
    assert rows(idle, MISPLACED) == []
    assert rows(idle, "SELECT term FROM value_terms EXCEPT SELECT term FROM record_terms")
