"""Lists the pairs of records that are likely to be one, and records that a pair is not."""

from bisect import bisect_right
from collections.abc import Collection, Iterator
from heapq import merge
from itertools import islice, takewhile

from sqlalchemy import Connection

from kith.db.engine import snapshot
from kith.db.paging import after, cut
from kith.db.sql import fetch, fetch_one, insert
from kith.duplicates import pairs
from kith.duplicates.scoring import Pair
from kith.errors import Conflict
from kith.ledger.writer import write
from kith.records import refs
from kith.records.evidence import summary
from kith.records.moment import NOW
from kith.runtime import Caller, Runtime
from kith.schemas.base import Page
from kith.schemas.duplicates import Dismissal, Dismissed, Duplicate, DuplicatesQuery
from kith.schemas.records import RecordSummary


def page(rt: Runtime, caller: Caller, query: DuplicatesQuery) -> Page[Duplicate]:
    start = after(query.cursor)
    record_id = None
    with snapshot(rt.engine) as conn:
        scope = fetch_one(conn, "SELECT last_number FROM scopes WHERE id = :scope", scope=caller.scope_id)
        if query.record:
            record_id = refs.find(conn, caller.scope_id, query.record, rt.registry(conn, caller))
    if scope is None:
        return Page(items=[])
    rests = [
        islice(found, bisect_right(found, start, key=pairs.rank), None)
        for record_type, found in pairs.by_type(rt, caller, scope.last_number).items()
        if query.type in (None, record_type)
    ]
    likely = takewhile(lambda pair: pair.score >= query.min_score, merge(*rests, key=pairs.rank))
    wanted = (pair for pair in likely if record_id in (None, pair.first, pair.second))
    with snapshot(rt.engine) as conn:
        unsettled = list(islice(_unsettled(conn, caller.scope_id, wanted, query.limit + 1), query.limit + 1))
    shown, cursor = cut(unsettled, query.limit, lambda item: item[0])
    return Page(items=[duplicate for _, duplicate in shown], next_cursor=cursor)


def _unsettled(
    conn: Connection, scope_id: int, found: Iterator[Pair], size: int
) -> Iterator[tuple[str, Duplicate]]:
    """Each with its rank, but for those that were dismissed, merged or erased since the search began."""
    apart = pairs.apart(conn, scope_id)
    while chunk := list(islice(found, size)):
        records = summaries(conn, scope_id, {one for pair in chunk for one in pair[:2]})
        for pair in chunk:
            both = [records[one] for one in (pair.first, pair.second) if one in records]
            if len(both) == 2 and tuple(sorted((pair.first, pair.second))) not in apart:
                yield pairs.rank(pair), Duplicate(records=both, reason=pair.reason, score=pair.score)


def summaries(conn: Connection, scope_id: int, record_ids: Collection[str]) -> dict[str, RecordSummary]:
    rows = fetch(
        conn,
        f"""SELECT r.id, {summary("r.id", NOW)} AS record FROM records r
        WHERE scope_id = :scope AND id = ANY(:ids) AND {NOW.stands("r")}""",
        scope=scope_id,
        ids=list(record_ids),
    )
    return {row.id: RecordSummary.model_validate(row.record) for row in rows}


def dismiss(rt: Runtime, caller: Caller, dismissal: Dismissal) -> Dismissed:
    with write(rt, caller) as ledger:
        first, second = sorted(
            refs.find(ledger.conn, ledger.scope_id, ref, ledger.registry) for ref in dismissal.records
        )
        if first == second:
            raise Conflict("same_record", f"Both refs name record {first}.")
        row = {"scope_id": ledger.scope_id, "first_id": first, "second_id": second}
        insert(ledger.conn, "dismissals", [row], "ON CONFLICT DO NOTHING")
        records = summaries(ledger.conn, ledger.scope_id, (first, second))
        return ledger.reply(Dismissed(records=[records[first], records[second]]))
