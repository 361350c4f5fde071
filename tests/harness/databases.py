"""Throwaway Postgres databases and a throwaway Redis."""

import subprocess
import tempfile
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import psycopg

from kith.config import Settings
from kith.db.engine import connect
from kith.db.migrate import migrate
from kith.local import postgres
from kith.local.programs import install
from tests.harness.client import eventually


class Databases:
    def __init__(self, url):
        self._url = url
        self._numbers = count()
        with self.empty() as seed:
            engine = connect(seed, Settings())
            migrate(engine)
            engine.dispose()
            self.run("CREATE DATABASE migrated TEMPLATE test_0")

    def run(self, statement):
        with psycopg.connect(self._url, autocommit=True) as conn:
            conn.execute(statement)

    @contextmanager
    def _copy(self, template):
        name = f"test_{next(self._numbers)}"
        self.run(f"CREATE DATABASE {name} TEMPLATE {template}")
        try:
            yield self._url.replace("/postgres?", f"/{name}?")
        finally:
            self.run(f"DROP DATABASE {name} WITH (FORCE)")

    def empty(self):
        return self._copy("template0")

    def migrated(self):
        return self._copy("migrated")


@contextmanager
def run_postgres():
    with (
        tempfile.TemporaryDirectory(prefix="kith-test-") as folder,
        postgres.serve(
            Settings(data_dir=folder), fsync="off", full_page_writes="off", shared_buffers="128MB"
        ) as url,
    ):
        yield Databases(url)


class Redis:
    """Keeps its URL, and loses its data, across a stop and a start."""

    def __init__(self, folder):
        self._socket = Path(folder, "redis.sock")
        self.url = f"redis+socket://{self._socket}"

    def start(self):
        program = install(Settings().cache_dir, "redis", ["redis-server"]) / "redis-server"
        self._socket.unlink(missing_ok=True)
        self.process = subprocess.Popen(
            [program, "--port", "0", "--unixsocket", self._socket, "--save", ""],
            cwd=self._socket.parent,
            stdout=subprocess.DEVNULL,
        )
        eventually(self._socket.exists)

    def stop(self):
        self.process.kill()
        self.process.wait()


@contextmanager
def run_redis():
    # A socket's path must be short, which TMPDIR need not be.
    with tempfile.TemporaryDirectory(prefix="kith-test-", dir="/tmp") as folder:
        redis = Redis(folder)
        redis.start()
        try:
            yield redis
        finally:
            redis.stop()
