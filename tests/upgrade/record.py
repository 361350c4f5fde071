"""Makes the database and the replies that test_upgrade.py starts from.

    PYTHONPATH=CHECKOUT/src python -m tests.upgrade.record

CHECKOUT is a checkout of the release, commit ca3c05a. Run this only to add data or reads. When the test fails,
mend the migration or the code: a recording made by later code proves nothing.
"""

import gzip
import json
import os
import re
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

import psycopg
from psycopg.sql import SQL, Identifier

from tests.harness.client import Api
from tests.harness.processes import Deployment
from tests.standins.bedrock import NO_ACCOUNT, Bedrock
from tests.upgrade import history, reads
from tests.upgrade.replies import DUMP, RECORDING, ask

# With these, a small scope gets an HNSW index, and work that fails does so at once.
_SETTINGS = {"KITH_HNSW_FROM": "10", "KITH_JOB_ATTEMPTS": "1"}


def main():
    if Path(find_spec("kith").origin).is_relative_to(Path(__file__).parents[2]):
        sys.exit("Set PYTHONPATH to the src folder of a checkout of the release.")
    if any(
        name.startswith("KITH_") and not name.startswith(("KITH_TEST_", "KITH_CACHE_")) for name in os.environ
    ):
        sys.exit(
            "Unset the KITH_ settings, so that the recording has the defaults and a database of its own."
        )
    with tempfile.TemporaryDirectory() as name, Bedrock() as model:
        folder = Path(name)
        with_model = NO_ACCOUNT | {f"KITH_{name.upper()}": value for name, value in model.settings.items()}
        with Deployment(folder, **_SETTINGS) as kith:
            keys = _make_keys(kith)
            history.fill_other(kith.client(keys["other"]))
            kith.client(keys["other"]).settle()
        with Deployment(folder, **_SETTINGS, **with_model) as kith:
            middle, retries = _fill(kith, model)
        # With a broker and no worker, all work stays as it is.
        with Deployment(folder, KITH_BROKER_URL=f"redis+socket://{folder}/absent", **with_model) as kith:
            history.queue_work(kith.serve().scope("backlog"))
            recording = _record(kith, keys, middle, retries)
            dump = _dump(_database_url(kith))
    for path, text in ((DUMP, dump), (RECORDING, json.dumps(recording, ensure_ascii=False, indent=1))):
        assert name not in text
        path.write_bytes(gzip.compress(text.encode(), mtime=0))
        print(f"{path.name}: {path.stat().st_size:,} bytes")


def _make_keys(kith):
    keys = {"admin": kith.serve().key, "other": kith.output("org", "create", "other")}
    keys["reader"] = kith.output("key", "create", "--role", "read", "--label", "Dashboard")
    keys["bound"] = kith.output("key", "create", "--scope", "user:42/a")
    keys["revoked"] = kith.output("key", "create", "--label", "Lost")
    (lost,) = (line for line in kith.output("key", "list").splitlines() if "Lost" in line)
    kith.output("key", "revoke", lost.split()[0])
    return keys


def _fill(kith, model):
    api = kith.serve()
    middle = history.fill(api, model)
    retries = history.send_with_keys(api.scope("retries"))
    history.fail_job(api.scope("failures"), model)
    history.erase_named_record(api.scope("backlog"))
    with _refusing_imports(_database_url(kith)):
        history.fail_import(api.scope("backlog"))
    for scope in api.pages("/v1/scopes"):
        api.scope(scope["name"]).settle()
    history.start_work(api.scope("backlog"), model)
    return middle, retries


def _database_url(kith):
    return (kith.data_dir / "postgres.url").read_text()


@contextmanager
def _refusing_imports(url):
    with psycopg.connect(url, autocommit=True) as conn:
        conn.execute("ALTER TABLE imported_rows ADD CONSTRAINT refusal CHECK (false) NOT VALID")
        yield
        conn.execute("ALTER TABLE imported_rows DROP CONSTRAINT refusal")


def _record(kith, keys, middle, retries):
    paths = kith.api.read("/openapi.json")["paths"]
    times = [{"asOf": "2022-06-01"}, {"knownAt": middle}]

    def asked(key, scope, requests):
        with Api(kith.url, keys[key], scope) as api:
            return [{"key": key, "scope": scope, "request": one, "reply": ask(api, one)} for one in requests]

    # A retry moves its scope's counter, so the retries come before the reads.
    retried = asked("admin", "retries", retries)
    found = asked("admin", None, reads.of_history(kith.api, times))
    for key in ("admin", "other"):
        api = kith.client(keys[key])
        found += asked(key, None, reads.of_org())
        for scope in (one["name"] for one in api.pages("/v1/scopes")):
            its_times = times if (key, scope) == ("admin", "default") else ()
            found += asked(key, scope, reads.of_scope(api.scope(scope), paths, its_times))
    for key in ("reader", "bound", "revoked"):
        found += asked(key, None, [reads.get(path) for path in ("/v1/me", "/v1/scopes", "/v1/usage")])
    _require_every_get(paths, found)

    recalls = []
    for request, source, text in reads.questions(middle):
        best = ask(kith.api, request)["body"][source][0]
        assert text in json.dumps(best, ensure_ascii=False), (request, best)
        recalls.append({"request": request, "source": source, "best": best})
    return {"keys": keys, "reads": found, "recalls": recalls, "retries": retried}


def _require_every_get(paths, found):
    answered = {one["request"]["url"] for one in found if one["reply"]["status"] == 200}
    for path, methods in paths.items():
        if "get" in methods and path not in reads.NOT_STORED:
            pattern = re.sub(r"\{\w+\}", "[^/]+", path)
            assert any(re.fullmatch(pattern, url) for url in answered), f"{path} is not recorded"


def _dump(url):
    with psycopg.connect(url) as conn:
        assert conn.execute("SELECT version_num FROM alembic_version").fetchall() == [("0001",)]
        for (table,) in conn.execute(
            "SELECT tablename FROM pg_tables WHERE schemaname = 'public'"
        ).fetchall():
            assert conn.execute(SQL("SELECT 1 FROM {}").format(Identifier(table))).fetchone(), (
                f"{table} is empty"
            )
        (programs,) = conn.execute("SELECT setting FROM pg_config WHERE name = 'BINDIR'").fetchone()
    command = [Path(programs, "pg_dump"), "--no-owner", "--no-privileges", "--rows-per-insert=1000", url]
    dump = subprocess.run(command, capture_output=True, check=True).stdout.decode()
    # Only psql knows these commands, and the test loads the dump without it.
    return re.sub(r"^\\(un)?restrict .*\n", "", dump, flags=re.M)


if __name__ == "__main__":
    main()
