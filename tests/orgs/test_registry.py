"""Relation types, properties, rules and settings."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.api.problems import problem
from tests.harness.client import ok

RULE = {
    "recordType": "company",
    "property": "client",
    "relationType": "audits",
    "toEntityType": "company",
    "toIdentityKind": "name",
}


def audit(api, client, since):
    relation = {
        "relationType": "audits",
        "toIdentity": {"kind": "websiteUrl", "value": client},
        "validFrom": since,
    }
    return api.save(websiteUrl="quillon.example", relations=[relation])


@pytest.mark.parametrize("kind", ["relation-types", "properties", "rules"])
def test_every_default_is_listed_once_and_can_be_put_back(api, kind):
    entries, page = [], {"nextCursor": ""}
    while page["nextCursor"] is not None:
        page = api.read(f"/v1/{kind}", limit=7, cursor=page["nextCursor"])
        entries += page["items"]
    assert len(entries) >= 20
    assert entries == api.read(f"/v1/{kind}", limit=1000)["items"]
    for entry in entries:
        path = "/".join(filter(None, [f"/v1/{kind}", entry.get("type"), entry["name"]]))
        assert ok(api.put(path, json=api.read(path))) == entry


def test_an_entry_is_one_orgs_and_lasts_until_deleted(server, api):
    path = "/v1/properties/vessel/tonnage"
    stored = ok(api.put(path, json={"valueType": "number"}))
    assert api.scope("ana").read("/v1/properties/vessel")["items"] == [stored]
    assert api.read("/v1/properties", type="vessel")["items"] == [stored]
    problem(server.org().get(path), 404, "unknown_property")
    assert ok(api.delete(path)) == stored
    problem(api.get(path), 404)
    problem(api.delete(path), 404)


def test_changes_at_the_same_time_are_all_kept(api):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda number: ok(api.put(f"/v1/properties/vessel/p{number}", json={})), range(16)))
    assert len(api.read("/v1/properties/vessel")["items"]) == 16


@pytest.mark.parametrize(
    ("path", "body", "named"),
    [
        ("relation-types/audits", {"singleValued": True, "symmetric": True}, "symmetric"),
        ("relation-types/audits", {"name": "other"}, "name"),
        ("relation-types/Audits", {}, "name"),
        ("properties/contact/plan", {"valueType": "options"}, "options"),
        ("properties/contact/plan", {"valueType": "number", "options": ["a"]}, "options"),
        ("properties/contact/plan", {"type": "company"}, "type"),
        ("rules/client", RULE, "audits"),
        ("rules/client", RULE | {"relationType": "reports_to"}, "from company to company"),
        ("rules/client", RULE | {"relationType": "uses", "toIdentityKind": "customKey"}, "toKeyName"),
    ],
)
def test_an_inconsistent_entry_is_refused(api, path, body, named):
    assert named in problem(api.put(f"/v1/{path}", json=body), 422)
    assert api.get(f"/v1/{path}").status_code != 200


def test_a_rule_holds_on_to_its_relation_type(api):
    ok(api.put("/v1/relation-types/audits", json={}))
    ok(api.put("/v1/rules/client", json=RULE))
    refused = api.delete("/v1/relation-types/audits")
    problem(refused, 409, "in_use")
    assert refused.json()["rules"] == ["client"]
    problem(api.put("/v1/relation-types/audits", json={"toTypes": ["contact"]}), 409, "in_use")
    ok(api.delete("/v1/rules/client"))
    ok(api.delete("/v1/relation-types/audits"))


def test_an_edge_in_any_scope_holds_on_to_its_relation_type(api):
    ok(api.put("/v1/relation-types/audits", json={}))
    audit(api.scope("ana"), "alder.example", "2024-01-01")
    assert "ana" in problem(api.delete("/v1/relation-types/audits"), 409, "in_use")
    assert len(audit(api.scope("ana"), "birch.example", "2025-01-01")["edges"]) == 1
    ok(api.delete("/v1/scopes/ana"))
    ok(api.delete("/v1/relation-types/audits"))
    assert audit(api, "alder.example", "2024-01-01")["dropped"][0]["reason"] == "unknown_relation_type"


def test_a_new_rule_applies_to_the_next_save(api):
    ok(api.put("/v1/relation-types/audits", json={}))
    ok(api.put("/v1/rules/client", json=RULE))
    api.save(websiteUrl="quillon.example", properties={"client": "Alder"}, collectionGraph=True)
    assert [(edge["relationType"], edge["to"]["name"]) for edge in api.edges()] == [("audits", "Alder")]


def test_changing_single_valued_applies_to_stored_edges(api):
    ok(api.put("/v1/relation-types/audits", json={}))
    ana = api.scope("ana")
    audit(ana, "alder.example", "2024-01-01")
    (later,) = audit(ana, "birch.example", "2025-01-01")["edges"]
    ok(api.put("/v1/relation-types/audits", json={"singleValued": True}))
    assert [edge["to"] for edge in ana.edges()] == [later["to"]]
    ok(api.put("/v1/relation-types/audits", json={"singleValued": False}))
    assert len(ana.edges()) == 2


def test_changing_a_value_type_keeps_stored_values_readable(api):
    api.save(email="ines@larkfield.example", properties={"department": "Finance"})
    ok(api.put("/v1/properties/contact/department", json={"valueType": "number"}))
    assert api.record("ines@larkfield.example")["properties"] == {"department": "Finance"}
    problem(api.post("/v1/memory/save", json={"name": "Ana", "properties": {"department": "Legal"}}), 422)
    api.save(email="ines@larkfield.example", properties={"department": "12"})
    assert api.record("ines@larkfield.example")["properties"] == {"department": 12}


def test_a_patch_changes_only_the_settings_that_it_gives(api):
    assert not any(api.read("/v1/settings")["defaults"].values())
    ok(api.patch("/v1/settings", json={"defaults": {"collectionGraph": True}, "monthlyTokenBudget": 5}))
    settings = ok(api.patch("/v1/settings", json={"defaults": {"smart_graph": True}, "phoneRegion": "gb"}))
    assert {name for name, on in settings["defaults"].items() if on} == {"collectionGraph", "smartGraph"}
    assert (settings["phoneRegion"], settings["monthlyTokenBudget"]) == ("GB", 5)
    ok(api.patch("/v1/settings", json={"monthlyTokenBudget": None}))
    assert api.read("/v1/settings") == settings | {"monthlyTokenBudget": None}


@pytest.mark.parametrize(
    ("patch", "code"),
    [
        ({"phoneRegion": "UK"}, "invalid_request"),
        ({"defaults": None}, "invalid_request"),
        ({"monthlyTokenBudget": -1}, "invalid_request"),
        ({"phoneRegion": "GB", "defaults": {"entityGraph": True}}, "model_not_configured"),
    ],
)
def test_a_refused_patch_changes_nothing(api, patch, code):
    before = api.read("/v1/settings")
    problem(api.patch("/v1/settings", json=patch), 422, code)
    assert api.read("/v1/settings") == before
