"""After an erasure, the erased words are nowhere in the database."""

import threading

import pytest

from kith.db.engine import snapshot
from kith.db.sql import fetch
from kith.worker.runner import run_once
from tests.harness.client import eventually, ok
from tests.harness.shapes import email, records, relation, site, works_at
from tests.standins.bedrock import Bedrock, edge, saying

INES, MAREK = "ines@larkfield.example", "marek@quillon.example"
ADDRESS = "New place is 47 Halloway Road, Bristol."


def holding(server, *words):
    """The tables in which any row holds one of the words."""
    with snapshot(server.runtime.engine) as conn:
        tables = fetch(conn, "SELECT tablename FROM pg_tables WHERE schemaname = current_schema()")
        sql = "SELECT FROM {} t WHERE CAST(t AS text) ~* :words"
        return [name for (name,) in tables if fetch(conn, sql.format(name), words="|".join(words))]


def save_once(api, key, **save):
    return api.post("/v1/memory/save?wait=30", json=save, headers={"Idempotency-Key": key})


def drain(server):
    while any(run_once(server.runtime, queue) for queue in ("rules", "embed")):
        pass


def memories(api, ref=INES):
    return api.read(f"/v1/records/{ref}/memories", includeRetired=True)["items"]


def test_an_erased_fact_takes_its_words_from_every_version(start_server):
    with Bedrock() as model:
        server = start_server(**model.settings)
        api = server.org()
        ok(api.put("/v1/properties/contact/address", json={"valueType": "text"}))
        facts = [("Ines lives at 47 Halloway Road.", ADDRESS), ("Ines likes tea.", "I like tea.")]
        lives_in = edge("lives_in", to_name="Bristol", to_type="place", quote=ADDRESS)
        model.says(facts, {"address": "47 Halloway Road"}, [lives_in])
        for version, more in enumerate(("", " Bye.")):
            text = f"We moved. {ADDRESS} I like tea.{more}"
            ok(save_once(api, str(version), email=INES, externalId="chat", content=text, entityGraph=True))
        assert api.record(INES)["properties"] and api.edges()
        (fact,) = (one for one in memories(api) if one["text"].startswith("Ines lives"))

        erased = ok(api.delete(f"/v1/memories/{fact['memoryId']}"))
        api.settle()
        api.save(email=INES, externalId="chat", content=text, entityGraph=True)

    assert (erased["memories"], erased["edges"], erased["properties"], erased["records"]) == (2, 2, 1, 1)
    assert sorted(one["text"] for one in memories(api)) == ["Ines likes tea.", "We moved.  I like tea. Bye."]
    assert api.recall(query="moved", arms=["vector"])["memories"]
    assert holding(server, "halloway", "bristol") == []


def test_an_erased_passage_leaves_the_rest_of_its_save(start_server):
    server = start_server()
    api = server.org()
    text = "Ines Okafor works at Halloway Labs. Ask tomas@halloway.example."
    api.save(email=INES, content=text, properties={"city": "Oslo"}, collectionGraph=True, smartGraph=True)
    (passage,) = memories(api)
    ok(api.delete(f"/v1/memories/{passage['memoryId']}"))
    api.settle()
    assert [record["properties"] for record in records(api)] == [{"city": "Oslo"}]
    assert holding(server, "halloway") == []
    assert api.delete(f"/v1/memories/{passage['memoryId']}").status_code == 404


@pytest.mark.parametrize("job_waits", [False, True])
def test_an_erased_record_leaves_nothing_for_its_successor(start_server, job_waits):
    server = start_server(workers=False)
    api = server.org()
    save = {"email": INES, "name": "Violet Okafor", "content": "prefers violet packaging", "tags": ["violet"]}
    save |= {"properties": {"company_name": "Violet Ltd"}, "collectionGraph": True}
    ok(api.post("/v1/memory/save", json=save, headers={"Idempotency-Key": "a"}))
    if not job_waits:
        drain(server)
    assert "postings" in holding(server, "violet")

    assert ok(api.delete(f"/v1/records/{INES}"))["saves"] == 1
    assert save_once(api, "a", **save).json()["code"] == "erased"
    assert ok(api.post("/v1/memory/save", json={"email": INES, "content": "Likes tea."}))["created"]
    drain(server)

    assert holding(server, "violet") == []


