"""Which requests a process takes on, and when. One key or one org can use only a share of it.

A request needs a connection slot to work with the database. It waits for one in the event loop, where that costs
no thread and no connection.
"""

import asyncio
import math
import shutil
import tempfile
import time
from collections import Counter
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import AbstractContextManager, asynccontextmanager, contextmanager
from contextvars import ContextVar
from threading import Lock
from typing import ParamSpec, TypeVar
from weakref import WeakValueDictionary

from fastapi.concurrency import run_in_threadpool

from kith.config import Settings
from kith.errors import RateLimited, Unavailable
from kith.precedence import Precedence
from kith.runtime import Caller

P = ParamSpec("P")
T = TypeVar("T")

# A request is refused at once if this many of its org's reads, or of its scope's writes, are running or waiting.
# Twice as many of an org's writes may wait in all.
MAX_WAITING = 200
# A read's caller is waiting for it. Writes to one scope go one at a time, so a few large batches take a while.
READ_WAIT_SECONDS = 10
WRITE_WAIT_SECONDS = 30
# Parsed, a body takes about ten times its size. An org may have half of this under way.
MAX_BODIES_BYTES = 128 * 2**20
# Each export holds a pooled connection for as long as its client takes. An org may have half of them.
_MAX_EXPORTS = 4
_RATE_SECONDS = 60
# For the short statements that follow a write: to see whether its job has ended.
_SPARE_SLOTS = 2


class _WaitingLine:
    """An org's reads, or its writes. A write names its scope, and all reads count as of one scope."""

    def __init__(self, org_id: int, slots: int, max_wait: float) -> None:
        self.org_id = org_id
        self.max_wait = max_wait
        # Bounds the org's polls for jobs, so that many waiting requests do not delay another org's polls.
        self.spare_slots = asyncio.Semaphore(_SPARE_SLOTS)
        self._slots = slots
        self._running: Counter[str | None] = Counter()
        self._waiting: list[tuple[str | None, asyncio.Future[None]]] = []

    @asynccontextmanager
    async def slot(self, scope: str | None) -> AsyncIterator[None]:
        own = self._running[scope] + sum(waiter == scope for waiter, _ in self._waiting)
        if own >= MAX_WAITING or len(self._waiting) >= 2 * MAX_WAITING:
            raise _overloaded("Too many of this org's requests are waiting.")
        turn = asyncio.get_running_loop().create_future()
        self._waiting.append((scope, turn))
        self._admit()
        try:
            # Shielded, so that a turn which is given as the wait times out is still seen and handed back.
            await asyncio.shield(turn)
            yield
        finally:
            if turn.done():
                self._running -= Counter([scope])
                self._admit()
            else:
                self._waiting.remove((scope, turn))

    def _admit(self) -> None:
        """A second write to a scope mostly waits for the first one's lock, so it must leave slots for other scopes."""
        for scope, turn in list(self._waiting):
            slots = self._slots // 2 if scope is not None and self._running[scope] else self._slots
            if self._running.total() < slots:
                self._waiting.remove((scope, turn))
                self._running[scope] += 1
                turn.set_result(None)


