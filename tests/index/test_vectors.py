"""Vector search as scopes grow, and as the embedder fails or changes."""

import psycopg
import pytest

from kith.index import hnsw, tasks
from kith.recall.arms import vector
from kith.worker import upkeep
from tests.harness.client import eventually, ok
from tests.harness.processes import Deployment, environment
from tests.standins.bedrock import Reply
from tests.standins.embedders import Embedders

INES = "ines@larkfield.example"
MODEL = "ollama:it's:v1"


@pytest.fixture
def remote():
    with Embedders() as remote:
        yield remote


@pytest.fixture
def kith(start_server, remote):
    return start_server(**remote.settings(MODEL), hnsw_from=100, job_backoff=0)


def load(api, texts, **fields):
    reply = api.batch({"email": INES, "content": text, "extract": False} | fields for text in texts)
    assert api.settle()["failedJobs"] == 0
    return reply["items"]


def numbered(words, count, start=0):
    return [f"{words} n{number}" for number in range(start, start + count)]


def by_vector(api, query, source="memories", **body):
    found = api.recall(query=query, explain=True, **body)[source]
    ranked = sorted(
        (one for one in found if "vector" in one["ranks"]), key=lambda one: one["ranks"]["vector"]
    )
    return [one.get("text") or one["name"] for one in ranked]


def column(url, sql):
    with psycopg.connect(url) as conn:
        return [value for (value,) in conn.execute(sql)]


def indexes(url):
    return column(url, "SELECT indexname FROM pg_indexes WHERE indexdef LIKE '%USING hnsw%'")


def test_neither_a_large_neighbour_nor_a_filter_leaves_a_search_short(kith):
    large, small = kith.org(), kith.org()
    far = numbered("granite quarry", 25)
    load(
        large, far, tags=["rare"], timestamp="2020-01-01T00:00:00Z", email="ola@quillon.example", type="miner"
    )
    load(large, numbered("violet ribbon", 400))
    load(small, far)
    assert len(indexes(kith.settings.database_url)) == 1
    for api, bounds in [
        (small, {}),
        (large, {"tags": ["rare"]}),
        (large, {"until": "2021-01-01T00:00:00Z"}),
        (large, {"types": ["miner"]}),
        (large, {"about": "ola@quillon.example"}),
    ]:
        found = by_vector(api, "violet ribbon", limit=20, **bounds)
        assert len(found) == 20 and set(found) <= set(far), bounds
        assert found[0] == by_vector(small, "violet ribbon", limit=20)[0], bounds
    assert by_vector(large, "violet ribbon n77")[0] == "violet ribbon n77"

    def scans():
        # Sessions report their counts when they end.
        kith.runtime.engine.dispose()
        sql = "SELECT idx_scan FROM pg_stat_user_indexes WHERE indexrelname LIKE 'hnsw%'"
        return column(kith.settings.database_url, sql)[0]

    assert eventually(scans, 5) >= 4


def test_a_scan_looks_beyond_its_nearest_vectors_if_a_filter_drops_them(api, monkeypatch):
    monkeypatch.setattr(vector, "LEAST_BREADTH", 0)
    monkeypatch.setattr(vector, "_MAX_BREADTH", 0)
    load(api, ["granite quarry"], tags=["rare"])
    load(api, numbered("violet ribbon", 70))
    assert by_vector(api, "violet ribbon n7", limit=1) == ["violet ribbon n7"]
    assert by_vector(api, "violet ribbon", limit=1, tags=["rare"], minRelevance=0) == ["granite quarry"]


def test_later_text_is_found_in_the_tail_then_absorbed_then_rebuilt(kith):
    api, url = kith.org(), kith.settings.database_url
    load(api, numbered("violet ribbon", 300))
    first = indexes(url)
    for texts, indexed, same in [
        (["granite quarry"], 300, True),
        (numbered("oak barrel", 24), 325, True),
        (numbered("tin whistle", 75), 400, False),
    ]:
        load(api, texts)
        assert column(url, "SELECT indexed FROM vector_indexes") == [indexed]
        assert (len(indexes(url)), indexes(url) == first) == (1, same)
        assert by_vector(api, texts[-1])[0] == texts[-1]


def test_an_index_that_a_load_puts_off_is_built_after_it(kith, monkeypatch):
    monkeypatch.setattr(tasks, "_BURST", tasks._BURST.replace("999", "99"))
    api = kith.org()
    load(api, numbered("violet ribbon", 100))
    assert column(kith.settings.database_url, "SELECT indexed FROM vector_indexes") == [100]
    assert len(api.read("/v1/jobs", limit=1000)["items"]) > 100


