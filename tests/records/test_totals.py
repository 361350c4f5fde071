import random
from collections import defaultdict
from datetime import UTC, datetime
from decimal import Decimal

import pytest

from kith.records import aggregate
from tests.harness.client import ok
from tests.harness.shapes import named, relation
from tests.records.test_search import names, where

TOTAL = {"total": {"op": "sum", "property": "amount"}}
DEALS = {
    "Alder": {
        "stage": "Proposal",
        "amount": 0.1,
        "close_date": "2025-03-31",
        "tags": ["Grün", "grun", "big"],
    },
    "Birch": {"stage": "Proposal", "amount": 0.2, "close_date": "2025-03-31T23:00:00-05:00", "tags": "big"},
    "Cedar": {"stage": "proposal", "close_date": "2025-04-20", "tags": []},
    "Dogwood": {"stage": "Won", "amount": 9000, "close_date": "2025-05-01"},
    "Elm": {"amount": 5},
}


def ask(api, **body):
    return api.post("/v1/records/aggregate", json={"type": "deal", "metrics": TOTAL} | body)


def totals(api, **body):
    """Each group's values, count and metrics. A related record is its name."""
    return [
        (
            *(value["name"] if isinstance(value, dict) else value for value in item["group"].values()),
            item["count"],
            *item["metrics"].values(),
        )
        for item in ok(ask(api, **body))["items"]
    ]


def deal(api, name, **body):
    return api.save(type="deal", name=name, **body)


def now():
    return datetime.now(UTC).isoformat()


@pytest.fixture
def deals(api):
    api.batch({"type": "deal", "name": name, "properties": given} for name, given in DEALS.items())
    deal(api.scope("other"), "Fir", properties=DEALS["Alder"])


def test_totals_are_exact_and_records_without_the_property_are_a_group(api, deals):
    assert ok(ask(api, groupBy=["stage"])) == {
        "items": [
            {"group": {"stage": "Proposal"}, "count": 3, "metrics": {"total": 0.3}},
            {"group": {"stage": "Won"}, "count": 1, "metrics": {"total": 9000}},
            {"group": {"stage": None}, "count": 1, "metrics": {"total": 5}},
        ]
    }
    metrics = {op: {"op": op, "property": "amount"} for op in ("avg", "min", "max")}
    metrics["first"] = {"op": "min", "property": "close_date"}
    assert totals(api, metrics=metrics) == [(5, 2251.325, 0.1, 9000, "2025-03-31")]
    assert totals(api, metrics={}) == [(5,)]
    assert totals(api, where=where("stage", "eq", "lost")) == [(0, None)]
    assert totals(api, where=where("stage", "eq", "lost"), groupBy="stage") == []


def test_groups_by_periods_and_by_members_of_lists(api, deals):
    quarter, month = ({"property": "close_date", "interval": one} for one in ("quarter", "month"))
    assert totals(api, groupBy=[quarter, "stage"]) == [
        ("2025-Q1", "Proposal", 1, 0.1),
        ("2025-Q2", "proposal", 2, 0.2),
        ("2025-Q2", "Won", 1, 9000),
        (None, None, 1, 5),
    ]
    assert [row[:2] for row in totals(api, groupBy=[month])] == [
        ("2025-03", 1),
        ("2025-04", 2),
        ("2025-05", 1),
        (None, 1),
    ]
    assert [row[1:] for row in totals(api, groupBy=["tags"])] == [(2, 0.3), (1, 0.1), (3, 9005)]


