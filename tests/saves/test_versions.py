"""What is acknowledged is stored, and what has not changed is not stored again."""

import pytest

from kith.db.engine import autocommit
from kith.db.sql import fetch
from tests.harness.client import ok
from tests.harness.shapes import now, targets, timeline, works_at

INES, ANN, BOB = "ines@larkfield.example", "ann@alder.example", "bob@birch.example"
TURNS = ["Keep the plan?", "Yes", "Cancel the add-on?", "Yes"]


def texts(api, ref=INES):
    return [memory["text"] for memory in reversed(api.pages(f"/v1/records/{ref}/memories"))]


def say(api, turns, *, batch, **more):
    items = [{"email": INES, "content": text, "conversationId": "c1", **more} for text in turns]
    replies = api.batch(items)["items"] if batch else [api.save(**item) for item in items]
    return [reply["saveId"] for reply in replies]


@pytest.mark.parametrize("more", [{}, {"timestamp": "2025-03-01"}], ids=["undated", "one date"])
@pytest.mark.parametrize(("first", "again"), [(False, False), (True, True), (True, False), (False, True)])
def test_a_turn_that_repeats_an_earlier_one_is_stored_and_a_resent_one_is_not(api, more, first, again):
    ids = say(api, TURNS, batch=first, **more)
    assert (texts(api), len(set(ids))) == (TURNS, 4)
    assert say(api, TURNS[-1:], batch=again, **more) == ids[-1:]
    assert say(api, TURNS, batch=again, **more) == ids
    longer = [*TURNS, "Send the invoice?", "Yes"]
    assert say(api, longer, batch=again, **more)[:4] == ids
    assert texts(api) == longer


def test_a_conversation_that_grows_may_be_sent_whole_after_every_turn(api):
    turns = ["Hi", "Yes", "Sure?", "Yes", "Sure?", "Yes", "Hi"]
    for count in range(1, len(turns) + 1):
        say(api, turns[:count], batch=True)
    assert texts(api) == turns


def test_a_resent_conversation_adds_only_the_turn_that_was_erased(api):
    ids = say(api, ["One", "Two", "Three", "Four"], batch=False)
    ok(api.delete(f"/v1/saves/{ids[1]}"))
    say(api, ["One", "Two", "Three", "Four"], batch=False)
    assert sorted(texts(api)) == ["Four", "One", "Three", "Two"]


@pytest.mark.parametrize("more", [{}, {"timestamp": "2025-03-01"}, {"conversationId": "c1"}])
def test_a_sentence_said_again_after_its_erasure_is_stored(api, more):
    for _ in range(2):
        api.save(email=INES, content="I am allergic to peanuts", **more)
        (memory,) = api.recall(query="peanuts")["memories"]
        ok(api.delete(f"/v1/memories/{memory['memoryId']}"))
        assert texts(api) == []


def test_a_document_saved_again_gets_its_erased_section_back(api):
    document = {"name": "Plan", "value": "# Diet\nNo peanuts at all."}
    api.save(email=INES, name="Ines Okafor")
    document["value"] += " Ask Ines Okafor."
    saved = api.document(**document)
    (memory,) = api.pages(f"/v1/records/{INES}/memories")
    ok(api.delete(f"/v1/memories/{memory['memoryId']}"))
    api.document(**document)
    assert api.read(f"/v1/context/{saved['documentId']}")["value"] == document["value"]


def test_an_unchanged_sync_says_that_erased_words_stay_erased(api):
    sync = {"email": INES, "externalId": "note", "content": "Allergic to peanuts"}
    api.save(**sync)
    ok(api.delete(f"/v1/memories/{api.recall(query='peanuts')['memories'][0]['memoryId']}"))
    assert "erased" in api.save(**sync)["warnings"][0]
    assert texts(api) == []


