"""Runs jobs on threads of the server, where there is no broker."""

import logging
import threading
import time
from collections.abc import Iterable

from sqlalchemy.exc import SQLAlchemyError

from kith.jobs.run import SLOTS, drain, due_queues
from kith.runtime import Runtime

log = logging.getLogger(__name__)

_SWEEP_SECONDS = 0.5
# A step that takes longer is left to its lease.
_STOP_SECONDS = 3


class Threads:
    def __init__(self) -> None:
        self._bells = {queue: [threading.Event() for _ in range(count)] for queue, count in SLOTS.items()}
        self._stopping = threading.Event()
        self._threads: list[threading.Thread] = []

    def wake(self, queues: Iterable[str]) -> None:
        for queue in queues:
            for bell in self._bells[queue]:
                bell.set()

    def start(self, rt: Runtime) -> None:
        self._threads = [threading.Thread(target=self._sweep, args=(rt,), name="sweep", daemon=True)] + [
            threading.Thread(target=self._work, args=(rt, queue, bell), name=queue, daemon=True)
            for queue, bells in self._bells.items()
            for bell in bells
        ]
        for thread in self._threads:
            thread.start()

    def stop(self) -> None:
        self._stopping.set()
        self.wake(self._bells)
        deadline = time.monotonic() + _STOP_SECONDS
        for thread in self._threads:
            thread.join(max(0, deadline - time.monotonic()))

    def _work(self, rt: Runtime, queue: str, bell: threading.Event) -> None:
        while bell.wait() and not self._stopping.is_set():
            bell.clear()
            try:
                drain(rt, queue, bell.is_set)
            except SQLAlchemyError as error:
                log.warning("The %s queue could not reach the database: %s", queue, type(error).__name__)

    def _sweep(self, rt: Runtime) -> None:
        while not self._stopping.wait(_SWEEP_SECONDS):
            try:
                self.wake(due_queues(rt))
            except SQLAlchemyError as error:
                log.warning("The sweep could not reach the database: %s", type(error).__name__)
