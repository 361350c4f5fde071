"""Backups, a managed Postgres, and stopping."""

import json
import signal
import stat
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from kith.cli.database import migrated
from kith.config import Settings
from kith.db.engine import connect
from kith.errors import Unavailable
from kith.worker import upkeep
from tests.harness.client import eventually, ok
from tests.harness.processes import Deployment
from tests.standins.bedrock import Bedrock

INES = {
    "email": "ines@larkfield.example",
    "content": "Ines Okafor works at Larkfield Robotics as Head of Product.",
    "name": "Ines Okafor",
    "collectionGraph": True,
}


def exported(api):
    """Without the first and last line, which hold the time of the export."""
    return api.get("/v1/export").text.splitlines()[1:-1]


def test_a_backup_of_a_running_server_opens_whole_in_a_new_folder(tmp_path):
    backup, cut = tmp_path / "kith.dump", tmp_path / "cut.dump"
    with Deployment(tmp_path, KITH_HNSW_FROM="2") as kith:
        assert "no database" in kith.run("backup", "create", backup).stderr
        api = kith.serve()
        api.batch([INES, INES | {"content": "Keeps bees."}])
        api.settle()
        kith.output("backup", "create", backup)
        before = exported(api)
        assert stat.S_IMODE(backup.stat().st_mode) == 0o600
        assert "already holds a database" in kith.run("backup", "restore", backup).stderr

    cut.write_bytes(backup.read_bytes()[:-300])
    with Deployment(tmp_path, KITH_DATA_DIR=str(tmp_path / "new")) as kith:
        assert "pg_restore" in kith.run("backup", "restore", cut).stderr
        assert not [path for path in kith.data_dir.iterdir() if path.is_dir()]
        kith.output("backup", "restore", backup)
        (kith.data_dir / "admin.key").write_text(api.key)
        api = kith.serve()
        assert exported(api) == before
        assert api.recall(query="beekeeping")["memories"][0]["text"] == "Keeps bees."
        assert api.scope("new").save(**INES)["job"]["status"] == "done"


def test_an_ordinary_role_will_do_once_the_extension_is_there(databases, start_server):
    databases.run("CREATE ROLE tenant LOGIN CONNECTION LIMIT 40")
    with databases.empty() as admin_url, psycopg.connect(admin_url, autocommit=True) as admin:
        url = admin_url.replace("//kith@", "//tenant@")
        admin.execute("GRANT CREATE ON SCHEMA public TO tenant")
        with pytest.raises(Unavailable, match="CREATE EXTENSION vector"), migrated(connect(url, Settings())):
            pass
        admin.execute("CREATE EXTENSION vector")
        with migrated(connect(url, Settings())):
            server = start_server(database_url=url, hnsw_from=2)
        api, copy = server.org(), server.org()
        api.batch([INES, INES | {"content": "Keeps bees."}])
        report = ok(api.post("/v1/imports?wait=30", files={"file": b"email,company\nola@gmail.com,Alder\n"}))
        assert (report["created"], api.settle()["failedJobs"]) == (1, 0)
        assert admin.execute("SELECT FROM vector_indexes").fetchall()
        ok(copy.post("/v1/restore", content=api.get("/v1/export").content))
        assert ok(api.delete("/v1/scopes/default"))["purged"]
        upkeep.tidy(server.runtime)
        assert (
            copy.recall(query="Where does Ines work?")["graph"][0]["record"]["name"] == "Larkfield Robotics"
        )
        server.runtime.stopping.set()


def test_a_database_in_another_encoding_is_refused(databases):
    databases.run(
        "CREATE DATABASE latin ENCODING 'LATIN1' LOCALE_PROVIDER libc LOCALE 'C' TEMPLATE template0"
    )
    with databases.empty() as url, pytest.raises(Unavailable, match="UTF8"):
        engine = connect(url.replace(url.partition("@/")[2].partition("?")[0], "latin", 1), Settings())
        with migrated(engine):
            pass


def test_a_server_that_stops_answers_those_who_wait_and_leaves_their_jobs(
    database_url, start_server, tmp_path
):
    with Bedrock() as model:
        model.hangs()
        env = {"KITH_LLM": "bedrock", "KITH_LLM_BASE_URL": model.url, "KITH_JOB_LEASE": "1"}
        with (
            Deployment(tmp_path, KITH_DATABASE_URL=database_url, **env) as kith,
            ThreadPoolExecutor(1) as pool,
        ):
            api = kith.serve()
            waiting = pool.submit(api.post, "/v1/memory/save?wait=60", json=INES)
            eventually(lambda: model.calls)
            assert kith.server.stop(signal.SIGTERM) == 0
            job = ok(waiting.result())["job"]
        logged = [json.loads(line) for line in kith.server.output.splitlines() if line.startswith("{")]
        assert [line["requestId"] for line in logged] == [waiting.result().headers["x-request-id"]]
        assert job["status"] == "running"

        model.says()
        api = start_server(database_url=database_url, **model.settings).client(api.key)
        assert api.read(f"/v1/jobs/{job['jobId']}", wait=30)["status"] == "done"
