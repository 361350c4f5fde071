"""Documents: their links, the edges that they support, replacement and erasure."""

from tests.harness.client import ok
from tests.harness.shapes import (
    email,
    named,
    now,
    reasons,
    records,
    relation,
    site,
    targets,
    timeline,
    works_at,
)

INES = "ines@larkfield.example"


def document(api, name, *relations, value="Minutes.", **more):
    return api.document(name=name, value=value, recordIds=[INES], relations=list(relations), **more)


def erase(api, reply):
    return ok(api.delete(f"/v1/context/{reply['documentId']}"))


def test_a_document_has_links_relations_and_found_records(api):
    ines = api.save(email=INES)["recordId"]
    reply = api.document(
        name="Plan",
        value="# Renewal\nAsk tomas@quillon.example.",
        recordIds=[INES, email(INES), "nobody@else.example"],
        relations=[
            works_at("Alder"),
            relation("uses_vendor", site("quillon.example"), fromIdentity=site("larkfield.example")),
        ],
        extractEntities=True,
    )
    assert ([link["recordId"] for link in reply["links"]], reasons(reply)) == ([ines], ["unknown_record"])
    assert [edge["evidenceDocumentIds"] for edge in reply["edges"]] == [[reply["documentId"]]] * 2
    assert api.edges(documentId=reply["documentId"]) == sorted(
        reply["edges"], key=lambda edge: edge["edgeId"]
    )
    stored = api.read(f"/v1/context/{reply['documentId']}")
    assert [link["source"] for link in stored["links"]] == ["declared", "pattern_inference"]
    assert [one["name"] for one in api.read("/v1/context", record="tomas@quillon.example")["items"]] == [
        "Plan"
    ]
    assert api.record("tomas@quillon.example")["createdBy"]["documentId"] == reply["documentId"]

    assert erase(api, reply) == {
        "saves": 0,
        "documents": 1,
        "memories": 1,
        "properties": 0,
        "edges": 2,
        "records": 4,
    }
    assert [record["recordId"] for record in records(api)] == [ines]
    assert api.get(f"/v1/context/{reply['documentId']}").status_code == 404


def test_a_relation_with_no_start_is_dropped(api):
    assert reasons(api.document(name="Plan", value="x", relations=[works_at("Alder")])) == ["no_subject"]
    assert records(api) == []


def test_an_edge_lasts_as_long_as_its_evidence(api):
    api.save(email=INES)
    first, second = (document(api, name, works_at("Alder")) for name in ("D1", "D2"))
    (edge,) = api.edges()
    assert edge["evidenceDocumentIds"] == [first["documentId"], second["documentId"]]
    erase(api, first)
    assert [(one["edgeId"], one["evidenceDocumentIds"]) for one in api.edges()] == [
        (edge["edgeId"], [second["documentId"]])
    ]
    erase(api, second)
    assert api.edges(history=True) == records(api, isStub=True) == []


def test_an_edge_that_a_save_declared_outlives_its_document(api):
    api.save(email=INES, relations=[works_at("Alder")])
    erase(api, document(api, "D1", works_at("Alder")))
    assert [edge["evidenceDocumentIds"] for edge in api.edges()] == [[]]


def test_erasing_reopens_what_was_ended_in_all_of_history(api):
    api.save(email=INES, relations=[works_at("Alder", validFrom="2020-01-01")])
    before = api.edges()
    reply = document(api, "D1", works_at("Birch", validFrom="2022-01-01"))
    meanwhile = now(api)
    erase(api, reply)
    assert api.edges(history=True) == api.edges(history=True, knownAt=meanwhile) == before


def test_replacing_withdraws_the_old_text_and_edges_and_known_at_keeps_them(api):
    api.save(email=INES, relations=[works_at("Alder", validFrom="2020-01-01")])
    kept = relation("uses_vendor", named("Cedar", "company"))
    first = document(api, "D1", works_at("Birch", validFrom="2022-01-01"), kept, value="Violet packaging.")
    before = now(api)
    second = document(api, "D1", kept, value="Plain packaging.")

    assert (second["documentId"], second["created"]) == (first["documentId"], False)
    assert second["edges"][0]["edgeId"] == first["edges"][1]["edgeId"]
    assert timeline(api, INES) == [("Alder", "2020-01-01", None)]
    assert [record["name"] for record in records(api, isStub=True)] == ["Alder", "Cedar"]
    assert targets(api, INES, knownAt=before) == ["Birch"]
    assert [one["text"] for one in api.recall(query="packaging")["documents"]] == ["Plain packaging."]
    assert document(api, "D1", kept, value="Plain packaging.") == second | {"job": None}

    document(api, "D2", works_at("Birch"))
    assert api.record("Birch")["recordId"] == first["edges"][0]["to"]["recordId"]


def test_a_batch_may_replace_its_own_document(api):
    items = [{"name": "D", "value": "first"}, {"name": ""}, {"name": "D", "value": "second"}]
    first, bad, second = ok(api.post("/v1/context/save/batch?wait=30", json={"items": items}))["items"]
    assert (first["documentId"], bad["error"]["status"]) == (second["documentId"], 422)
    assert api.read(f"/v1/context/{first['documentId']}")["value"] == "second"


def test_erasing_a_save_takes_back_its_name_keys_and_values(api):
    api.save(email="oda@larkfield.example", relations=[relation("reports_to", email(INES))])
    first = api.save(email=INES, name="Ines Okafor", properties={"city": "Oslo"})
    second = api.save(email=INES, name="Ines Reyl", phone="415 555 0134", properties={"city": "Bergen"})

    ok(api.delete(f"/v1/saves/{second['saveId']}"))
    record = api.record(INES)
    assert (record["name"], record["aliases"], record["identities"]) == (
        "Ines Okafor",
        [],
        [email(INES) | {"current": True}],
    )
    assert record["properties"] == {"city": "Oslo"}

    ok(api.delete(f"/v1/saves/{first['saveId']}"))
    record = api.record(INES)
    assert (record["name"], record["isStub"], record["properties"]) == (None, True, {})
