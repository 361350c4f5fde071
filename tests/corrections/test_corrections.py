"""Ending and rejecting edges, and merging records."""

from tests.harness.client import ok
from tests.harness.shapes import email, now, records, relation, targets, timeline, works_at

INES, OLD = "ines@larkfield.example", "ines@mail.example"


def end(api, edge, **body):
    return api.post(f"/v1/edges/{edge['edgeId']}/end", json=body or None)


def merge(api, ref, into):
    return api.post(f"/v1/records/{ref}/merge", json={"into": into})


def test_an_ended_edge_stays_in_history_and_overrules_what_was_said_of_later_times(api):
    for day in ("2020-01-01", "2024-01-01"):
        (edge,) = api.save(email=INES, timestamp=day, relations=[works_at("Alder")])["edges"]
    before = now(api)
    assert end(api, edge, at="2019-01-01").json()["code"] == "ends_before_start"

    ended = ok(end(api, edge, at="2022-06-30"))

    assert (ended["edgeId"], timeline(api, INES)) == (edge["edgeId"], [("Alder", "2020-01-01", "2022-07-01")])
    assert (targets(api, INES), targets(api, INES, knownAt=before)) == ([], ["Alder"])
    assert ok(end(api, edge)) == ended
    api.save(email=INES, relations=[works_at("Alder")])
    assert len(timeline(api, INES)) == 2


def test_a_sync_does_not_reopen_an_ended_edge(api):
    def sync(visits):
        properties = {"company_name": "Alder", "visits": visits}
        api.save(email=INES, externalId="row", properties=properties, collectionGraph=True)

    sync(1)
    ok(end(api, api.edges()[0]))
    sync(1)
    sync(2)
    assert api.edges() == []


def test_a_claim_in_conflict_takes_over_when_the_stated_edge_ends(api):
    (edge,) = api.save(email=INES, name="Ines Okafor", relations=[works_at("Alder")])["edges"]
    api.save(email=INES, content="Ines Okafor works at Birch.", collectionGraph=True)
    ok(end(api, edge))
    assert targets(api, INES) == ["Birch"]


def test_a_rejected_edge_returns_only_when_it_is_declared(api):
    api.save(email=INES, relations=[works_at("Alder", validFrom="2020-01-01")])
    api.save(email=INES, properties={"company_name": "Birch"}, collectionGraph=True)
    (wrong,) = api.edges()
    before = now(api)

    ok(api.delete(f"/v1/edges/{wrong['edgeId']}"))
    for timestamp in (None, "2021-01-01"):
        api.save(email=INES, timestamp=timestamp, properties={"company_name": "Birch"}, collectionGraph=True)

    assert timeline(api, INES) == [("Alder", "2020-01-01", None)]
    assert [record["name"] for record in records(api, isStub=True)] == ["Alder"]
    assert targets(api, INES, knownAt=before) == ["Birch"]
    assert api.delete(f"/v1/edges/{wrong['edgeId']}").status_code == 404
    api.save(email=INES, relations=[works_at("Birch")])
    assert targets(api, INES) == ["Birch"]


def test_unmerge_restores_both_records_and_their_edges(api):
    api.save(email=INES, name="Ines Okafor", properties={"city": "Oslo"}, relations=[works_at("Alder")])
    knows = [works_at("Alder"), relation("knows", email(INES))]
    old = api.save(
        email=OLD, name="I. Okafor", content="Likes tea.", properties={"age": 40}, relations=knows
    )["recordId"]
    api.save(email="oda@larkfield.example", relations=[relation("reports_to", email(OLD))])

    def state():
        edges = [
            (edge["edgeId"], edge["from"], edge["to"], edge["validFrom"]) for edge in api.edges(history=True)
        ]
        return records(api), edges

    def texts(ref, known_at):
        return [item["text"] for item in api.read(f"/v1/records/{ref}/memories", knownAt=known_at)["items"]]

    before, apart = state(), now(api)
    whole = ok(merge(api, OLD, INES))
    together = now(api)

    assert (whole["name"], whole["aliases"], whole["mergedIds"]) == ("Ines Okafor", ["I. Okafor"], [old])
    assert whole["properties"] == {"city": "Oslo", "age": 40}
    assert api.record(old) == api.record(OLD) == {name: whole[name] for name in api.record(INES)}
    assert sorted(edge["relationType"] for edge in api.edges(record=INES)) == ["reports_to", "works_at"]
    assert api.recall(about=INES, query="tea")["memories"]
    assert api.record(old, knownAt=apart)["recordId"] == old
    assert texts(OLD, apart) == ["Likes tea."] and "Likes tea." not in texts(INES, apart)
    assert merge(api, OLD, INES).status_code == 409

    ok(api.post(f"/v1/records/{old}/unmerge"))
    assert state() == before
    then = api.record(old, knownAt=together)
    assert (then["recordId"], then["mergedIds"]) == (whole["recordId"], [old])
    assert "Likes tea." in texts(INES, together)
    assert api.post(f"/v1/records/{old}/unmerge").json()["code"] == "not_merged"


def test_records_of_two_types_do_not_merge(api):
    api.save(email=INES, relations=[works_at("Alder")])
    assert merge(api, INES, "Alder").json()["code"] == "type_mismatch"


def test_merged_rows_keep_syncing_without_undoing_each_other(api):
    def sync():
        for number, properties in enumerate(({"city": "Oslo"}, {"age": 40})):
            api.save(customKey={"name": "crm", "value": number}, externalId="row", properties=properties)

    sync()
    ok(merge(api, "contact:crm:1", "contact:crm:0"))
    sync()
    assert [record["properties"] for record in records(api)] == [{"city": "Oslo", "age": 40}]


def test_erasing_the_save_that_joined_a_stub_parts_them(api):
    key = {"name": "crm", "value": "1"}
    api.save(email="oda@larkfield.example", relations=[relation("reports_to", email(INES))])
    bob = api.save(customKey=key, name="Bob")["recordId"]
    joining = [api.save(customKey=key, email=INES, properties={"n": n}) for n in range(2)]
    for save, is_bob in zip(joining, (True, False), strict=True):
        ok(api.delete(f"/v1/saves/{save['saveId']}"))
        assert (api.edges()[0]["to"]["recordId"] == bob) == is_bob
