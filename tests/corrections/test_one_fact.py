"""A correction reaches a property and its rule's edge alike, and can be taken back."""

import pytest

from tests.harness.client import ok
from tests.harness.shapes import now, records, targets, timeline, works_at

INES, TWIN = "ines@mail.example", "okafor@mail.example"
AT_ALDER = {"company_name": "Alder", "company_domain": "alder.example"}


def save(api, properties, **more):
    body = {"email": INES, "name": "Ines Okafor", "timestamp": "2020-01-01", "collectionGraph": True}
    return api.save(**body | more, properties=properties)


def edge_path(api, **params):
    return f"/v1/edges/{api.edges(history=True, **params)[0]['edgeId']}"


def properties(api, **when):
    return api.record(INES, **when)["properties"]


def conflicts(api):
    return {
        one.get("property") or one["relationType"]: one["conflicts"][0]["conflictId"]
        for one in api.pages("/v1/conflicts")
    }


@pytest.mark.parametrize("external_id", [None, "row"])
@pytest.mark.parametrize("rejects", [False, True])
def test_ending_or_rejecting_an_edge_does_the_same_to_its_properties_until_it_is_undone(
    api, rejects, external_id
):
    save(api, AT_ALDER | {"city": "Oslo"}, externalId=external_id)
    path = edge_path(api)
    ok(api.delete(path) if rejects else api.post(f"{path}/end", json={"at": "2022-06-30"}))
    if external_id:
        save(api, AT_ALDER | {"city": "Oslo", "visits": None}, externalId=external_id, timestamp=None)
    api.settle()
    assert (properties(api), targets(api, INES)) == ({"city": "Oslo"}, [])
    assert ("company_name" in properties(api, asOf="2021-01-01")) != rejects
    assert "Alder" not in api.recall(about=INES)["context"]
    corrected = now(api)

    restored = ok(api.post(f"{path}/restore"))
    assert (path.endswith(restored["edgeId"]), restored["to"]["name"]) == (True, "Alder")
    assert (properties(api), timeline(api, INES)) == (
        AT_ALDER | {"city": "Oslo"},
        [("Alder", "2020-01-01", None)],
    )
    assert [stub["name"] for stub in records(api, isStub=True)] == ["Alder"]
    assert properties(api, knownAt=corrected) == {"city": "Oslo"}
    assert api.post(f"{path}/restore").json()["code"] == "not_corrected"


@pytest.mark.parametrize("rejects", [False, True])
def test_a_correction_takes_only_its_item_from_a_list(api, rejects):
    save(api, {"vendors": ["Alder", "Birch"]})
    path = f"/v1/edges/{next(edge['edgeId'] for edge in api.edges() if edge['to']['name'] == 'Alder')}"
    ok(api.delete(path) if rejects else api.post(f"{path}/end", json={"at": "2022-06-30"}))
    assert properties(api) == {"vendors": ["Birch"]}
    assert properties(api, asOf="2021-01-01") == {"vendors": ["Birch"] if rejects else ["Alder", "Birch"]}
    ok(api.post(f"{path}/restore"))
    assert properties(api) == {"vendors": ["Alder", "Birch"]}


@pytest.mark.parametrize(("value", "employers"), [(None, []), ("Birch", ["Birch"]), ("Alder Ltd", ["Alder"])])
def test_an_edge_follows_its_property_in_a_save_that_does_not_ask_for_rules(api, value, employers):
    save(api, {"company_name": "Alder"})
    api.save(email=INES, properties={"company_name": value})
    assert targets(api, INES) == employers


def test_a_new_value_ends_the_old_ones_edge_though_the_relation_allows_many(api):
    deal = {"type": "deal", "name": "Renewal", "collectionGraph": True}
    for company in ("Alder", "Alder", "Birch"):
        api.save(**deal, properties={"company_name": company, "contact_email": INES})
    assert sorted(edge["to"]["type"] for edge in api.edges()) == ["company", "contact"]
    assert [edge["to"]["name"] for edge in api.edges(history=True) if edge["validTo"]] == ["Alder"]


@pytest.mark.parametrize("relation", [works_at("Birch"), works_at("Alder", validTo="2022-06-30")])
def test_a_declared_relation_that_ends_a_rules_edge_ends_its_property(api, relation):
    save(api, {"company_name": "Alder"})
    saved = api.save(email=INES, relations=[relation])
    assert (properties(api), properties(api, asOf="2021-01-01")) == ({}, {"company_name": "Alder"})
    ok(api.delete(f"/v1/saves/{saved['saveId']}"))
    assert (properties(api), targets(api, INES)) == ({"company_name": "Alder"}, ["Alder"])


@pytest.mark.parametrize("own_end", [None, "2021-12-31"])
def test_an_end_moves_either_way(api, own_end):
    save(api, {"company_name": "Alder"}, validFrom="2020-01-01", validTo=own_end)
    path = edge_path(api)
    for day, after in (
        ("2022-06-30", "2022-07-01"),
        ("2023-06-30", "2023-07-01"),
        ("2021-06-30", "2021-07-01"),
    ):
        assert ok(api.post(f"{path}/end", json={"at": day}))["validTo"].startswith(after)
        assert timeline(api, INES) == [("Alder", "2020-01-01", after)]
        assert (properties(api, asOf=day), properties(api, asOf=after)) == ({"company_name": "Alder"}, {})
    ok(api.post(f"{path}/restore"))
    assert timeline(api, INES) == [("Alder", "2020-01-01", own_end and "2022-01-01")]