def test_a_record_counts_once_for_each_related_record_and_missing_edges_are_found(api, deals):
    quillon, ines = (
        relation("deal_with", named("Quillon", "company")),
        relation("deal_with", named("Ines Okafor", "contact")),
    )
    deal(api, "Dogwood", relations=[quillon, ines, relation("deal_with", named("Larkfield", "company"))])
    deal(api, "Elm", relations=[quillon])
    deal(api, "Alder", relations=[ines])
    client = {"relationType": "deal_with", "type": "company"}
    assert totals(api, groupBy=[client | {"direction": "both"}]) == [
        ("Larkfield", 1, 9000),
        ("Quillon", 2, 9005),
        (None, 3, 0.3),
    ]
    assert names(api, type="deal", withoutEdges=[client]) == ["Alder", "Birch", "Cedar"]
    assert totals(api, withoutEdges=[{"relationType": "deal_with"}]) == [(2, 0.2)]
    assert names(api, type="company", withoutEdges=[{"relationType": "deal_with", "direction": "in"}]) == []


def test_currencies_are_never_mixed(api):
    deal(api, "Alder", properties={"amount": 10, "currency": "USD", "fee": 1, "fee_currency": "EUR"})
    deal(api, "Birch", properties={"amount": 20, "currency": "usd", "fee": 2})
    deal(api, "Cedar")
    assert totals(api) == [(3, 30)]
    fees = ok(ask(api, metrics={"most": {"op": "max", "property": "fee"}}))["items"]
    assert [(item["group"], item["metrics"]["most"]) for item in fees] == [
        ({"fee_currency": "EUR"}, 1),
        ({"fee_currency": "USD"}, 2),
        ({"fee_currency": None}, None),
    ]
    deal(api, "Cedar", properties={"amount": 7})
    deal(api, "Dogwood", properties={"amount": 500, "currency": "JPY"})
    assert ok(ask(api))["items"][0]["group"] == {"currency": "JPY"}
    assert totals(api) == totals(api, groupBy=["currency"]) == [("JPY", 1, 500), ("USD", 2, 30), (None, 1, 7)]


def test_archived_records_are_left_out_and_the_past_can_be_read(api, deals):
    before = now()
    deal(api, "Dogwood", isArchived=True)
    deal(api, "Elm", properties={"amount": 6})
    assert totals(api) == [(4, 6.3)]
    assert totals(api, includeArchived=True) == [(5, 9006.3)]
    assert totals(api, asOf=before) == totals(api, knownAt=before) == [(5, 9005.3)]
    assert names(api, where=where("stage", "eq", "Won")) == []
    assert names(api, where=where("stage", "eq", "Won"), includeArchived=True) == ["Dogwood"]


def random_properties(rng):
    choices = {
        "stage": ["Proposal", "Won", "Lost", "Long " * 1000 + "wait"],
        "amount": [rng.randrange(-1000, 10**6) / 100],
        "currency": ["USD", "EUR"],
        "amount_currency": ["JPY", None, None, None],
        "tags": [["big"], ["big", "new"], "new"],
    }
    chosen = {name: rng.choice(values) for name, values in choices.items() if rng.random() < 0.7}
    return {name: value for name, value in chosen.items() if value is not None}


def added_up(records, by):
    """The count, sum and largest amount for each value of `by` and each currency."""
    groups = defaultdict(list)
    for properties in (record["properties"] for record in records):
        value, currency = properties.get(by), properties.get("amount_currency") or properties.get("currency")
        for member in value if isinstance(value, list) else [value]:
            groups[member, currency].append(properties.get("amount"))
    found = {}
    for group, amounts in groups.items():
        exact = [Decimal(str(amount)) for amount in amounts if amount is not None]
        found[group] = (len(amounts), *(float(op(exact)) if exact else None for op in (sum, max)))
    return found


