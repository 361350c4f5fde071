"""Whose steps a process takes next. Orgs take turns on each queue, and so do the scopes of one org."""

import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Lock

from sqlalchemy import Engine

from kith.db.engine import autocommit
from kith.queue import leases
from kith.queue.steps import LeasedStep


class Turns:
    """Round-robin scheduling on one queue."""

    def __init__(self, name: str) -> None:
        self._name = name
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
    def batch(self, engine: Engine, *, size: int, per_org: int, lease: float) -> Iterator[list[LeasedStep]]:
        """Leases the next scope's steps. No org has more than `per_org` batches under way in this process."""
        with self._lock, autocommit(engine) as conn:
            age = time.monotonic() - self._woken
            skipped = [org_id for org_id, count in self._running.items() if count >= per_org]
            steps: list[LeasedStep] = []
            while not steps and (
                org_id := leases.next_org(conn, self._name, after=self._last_org, skip=skipped, age=age)
            ):
                after = self._last_scopes.get(org_id, 0)
                steps = leases.claim(conn, self._name, org_id, size=size, after=after, seconds=lease, age=age)
                self._last_org, self._last_scopes[org_id] = org_id, steps[0].scope_id if steps else after
                # A long erasure may have locked this org's steps, which must not hold up other orgs.
                skipped.append(org_id)
            started = Counter(step.org_id for step in steps[:1])
            self._running += started
        try:
            yield steps
        finally:
            with self._lock:
                self._running -= started
