import shutil
from types import SimpleNamespace

import pytest

from kith.api.metrics import ServerMetrics
from kith.cli import bulk
from kith.config import Settings
from kith.errors import Unavailable
from kith.local import disk, postgres
from kith.worker.runner import run_once
from tests.harness.client import eventually, ok

MB = 2**20


def leave_free(monkeypatch, free, total=100_000):
    usage = shutil.disk_usage(".")._replace(total=total * MB, free=free * MB)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)


def test_the_reserve_allows_for_the_growth_of_the_log(tmp_path, monkeypatch):
    wal = tmp_path / "postgres" / "pg_wal"
    wal.mkdir(parents=True)
    settings = Settings(data_dir=tmp_path)
    leave_free(monkeypatch, 3000)
    assert disk.missing_megabytes(settings) == 72
    (wal / "segment").touch()
    assert disk.missing_megabytes(settings) == 56
    assert disk.missing_megabytes(Settings(data_dir=tmp_path, disk_reserve_mb=100)) == 0
    assert disk.missing_megabytes(Settings(data_dir=tmp_path, database_url="postgresql:///kith")) == 0
    leave_free(monkeypatch, 150, total=256)
    assert disk.missing_megabytes(settings) == 0


def test_a_full_disk_stops_writes_and_jobs_but_not_reads_and_erasures(start_server, tmp_path, monkeypatch):
    (tmp_path / "postgres" / "pg_wal").mkdir(parents=True)
    server = start_server(workers=False)
    # From here on, the server takes its database for the embedded one.
    monkeypatch.setitem(server.settings.__dict__, "database_url", None)
    api = server.org()
    leave_free(monkeypatch, 50_000)
    for name in ("ola", "pia"):
        ok(api.post("/v1/memory/save", json={"email": f"{name}@quillon.example", "content": "Keeps bees."}))

    leave_free(monkeypatch, 500)
    refused = api.post("/v1/memory/save", json={"content": "Sells honey."})
    assert (refused.status_code, refused.json()["code"]) == (503, "no_room")
    call = {"name": "remember", "arguments": {"text": "Sells honey."}}
    message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call}
    accept = {"Accept": "application/json, text/event-stream"}
    assert "no_room" in api.post("/mcp", json=message, headers=accept).text
    assert not run_once(server.runtime, "embed")
    assert ok(api.get("/v1/status"))["warnings"] == [refused.json()["detail"]]
    ok(api.delete("/v1/records/pia@quillon.example"))
    assert len(api.recall(query="bees")["memories"]) == 1

    leave_free(monkeypatch, 50_000)
    assert eventually(lambda: run_once(server.runtime, "embed"))
    ok(api.post("/v1/memory/save", json={"email": "ola@quillon.example", "content": "Sells honey."}))


def test_a_command_says_once_why_its_import_stands_still(capsys):
    waiting, done = (
        SimpleNamespace(import_id="imp_1", status=status, rows=1, rows_done=1)
        for status in ("undoing", "undone")
    )
    reports = iter([waiting] * 30 + [done])
    client = SimpleNamespace(
        get_import=lambda *_, wait: next(reports), status=lambda: SimpleNamespace(warnings=["No room."])
    )
    assert bulk._wait_with_progress(client, waiting) is done
    assert capsys.readouterr().err == "No room.\n"


def test_counts_are_not_written_to_a_full_disk(tmp_path, monkeypatch):
    metrics = ServerMetrics(tmp_path)
    for free, route in ((0, "/full"), (1, "/roomy")):
        leave_free(monkeypatch, free)
        metrics.count("GET", route, 200, 0.1)
    (counted,) = metrics._requests.collect()
    assert {sample.labels["route"] for sample in counted.samples} == {"/roomy"}


def test_a_start_that_fails_on_a_full_disk_says_so(tmp_path, monkeypatch):
    for part in ("pg_wal", "global"):
        (tmp_path / "postgres" / part).mkdir(parents=True)
    (tmp_path / "postgres" / "global" / "pg_control").touch()
    leave_free(monkeypatch, 0)
    with pytest.raises(Unavailable, match="only 0 MB free"), postgres.borrow(Settings(data_dir=tmp_path)):
        pass
