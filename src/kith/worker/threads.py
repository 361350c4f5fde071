"""Runs jobs on threads of the server, where there is no broker."""

import time
from collections.abc import Iterable
from queue import SimpleQueue
from threading import Thread

from kith.queue.steps import QUEUES
from kith.runtime import Runtime
from kith.worker import upkeep
from kith.worker.runner import SLOTS, Worker

# A step that is still running after this is abandoned, and runs again when its lease ends.
_STOP_SECONDS = 3


class Threads:
    def __init__(self) -> None:
        # Names of queues that have work. None ends the thread that takes it.
        self._wake_ups: SimpleQueue[str | None] = SimpleQueue()
        self._threads: list[Thread] = []

    def wake(self, queues: Iterable[str]) -> None:
        for queue in queues:
            for _ in range(SLOTS[queue]):
                self._wake_ups.put(queue)

    def start(self, rt: Runtime) -> None:
        self._stopping = rt.stopping
        worker = Worker(rt, QUEUES)
        pool = [Thread(target=self._listen, args=(worker,), daemon=True) for _ in range(worker.size)]
        for thread in pool:
            thread.start()
        self._threads = pool + upkeep.start(rt, QUEUES)

    def stop(self) -> None:
        self._stopping.set()
        for _ in self._threads:
            self._wake_ups.put(None)
        deadline = time.monotonic() + _STOP_SECONDS
        for thread in self._threads:
            thread.join(max(0, deadline - time.monotonic()))

    def _listen(self, worker: Worker) -> None:
        while queue := self._wake_ups.get():
            worker.drain(queue)