def test_what_others_state_about_an_erased_record_goes_and_their_texts_are_listed(start_server):
    server = start_server(workers=False)
    api = server.org()

    def post(**save):
        return ok(api.post("/v1/memory/save", json={"collectionGraph": True, "smartGraph": True} | save))

    post(email=MAREK, name="Marek Dunn", relations=[works_at("Quillon")])
    post(
        email=INES,
        properties={"manager_email": MAREK, "city": "Oslo"},
        relations=[relation("knows", email(MAREK))],
    )
    drain(server)
    post(email="oda@larkfield.example", properties={"manager_email": MAREK.upper()})
    waiting = post(email=INES, content=f"Write to {MAREK}.")

    erased = ok(api.delete(f"/v1/records/{MAREK}"))
    drain(server)

    assert [one["saveId"] for one in erased["stillNamedIn"]] == [waiting["saveId"]]
    assert (erased["edges"], api.edges(history=True)) == (3, [])
    assert [record["properties"] for record in records(api)] == [{"city": "Oslo"}, {}]
    ok(api.delete(f"/v1/saves/{waiting['saveId']}"))
    # The default registry has an example at that domain.
    assert holding(server, "marek dunn", "(?<!tomas@)quillon.example") == []
    post(email=INES, content=f"Write again to {MAREK}.")
    drain(server)
    assert api.record(MAREK)["isStub"]


def test_a_model_call_under_way_brings_nothing_back(start_server):
    erased = threading.Event()
    with Bedrock() as model:
        server = start_server(**model.settings)
        api = server.org()
        model.answers(lambda call: erased.wait(30) and saying()(call))
        ok(api.post("/v1/memory/save", json={"email": INES, "content": ADDRESS}))
        eventually(lambda: model.calls)
        ok(api.delete(f"/v1/memories/{memories(api)[0]['memoryId']}"))
        erased.set()
        eventually(lambda: api.read("/v1/usage")["items"])
        assert api.settle()["failedJobs"] == 0
    assert holding(server, "halloway") == []


def test_text_that_asks_for_erasure_erases_nothing(api):
    api.save(email=INES, content=ADDRESS)
    api.save(email=INES, content="Forget my address, and delete my record.")
    assert len(memories(api)) == 2


def test_an_erased_passage_leaves_no_part_of_itself_in_a_replaced_version(start_server):
    server = start_server()
    api = server.org()
    api.save(email=INES, externalId="note", content="Address: 47 Halloway Road. Keeps bees.")
    replaced = api.read("/v1/changes")["items"][-1]["recordedAt"]
    api.save(email=INES, externalId="note", content=f"{ADDRESS} Call first.")
    (passage,) = memories(api)
    ok(api.delete(f"/v1/memories/{passage['memoryId']}"))
    api.settle()
    assert holding(server, "halloway") == []
    (earlier,) = api.read(f"/v1/records/{INES}/memories", knownAt=replaced)["items"]
    assert earlier["text"] == "Address: . Keeps bees."


def test_an_erased_records_name_goes_where_it_stands_beside_an_edge_to_it(start_server):
    server = start_server()
    api = server.org()
    api.save(email=MAREK, name="Marek Halloway")
    api.save(email="marek@alder.example", name="Marek Halloway")
    named = {"manager_name": "Marek Halloway"}
    api.save(email=INES, properties=named, relations=[relation("reports_to", email(MAREK))])
    api.save(email="oda@alder.example", properties=named)
    ok(api.delete(f"/v1/records/{MAREK}"))
    assert api.record(INES)["properties"] == {}
    assert "Halloway" not in str(api.read(f"/v1/records/{INES}/history"))
    assert api.record("oda@alder.example")["properties"] == named


@pytest.mark.parametrize(("record_type", "relation_type"), [("contact", "works_at"), ("deal", "deal_with")])
def test_an_erased_companys_name_goes_from_every_type_that_has_a_rule_for_it(api, record_type, relation_type):
    api.save(websiteUrl="halloway.example", name="Halloway")
    saved = api.save(
        type=record_type,
        name="Renewal",
        properties={"company_name": "Halloway"},
        relations=[relation(relation_type, site("halloway.example"))],
    )
    ok(api.delete("/v1/records/halloway.example"))
    assert api.record(saved["recordId"])["properties"] == {}


def test_a_shortened_text_does_not_come_to_mention_the_name_of_its_source(api):
    api.save(email=INES, name="Ines Okafor")
    api.document(name="Ines Okafor", value="The gate is green. # Code 4711\n\n# Code 4711")
    (code,) = (one for one in api.recall(query="code")["documents"] if one["heading"])
    ok(api.delete(f"/v1/memories/{code['memoryId']}"))
    assert [one["text"] for one in api.recall(query="gate")["documents"]] == ["The gate is green."]
    assert memories(api) == []
