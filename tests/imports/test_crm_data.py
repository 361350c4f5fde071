"""Public CRM files."""

import csv
from collections import Counter

import pytest

from tests.harness.client import ok
from tests.imports.files import counts, keys, links, load, records

STORES = {
    "relations": [
        {"column": "BusinessEntityID", "relationType": "works_at", "keyName": "store", "nameColumn": "Name"}
    ]
}


@pytest.fixture
def crm(data):
    return lambda name: (data / "crm" / f"{name}.csv").read_bytes()


def rows(content):
    return list(csv.DictReader(content.decode().splitlines()))


@pytest.mark.parametrize(
    ("file", "people", "ref", "name", "company"),
    [
        ("google", 2, "pf@example.org", "Priya Fakename", "Example Corp"),
        ("hubspot", 2, "contact:hubspot:52", "Bob Roe", "Acme Corp"),
        ("linkedin", 10, "Carol Davis", "Carol Davis", "BigCo"),
        ("pipedrive", 3, "esi.home@example.test", "Esi Boateng", "Northwind Minerals"),
    ],
)
def test_exports_need_no_mapping(api, crm, file, people, ref, name, company):
    report = load(api, crm(file))
    assert (counts(report), report["rejected"]) == ({"created": people}, [])
    assert (name, company) in links(api, "works_at", record=ref)
    assert counts(load(api, crm(file))) == {"unchanged": people}


def test_salesforce(api, crm):
    assert counts(load(api, crm("salesforce_accounts"))) == {"created": 50}
    report = load(api, crm("salesforce_contacts"))
    assert (len(records(api, "company", isStub=False)), len(records(api, "contact"))) == (50, 150)
    ids = {row["accountId"] for row in rows(crm("salesforce_contacts"))}
    assert {one["value"] for one in report["unmatched"]} == ids


def test_departments_on_any_date_and_store_contacts_apart_from_employees(api, crm):
    assert counts(load(api, crm("adventureworks_employees"))) == {"created": 290}
    assert counts(load(api, crm("adventureworks_departments"))) == {"updated": 296}
    stays = rows(crm("adventureworks_departments"))
    moved = {row["Email"] for row in stays if row["EndDate"]}
    for row in [row for row in stays if row["Email"] in moved] + stays[:20]:
        for day in (row["StartDate"], f"{row['EndDate'] or '2030-01-01'}T23:59:59Z"):
            assert api.record(row["Email"], asOf=day)["properties"]["department"] == row["Department"]

    assert counts(load(api, crm("adventureworks_store_contacts"), STORES)) == {"created": 753}
    edges = [one for one in api.edges(relationType="works_at") if one["to"]["name"] != "Adventure Works"]
    assert Counter(Counter(one["from"]["recordId"] for one in edges).values()) == {1: 753}
    assert len({one["to"]["recordId"] for one in edges}) == 701
    assert all(
        len(keys(one, "email")) == 1 for one in api.read("/v1/records", type="contact", limit=1000)["items"]
    )


@pytest.mark.parametrize("step", [1, -1])
def test_one_search_finds_a_teams_deals_with_subsidiaries(api, crm, step):
    """On the deals with the subsidiaries and every 20th other one. benchmarks.imports takes all 8,800."""
    under = [
        row["account"] for row in rows(crm("maven_accounts")) if row["subsidiary_of"] == "Acme Corporation"
    ]
    head, *lines = crm("maven_sales_pipeline").decode().splitlines()
    deals = [line for n, line in enumerate(lines) if n % 20 == 0 or line.split(",")[3] in under]
    for file in [crm("maven_accounts"), crm("maven_sales_teams"), "\n".join([head, *deals])][::step]:
        assert load(api, file)["rejected"] == []

    def search(**body):
        return ok(api.post("/v1/records/search", json={"type": "deal", "limit": 1} | body))["total"]

    def down(start, *relations):
        return {"from": start, "steps": [{"relationType": one, "direction": "in"} for one in relations]}

    assert search() == len(deals)
    team, group = (
        down("Rocco Neubert", "reports_to", "owned_by"),
        down("Acme Corporation", "subsidiary_of", "deal_with"),
    )
    assert search(relatedTo=[team, group]) == 105
