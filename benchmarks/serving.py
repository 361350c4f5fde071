"""A fresh `kith serve` with default settings, and ways to time it."""

import statistics
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from tests.harness.processes import Deployment


@contextmanager
def serving(**env):
    with tempfile.TemporaryDirectory() as folder, Deployment(Path(folder), **env) as kith:
        kith.serve()
        yield kith


def new_org(kith, name):
    return kith.client(kith.output("org", "create", name))


def seconds(call, *args, **kwargs):
    start = time.perf_counter()
    call(*args, **kwargs)
    return time.perf_counter() - start


def percentile(times, share):
    """In milliseconds."""
    return 1000 * statistics.quantiles(times, n=100, method="inclusive")[share - 1]
