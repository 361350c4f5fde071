import csv
import random
from collections import Counter

import pytest

from kith.records import related
from tests.harness.client import ok


def email(name):
    return f"{name}@larkfield.example"


def link(api, *edges):
    reply = api.batch(
        {
            "email": email(start),
            "relations": [
                {"relationType": relation, "toIdentity": {"kind": "email", "value": email(end)}}
                | dict(*bounds)
            ],
        }
        for start, relation, end, *bounds in edges
    )
    assert all(item["edges"] for item in reply["items"])
    return reply["items"]


def step(relation_type=None, direction="out", repeat=False):
    return {"relationType": relation_type, "direction": direction, "repeat": repeat}


def reach(api, start, *steps, **more):
    """The name and the distance of every record on every page."""
    reached, cursor = [], None
    while True:
        body = {"from": email(start), "steps": steps, "cursor": cursor} | more
        page = ok(api.post("/v1/graph/traverse", json=body))
        for item in page["items"]:
            assert len(item["path"]) == item["hops"]
            reached.append((item["record"]["identities"][0]["value"].partition("@")[0], item["hops"]))
        if not (cursor := page["nextCursor"]):
            return reached


def test_repeat_follows_a_chain_to_its_end_and_a_cycle_once(api):
    link(api, ("a", "reports_to", "b"), ("b", "reports_to", "c"), ("c", "reports_to", "d"))
    assert reach(api, "a", {"relationType": "reports_to"}) == [("b", 1)]
    assert reach(api, "a", step("reports_to", repeat=True)) == [("b", 1), ("c", 2), ("d", 3)]
    assert reach(api, "d", step("reports_to", "in", repeat=True)) == [("c", 1), ("b", 2), ("a", 3)]
    link(api, ("d", "reports_to", "a"))
    assert reach(api, "a", step("reports_to", repeat=True), limit=1) == [("b", 1), ("c", 2), ("d", 3)]


def test_a_path_lists_its_edges_from_the_start(api):
    saved = link(api, ("a", "reports_to", "b"), ("c", "reports_to", "b"))
    body = {"from": email("a"), "steps": [step("reports_to"), step("reports_to", "in")]}
    (item,) = ok(api.post("/v1/graph/traverse", json=body))["items"]
    assert [edge["edgeId"] for edge in item["path"]] == [save["edges"][0]["edgeId"] for save in saved]


def test_a_symmetric_type_runs_both_ways(api):
    link(api, ("a", "partner_of", "b"), ("c", "reports_to", "b"))
    assert reach(api, "b", step("partner_of")) == reach(api, "b", step()) == [("a", 1)]
    assert reach(api, "a", step("partner_of", "in")) == [("b", 1)]
    assert sorted(reach(api, "b", step(direction="both"))) == [("a", 1), ("c", 1)]


def test_both_time_axes(api):
    (first,) = link(api, ("a", "reports_to", "b", {"validFrom": "2020-01-01"}))
    link(api, ("a", "reports_to", "c", {"validFrom": "2023-01-01"}))
    up = step("reports_to")
    assert reach(api, "a", up) == [("c", 1)]
    assert reach(api, "a", up, asOf="2021-01-01") == [("b", 1)]
    assert reach(api, "a", up, knownAt=first["edges"][0]["recordedAt"]) == [("b", 1)]


def test_pages_of_any_size_give_each_record_once_at_its_shortest_distance(api):
    chance = random.Random(7)
    pairs = {tuple(chance.sample(range(30), 2)) for _ in range(70)} | {(0, 1)}
    link(api, *((f"p{start}", "related_to", f"p{end}") for start, end in sorted(pairs)))
    distances, level = {0: 0}, {0}
    while level := {b for pair in pairs for a, b in (pair, pair[::-1]) if a in level} - distances.keys():
        distances |= dict.fromkeys(level, max(distances.values()) + 1)
    whole = reach(api, "p0", step("related_to", "both", repeat=True))
    assert sorted(whole) == sorted((f"p{number}", hops) for number, hops in distances.items() if number)
    assert [hops for _, hops in whole] == sorted(hops for _, hops in whole)
    for limit in (1, 4):
        assert reach(api, "p0", step("related_to", "both", repeat=True), limit=limit) == whole


def test_a_walk_past_the_limit_is_refused_but_a_last_step_from_a_hub_pages(api, monkeypatch):
    monkeypatch.setattr(related, "MAX_VISITS", 5)
    link(api, *((f"p{number}", "reports_to", "hub") for number in range(12)))
    assert len(set(reach(api, "hub", step("reports_to", "in"), limit=5))) == 12
    body = {"from": email("hub"), "steps": [step("reports_to", "in"), step()]}
    assert api.post("/v1/graph/traverse", json=body).json()["code"] == "traversal_too_large"


@pytest.mark.parametrize(
    ("change", "status", "code"),
    [
        ({"steps": [step("reports_too")]}, 422, "unknown_relation_type"),
        ({"cursor": "bm8="}, 422, "invalid_cursor"),
        ({"from": email("nobody")}, 404, None),
        ({"steps": []}, 422, None),
    ],
)
def test_bad_requests(api, change, status, code):
    link(api, ("a", "reports_to", "b"))
    response = api.post("/v1/graph/traverse", json={"from": email("a"), "steps": [step()]} | change)
    assert response.status_code == status
    assert code in (None, response.json()["code"])


def test_every_employee_of_a_real_company_reaches_the_ceo_and_finds_colleagues(api, data):
    with (data / "crm" / "adventureworks_employees.csv").open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    managers = {row["Email"]: row["Manager Email"] for row in rows}
    api.batch(
        {
            "email": row["Email"],
            "name": f"{row['First Name']} {row['Last Name']}",
            "properties": {"company_name": row["Company"], "manager_email": row["Manager Email"] or None},
            "collectionGraph": True,
        }
        for row in rows
    )
    for employee in managers:
        chain = [employee]
        while managers[chain[-1]]:
            chain.append(managers[chain[-1]])
        body = {"from": employee, "steps": [step("reports_to", repeat=True)]}
        items = ok(api.post("/v1/graph/traverse", json=body))["items"]
        assert [item["record"]["identities"][0]["value"] for item in items] == chain[1:]
    everyone = api.recall(about=rows[0]["Email"], aliasExpansion=True, limit=1000)["records"]
    assert Counter(record["type"] for record in everyone) == {"contact": len(rows), "company": 1}
