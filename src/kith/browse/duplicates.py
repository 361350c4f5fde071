"""Lists the pairs of records that are likely to be one."""

from bisect import bisect_right
from collections.abc import Collection
from functools import lru_cache
from heapq import nsmallest
from itertools import islice
from threading import Lock

from sqlalchemy import Connection, Engine

from kith.browse import refs
from kith.browse.evidence import summary
from kith.browse.moment import NOW
from kith.browse.profiles import profiles_by_type
from kith.db.engine import snapshot
from kith.db.paging import after, cut
from kith.db.sql import fetch, fetch_one
from kith.domain.duplicates import Pair, likely_pairs
from kith.runtime import Caller, Runtime
from kith.schemas.base import Page
from kith.schemas.duplicates import Duplicate, DuplicatesQuery
from kith.schemas.records import RecordSummary

# Of each type. As these are merged or dismissed, the next ones come up.
_MOST_PAIRS = 100_000
# A search holds all of a scope's names, so scopes share a few turns. Requests for one wait for one search.
_TURNS = [Lock() for _ in range(4)]

# What was said of a record holds for the one that it has been merged into.
_APART = """
    SELECT (SELECT coalesce(canonical_id, id) FROM records WHERE scope_id = :scope AND id = said.one) AS one,
        (SELECT coalesce(canonical_id, id) FROM records WHERE scope_id = :scope AND id = said.other) AS other
    FROM (
        SELECT first_id, second_id FROM dismissals WHERE scope_id = :scope
        UNION ALL SELECT record_id, into_id FROM merges WHERE scope_id = :scope AND undone_at > merged_at
    ) said (one, other)
"""


def page(rt: Runtime, caller: Caller, query: DuplicatesQuery) -> Page[Duplicate]:
    start = after(query.cursor)
    record_id = None
    with snapshot(rt.engine) as conn:
        scope = fetch_one(conn, "SELECT last_number FROM scopes WHERE id = :scope", scope=caller.scope_id)
        if query.record:
            registry = rt.registries.get(conn, caller.org_id, caller.registry_version)
            record_id = refs.find(conn, caller.scope_id, query.record, registry)
    if scope is None:
        return Page(items=[])
    with _TURNS[caller.scope_id % len(_TURNS)]:
        by_type = _search(rt.engine, caller.scope_id, scope.last_number)
    wanted: list[Pair] = []
    for record_type, pairs in by_type.items():
        if query.type in (None, record_type):
            rest = islice(pairs, bisect_right(pairs, start, key=_rank), None)
            fits = (one for one in rest if one.score >= query.min_score and record_id in (None, *one[:2]))
            wanted += islice(fits, query.limit + 1)
    shown, cursor = cut(sorted(wanted, key=_rank), query.limit, _rank)
    with snapshot(rt.engine) as conn:
        records = summaries(conn, caller.scope_id, {one for pair in shown for one in pair[:2]})
    items = [
        Duplicate(records=[records[pair.first], records[pair.second]], reason=pair.reason, score=pair.score)
        for pair in shown
        # One of them may have been merged or erased during the search.
        if pair.first in records and pair.second in records
    ]
    return Page(items=items, next_cursor=cursor)


def summaries(conn: Connection, scope_id: int, record_ids: Collection[str]) -> dict[str, RecordSummary]:
    rows = fetch(
        conn,
        f"""SELECT r.id, {summary("r.id", NOW)} AS record FROM records r
        WHERE scope_id = :scope AND id = ANY(:ids) AND {NOW.stands("r")}""",
        scope=scope_id,
        ids=list(record_ids),
    )
    return {row.id: RecordSummary.model_validate(row.record) for row in rows}


def _rank(pair: Pair) -> str:
    """Sorts the best first. A cursor made of it keeps its place while pairs are merged away."""
    return f"{1 - pair.score:.2f} {pair.first} {pair.second}"


@lru_cache(maxsize=8)
def _search(engine: Engine, scope_id: int, _last_number: int) -> dict[str, list[Pair]]:
    """Every write moves the scope's last number, and so starts a new search. What is kept holds no names."""
    with snapshot(engine) as conn:
        apart = {(min(row), max(row)) for row in fetch(conn, _APART, scope=scope_id)}
        by_type = profiles_by_type(conn, scope_id)
    return {
        record_type: nsmallest(_MOST_PAIRS, likely_pairs(profiles, record_type, apart), key=_rank)
        for record_type, profiles in by_type.items()
    }