class Admission:
    def __init__(self, settings: Settings, precedence: Precedence) -> None:
        self.precedence = precedence
        self._rate = settings.rate_limit
        # The other connections are for jobs, exports and the checks of keys.
        self._size = settings.database_connections // 2
        self.slots = asyncio.Semaphore(self._size)
        self._lines: WeakValueDictionary[tuple[int, bool], _WaitingLine] = WeakValueDictionary()
        self._body_bytes: Counter[int] = Counter()
        self._upload_bytes: Counter[int] = Counter()
        # The org of each running export. Exports run in threads, so this list needs a lock.
        self._exports: list[int] = []
        self._exports_lock = Lock()
        # By key, the time at which its allowance is full again.
        self._allowance_full_at: dict[str, float] = {}
        self.spare_slots = asyncio.Semaphore(_SPARE_SLOTS)

    def count_request(self, caller: Caller) -> None:
        """A key may send a minute's requests at once, and gets them back evenly."""
        now = time.monotonic()
        owed = max(self._allowance_full_at.get(caller.key_id, now) - now, 0) + _RATE_SECONDS / self._rate
        if owed > _RATE_SECONDS:
            raise RateLimited(
                "rate_limited",
                f"A key may send {self._rate:,} requests a minute. Wait, or send batches.",
                retryAfter=math.ceil(owed - _RATE_SECONDS),
            )
        self._allowance_full_at[caller.key_id] = now + owed

    def join_line(self, caller: Caller, *, writes: bool) -> None:
        """Sets the line in which this request waits for its slots."""
        if (line := self._lines.get((caller.org_id, writes))) is None:
            line = self._lines[caller.org_id, writes] = (
                _WaitingLine(caller.org_id, self._size // 4, WRITE_WAIT_SECONDS)
                if writes
                else _WaitingLine(caller.org_id, self._size // 2, READ_WAIT_SECONDS)
            )
        _current_line.set((self, line, caller.scope if writes else None))

    def holding_body(self, caller: Caller) -> AbstractContextManager[Callable[[int], None]]:
        def check(own: int, total: int) -> None:
            if own > MAX_BODIES_BYTES // 2 or total > MAX_BODIES_BYTES:
                raise _overloaded("Too many large requests are under way.")

        return _holding(self._body_bytes, caller.org_id, check)

    def holding_upload(self, caller: Caller) -> AbstractContextManager[Callable[[int], None]]:
        """An org's uploads may take at most half of the free disk, because Postgres may be on the same one."""

        def check(own: int, _total: int) -> None:
            if own > shutil.disk_usage(tempfile.gettempdir()).free:
                raise no_room()

        return _holding(self._upload_bytes, caller.org_id, check)

    @contextmanager
    def holding_export(self, caller: Caller) -> Iterator[None]:
        with self._exports_lock:
            if len(self._exports) == _MAX_EXPORTS or self._exports.count(caller.org_id) == _MAX_EXPORTS // 2:
                raise Unavailable("exports_busy", "Too many exports are under way. Try again.")
            self._exports.append(caller.org_id)
        try:
            yield
        finally:
            with self._exports_lock:
                self._exports.remove(caller.org_id)


@contextmanager
def _holding(
    by_org: Counter[int], org_id: int, check: Callable[[int, int], None]
) -> Iterator[Callable[[int], None]]:
    """Gives a function that is told the size of each part of a body as it arrives."""
    held = 0

    def hold(size: int) -> None:
        nonlocal held
        check(by_org[org_id] + size, by_org.total() + size)
        held += size
        by_org[org_id] += size

    try:
        yield hold
    finally:
        by_org[org_id] -= held
        if not by_org[org_id]:
            del by_org[org_id]


_current_line: ContextVar[tuple[Admission, _WaitingLine, str | None]] = ContextVar("current_line")


@asynccontextmanager
async def connection_slot() -> AsyncIterator[None]:
    admission, line, scope = _current_line.get()
    try:
        async with asyncio.timeout(line.max_wait) as max_wait, line.slot(scope), admission.slots:
            max_wait.reschedule(None)
            with admission.precedence.short(line.org_id):
                yield
    except TimeoutError:
        if not max_wait.expired():
            raise
        raise _overloaded(f"The request got no turn in {line.max_wait:g} seconds.") from None


async def with_connection_slot(work: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
    async with connection_slot():
        return await run_in_threadpool(work, *args, **kwargs)


async def with_connection_slot_no_timeout(work: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
    """For a request whose write has been stored, and which must therefore not be refused."""
    admission, line, _ = _current_line.get()
    async with line.spare_slots, admission.spare_slots:
        return await run_in_threadpool(work, *args, **kwargs)


def no_room() -> Unavailable:
    return Unavailable("no_room", "The server's temporary folder has no room for this file.")


def _overloaded(cause: str) -> Unavailable:
    return Unavailable("overloaded", f"{cause} Try again, with fewer at a time.")
