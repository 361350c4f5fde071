import os
import signal
import stat
import subprocess
import sys
import threading
from contextlib import suppress

import psycopg
import pytest

from kith.config import Settings
from kith.errors import Conflict, Unavailable
from kith.local import postgres
from tests.harness.client import eventually


def value(url, query):
    with psycopg.connect(url) as conn:
        return conn.execute(query).fetchone()[0]


def test_any_closed_folder_will_do_and_stays_closed(tmp_path):
    closed = tmp_path / ("long " * 30) / "Zoë's data, 100%"
    closed.mkdir(mode=0o700, parents=True)
    settings = Settings(data_dir=closed)
    with postgres.serve(settings, fsync="off") as url:
        assert value(url, "SELECT upper('é')") == "É"
        assert value(url, "SHOW listen_addresses") == ""
        with postgres.borrow(settings) as borrowed:
            assert borrowed == url
        with pytest.raises(Conflict, match="Another `kith serve`"), postgres.serve(settings):
            pass
    assert {stat.S_IMODE(folder.stat().st_mode) for folder in (tmp_path, closed)} == {0o700}
    assert not (closed / "postgres" / "postmaster.pid").exists()


def test_starts_after_whatever_a_kill_left(tmp_path):
    settings = Settings(data_dir=tmp_path)
    pid_file = tmp_path / "postgres" / "postmaster.pid"
    script = (
        "import sys; from kith.config import Settings; from kith.local import postgres\n"
        "with postgres.serve(Settings(data_dir=sys.argv[1]), fsync='off') as url: print(url); input()"
    )
    command = [sys.executable, "-u", "-c", script, tmp_path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as owner:
        with psycopg.connect(owner.stdout.readline().strip()) as conn:
            conn.execute("CREATE TABLE kept AS SELECT 7 AS number")
        left_behind = pid_file.read_text().splitlines()
        # Held still, Postgres outlives its owner until the next start is already waiting for it.
        survivor = int(left_behind[0])
        os.kill(survivor, signal.SIGSTOP)
        owner.kill()
    threading.Timer(0.3, os.kill, (survivor, signal.SIGCONT)).start()
    with postgres.serve(settings, fsync="off") as url:
        assert value(url, "SELECT number FROM kept") == 7

    # After a power cut, the pid in the file may belong to a stranger.
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as stranger:
        pid_file.write_text("\n".join([str(stranger.pid), *left_behind[1:], ""]))
        with postgres.borrow(settings) as url:
            assert value(url, "SELECT number FROM kept") == 7
        assert stranger.poll() is None


def test_a_postgres_that_cannot_be_started_again_ends_its_owner_with_an_error(tmp_path):
    told = threading.Event()
    before = signal.signal(signal.SIGTERM, lambda *_: told.set())
    try:
        with (
            pytest.raises(Unavailable, match="again"),
            postgres.serve(Settings(data_dir=tmp_path), fsync="off"),
        ):
            (tmp_path / "postgres" / "postgresql.conf").write_text("not a setting at all")
            os.kill(int((tmp_path / "postgres" / "postmaster.pid").read_text().split()[0]), signal.SIGINT)
            eventually(told.is_set)
    finally:
        signal.signal(signal.SIGTERM, before)


def test_a_killed_postgres_is_started_again(tmp_path):
    pid_file = tmp_path / "postgres" / "postmaster.pid"

    def kept():
        with suppress(psycopg.OperationalError):
            return value(url, "SELECT number FROM kept")

    with postgres.serve(Settings(data_dir=tmp_path), fsync="off") as url:
        with psycopg.connect(url) as conn:
            conn.execute("CREATE TABLE kept AS SELECT 7 AS number")
        os.kill(int(pid_file.read_text().split()[0]), signal.SIGKILL)
        assert eventually(kept) == 7
    assert not pid_file.exists()
