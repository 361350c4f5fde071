"""Facts on both time axes, and whom to believe."""

import random
from itertools import permutations

import pytest

from kith.db.engine import autocommit
from kith.db.sql import execute, fetch
from kith.worker.runner import run_once
from tests.harness.client import ok
from tests.harness.shapes import email, named, now, relation, targets, timeline, works_at

INES = "ines@larkfield.example"


def vendor(name, **more):
    return relation("uses_vendor", named(name, "company"), **more)


def test_a_return_is_three_intervals_in_any_order(api):
    jobs = [("Alder", "2024-02-01"), ("Birch", "2025-06-01"), ("Alder", "2026-01-01")]
    for n, order in enumerate(permutations(jobs)):
        for company, start in order:
            api.save(email=f"p{n}@mail.example", relations=[works_at(company, validFrom=start)])
        assert timeline(api, f"p{n}@mail.example") == [
            ("Alder", "2024-02-01", "2025-06-01"),
            ("Birch", "2025-06-01", "2026-01-01"),
            ("Alder", "2026-01-01", None),
        ]


def test_a_second_vendor_ends_nothing(api):
    for name in ("Alder", "Birch"):
        api.save(email=INES, relations=[vendor(name)])
    assert targets(api, INES, "uses_vendor") == ["Alder", "Birch"]


def test_known_at_shows_what_was_believed_before_a_backfill(api):
    first = api.save(
        email=INES, timestamp="2020-01-01", properties={"job_title": "Dev"}, relations=[works_at("Alder")]
    )
    before = now(api)
    api.save(
        email=INES, timestamp="2022-01-01", properties={"job_title": "CTO"}, relations=[works_at("Birch")]
    )

    assert timeline(api, INES, knownAt=before) == [("Alder", "2020-01-01", None)]
    assert targets(api, INES, asOf="2023-01-01", knownAt=before) == ["Alder"]
    assert targets(api, INES, asOf="2023-01-01") == ["Birch"]
    assert api.edges(asOf="2021-01-01")[0]["edgeId"] == first["edges"][0]["edgeId"]
    titles = [
        api.record(INES, **when)["properties"] for when in ({}, {"asOf": "2021-01-01"}, {"knownAt": before})
    ]
    assert titles == [{"job_title": "CTO"}, {"job_title": "Dev"}, {"job_title": "Dev"}]
    assert api.get(f"/v1/records/{INES}", params={"knownAt": "2021-01-01"}).status_code == 404


def test_a_bare_end_date_includes_its_day(api):
    api.save(email=INES, properties={"department": "Sales"}, validFrom="2020-01-01", validTo="2020-06-30")
    assert api.record(INES, asOf="2020-06-30T23:59:59")["properties"] == {"department": "Sales"}
    assert api.record(INES, asOf="2020-07-01")["properties"] == {}


def test_an_end_alone_closes_what_holds_or_leaves_the_start_open(api):
    api.save(email=INES, relations=[vendor("Alder", validFrom="2020-01-01")])
    api.save(email=INES, relations=[vendor(name, validTo="2021-12-31") for name in ("Alder", "Birch")])
    assert timeline(api, INES, "uses_vendor") == [
        ("Birch", None, "2022-01-01"),
        ("Alder", "2020-01-01", "2022-01-01"),
    ]


@pytest.mark.parametrize(
    "say",
    [
        lambda company: {"relations": [works_at(company)]},
        lambda company: {"properties": {"company_name": company}},
        lambda company: {"content": f"Ines Okafor works at {company} as Head of Product."},
    ],
    ids=["declared", "rule", "text"],
)
def test_saying_it_again_is_a_new_observation(api, say):
    for company in ["Alder", "Alder", "Birch", "Alder", "Alder", "Alder"]:
        api.save(email=INES, name="Ines Okafor", collectionGraph=True, **say(company))
    assert [name for name, _, _ in timeline(api, INES)] == ["Alder", "Birch", "Alder"]
    assert targets(api, INES) == ["Alder"]


def test_a_nightly_repeat_stores_nothing_more(api, server):
    def sync():
        return api.save(
            email=INES, content="Likes tea.", properties={"company_name": "Alder"}, collectionGraph=True
        )

    first = sync()
    edges = api.edges(history=True)
    for _ in range(5):
        assert sync()["job"] is None
    assert api.edges(history=True) == edges
    with autocommit(server.runtime.engine) as conn:
        sql = "SELECT cardinality(repeats), cardinality(text_repeats) FROM sources WHERE public_id = :id"
        assert fetch(conn, sql, id=first["saveId"]) == [(1, 1)]


def test_null_ends_a_value_and_the_edge_that_a_rule_drew_from_it(api):
    given = {"company_name": "Alder", "vendor_name": "Birch", "city": "Oslo"}
    api.save(email=INES, properties=given, relations=[vendor("Cedar")], collectionGraph=True)
    api.save(email=INES, properties={"company_name": None, "vendor_name": None}, collectionGraph=True)
    assert api.record(INES)["properties"] == {"city": "Oslo"}
    assert [edge["to"]["name"] for edge in api.edges()] == ["Cedar"]
    assert len(api.edges(history=True)) == 3


