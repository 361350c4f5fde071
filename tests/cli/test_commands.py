import json
import re
import signal
import socket
import stat
import subprocess
import sys

import pytest

from tests.harness.processes import Deployment


@pytest.fixture
def kith(tmp_path):
    with Deployment(tmp_path) as deployment:
        yield deployment


def test_serve_needs_no_settings_and_survives_any_stop(kith):
    api = kith.serve()
    assert api.key in kith.server.output
    assert stat.S_IMODE((kith.data_dir / "admin.key").stat().st_mode) == 0o600

    save, recall = (
        json.loads(subprocess.check_output(curl, shell=True, stderr=subprocess.DEVNULL))
        for curl in re.findall(r"curl (?:.*\\\n)+.*", kith.server.output)
    )
    assert save["job"]["status"] == "done"
    assert "Larkfield Robotics" in recall["context"]

    other = kith.client(kith.output("org", "create", "other"))
    assert other.read("/v1/records")["items"] == []
    kith.output("save", "-", "--email", "ola@quillon.example", "-p", "job_title=CFO", input="Ola keeps bees.")
    assert "Ola keeps bees." in kith.output("recall", "bees")

    assert kith.server.stop() == 0
    assert not (kith.data_dir / "postgres" / "postmaster.pid").exists()
    assert "No server is running" in kith.run("status").stderr

    reader = kith.output("key", "create", "--role", "read")
    kith.serve().save(email="pia@quillon.example")
    assert api.key not in kith.server.output
    kith.server.stop(signal.SIGKILL)

    kith.serve()
    assert kith.client(reader).record("ola@quillon.example")["properties"]["job_title"] == "CFO"
    assert kith.api.record("pia@quillon.example")["isStub"] is False
    assert kith.server.stop(signal.SIGINT) == 0


def test_keys_are_made_listed_and_revoked(server, api, kith):
    kith.env |= {"KITH_DATABASE_URL": server.settings.database_url, "KITH_URL": server.url}
    key = kith.output("key", "create", api.org_name, "--role", "read", "--label", "[bold]reports")
    assert json.loads(kith.output("status", "--json", KITH_API_KEY=key))["pendingJobs"] == 0
    refused = kith.run("save", "--email", "ola@quillon.example", KITH_API_KEY=key)
    assert (refused.returncode, "role write" in refused.stderr) == (1, True)

    (row,) = (row for row in kith.output("key", "list", api.org_name).splitlines() if "[bold]reports" in row)
    kith.output("key", "revoke", row.split()[0], api.org_name)
    assert server.client(key).get("/v1/status").status_code == 401


def test_the_local_key_is_not_sent_to_another_server(server, api, kith):
    kith.data_dir.mkdir()
    (kith.data_dir / "admin.key").write_text(api.key)
    assert "Set KITH_API_KEY" in kith.run("status", KITH_URL=server.url).stderr


def test_a_port_in_use_is_named(kith):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        done = kith.run("serve", "--port", str(port))
    assert done.returncode == 1
    assert done.stderr.startswith(f"kith: Cannot listen on 127.0.0.1:{port}")


@pytest.mark.parametrize(
    ("name", "url"),
    [
        ("KITH_DATABASE_URL", "mysql://kith:secret@localhost/kith"),
        ("KITH_DATABASE_URL", "postgresql://kith:my@secret@localhost/kith"),
        ("KITH_BROKER_URL", "redis://:secret/1@localhost"),
    ],
)
def test_a_bad_setting_is_named_and_not_echoed(kith, name, url):
    done = kith.run("key", "list", **{name: url})
    assert done.stderr.startswith(f"kith: {name}")
    assert "secret" not in done.stderr


def test_client_commands_do_not_import_the_server():
    script = "import sys, kith.cli.memory; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    assert "kith.client" in loaded
    assert not loaded & {"sqlalchemy", "fastapi", "celery", "numpy", "boto3"}


def test_help_cuts_nothing_short_in_a_narrow_terminal(kith):
    shown = kith.run("save", "--help", COLUMNS="80").stdout
    assert {"--collection-graph", "--no-collection-graph", "--no-entity-graph"} <= set(shown.split())
    commands = kith.run("--help", COLUMNS="80").stdout.split("Commands:")[1]
    assert "..." not in commands
