import json
import shutil
import socket
import subprocess
import time
from unittest.mock import Mock

import pytest
from redis import Redis

from kith.config import Settings
from kith.local.programs import install
from kith.worker import celery
from kith.worker.celery import Waker
from tests.harness.client import eventually, ok


def report(name):
    return {
        "email": f"{name}@larkfield.example",
        "properties": {"manager_email": "marek@larkfield.example"},
        "collectionGraph": True,
    }


def test_an_idle_worker_tries_the_broker_through_the_waker_which_logs_a_refusal(monkeypatch):
    for name in ("_celery", "Worker", "upkeep", "worker_shutting_down", "setup_logging"):
        monkeypatch.setattr(celery, name, Mock())
    celery.work(rt := Mock(), "redis://", ["embed"], before_start=Mock())
    rt.wake.assert_called_once_with(["embed"])


def test_a_celery_worker_draws_edges_and_outlasts_the_loss_of_redis(start_compose, redis):
    kith = start_compose()
    assert kith.api.save(**report("ines"))["job"]["status"] == "done"
    assert len(kith.api.edges(relationType="reports_to")) == 1

    redis.stop()
    job = ok(kith.api.post("/v1/memory/save", params={"wait": 1}, json=report("tomas")))["job"]
    assert job["status"] != "done"
    redis.start()
    assert kith.api.settle()["failedJobs"] == 0
    assert len(kith.api.edges(relationType="reports_to")) == 2
    assert kith.worker.stop() == 0


def test_a_burst_of_wakes_shares_messages(redis_url):
    waker = Waker(redis_url)
    for _ in range(200):
        waker.wake(["rules"])
        time.sleep(0)
    broker = Redis.from_url(redis_url.replace("redis+socket", "unix"))
    eventually(lambda: broker.llen("kith.rules"))
    waker.wake(["embed"])
    eventually(lambda: broker.llen("kith.embed"))
    assert broker.llen("kith.rules") < 100


def test_wakes_that_no_worker_takes_do_not_pile_up(redis_url):
    waker, broker = Waker(redis_url), Redis.from_url(redis_url.replace("redis+socket", "unix"))
    for _ in range(15):
        broker.delete("kith.embed")
        waker.wake(["rules", "embed"])
        eventually(lambda: broker.llen("kith.embed"))
    assert broker.llen("kith.rules") == 10


def test_a_brokers_certificate_must_be_trusted_and_name_its_host(tmp_path, caplog):
    cert, key = tmp_path / "cert.pem", tmp_path / "key.pem"
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=redis -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*request.split(), "-out", cert, "-keyout", key], check=True, capture_output=True)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    program = install(Settings().cache_dir, "redis", ["redis-server"]) / "redis-server"
    options = f"--port 0 --bind 127.0.0.1 --tls-port {port} --tls-auth-clients no --unixsocket redis.sock"
    command = [program, *options.split(), "--tls-cert-file", cert, "--tls-key-file", key]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.DEVNULL) as server:
        try:
            eventually((tmp_path / "redis.sock").exists)
            Waker(f"rediss://127.0.0.1:{port}/2").wake(["rules"])
            Waker(f"rediss://localhost:{port}/1?ssl_ca_certs={cert}").wake(["rules"])
            Waker(f"rediss://127.0.0.1:{port}/0?ssl_ca_certs={cert}").wake(["embed"])
            broker = Redis("127.0.0.1", port, ssl=True, ssl_ca_certs=str(cert))
            eventually(lambda: broker.llen("kith.embed"))
            eventually(lambda: "self-signed" in caplog.text and "mismatch" in caplog.text)
        finally:
            server.kill()


@pytest.fixture
def compose_services(pytestconfig, tmp_path):
    prefix = install(Settings().cache_dir, "docker-compose", ["docker-compose"]).parent
    program = next(path for path in prefix.rglob("docker-compose") if path.is_file())
    shutil.copy(pytestconfig.rootpath / "docker-compose.yml", tmp_path)
    example = (pytestconfig.rootpath / ".env.example").read_text()
    (tmp_path / ".env").write_text(example.replace("#KITH_", "KITH_"))
    config = subprocess.check_output([program, "config", "--format", "json"], cwd=tmp_path)
    return json.loads(config)["services"]


def test_compose_gives_the_api_and_the_worker_the_same_services(compose_services):
    assert set(compose_services) == {"postgres", "redis", "api", "worker"}
    environment = compose_services["api"]["environment"]
    assert compose_services["worker"]["environment"] == environment
    assert "@postgres:" in environment["KITH_DATABASE_URL"]
    assert "//redis:" in environment["KITH_BROKER_URL"]
    assert environment["KITH_DATA_DIR"] == "/data"
    assert environment["KITH_LLM"] == "bedrock"
    assert "host.docker.internal" in str(compose_services["worker"]["extra_hosts"])
    published = [port for service in compose_services.values() for port in service.get("ports", [])]
    assert [port["host_ip"] for port in published] == ["127.0.0.1"]