def test_documents_and_descriptions_are_indexed_too(kith):
    api = kith.org()
    people = [
        {"email": f"p{n}@x.example", "name": f"P{n}", "properties": {"craft": f"n{n}"}} for n in range(120)
    ]
    api.batch(people)
    documents = [{"name": f"d{n}", "type": "note", "value": f"violet n{n}"} for n in range(120)]
    ok(api.post("/v1/context/save/batch", json={"items": documents}))
    api.settle()
    assert sorted(column(kith.settings.database_url, "SELECT shelf FROM vector_indexes")) == [1, 2]
    assert by_vector(api, "p7 contact craft n7", "records")[0] == "P7"
    assert "n7" in by_vector(api, "d7 violet n7", "documents")[0]


def test_erasure_and_scope_deletion_reach_indexed_vectors(kith):
    api, url = kith.org(), kith.settings.database_url
    saves = load(api.scope("gone"), numbered("violet ribbon", 120))
    ok(api.scope("gone").delete(f"/v1/saves/{saves[7]['saveId']}"))
    assert "violet ribbon n7" not in by_vector(api.scope("gone"), "violet ribbon n7")
    assert column(url, "SELECT count(*) FROM memory_vectors") == [119]
    (old,) = indexes(url)
    ok(api.delete("/v1/scopes/gone"))
    assert column(url, "SELECT scope_id FROM memory_vectors UNION SELECT scope_id FROM vector_indexes") == []
    upkeep.tidy(kith.runtime)
    eventually(lambda: old not in indexes(url))


def test_only_the_largest_scopes_keep_an_index(kith, monkeypatch):
    monkeypatch.setattr(hnsw, "MAX_INDEXES", 1)
    api, url = kith.org(), kith.settings.database_url
    for scope, count, indexed in [("a", 100, 100), ("b", 150, 100), ("c", 200, 200)]:
        load(api.scope(scope), numbered("oak", count))
        assert (column(url, "SELECT indexed FROM vector_indexes"), len(indexes(url))) == ([indexed], 1)
    assert by_vector(api.scope("a"), "oak n7")[0] == "oak n7"


def test_without_its_embedder_recall_answers_and_says_so(kith, remote):
    api = kith.org()
    friend = {"relationType": "reports_to", "toIdentity": {"kind": "email", "value": "ola@quillon.example"}}
    api.save(email=INES, name="Ines Okafor", content="Prefers violet packaging.", relations=[friend])
    remote.fault = lambda _: Reply({"error": "server busy"}, 503)
    reply = api.recall(query="Which superior of Ines Okafor likes violet?")
    assert [memory["text"] for memory in reply["memories"]] == ["Prefers violet packaging."]
    assert "server busy" in reply["warnings"][0]


@pytest.mark.parametrize(("model", "size"), [("ollama:other", 32), (MODEL, 48)])
def test_another_model_is_noticed_and_reindex_resumes(kith, remote, start_server, tmp_path, model, size):
    api, url = kith.org(), kith.settings.database_url
    load(api, numbered("violet ribbon", 300))
    api.save(email=INES, properties={"craft": "glazing"})
    assert api.recall(query="violet")["warnings"] == api.settle()["warnings"] == []

    remote.size = size
    settings = remote.settings(model) | {"database_url": url, "hnsw_from": 100}
    api = start_server(**settings).client(api.key)
    assert by_vector(api, "violet ribbon n7") == []
    assert "kith reindex" in api.recall(query="violet")["warnings"][0]
    assert api.settle()["staleEmbedders"] == [f"{MODEL} (32 dimensions)"]

    commands = Deployment(tmp_path, **environment(settings))
    remote.fault = lambda texts: Reply({"error": "busy"}, 503) if "n299" in texts[-1] else None
    assert "run `kith reindex` again" in commands.run("reindex").stderr
    assert api.settle()["warnings"]
    remote.fault = lambda _: None
    assert commands.output("reindex").startswith("Embedded 45 texts")
    assert api.recall(query="violet")["warnings"] == api.settle()["warnings"] == []
    assert by_vector(api, "violet ribbon n7")[0] == "violet ribbon n7"
    assert column(url, "SELECT name FROM vector_indexes") == indexes(url) != []


def test_celery_builds_the_index_and_a_restart_names_the_old_model(start_compose, database_url, remote):
    kith = start_compose(**environment(remote.settings(MODEL) | {"hnsw_from": 100}))
    load(kith.api, numbered("violet ribbon", 100))
    (first,) = indexes(database_url)
    assert kith.output("reindex", "--rebuild").startswith("Embedded 0 texts")
    (second,) = indexes(database_url)
    assert first != second
    assert kith.output("reindex", "--all").startswith("Embedded 100 texts")
    kith.env["KITH_EMBEDDER"] = "ollama:other"
    kith.start("serve", "--port", "0").expect(f"embedded by {MODEL}.*kith reindex")
