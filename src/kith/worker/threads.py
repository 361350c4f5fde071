"""Runs jobs on threads of the server, where there is no broker."""

import time
from collections.abc import Iterable
from threading import Event, Thread

from kith.queue.steps import QUEUES
from kith.runtime import Runtime
from kith.worker import upkeep
from kith.worker.runner import SLOTS, drain

# A step that takes longer is left to its lease.
_STOP_SECONDS = 3


class Threads:
    def __init__(self) -> None:
        self._bells = {queue: [Event() for _ in range(count)] for queue, count in SLOTS.items()}
        self._threads: list[Thread] = []
        self._rt: Runtime | None = None

    def wake(self, queues: Iterable[str]) -> None:
        for queue in queues:
            if self._rt:
                self._rt.turns[queue].wake()
            for bell in self._bells[queue]:
                bell.set()

    def start(self, rt: Runtime) -> None:
        self._rt = rt
        workers = [
            Thread(target=_work, args=(rt, queue, bell), name=queue, daemon=True)
            for queue, bells in self._bells.items()
            for bell in bells
        ]
        for thread in workers:
            thread.start()
        self._threads = workers + upkeep.start(rt, QUEUES)

    def stop(self) -> None:
        if self._rt:
            self._rt.stopping.set()
        self.wake(QUEUES)
        deadline = time.monotonic() + _STOP_SECONDS
        for thread in self._threads:
            thread.join(max(0, deadline - time.monotonic()))


def _work(rt: Runtime, queue: str, bell: Event) -> None:
    while not rt.stopping.is_set() and bell.wait():
        bell.clear()
        drain(rt, queue)
