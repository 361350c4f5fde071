"""Running channels over what is already saved."""

import json

import pytest
from typer.testing import CliRunner

from kith.cli import app_for
from kith.saves import backfills
from tests.harness.client import ok
from tests.standins.bedrock import edge
from tests.standins.chat import Ollama

INES = "ines@larkfield.example"
MAREK = "marek@larkfield.example"
TEXT = f"Ines reports to {MAREK}."


@pytest.fixture
def model():
    with Ollama() as model:
        model.says(["Ines has a manager."], edges=[edge("reports_to", MAREK)])
        yield model


def backfill(api, *channels, wait=30, **body):
    return ok(api.post("/v1/backfills", params={"wait": wait}, json={"channels": channels} | body))


def relations(api, **params):
    return sorted(one["relationType"] for one in api.edges(**params))


def test_rules_run_over_every_version_once(api):
    for year, company in (("2022", "Alder"), ("2024", "Birch")):
        api.save(email=INES, externalId="1", timestamp=f"{year}-01-01", properties={"company_name": company})
    api.save(email=MAREK, properties={"job_title": "CFO"})
    assert backfill(api, "collectionGraph", dryRun=True)["channels"] == {"collectionGraph": 2}
    assert (api.settle()["pendingJobs"], api.edges()) == (0, [])
    assert backfill(api, "collectionGraph")["jobs"] == 2
    assert [one["to"]["name"] for one in api.edges()] == ["Birch"]
    assert [one["to"]["name"] for one in api.edges(asOf="2023-01-01")] == ["Alder"]
    assert backfill(api, "collectionGraph")["jobs"] == 0


def test_a_new_rule_reaches_earlier_saves(api):
    api.save(email=INES, properties={"boss": MAREK}, collectionGraph=True)
    rule = {
        "recordType": "contact",
        "property": "boss",
        "relationType": "reports_to",
        "toIdentityKind": "email",
        "toEntityType": "contact",
    }
    ok(api.put("/v1/rules/boss", json=rule))
    backfill(api, "collectionGraph")
    assert relations(api) == ["reports_to"]


def test_a_new_model_reads_only_current_text_that_may_state_facts(start_server, database_url, model):
    before = start_server(database_url=database_url, workers=False).org()
    saves = [
        {"externalId": "1", "content": "Replaced."},
        {"externalId": "1", "content": TEXT},
        {"externalId": "1", "content": TEXT, "properties": {"job_title": "CPO"}},
        {"content": "An assistant said this.", "role": "assistant"},
        {"content": "Only to be stored.", "extract": False},
    ]
    for save in saves:
        ok(before.post("/v1/memory/save", json={"email": INES} | save))
    for value in ("Old plan.", "New plan."):
        ok(before.post("/v1/context/save", json={"name": "Plan", "value": value}))
    api = start_server(database_url=database_url, **model.settings).client(before.key)
    api.settle()

    reply = backfill(api, "extraction", "smartGraph")
    assert reply["channels"] == {"extraction": 1, "smartGraph": 2}
    assert reply["characters"] == len(TEXT + "New plan.")
    assert {call.text for call in model.calls} == {TEXT, "New plan."}
    assert backfill(api, "extraction", "smartGraph")["channels"] == {"extraction": 0, "smartGraph": 2}
    assert (api.settle()["failedJobs"], relations(api)) == (0, ["reports_to"])
    texts = [one["text"] for one in api.read(f"/v1/records/{INES}/memories")["items"]]
    assert texts.count("Ines has a manager.") == 1


def test_work_that_is_queued_is_not_staged_again_and_failed_work_is_retried(start_server, model):
    api = start_server(**model.settings).org()
    model.fails()
    assert api.save(email=INES, content=TEXT)["job"]["status"] == "failed"
    ok(api.patch("/v1/settings", json={"monthlyTokenBudget": 0}))
    reply = backfill(api, "extraction")
    assert (reply["jobs"], reply["retried"]) == (0, 1)
    assert [backfill(api, "smartGraph")["jobs"] for _ in range(2)] == [1, 0]
    model.says(edges=[edge("reports_to", MAREK)])
    ok(api.patch("/v1/settings", json={"monthlyTokenBudget": None}))
    assert (api.settle()["failedJobs"], relations(api)) == (0, ["reports_to"])


def test_filters_and_scopes_narrow_it(api):
    api.save(email=INES, content=TEXT, timestamp="2020-01-01")
    api.save(websiteUrl="alder.example", content=TEXT)
    api.document(name="Hers", value=TEXT, recordIds=[INES])

    def count(client=api, **body):
        return backfill(client, "smartGraph", dryRun=True, **body)["jobs"]

    assert (count(), count(type="contact"), count(type="company"), count(since="2021-01-01")) == (3, 2, 1, 2)
    assert backfill(api.scope("empty"), "smartGraph")["jobs"] == 0


@pytest.mark.parametrize(
    ("body", "code"),
    [
        ({"channels": ["entityGraph"]}, "model_not_configured"),
        ({"channels": []}, "invalid_request"),
        ({"channels": ["smartGraph"], "cursor": "YWJj"}, "invalid_cursor"),
    ],
)
def test_bad_requests_are_refused(api, body, code):
    assert api.post("/v1/backfills", json=body).json()["code"] == code


def test_the_command_follows_cursors_to_the_end(server, api, monkeypatch):
    monkeypatch.setattr(backfills, "_CHUNK", 2)
    monkeypatch.setattr(backfills, "_CHUNKS", 2)
    api.batch({"email": f"p{n}@larkfield.example", "properties": {"company_name": "Alder"}} for n in range(9))
    env = {"KITH_URL": server.url, "KITH_API_KEY": api.key}
    done = CliRunner().invoke(
        app_for("backfill"), ["backfill", "collectionGraph", "--json"], env=env, catch_exceptions=False
    )
    assert json.loads(done.stdout)["jobs"] == 9
    api.settle()
    assert relations(api) == ["works_at"] * 9