def test_an_end_does_not_move_over_what_came_next(api):
    for name, day in (("Alder", "2020-01-01"), ("Birch", "2023-01-01")):
        api.save(email=INES, timestamp=day, relations=[works_at(name)])
    path = f"/v1/edges/{api.edges(asOf='2021-01-01')[0]['edgeId']}"
    ok(api.post(f"{path}/end", json={"at": "2020-12-31"}))
    api.save(email=INES, timestamp="2022-01-01", relations=[works_at("Alder")])
    assert api.post(f"{path}/end", json={"at": "2022-06-30"}).json()["code"] == "ends_after_next"
    ok(api.post(f"{path}/end", json={"at": "2021-06-30"}))
    expected = [
        ("Alder", "2020-01-01", "2021-07-01"),
        ("Alder", "2022-01-01", "2023-01-01"),
        ("Birch", "2023-01-01", None),
    ]
    assert timeline(api, INES) == expected
    second = f"/v1/edges/{api.edges(asOf='2022-06-01')[0]['edgeId']}"
    assert api.post(f"{second}/end", json={"at": "2024-01-01"}).json()["code"] == "ends_after_next"
    assert timeline(api, INES) == expected


@pytest.fixture
def disputed(api):
    save(api, {"company_name": "Alder"})
    save(api, {}, content="Ines Okafor works at Birch.", timestamp="2024-01-01")
    assert set(conflicts(api)) == {"company_name", "works_at"}
    return api


@pytest.mark.parametrize("side", ["company_name", "works_at"])
@pytest.mark.parametrize(("how", "employer"), [("accept", "Birch"), ("dismiss", "Alder")])
def test_a_conflict_is_settled_on_both_sides_either_way_and_reopened(disputed, side, how, employer):
    api, before = disputed, conflicts(disputed)
    record = ok(api.post(f"/v1/conflicts/{before[side]}/{how}"))
    assert (record["properties"], record["conflicts"]) == ({"company_name": employer}, [])
    assert (targets(api, INES), conflicts(api), targets(api, INES, asOf="2023-01-01")) == (
        [employer],
        {},
        ["Alder"],
    )
    assert api.post(f"/v1/conflicts/{before[side]}/{how}").json()["code"] == "not_in_conflict"
    ok(api.post(f"/v1/conflicts/{before[side]}/reopen"))
    assert (conflicts(api), targets(api, INES), properties(api)) == (
        before,
        ["Alder"],
        {"company_name": "Alder"},
    )


@pytest.mark.parametrize(
    "stated", [{"properties": {"company_name": "Birch"}}, {"relations": [works_at("Birch")]}]
)
def test_stating_what_the_text_says_settles_both_sides(disputed, stated):
    disputed.save(email=INES, **stated)
    assert (conflicts(disputed), targets(disputed, INES), properties(disputed)) == (
        {},
        ["Birch"],
        {"company_name": "Birch"},
    )


def test_a_dismissed_claim_does_not_take_over_and_a_later_one_is_a_new_conflict(api):
    save(api, {"job_title": "CTO"}, validFrom="2020-01-01", validTo="2025-12-31")
    save(api, {}, content="I am the Head of Sales.", timestamp="2024-01-01")
    ok(api.post(f"/v1/conflicts/{api.record(INES, asOf='2025-01-01')['conflicts'][0]['conflictId']}/dismiss"))
    assert properties(api) == {}
    save(api, {}, content="I am the Head of Sales.", timestamp="2025-01-01")
    assert properties(api) == {"job_title": "Head of Sales"}


@pytest.mark.parametrize("timestamp", ["2024-01-01", None], ids=["one date", "one batch"])
@pytest.mark.parametrize("order", [1, -1])
def test_the_survivors_value_wins_a_tie_and_a_dry_run_shows_what_changes(api, timestamp, order):
    api.batch(
        [
            {
                "email": INES,
                "timestamp": timestamp,
                "properties": {"job_title": "CTO"},
                "relations": [works_at("Alder")],
            },
            {
                "email": TWIN,
                "timestamp": timestamp,
                "properties": {"job_title": "Intern", "city": "Oslo"},
                "relations": [works_at("Birch")],
            },
        ][::order]
    )
    before = records(api), api.pages("/v1/changes")
    preview = ok(api.post(f"/v1/records/{TWIN}/merge?dryRun=true", json={"into": INES}))
    assert preview["changes"] == [{"property": "city", "relationType": None, "before": None, "after": "Oslo"}]
    assert (records(api), api.pages("/v1/changes")) == before
    assert ok(api.post(f"/v1/records/{TWIN}/merge", json={"into": INES})) == preview | {"dryRun": False}
    assert (properties(api), targets(api, INES)) == ({"job_title": "CTO", "city": "Oslo"}, ["Alder"])
