"""A provider that is down fails no job, and a text that it cannot take holds up no other."""

import threading
from dataclasses import replace

import pytest
from typer.testing import CliRunner

from kith.cli import app_for
from kith.db.engine import autocommit
from kith.db.sql import execute
from kith.providers.protocols import ModelError
from kith.queue import leases
from kith.worker import runner
from kith.worker.runner import run_once
from tests.harness.client import eventually, ok
from tests.harness.processes import Deployment, environment
from tests.standins.bedrock import Reply, saying
from tests.standins.chat import Ollama
from tests.standins.embedders import Embedders

INES = "ines@gmail.com"
SECRET = "Cannot read 'Ola owes money'."


@pytest.fixture
def model():
    with Ollama() as model:
        yield model


@pytest.fixture
def remote():
    with Embedders() as remote:
        yield remote


def queue(api, text, email=INES, **fields):
    return ok(api.post("/v1/memory/save", json={"email": email, "content": text} | fields))["job"]["jobId"]


def job(api, job_id):
    return api.read(f"/v1/jobs/{job_id}")


def work(rt, seconds=0):
    """Moves the queue's clock on, and runs all that is due."""
    with autocommit(rt.engine) as conn:
        for table, column in (("outages", "retry_at"), ("job_steps", "due_at")):
            execute(
                conn, f"UPDATE {table} SET {column} = {column} - :seconds * interval '1 s'", seconds=seconds
            )
    for name in ("model", "rules", "embed"):
        while run_once(rt, name):
            pass


@pytest.mark.parametrize("status", [429, 500, 503])
@pytest.mark.parametrize("provider", ["model", "embedder"])
def test_ten_minutes_of_errors_fail_no_job_and_cost_few_calls(start_server, model, remote, provider, status):
    server = start_server(workers=False, **model.settings, **remote.settings("ollama:m"), job_attempts=1)
    api, other, idle = server.org(), server.org(), server.org()
    refused = []

    def fault(call):
        refused.append(call)
        return Reply({"error": SECRET}, status)

    if provider == "model":
        model.answers(fault)
    else:
        remote.fault = fault
    for number in range(20):
        queue(api, f"Keeps {number} hives.", f"p{number}@gmail.com")
    waiting = queue(other, "Keeps bees.")
    for _ in range(120):
        work(server.runtime, 5)

    shown, held = api.read("/v1/status"), job(other, waiting)
    assert (shown["pendingJobs"], shown["waitingJobs"], shown["failedJobs"]) == (20, 20, 0)
    assert (held["status"], held["error"], shown["warnings"]) == ("queued", None, [held["waiting"]])
    assert held["waiting"].startswith(f"The {provider} answers {status}.") and "Ola" not in held["waiting"]
    assert idle.read("/v1/status")["warnings"] == []
    # About forty trials on each of two queues, of at most four calls each.
    assert 40 <= len(refused) <= 400

    model.says()
    remote.fault = lambda _: None
    work(server.runtime, 15)
    shown = api.read("/v1/status")
    assert (shown["pendingJobs"], shown["waitingJobs"], shown["failedJobs"], shown["warnings"]) == (
        0,
        0,
        0,
        [],
    )
    assert (job(other, waiting)["status"], job(other, waiting)["waiting"]) == ("done", None)


def test_work_resumes_by_itself_after_silence(start_server, model):
    model.hangs()
    server = start_server(**model.settings, llm_timeout=0.5, job_attempts=1, job_backoff=0)
    api = server.org()
    job_id = queue(api, "Keeps bees.")
    assert eventually(lambda: job(api, job_id)["waiting"]).startswith("The model does not answer in time.")
    env = {"KITH_URL": server.url, "KITH_API_KEY": api.key}
    shown = CliRunner().invoke(app_for("status"), ["status", "--no-check"], env=env).stdout
    assert "Waiting jobs: 1" in shown and "does not answer in time" in shown
    model.says()
    assert (api.settle()["failedJobs"], job(api, job_id)["status"]) == (0, "done")


def test_jobs_wait_for_a_server_that_has_gone_and_other_queues_go_on(start_server):
    with Ollama() as gone:
        server = start_server(workers=False, **gone.settings, job_attempts=1)
    api = server.org()
    waiting = queue(api, "Keeps bees.")
    work(server.runtime)
    unread = queue(api, "Keeps hens.", extract=False)
    work(server.runtime, 600)
    assert job(api, waiting)["waiting"].startswith("The model cannot be reached.")
    assert job(api, unread)["status"] == "done"


