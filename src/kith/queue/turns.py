"""Round-robin scheduling on one queue: orgs take turns, and so do the scopes of one org."""

import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Lock
from typing import NamedTuple

from sqlalchemy import Connection, Engine

from kith.db.engine import autocommit
from kith.queue import leases, outages, ready
from kith.queue.steps import LeasedStep


class LeasedBatch(NamedTuple):
    steps: list[LeasedStep]
    # Whether the steps are to show if a provider that was down is back.
    is_trial: bool = False


class Scheduler:
    def __init__(self, queue: str) -> None:
        self._queue = queue
        self._lock = Lock()
        self._last_org = 0
        self._last_scopes: dict[int, int] = {}
        # Batches under way, by org.
        self._running: Counter[int] = Counter()
        self._woken = time.monotonic()

    def wake(self) -> None:
        """Steps that come due after this wait for the next wake-up, so that a stream of saves forms batches."""
        self._woken = time.monotonic()

    @contextmanager
    def batch(self, engine: Engine, *, size: int, per_org: int, lease: float) -> Iterator[LeasedBatch]:
        """Leases the next scope's steps. No org has more than `per_org` batches under way in this process."""
        with self._lock, autocommit(engine) as conn:
            batch = self._claim(conn, size, per_org, lease)
            started = Counter(step.org_id for step in batch.steps[:1])
            self._running += started
        try:
            yield batch
        finally:
            with self._lock:
                self._running -= started

    def _claim(self, conn: Connection, size: int, per_org: int, lease: float) -> LeasedBatch:
        """An org may have nothing to give, as when a long erasure has locked its steps. The next one is asked then."""
        queue, age, admission = self._queue, time.monotonic() - self._woken, "running"
        busy = [org_id for org_id, count in self._running.items() if count >= per_org]
        for org in ready.orgs(conn, queue, after=self._last_org, skip=busy, age=age):
            if org.has_outage and admission == "running":
                admission = outages.admit(conn, queue)
            if admission == "paused":
                break
            after = self._last_scopes.get(org.id, 0)
            if steps := leases.claim(conn, queue, org.id, size=size, after=after, seconds=lease, age=age):
                self._last_org, self._last_scopes[org.id] = org.id, steps[0].scope_id
                return LeasedBatch(steps, is_trial=admission == "trial")
        return LeasedBatch([])
