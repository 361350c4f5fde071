"""Searches a scope for likely duplicates, and keeps the result for the requests that follow."""

import time
from dataclasses import dataclass
from heapq import nsmallest
from threading import Lock
from weakref import WeakValueDictionary

from sqlalchemy import Connection, Engine

from kith.db.engine import snapshot
from kith.db.sql import fetch
from kith.duplicates.profiles import profiles_by_type
from kith.duplicates.scoring import Pair, likely_pairs
from kith.runtime import Caller, Runtime

# For each record type. As these are merged or dismissed, the next ones come up.
_MAX_PAIRS = 100_000
# With this many records a search takes seconds, and a stream of writes must not keep one running all the time.
LARGE_SCOPE = 10_000
# So a large scope's result is reused, despite writes, for this many times as long as the search took.
REST = 5

# A dismissal or an undone merge also holds for the records that the two have since been merged into.
_APART = """
    SELECT (SELECT coalesce(canonical_id, id) FROM records WHERE scope_id = :scope AND id = said.one) AS one,
        (SELECT coalesce(canonical_id, id) FROM records WHERE scope_id = :scope AND id = said.other) AS other
    FROM (
        SELECT first_id, second_id FROM dismissals WHERE scope_id = :scope
        UNION ALL SELECT record_id, into_id FROM merges WHERE scope_id = :scope AND undone_at > merged_at
    ) said (one, other)
"""


@dataclass(frozen=True)
class _Result:
    """It holds ids and no names, so an erasure need not clear it."""

    by_type: dict[str, list[Pair]]
    last_number: int
    reusable_until: float


# A search holds all of a scope's names in memory, so an org runs one at a time. A lock lives only while in use.
_org_locks: "WeakValueDictionary[tuple[Engine, int], Lock]" = WeakValueDictionary()
_guard = Lock()


def by_type(rt: Runtime, caller: Caller, last_number: int) -> dict[str, list[Pair]]:
    """The scope's pairs, sorted by `rank`. Some may have been merged or dismissed since they were found.

    `last_number` is the scope's, which every write raises.
    """
    if result := _cached(rt, caller.scope_id, last_number):
        return result.by_type
    with _guard:
        org_lock = _org_locks.setdefault((rt.engine, caller.org_id), Lock())
    with org_lock:
        result = _cached(rt, caller.scope_id, last_number) or _search(rt.engine, caller.scope_id, last_number)
        rt.caches.duplicates.put(caller.scope_id, result)
    return result.by_type


def rank(pair: Pair) -> str:
    """A sort key that puts the best first. As a cursor, it keeps its place while pairs are merged away."""
    return f"{1 - pair.score:.2f} {pair.first} {pair.second}"


def apart(conn: Connection, scope_id: int) -> set[tuple[str, str]]:
    """The pairs that were dismissed or unmerged, each with its lesser id first."""
    return {(min(row), max(row)) for row in fetch(conn, _APART, scope=scope_id)}


def _cached(rt: Runtime, scope_id: int, last_number: int) -> _Result | None:
    result: _Result | None = rt.caches.duplicates.get(scope_id)
    is_usable = result and (result.last_number == last_number or time.monotonic() < result.reusable_until)
    return result if is_usable else None


def _search(engine: Engine, scope_id: int, last_number: int) -> _Result:
    start = time.monotonic()
    with snapshot(engine) as conn:
        settled = apart(conn, scope_id)
        profiles = profiles_by_type(conn, scope_id)
    found = {
        record_type: nsmallest(_MAX_PAIRS, likely_pairs(of_type, record_type, settled), key=rank)
        for record_type, of_type in profiles.items()
    }
    end, large = time.monotonic(), sum(map(len, profiles.values())) >= LARGE_SCOPE
    return _Result(found, last_number, end + REST * (end - start) if large else 0)