def test_totals_equal_those_of_the_records_that_a_search_lists(api):
    rng = random.Random(7)

    def save(numbers, record_type="deal"):
        api.batch(
            {"type": record_type, "name": f"{record_type} {number}", "properties": random_properties(rng)}
            for number in numbers
        )

    for start in range(0, 90, 30):
        save(range(start, start + 30))
        save(range(start, start + 3), "company")
    before = now()
    save(rng.sample(range(90), 30))
    for number in range(0, 80, 11):
        deal(api, f"deal {number}", isArchived=True)
        ok(api.post(f"/v1/records/deal {number + 1}/merge", json={"into": f"deal {number + 2}"}))

    metrics = TOTAL | {"most": {"op": "max", "property": "amount"}}
    for filters in (
        {},
        {"type": None},
        {"includeArchived": True},
        {"asOf": before},
        {"knownAt": before},
        {"where": where("stage", "ne", "won")},
        {"where": where("amount", "gt", 5000)},
        {"anyOf": [where("stage", "eq", "lost"), where("tags", "contains", "new")]},
    ):
        listed = ok(api.post("/v1/records/search", json={"type": "deal", "limit": 100} | filters))
        assert len(listed["items"]) == listed["total"] > 20
        for by in ("stage", "tags"):
            rows = totals(api, groupBy=[by], metrics=metrics, **filters)
            assert {row[:2]: row[2:] for row in rows} == added_up(listed["items"], by), (filters, by)


def test_any_of_needs_all_the_conditions_of_one_list(api, deals):
    small = where("stage", "eq", "proposal") + where("amount", "lt", 0.15)
    assert names(api, anyOf=[small, where("amount", "gt", 100)]) == ["Alder", "Dogwood"]
    assert names(api, anyOf=[small, where("stage", "exists", False)]) == ["Alder", "Elm"]
    assert totals(api, anyOf=[small, where("name", "eq", "elm")], where=where("amount", "gt", 1)) == [(1, 5)]


def test_last_activity_is_the_latest_text_that_is_saved_or_linked(api, deals):
    deal(api, "Alder", content="Sent the quote.", timestamp="2025-01-10")
    deal(api, "Alder", content="A call is planned.", timestamp="2999-01-01")
    deal(api, "Birch", content="First call.", timestamp="2025-01-05")
    deal(api, "Elm", properties={"last_activity": "2025-02-01"})
    before = now()
    api.document(name="Terms", value="Net thirty.", timestamp="2025-03-01", recordIds=["Birch"])
    stale = {"anyOf": [where("last_activity", "lt", "2025-02-01"), where("last_activity", "exists", False)]}
    assert names(api, **stale) == ["Alder", "Cedar", "Dogwood"]
    assert names(api, **stale, knownAt=before) == ["Alder", "Birch", "Cedar", "Dogwood"]
    assert names(api, where=where("last_activity", "eq", "2025-01-05"), asOf="2025-02-15") == ["Birch"]
    assert names(api, sort=["-last_activity", "name"]) == ["Birch", "Elm", "Alder", "Cedar", "Dogwood"]
    latest = {"at": {"op": "max", "property": "last_activity"}}
    assert totals(api, metrics=latest, groupBy=[{"property": "last_activity", "interval": "quarter"}]) == [
        ("2025-Q1", 3, "2025-03-01T00:00:00Z"),
        (None, 2, None),
    ]
    api.document(name="Terms", value="Net sixty.", timestamp="2025-04-01", recordIds=["Cedar"])
    assert names(api, **stale) == ["Alder", "Birch", "Dogwood"]


def test_a_total_that_makes_no_sense_is_refused(api, deals, monkeypatch):
    monkeypatch.setattr(aggregate, "MAX_GROUPS", 4)
    for body, code in [
        ({"metrics": {"x": {"op": "sum", "property": "stage"}}}, "invalid_metric"),
        ({"metrics": {"x": {"op": "avg", "property": "close_date"}}}, "invalid_metric"),
        ({"groupBy": [{"property": "amount", "interval": "month"}]}, "invalid_group"),
        ({"groupBy": ["stage", "stage"]}, "invalid_group"),
        ({"groupBy": [{"relationType": "sold_by"}]}, "unknown_relation_type"),
        ({"groupBy": ["name"]}, "too_many_groups"),
        ({"groupBy": [{}]}, "invalid_request"),
        ({"anyOf": [[]]}, "invalid_request"),
        ({"anyOf": [where("last_activity", "lt", "soon")]}, "invalid_condition"),
    ]:
        reply = ask(api, **body)
        assert (reply.status_code, reply.json()["code"]) == (422, code), body
