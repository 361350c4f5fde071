"""A whole company's staff, on threads and on Celery workers."""

import csv
import random

import pytest

from tests.harness.client import ok
from tests.harness.shapes import records
from tests.standins import bedrock


@pytest.fixture(params=["invented", "adventureworks"])
def rows(request):
    if request.param == "adventureworks":
        with (request.getfixturevalue("data") / "crm" / "adventureworks_employees.csv").open() as file:
            return list(csv.DictReader(file))
    return [
        {
            "Employee ID": str(n),
            "First Name": f"Given{n % 7}",
            "Last Name": f"Family{n % 5}",
            "Email": f"p{n}@lark-field.example",
            "Phone": "415-555-0134",
            "Job Title": "Engineer" if n else "Chief Executive Officer",
            "Company": "Lark Field",
            "Manager Email": f"p{(n - 1) // 3}@lark-field.example" if n else "",
        }
        for n in range(60)
    ]


def save_of(row):
    return {
        "email": row["Email"],
        "name": f"{row['First Name']} {row['Last Name']}",
        "phone": row["Phone"],
        "customKey": {"name": "employee", "value": row["Employee ID"]},
        "properties": {
            "job_title": row["Job Title"],
            "company_name": row["Company"],
            "manager_email": row["Manager Email"],
        },
        "collectionGraph": True,
    }


def load_and_check(api, rows):
    shuffled = random.Random(1).sample(rows, len(rows))
    for row in shuffled:
        assert ok(api.post("/v1/memory/save", json=save_of(row)))["warnings"] == []
    assert api.settle()["failedJobs"] == 0
    everyone, edges = records(api), api.edges(history=True)

    address = {
        record["recordId"]: key["value"]
        for record in everyone
        for key in record["identities"]
        if key["kind"] == "email"
    }
    (company,) = (record for record in everyone if record["type"] == "company")
    address[company["recordId"]] = "company"
    assert [record["isStub"] for record in everyone if record is not company] == [False] * len(rows)
    assert sorted(
        (address[edge["from"]["recordId"]], edge["relationType"], address[edge["to"]["recordId"]])
        for edge in edges
    ) == sorted(
        [(row["Email"], "works_at", "company") for row in rows]
        + [(row["Email"], "reports_to", row["Manager Email"]) for row in rows if row["Manager Email"]]
    )

    api.batch(save_of(row) for row in rows)
    assert (records(api), api.edges(history=True)) == (everyone, edges)

    (chief,) = (row["Email"] for row in rows if not row["Manager Email"])
    for row in rows:
        steps = [{"relationType": "reports_to", "direction": "out", "repeat": True}]
        chain = ok(api.post("/v1/graph/traverse", json={"from": row["Email"], "steps": steps}))["items"]
        assert [address[item["record"]["recordId"]] for item in chain[-1:]] == (
            [] if row["Email"] == chief else [chief]
        )
    found = api.recall(about=rows[1]["Email"], aliasExpansion=True, query="chief executive officer")[
        "records"
    ]
    assert chief in [address[record["recordId"]] for record in found]


def test_on_threads(api, rows):
    load_and_check(api, rows)


def test_on_celery_workers_with_the_model_channel(start_compose, rows):
    with bedrock.Bedrock() as model:
        api = start_compose(KITH_LLM="bedrock", AWS_ENDPOINT_URL_BEDROCK_RUNTIME=model.url).api
        load_and_check(api, rows)
        assert model.calls == []

        model.says(edges=[bedrock.edge("uses_vendor", "quillon.example")])
        job = api.save(
            email=rows[0]["Email"], content="We buy audits from quillon.example.", smartGraph=True
        )["job"]

        assert (job["status"], job["usage"]["calls"]) == ("done", 2)
        assert [edge["relationType"] for edge in api.edges(source="llm_inference")] == ["uses_vendor"]