def test_text_never_ends_what_a_caller_stated(api):
    api.save(email=INES, name="Ines Okafor", properties={"job_title": "CTO"}, relations=[works_at("Alder")])
    api.save(email=INES, content="Ines Okafor works at Birch as Head of Product.", collectionGraph=True)

    (edge,) = api.edges(history=True)
    (conflict,) = edge["conflicts"]
    assert (edge["to"]["name"], edge["validTo"], conflict["to"]["name"]) == ("Alder", None, "Birch")
    assert "works at Birch" in conflict["quote"]
    record = api.record(INES)
    assert (record["properties"]["job_title"], record["conflicts"][0]["value"]) == ("CTO", "Head of Product")


def test_one_relationship_is_one_edge_whatever_states_it(api):
    api.save(email=INES, properties={"company_name": "Alder"}, collectionGraph=True)
    (inferred,) = api.edges()
    api.save(email=INES, relations=[works_at("alder")])
    (edge,) = api.edges(history=True)
    assert (inferred["source"], edge["source"], edge["edgeId"]) == (
        "property_inference",
        "declared",
        inferred["edgeId"],
    )
    assert [one["channel"] for one in edge["evidence"]] == ["property_inference", "declared"]


def test_a_symmetric_relation_is_one_edge_from_either_end(api):
    api.save(email=INES, relations=[relation("colleague_of", email("oda@larkfield.example"))])
    api.save(email="oda@larkfield.example", relations=[relation("colleague_of", email(INES))])
    (edge,) = api.edges()
    assert len(edge["evidence"]) == 2
    assert api.edges(record="oda@larkfield.example", direction="out") == [edge]


def test_making_a_relation_single_valued_folds_it_again(api):
    api.save(
        email=INES,
        relations=[vendor("Alder", validFrom="2020-01-01"), vendor("Birch", validFrom="2021-01-01")],
    )
    definition = api.read("/v1/relation-types/uses_vendor")
    for single, current in ((True, ["Birch"]), (False, ["Alder", "Birch"])):
        ok(api.put("/v1/relation-types/uses_vendor", json=definition | {"singleValued": single}))
        assert targets(api, INES, "uses_vendor") == current


def test_a_synced_row_ends_what_it_no_longer_states(api):
    def sync(day, company, vendors, content):
        properties = {"company_name": company, "city": "Oslo"} | ({"job_title": "Dev"} if vendors else {})
        return api.save(
            email=INES,
            externalId="row",
            timestamp=day,
            content=content,
            properties=properties,
            relations=[vendor(name) for name in ["Cedar", *vendors]],
            collectionGraph=True,
        )

    first = sync("2024-01-01", "Alder", ["Quillon"], "Prefers violet packaging.")
    before = now(api)
    second = sync("2025-01-01", "Birch", [], "Prefers plain boxes.")

    assert first["saveId"] == second["saveId"]
    assert timeline(api, INES) == [("Alder", "2024-01-01", "2025-01-01"), ("Birch", "2025-01-01", None)]
    assert timeline(api, INES, "uses_vendor") == [
        ("Cedar", "2024-01-01", None),
        ("Quillon", "2024-01-01", "2025-01-01"),
    ]
    assert second["edges"] == first["edges"][:1]
    assert api.record(INES)["properties"] == {"company_name": "Birch", "city": "Oslo"}
    for known_at, text in ((None, "Prefers plain boxes."), (before, "Prefers violet packaging.")):
        assert [one["text"] for one in api.recall(query="prefers", knownAt=known_at)["memories"]] == [text]

    older = sync("2023-01-01", "Aspen", ["Rowan"], "Prefers crates.")
    assert older["warnings"]
    assert (targets(api, INES), targets(api, INES, "uses_vendor")) == (["Birch"], ["Cedar"])
    assert [one["text"] for one in api.recall(query="prefers")["memories"]] == ["Prefers plain boxes."]


def test_a_sync_undoes_no_correction_and_keeps_unchanged_text_and_edges(api):
    def sync(visits):
        properties = {"job_title": "Dev", "company_name": "Alder", "visits": visits}
        api.save(
            email=INES, externalId="row", content="Likes tea.", properties=properties, collectionGraph=True
        )
        return api.edges(history=True), [one["memoryId"] for one in api.recall(query="tea")["memories"]]

    first = sync(1)
    api.save(email=INES, properties={"job_title": "CTO"})
    assert sync(1) == sync(2) == sync(3) == first
    assert api.record(INES)["properties"] == {"job_title": "CTO", "company_name": "Alder", "visits": 3}