def test_a_version_dated_between_two_identical_syncs_goes_into_history(api):
    sync = {"email": INES, "externalId": "row", "content": "Now", "properties": {"plan": "Pro", "seats": 3}}
    first = api.save(**sync, relations=[works_at("Alder")])
    between = now(api)
    api.save(**sync, relations=[works_at("Alder")])
    late = api.save(
        **sync | {"content": "Then", "properties": {"plan": "Free", "seats": 3}}, timestamp=between
    )

    assert late["saveId"] == first["saveId"]
    assert (api.record(INES)["properties"], texts(api), targets(api, INES)) == (
        sync["properties"],
        ["Now"],
        ["Alder"],
    )
    assert api.record(INES, asOf=between)["properties"] == {"plan": "Free", "seats": 3}
    assert targets(api, INES, asOf=between) == []
    saved = api.read(f"/v1/saves/{first['saveId']}")
    assert [
        (one["content"], one["properties"]["plan"], one["properties"]["seats"]) for one in saved["versions"]
    ] == [
        ("Now", "Pro", 3),
        ("Then", "Free", 3),
        ("Now", "Pro", 3),
    ]
    api.save(**sync | {"properties": {"plan": "Pro"}})
    assert (api.record(INES)["properties"], targets(api, INES)) == ({"plan": "Pro"}, [])


@pytest.mark.parametrize("external_id", ["crm", None])
def test_merged_records_keep_their_own_saves(api, external_id):
    note = "Ann's note" if external_id else "Bob's note"
    ann = api.save(email=ANN, externalId=external_id, content=note, properties={"city": "Oslo"})
    api.save(email=BOB)
    ok(api.post(f"/v1/records/{ANN}/merge", json={"into": BOB}))
    api.save(email=BOB, externalId=external_id, content="Bob's note")
    ok(api.post(f"/v1/records/{ann['recordId']}/unmerge"))
    assert (texts(api, ANN), texts(api, BOB)) == ([note], ["Bob's note"])
    assert (api.record(ANN)["properties"], api.record(BOB)["properties"]) == ({"city": "Oslo"}, {})


def test_an_unchanged_value_adds_no_row(api, server):
    def night(number):
        properties = {"visits": number, "company_name": "Alder", "city": "Oslo", "gone": None}
        return api.save(
            email=INES,
            name="Ines Okafor",
            externalId="row",
            properties=properties,
            relations=[{"relationType": "knows", "toIdentity": {"kind": "email", "value": ANN}}],
            collectionGraph=True,
        )

    def counts():
        scope = "(SELECT s.id FROM scopes s JOIN orgs o ON o.id = s.org_id WHERE o.name = :org)"
        with autocommit(server.runtime.engine) as conn:
            return [
                fetch(conn, f"SELECT count(*) FROM {table} WHERE scope_id = {scope}", org=api.org_name)[0][0]
                for table in ("assertions", "identity_evidence", "edges")
            ]

    night(0)
    assertions, *others = counts()
    for number in range(1, 4):
        assert len(night(number)["edges"]) == 1
    assert counts() == [assertions + 3, *others]
    assert len(timeline(api, INES)) == 1


def test_evidence_leads_to_the_save_the_row_and_the_rule(api):
    rows = f"email,company\n{ANN},Alder\n{BOB},Birch\n"
    report = ok(api.post("/v1/imports?wait=30", files={"file": rows}))
    api.settle()
    (evidence,) = api.edges(record=BOB)[0]["evidence"]
    assert (evidence["rule"], evidence["importId"], evidence["importRow"]) == (
        "contact_company_name",
        report["importId"],
        3,
    )
    saved = api.read(f"/v1/saves/{evidence['saveId']}")
    assert (saved["importId"], saved["importRow"], saved["properties"]) == (
        report["importId"],
        3,
        {"company_name": "Birch"},
    )
    (value,) = (one for one in api.pages(f"/v1/records/{BOB}/history") if one["kind"] == "property")
    assert value["evidence"][0]["saveId"] == saved["saveId"]


def test_a_saves_versions_come_in_pages(api):
    for number in range(3):
        save_id = api.save(email=INES, externalId="row", content="Same", properties={"n": number})["saveId"]
    first = api.read(f"/v1/saves/{save_id}", limit=2)
    last = api.read(f"/v1/saves/{save_id}", limit=2, cursor=first["nextCursor"])
    assert [(one["properties"]["n"], one["content"]) for one in first["versions"] + last["versions"]] == [
        (2, "Same"),
        (1, "Same"),
        (0, "Same"),
    ]
    assert (last["properties"], last["nextCursor"]) == ({"n": 2}, None)
