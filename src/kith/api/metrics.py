"""A server's own metrics: its requests, and what its processes use."""

import json
import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from prometheus_client import CollectorRegistry, Counter, Histogram, Metric, ProcessCollector
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.registry import Collector

from kith.local import files

_SECONDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 30, 60)
_PROCESSES = "processes.json"
_MIN_FREE_BYTES = 2**20


class ServerMetrics:
    def __init__(self, folder: Path | None) -> None:
        """A server of several processes keeps its counts in `folder`, which PROMETHEUS_MULTIPROC_DIR must name."""
        self._folder, self.registry = folder, CollectorRegistry()
        if folder:
            MultiProcessCollector(self.registry, str(folder))  # type: ignore[no-untyped-call]
            self.registry.register(_AllProcesses(folder))
        else:
            ProcessCollector(registry=self.registry)
        own, labels = None if folder else self.registry, ("method", "route")
        self._requests = Counter("kith_requests", "Requests answered.", (*labels, "status"), registry=own)
        self._seconds = Histogram(
            "kith_request_seconds", "Time to answer, with `wait`.", labels, buckets=_SECONDS, registry=own
        )

    def count(self, method: str, route: str, status: int, seconds: float) -> None:
        # The folder's files are mapped into memory, where a write that the disk has no room for kills the process.
        with suppress(OSError):
            if not self._folder or shutil.disk_usage(self._folder).free >= _MIN_FREE_BYTES:
                self._requests.labels(method, route, status).inc()
                self._seconds.labels(method, route).observe(seconds)


def record_processes(folder: Path, children: Sequence[int]) -> None:
    """Called by the supervisor. The time of children that have ended still counts, so that the total does not fall."""
    times = os.times()
    listed = {"pids": [os.getpid(), *children], "endedSeconds": times.children_user + times.children_system}
    files.write(folder, _PROCESSES, json.dumps(listed))


class _AllProcesses(Collector):
    """The `process_` metrics, summed. The start time is the supervisor's."""

    def __init__(self, folder: Path) -> None:
        self._file = folder / _PROCESSES

    def collect(self) -> Iterator[Metric]:
        listed = json.loads(self._file.read_text())
        supervisor, *children = map(_usage, listed["pids"])
        for name, metric in supervisor.items():
            if name != "process_start_time_seconds":
                (own,) = metric.samples
                others = sum(child[name].samples[0].value for child in children if name in child)
                ended = listed["endedSeconds"] if name == "process_cpu_seconds" else 0
                metric.samples = [own._replace(value=own.value + others + ended)]
            yield metric


def _usage(pid: int) -> dict[str, Metric]:
    return {metric.name: metric for metric in ProcessCollector(pid=lambda: pid, registry=None).collect()}
