"""Fixtures for all tests. They import the server only when used, so tests of pure rules start quickly."""

import gc
import os
from contextlib import ExitStack
from functools import cache
from pathlib import Path

import pytest
from hypothesis import HealthCheck
from hypothesis import settings as hypothesis_settings

pytest.register_assert_rewrite("tests.harness")

hypothesis_settings.register_profile(
    "quick", derandomize=True, max_examples=50, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
hypothesis_settings.load_profile("quick")


def pytest_configure():
    """No test may reach the developer's own Kith or AWS account."""
    for name in list(os.environ):
        if name.startswith(("KITH_", "AWS_")) and not name.startswith(("KITH_TEST_", "KITH_CACHE_DIR")):
            del os.environ[name]
    from tests.standins.bedrock import NO_ACCOUNT

    os.environ.update(NO_ACCOUNT)


def pytest_collection_finish():
    """With the default thresholds, walking all that the tests import takes a fifth of this process's time."""
    gc.freeze()
    gc.set_threshold(100_000)


@pytest.fixture(scope="session")
def databases():
    from tests.harness.databases import run_postgres

    with run_postgres() as databases:
        yield databases


@pytest.fixture
def database_url(databases):
    """A migrated database with no rows."""
    with databases.migrated() as url:
        yield url


@pytest.fixture
def redis():
    from tests.harness.databases import run_redis

    with run_redis() as redis:
        yield redis


@pytest.fixture
def redis_url(redis):
    return redis.url


@pytest.fixture(scope="session")
def embedder():
    from kith.config import Settings
    from kith.providers.factory import make_embedder

    embedder = make_embedder(Settings())
    # Tests save the same few texts again and again.
    network = embedder._loaded()
    network.vector = cache(network.vector)
    return embedder


@pytest.fixture(scope="session")
def server(databases, embedder, tmp_path_factory):
    """A server with default settings, shared by all tests. Each keeps to orgs of its own."""
    from kith.config import Settings
    from tests.harness.server import run_server

    with databases.migrated() as url:
        settings = Settings(database_url=url, data_dir=tmp_path_factory.mktemp("data"))
        with run_server(settings, embedder) as server:
            yield server


@pytest.fixture
def api(server):
    """An admin's client of a new org."""
    client = server.org()
    yield client
    client.close()


@pytest.fixture
def start_server(databases, embedder, tmp_path):
    """Starts a server with these settings, on a new database unless `database_url` is one of them.

    With `workers=False` it runs no jobs, so that the test can.
    """
    from kith.config import Settings
    from tests.harness.server import run_server

    with ExitStack() as stack:

        def start(workers=True, **settings):
            if "database_url" not in settings:
                settings["database_url"] = stack.enter_context(databases.migrated())
            shared = None if "embedder" in settings else embedder
            settings.setdefault("data_dir", tmp_path)
            return stack.enter_context(run_server(Settings(**settings), shared, workers))

        yield start


@pytest.fixture(scope="session")
def data(pytestconfig):
    """The folder of public data sets, which are not part of the repository."""
    folder = Path(os.environ.get("KITH_TEST_DATA") or pytestconfig.rootpath.parent / "shared" / "data")
    if not folder.is_dir():
        pytest.skip("KITH_TEST_DATA does not name a folder of data sets")
    return folder


@pytest.fixture
def start_compose(database_url, redis_url, tmp_path):
    """Starts `kith serve` and `kith worker` on a real Redis, with these further environment variables."""
    from tests.harness.processes import compose

    with ExitStack() as stack:
        yield lambda **env: stack.enter_context(compose(tmp_path, database_url, redis_url, **env))