def _random_saves(rng):
    saves = []
    for day in rng.sample(range(1, 28), 7):
        company, title = rng.choice(["Alder", "Birch", "Cedar"]), rng.choice(["Dev", "CTO"])
        said = rng.choice(
            [
                {"relations": [works_at(company), vendor(company)]},
                {"relations": [works_at(company, validFrom=f"2024-01-{day:02}", validTo="2024-03-15")]},
                {"properties": {"company_name": company, "job_title": title}},
                {"properties": {"company_name": None, "vendor_name": rng.choice([company, None])}},
                {"content": f"Ines Okafor works at {company} as {title}."},
            ]
        )
        series = {"externalId": "row"} if rng.random() < 0.4 else {}
        saves.append({"timestamp": f"2024-03-{day:02}", "collectionGraph": True, **said, **series})
    return saves


def test_any_order_of_dated_saves_and_of_their_jobs_gives_one_timeline(start_server):
    server = start_server(workers=False)
    org = server.org()

    def run_a_job(rng):
        """Makes one waiting step due, at random, and runs it."""
        with autocommit(server.runtime.engine) as conn:
            waiting = "queue = 'rules' AND status = 'queued'"
            execute(conn, f"UPDATE job_steps SET due_at = now() + interval '1 day' WHERE {waiting}")
            ids = [
                row.job_id for row in fetch(conn, f"SELECT job_id FROM job_steps WHERE {waiting} ORDER BY 1")
            ]
            if ids:
                execute(conn, "UPDATE job_steps SET due_at = now() WHERE job_id = :id", id=rng.choice(ids))
        return run_once(server.runtime, "rules")

    for seed in range(12):
        rng = random.Random(seed)
        saves, outcomes = _random_saves(rng), []
        for attempt in range(3):
            api = org.scope(f"s{seed}-{attempt}")
            for save in rng.sample(saves, len(saves)):
                ok(
                    api.post(
                        "/v1/memory/save", json={"email": "ines@gmail.com", "name": "Ines Okafor", **save}
                    )
                )
                if rng.random() < 0.3:
                    run_a_job(rng)
            while run_a_job(rng):
                pass
            edges = [timeline(api, "ines@gmail.com", kind) for kind in ("works_at", "uses_vendor")]
            values = [api.record("ines@gmail.com", asOf=save["timestamp"])["properties"] for save in saves]
            outcomes.append((edges, values))
        assert any(outcomes[0][0])
        assert outcomes[0] == outcomes[1] == outcomes[2], saves


def test_a_version_dated_back_before_the_last_one_is_current(api):
    for day, company, since in (("2024-01-01", "Alder", "2020-01-01"), ("2025-01-01", "Birch", "2019-01-01")):
        api.save(email=INES, externalId="row", timestamp=day, relations=[works_at(company, validFrom=since)])
    assert timeline(api, INES) == [("Birch", "2019-01-01", None)]


@pytest.mark.parametrize("order", list(permutations(["manager_name", "manager_email"])))
def test_a_rules_edge_lasts_until_all_that_it_read_is_cleared(api, order):
    given = {"manager_name": "Marek Dunn", "manager_email": "marek@larkfield.example"}
    api.save(email=INES, properties=given, collectionGraph=True)
    for name, left in zip(order, (["Marek Dunn"], []), strict=True):
        api.save(email=INES, properties={name: None}, collectionGraph=True)
        assert targets(api, INES, "reports_to") == left


def test_a_stated_list_ends_the_edges_of_what_it_leaves_out(api):
    for day, vendors in (("2020-01-01", ["Alder", "Birch"]), ("2021-01-01", ["Birch"])):
        api.save(email=INES, timestamp=day, properties={"vendors": vendors}, collectionGraph=True)
    assert timeline(api, INES, "uses_vendor") == [
        ("Alder", "2020-01-01", "2021-01-01"),
        ("Birch", "2020-01-01", None),
    ]


def test_a_sync_undoes_no_rename(api):
    api.save(email=INES, externalId="row", name="Ines Okafr", properties={"visits": 1})
    api.save(email=INES, name="Ines Okafor")
    api.save(email=INES, externalId="row", name="Ines Okafr", properties={"visits": 2})
    assert api.record(INES)["name"] == api.record(INES, knownAt=now(api))["name"] == "Ines Okafor"


def test_the_last_possible_day_is_no_end(api):
    (edge,) = api.save(email=INES, relations=[works_at("Alder", validTo="9999-12-31")])["edges"]
    assert edge["validTo"] is None


def test_an_edge_shows_every_label(api):
    for label in ("mentor", "landlord"):
        api.save(email=INES, relations=[relation("related_to", email("oda@mail.example"), label=label)])
    assert [edge["label"] for edge in api.edges()] == ["mentor, landlord"]


def test_text_ends_an_extracted_employer_without_its_legal_form(api):
    for text in ("Ines Okafor works at Alder Ltd.", "Ines Okafor no longer works at Alder."):
        api.save(email=INES, name="Ines Okafor", content=text, collectionGraph=True)
    assert (api.record(INES)["properties"], api.edges(), len(api.edges(history=True))) == ({}, [], 1)
