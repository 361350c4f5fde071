"""Metrics and the log."""

import json
import logging
import subprocess
import sys

from prometheus_client.parser import text_string_to_metric_families

from kith.db.sql import execute
from kith.logs import JsonFormatter
from kith.orgs.keys import create_key
from kith.worker.runner import run_once
from tests.api.problems import problem
from tests.harness.client import eventually, ok
from tests.standins.bedrock import Bedrock

TOKEN = "a-token-for-the-scraper"


def scraped(api):
    reply = api.get("/metrics")
    assert reply.status_code == 200
    return {
        (sample.name, *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(reply.text)
        for sample in family.samples
    }


def test_a_key_gets_its_orgs_queues_and_the_token_gets_everything(start_server):
    with Bedrock() as model:
        model.fails()
        server = start_server(workers=False, metrics_token=TOKEN, **model.settings)
        first, second = server.org(), server.org()
        for api in (first, second, second.scope("ana")):
            ok(api.post("/v1/memory/save", json={"email": "ines@gmail.com", "content": "Keeps bees."}))
        assert run_once(server.runtime, "model")
    first.get("/v1/records/ines@gmail.com")
    one, other, whole = map(scraped, (first, second, server.client(TOKEN)))

    for name, counts in {"failed": [1, 0, 1], "pending": [0, 2, 2]}.items():
        assert [seen[f"kith_job_steps_{name}", "model"] for seen in (one, other, whole)] == counts
    assert one["kith_queue_age_seconds", "model"] == 0 < whole["kith_queue_age_seconds", "model"]
    assert whole["kith_requests_total", "POST", "/v1/memory/save", "200"] == 3
    assert whole["kith_request_seconds_count", "GET", "/v1/records/{ref}"] == 1
    assert not [name for name, *_ in one if name.startswith(("kith_request", "process"))]

    problem(server.client(TOKEN[:-1]).get("/metrics"), 401)
    problem(server.client(TOKEN).get("/v1/records"), 401)
    bound = create_key(server.runtime.engine, second.org_name, "admin", "ana")
    problem(server.client(bound).get("/metrics"), 403)


def test_the_log_follows_a_request_by_its_id_and_holds_nothing_private(start_server, caplog):
    caplog.set_level(logging.INFO, "kith")
    caplog.handler.setFormatter(JsonFormatter())
    server = start_server(workers=False)
    api = server.org().scope("violet@gmail.com")
    save = {"email": "violet@gmail.com", "content": "Prefers violet packaging."}
    ok(api.post("/v1/memory/save", json=save, headers={"X-Request-Id": "sync-17"}))
    found = api.get("/v1/records/violet@gmail.com?knownAt=violet", headers={"X-Request-Id": api.key})
    api.get("/violet")
    api.post("/mcp", json={"jsonrpc": "2.0", "id": 1, "method": "violet", "params": "violet"})
    # Postgres quotes the row that a constraint refuses.
    with server.runtime.engine.begin() as conn:
        execute(conn, "ALTER TABLE sources ADD CHECK (content IS NULL) NOT VALID")
        execute(conn, "ALTER TABLE memory_vectors ADD CHECK (false)")
    failed = api.post("/v1/memory/save", json=save | {"content": "More violet."})
    problem(failed, 500, "internal_error")
    assert run_once(server.runtime, "embed")
    logging.getLogger("library").warning(f"Cannot read {save}")

    eventually(lambda: '"status":500' in caplog.text)
    lines = [json.loads(line) for line in caplog.text.splitlines()]

    def about(request_id):
        return [line for line in lines if line.get("requestId") == request_id]

    (first,) = about("sync-17")
    assert (first["route"], first["status"], first["keyId"][:4]) == ("/v1/memory/save", 200, "key_")
    assert about(found.headers["x-request-id"])[0]["route"] == "/v1/records/{ref}"
    cause = about(failed.headers["x-request-id"])[0]["errors"][1]
    assert (cause["type"], cause["code"]) == ("psycopg.errors.CheckViolation", "23514")
    assert any(line.get("queue") == "embed" and line.get("errors") for line in lines)
    assert "violet" not in caplog.text and api.key not in caplog.text


def test_a_log_that_nobody_reads_stops_nothing():
    script = (
        "import logging; from kith import logs; logs.start('info')\n"
        "for _ in range(20_000): logging.getLogger('kith').info('Answered.')"
    )
    with subprocess.Popen([sys.executable, "-c", script], stderr=subprocess.PIPE) as process:
        assert process.wait(60) == 0
        assert json.loads(process.stderr.readline())["message"] == "Answered."
