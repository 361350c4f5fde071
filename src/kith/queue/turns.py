"""Whose steps a process takes next. Orgs take turns on each queue, and so do the scopes of one org."""

import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Lock

from sqlalchemy import Engine

from kith.db.engine import autocommit
from kith.queue import leases
from kith.queue.steps import Step


class Turns:
    """The turns on one queue."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._lock = Lock()
        self._last_org = 0
        self._last_scopes: dict[int, int] = {}
        # Batches under way, by org.
        self._running: Counter[int] = Counter()
        self._woken = time.monotonic()

    def wake(self) -> None:
        """Only steps that are due by now are taken, so a stream of saves is worked in batches and not chased."""
        self._woken = time.monotonic()

    @contextmanager
    def batch(self, engine: Engine, *, size: int, share: int, lease: float) -> Iterator[list[Step]]:
        """Leases the next scope's steps. No org has more than `share` batches under way in this process."""
        with self._lock, autocommit(engine) as conn:
            age = time.monotonic() - self._woken
            passed = [org_id for org_id, count in self._running.items() if count >= share]
            steps: list[Step] = []
            while not steps and (
                org_id := leases.next_org(conn, self._name, after=self._last_org, but=passed, age=age)
            ):
                after = self._last_scopes.get(org_id, 0)
                steps = leases.claim(conn, self._name, org_id, size=size, after=after, seconds=lease, age=age)
                self._last_org, self._last_scopes[org_id] = org_id, steps[0].scope_id if steps else after
                # Steps that are due may be locked, as by a long erasure. That must hold up no other org.
                passed.append(org_id)
            mine = Counter(step.org_id for step in steps[:1])
            self._running += mine
        try:
            yield steps
        finally:
            with self._lock:
                self._running -= mine
