"""The embed job's phases, with other writes between them."""

import pytest

from kith.db.sql import fetch
from kith.index import removal, vectors
from tests.harness.client import ok

INES = "ines@larkfield.example"


class Store:
    """A server that runs no jobs, so that the test can take their steps itself."""

    def __init__(self, server):
        self.api = server.org()
        self.engine = server.runtime.engine
        self.embedder = server.runtime.embedder

    def save(self, **body):
        return ok(self.api.post("/v1/memory/save", json={"email": INES, "extract": False} | body))

    def column(self, sql):
        with self.engine.connect() as conn:
            return [row[0] for row in fetch(conn, sql)]

    def call(self, function, *args):
        (scope_id,) = self.column("SELECT DISTINCT scope_id FROM records")
        with self.engine.begin() as conn:
            return function(conn, scope_id, *args)

    def pending(self, embedder=None):
        ids = self.column("SELECT id FROM sources"), self.column("SELECT id FROM records")
        return self.call(vectors.pending, embedder or self.embedder.name, *ids)

    def embed(self, items, embedder=None, size=None):
        made = self.embedder.embed([item.text for item in items])[:, :size]
        self.call(vectors.store, embedder or self.embedder.name, items, made)

    def arms(self, query):
        return {
            arm for found in self.api.recall(query=query, explain=True)["memories"] for arm in found["ranks"]
        }


@pytest.fixture
def store(start_server):
    return Store(start_server(workers=False))


def test_text_is_found_by_keyword_before_it_has_a_vector_and_spaces_never_mix(store):
    store.save(content="Prefers violet packaging.")
    assert store.arms("violet") == {"keyword"}
    store.embed(store.pending("other"), "other")
    assert store.arms("violet") == {"keyword"}
    store.embed(store.pending(), size=8)
    assert store.arms("violet") == {"keyword"}
    store.embed(store.pending("other"))
    assert store.arms("violet") == {"keyword", "vector"}
    assert store.pending() == []


def test_an_older_description_never_replaces_a_newer_one(store):
    store.save(name="Ines Okafor")
    assert store.pending() == []
    store.save(properties={"job_title": "Glazier"})
    older = store.pending()
    store.save(properties={"job_title": "Surveyor"})
    store.embed(store.pending())
    store.embed(older)
    assert store.pending() == []
    assert store.column("SELECT term FROM record_terms WHERE term IN ('glazier', 'surveyor')") == ["surveyor"]

    store.save(properties={"job_title": None})
    store.embed(store.pending())
    assert "surveyor" not in store.column("SELECT term FROM record_terms")


def test_forgetting_leaves_the_counts_of_what_remains(store):
    store.save(content="Violet packaging, violet ribbon.")
    store.save(content="Plain packaging.")
    store.embed(store.pending())
    first, second = store.column("SELECT id FROM memories ORDER BY id")
    store.call(removal.remove_memories, [first])
    assert store.column("SELECT term || memories FROM term_counts ORDER BY 1") == ["packag1", "plain1"]
    assert store.column("SELECT ARRAY[memories, length] FROM shelves") == [[1, 2]]
    for table in ("postings", "memory_terms", "memory_vectors"):
        assert store.column(f"SELECT DISTINCT memory_id FROM {table}") == [second]


def test_what_was_erased_while_it_was_embedded_stays_erased(store):
    store.save(content="Kept.")
    erased = store.save(content="Prefers violet packaging.", properties={"colour": "violet"})
    items = store.pending()
    ok(store.api.delete(f"/v1/saves/{erased['saveId']}"))
    store.embed(items)
    assert store.column("SELECT memory_id FROM memory_vectors") == store.column("SELECT id FROM memories")
    assert store.column("SELECT term FROM record_terms UNION SELECT term FROM postings") == ["kept"]


@pytest.mark.parametrize("body", [{"query": "PO7731", "about": INES}, {"query": f"{INES} PO7731"}])
def test_an_exact_match_with_no_vector_yet_beats_many_that_have_one(store, body):
    items = [{"email": INES, "content": f"Order {number} shipped.", "extract": False} for number in range(30)]
    ok(store.api.post("/v1/memory/save/batch", json={"items": items}))
    store.embed(store.pending())
    store.save(content="Asked after PO7731.")
    assert store.api.recall(**body)["memories"][0]["text"] == "Asked after PO7731."
