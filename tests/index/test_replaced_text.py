"""Replaced text leaves the present's indexes, and stays within reach of knownAt and of erasure."""

import pytest

from kith.db.sql import fetch
from kith.index import vectors
from tests.harness.client import ok
from tests.harness.shapes import now

INES = "ines@larkfield.example"
OLD, NEW = "Tomas Reyl plays the harpsichord.", "Tomas Reyl sails a dinghy."
# For the memories whose source is withdrawn, what stands where reads of the present look.
MISPLACED = """
    SELECT m.text FROM memories m JOIN sources s ON (s.scope_id, s.id) = (m.scope_id, m.source_id)
    WHERE s.withdrawn_at IS NOT NULL AND ((m.scope_id, m.id) IN (
        SELECT scope_id, memory_id FROM postings WHERE shelf < 2
        UNION SELECT scope_id, memory_id FROM memory_vectors WHERE shelf < 2
        UNION SELECT scope_id, memory_id FROM mentions WHERE NOT replaced)
    OR (s.scope_id, s.id) IN (SELECT scope_id, source_id FROM links WHERE NOT replaced))
    UNION ALL SELECT term FROM term_counts FULL JOIN (
        SELECT scope_id, shelf, term, count(*) FROM postings GROUP BY 1, 2, 3) p USING (scope_id, shelf, term)
    WHERE memories IS DISTINCT FROM count
"""
KINDS = {
    "documents": ("/v1/context/save", lambda text: {"name": "plan", "value": text, "recordIds": [INES]}),
    "memories": ("/v1/memory/save", lambda text: {"email": INES, "externalId": "crm", "content": text}),
}


def rows(server, sql):
    with server.runtime.engine.connect() as conn:
        return [row[0] for row in fetch(conn, sql)]


def send(api, kind, text, wait=30):
    route, body = KINDS[kind]
    return ok(api.post(route, params={"wait": wait}, json=body(text)))


def texts(api, kind, **request):
    return [one["text"] for one in api.recall(minRelevance=0, **request)[kind]]


@pytest.mark.parametrize("kind", KINDS)
def test_only_known_at_finds_it_also_after_a_restore_and_erasure_takes_it(start_server, kind):
    server = start_server()
    api, copy = server.org(), server.org()
    api.save(email=INES)
    send(api, kind, OLD)
    then = now(api)
    reply = send(api, kind, NEW)
    api.save(email="tomas@quillon.example", name="Tomas Reyl")
    later = now(api)
    ok(copy.post("/v1/restore", content=api.get("/v1/export").content))
    assert rows(server, MISPLACED) == []
    assert rows(server, "SELECT replaced FROM mentions ORDER BY 1") == [False, False, True, True]
    for org in (api, copy):
        for request in ({"arms": ["keyword"]}, {"arms": ["vector"]}, {"about": INES}):
            request["query"] = "What does Tomas play?"
            assert texts(org, kind, **request) == texts(org, kind, **request, knownAt=later) == [NEW]
            assert texts(org, kind, **request, knownAt=then) == [OLD]
        assert texts(org, kind, about=INES, knownAt=then) == [OLD]
        search = {"mentions": "the harpsichord"}
        assert ok(org.post("/v1/records/search", json=search))["items"] == []
        assert len(ok(org.post("/v1/records/search", json=search | {"knownAt": then}))["items"]) == 1
        ok(
            org.delete(
                f"/v1/saves/{reply['saveId']}" if "saveId" in reply else f"/v1/context/{reply['documentId']}"
            )
        )
    for table in (
        "postings",
        "term_counts",
        "memory_terms",
        "memory_vectors",
        "mentions",
        "shelves WHERE memories > 0",
    ):
        assert rows(server, f"SELECT scope_id FROM {table}") == []


@pytest.mark.parametrize("kind", KINDS)
def test_text_that_is_replaced_within_its_batch_or_while_it_is_embedded(start_server, kind):
    server = start_server(workers=False)
    api, rt, (route, body) = server.org(), server.runtime, KINDS[kind]
    ok(api.post("/v1/memory/save", json={"email": INES, "name": "Tomas Reyl"}))
    ok(api.post(f"{route}/batch", json={"items": [body("Tomas Reyl keeps bees."), body(OLD)]}))
    (scope_id,) = rows(server, "SELECT DISTINCT scope_id FROM sources")
    with rt.engine.begin() as conn:
        items = vectors.pending(conn, scope_id, rt.embedder.name, rows(server, "SELECT id FROM sources"), ())
    send(api, kind, NEW, wait=0)
    with rt.engine.begin() as conn:
        vectors.store(
            conn, scope_id, rt.embedder.name, items, rt.embedder.embed([item.text for item in items])
        )
    assert len(rows(server, "SELECT shelf FROM memory_vectors")) == 2
    assert rows(server, MISPLACED) == []


def test_many_versions_do_not_crowd_other_text_out_of_a_period_or_of_the_mentions(api):
    api.save(email="tomas@quillon.example", name="Tomas Reyl")
    api.save(email="ola@mail.example", content=OLD, timestamp="2024-03-01")
    versions = ({"content": f"{NEW} Draft {number}.", "timestamp": "2024-03-02"} for number in range(120))
    api.batch({"email": INES, "externalId": "crm"} | version for version in versions)
    assert len(texts(api, "memories", query="in March 2024", arms=["time"])) == 2
    assert len(api.pages("/v1/records/tomas@quillon.example/memories")) == 2
