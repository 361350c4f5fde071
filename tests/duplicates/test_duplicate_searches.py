"""When the search for duplicates runs, and who waits for it."""

from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest

from kith.duplicates import pairs
from tests.harness.client import ok


def add_pair(api, name):
    return [api.save(type="company", name=f"{name} {form}")["recordId"] for form in ("Ltd", "GmbH")]


def listed(api, **params):
    items = api.read("/v1/duplicates", **params)["items"]
    return [[record["recordId"] for record in item["records"]] for item in items]


def test_no_org_waits_for_the_search_of_another(server, api, monkeypatch):
    slow_pair, started, go_on = add_pair(api, "Larkfield"), Event(), Event()
    read = pairs.profiles_by_type

    def first_is_slow(conn, scope_id):
        if not started.is_set():
            started.set()
            assert go_on.wait(60)
        return read(conn, scope_id)

    monkeypatch.setattr(pairs, "profiles_by_type", first_is_slow)
    with ThreadPoolExecutor(1) as pool:
        slow = pool.submit(listed, api)
        try:
            assert started.wait(30)
            for _ in range(4):
                assert listed(server.org()) == []
            assert not slow.done()
        finally:
            go_on.set()
        assert slow.result() == [slow_pair]


@pytest.mark.parametrize(("rest", "sees_new"), [(10**6, False), (0, True)])
def test_a_large_scope_is_searched_again_after_a_rest_and_settled_pairs_go_at_once(
    api, monkeypatch, rest, sees_new
):
    monkeypatch.setattr(pairs, "LARGE_SCOPE", 8)
    monkeypatch.setattr(pairs, "REST", rest)
    dismissed, merged, erased, left = found = [
        add_pair(api, name) for name in ("Larkfield", "Quillon", "Vantrel", "Osmund")
    ]
    assert listed(api) == found
    ok(api.post("/v1/duplicates/dismiss", json={"records": dismissed}))
    ok(api.post(f"/v1/records/{merged[0]}/merge", json={"into": merged[1]}))
    ok(api.delete(f"/v1/records/{erased[0]}"))
    new = add_pair(api, "Birchway")
    assert listed(api, limit=1) == [left]
    assert listed(api) == ([left, new] if sees_new else [left])