@pytest.mark.parametrize(("fault", "said"), [("error", "500"), ("silence", "did not answer")])
def test_a_text_that_alone_breaks_the_model_uses_up_its_tries_and_frees_its_lane(
    start_server, model, fault, said
):
    freed = threading.Event()

    def answer(call):
        if call.name == "check":
            return {"ready": True}
        if "wasps" not in call.text:
            return saying()(call)
        freed.wait(30 if fault == "silence" else 0)
        return model.error("Out of memory.", 500)

    model.answers(answer)
    server = start_server(workers=False, **model.settings, llm_timeout=0.5, job_attempts=2, job_backoff=60)
    api = server.org()
    bad, good = queue(api, "Keeps wasps."), queue(api, "Keeps bees.")
    work(server.runtime)
    assert (job(api, bad)["waiting"], api.read("/v1/status")["pendingJobs"]) == (None, 2)
    work(server.runtime, 60)
    freed.set()
    assert [job(api, job_id)["status"] for job_id in (bad, good)] == ["failed", "done"]
    assert said in job(api, bad)["error"]


@pytest.mark.parametrize("provider", ["model", "embedder"])
def test_a_throttled_text_fails_only_while_others_get_through(
    start_server, model, remote, provider, monkeypatch
):
    monkeypatch.setattr(runner, "_THROTTLED_TRIES", 1)
    over_quota = ["wasps", "bees"]

    def fault(text):
        return Reply({"error": "Slow down."}, 429) if any(word in text for word in over_quota) else None

    def statuses(rounds):
        for _ in range(rounds):
            work(server.runtime, 300)
        return [job(api, job_id)["status"] for job_id in (bad, good)]

    if provider == "model":
        model.answers(lambda call: fault(call.text) or saying(facts=[])(call))
    else:
        remote.fault = lambda texts: fault(" ".join(texts))
    server = start_server(workers=False, **model.settings, **remote.settings("ollama:m"), job_attempts=1)
    api, extract = server.org(), provider == "model"
    bad = queue(api, "Keeps wasps.", extract=extract)
    good = queue(api, "Keeps bees.", "ola@gmail.com", extract=extract)
    assert statuses(6) == ["queued", "queued"]
    over_quota.remove("bees")
    assert statuses(12) == ["queued", "done"]
    good = queue(api, "Keeps hens.", "ola@gmail.com", extract=extract)
    assert statuses(12) == ["failed", "done"]
    assert "throttled while others pass" in job(api, bad)["error"]
    over_quota.clear()
    ok(api.post(f"/v1/jobs/{bad}/retry"))
    assert statuses(2) == ["done", "done"]


def test_a_batch_that_fails_for_good_runs_step_by_step_in_order(start_server, monkeypatch):
    server = start_server(workers=False)
    api, batches = server.org(), []
    first, bad, last = (queue(api, f"Keeps {number} hives.", extract=False) for number in range(3))

    def run(rt, steps):
        batches.append([step.job_id for step in steps])
        if bad in batches[-1]:
            raise ModelError("Refused.")
        with rt.engine.begin() as conn:
            leases.finish(conn, steps, {})

    monkeypatch.setitem(runner._RUNNERS, "embed", replace(runner._RUNNERS["embed"], run=run))
    work(server.runtime)
    assert batches == [[first, bad, last], [first], [bad], [last]]
    assert [job(api, job_id)["status"] for job_id in (first, bad, last)] == ["done", "failed", "done"]


@pytest.mark.parametrize("status", [400, 500])
def test_a_refused_text_fails_only_its_own_job_and_reindex_goes_past_it(
    start_server, remote, tmp_path, status
):
    remote.fault = lambda texts: Reply({"error": "No."}, status) if "wasps" in " ".join(texts) else None
    server = start_server(workers=False, **remote.settings("ollama:m"))
    api = server.org()
    texts = ["Keeps bees.", "Keeps wasps.", "Keeps hens."]
    job_ids = [queue(api, text, extract=False) for text in texts]
    work(server.runtime)
    assert [job(api, job_id)["status"] for job_id in job_ids] == ["done", "failed", "done"]
    assert "refuses this text" in job(api, job_ids[1])["error"]

    settings = remote.settings("ollama:other") | {"database_url": server.settings.database_url}
    shown = Deployment(tmp_path, **environment(settings)).output("reindex")
    assert shown.startswith("Embedded 2 texts") and "refused 1 more" in shown
