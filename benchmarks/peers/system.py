"""What the comparison needs from each system."""

import time
from collections.abc import Callable
from dataclasses import dataclass

import psutil

from benchmarks.datasets import Conversation

TOP = 10


@dataclass(frozen=True)
class Answer:
    # Best first.
    turn_ids: list[str]
    seconds: float


@dataclass(frozen=True)
class System:
    name: str
    pid: int
    # Returns once every turn can be found.
    load: Callable[[Conversation], None]
    ask: Callable[[Conversation, str], Answer]

    def megabytes(self):
        """The resident memory of its processes, without Postgres."""
        root = psutil.Process(self.pid)
        processes = [root]
        for child in root.children():
            if child.name() != "postgres":
                processes += [child, *child.children(recursive=True)]
        return sum(process.memory_info().rss for process in processes) / 1e6


def timed_post(client, path, body):
    """The reply, and the seconds until its last byte."""
    start = time.perf_counter()
    response = client.post(path, json=body)
    return response, time.perf_counter() - start
