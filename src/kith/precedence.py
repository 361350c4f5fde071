"""Lets short work go first. While one org's request or small job is under way, the bulk work of others pauses.

The operating system cannot do this: the threads share one interpreter, and Postgres does not know whose query is whose.
"""

import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from threading import Condition

# In seconds. Bulk work never pauses for longer than it has run, so it keeps half its speed on a busy server.
_LONGEST_PAUSE = 0.25

_pause: ContextVar[Callable[[], None] | None] = ContextVar("pause", default=None)


def give_way() -> None:
    """Pauses bulk work while other orgs have short work under way. In other work it does nothing."""
    if pause := _pause.get():
        pause()


class Precedence:
    def __init__(self) -> None:
        self._changed = Condition()
        self._short: Counter[int] = Counter()
        self._total = 0

    @contextmanager
    def short(self, org_id: int) -> Iterator[None]:
        self._count(org_id, 1)
        try:
            yield
        finally:
            self._count(org_id, -1)

    @contextmanager
    def bulk(self, org_id: int) -> Iterator[None]:
        """Bulk work never pauses for its own org, whose short work may be waiting for its lock."""
        allowance, since = _LONGEST_PAUSE, time.monotonic()

        def is_clear() -> bool:
            return self._total == self._short[org_id]

        def pause() -> None:
            nonlocal allowance, since
            if not is_clear():
                start = time.monotonic()
                allowance = min(allowance + start - since, _LONGEST_PAUSE)
                with self._changed:
                    self._changed.wait_for(is_clear, allowance)
                since = time.monotonic()
                allowance -= since - start

        token = _pause.set(pause)
        try:
            yield
        finally:
            _pause.reset(token)

    def _count(self, org_id: int, change: int) -> None:
        with self._changed:
            self._short[org_id] += change
            self._total += change
            if not self._short[org_id]:
                del self._short[org_id]
                self._changed.notify_all()
