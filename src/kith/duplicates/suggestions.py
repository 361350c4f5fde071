"""Lists the pairs of records that are likely to be one, and records that a pair is not."""

from collections.abc import Collection, Iterator
from itertools import islice

from sqlalchemy import Connection

from kith.db.paging import after, cut
from kith.db.sql import execute, fetch, insert
from kith.duplicates import comparison, pairs
from kith.errors import Conflict
from kith.index import backlog
from kith.ledger.writer import Ledger, write
from kith.records import refs
from kith.records.evidence import summary
from kith.records.moment import NOW
from kith.records.reader import read_scope
from kith.runtime import Caller, Runtime
from kith.schemas.duplicates import Dismissal, Dismissed, Duplicate, Duplicates, DuplicatesQuery
from kith.schemas.records import RecordSummary

# Either record may have been merged into another since the pair was dismissed.
_REOPEN = """
    DELETE FROM dismissals d USING records a, records b
    WHERE d.scope_id = :scope AND a.scope_id = :scope AND b.scope_id = :scope AND a.id = first_id AND b.id = second_id
        AND (coalesce(a.canonical_id, a.id), coalesce(b.canonical_id, b.id)) IN ((:first, :second), (:second, :first))
"""


def page(rt: Runtime, caller: Caller, query: DuplicatesQuery) -> Duplicates:
    start = after(query.cursor)
    is_complete = comparison.run_for_reader(rt, caller.scope_id)
    with read_scope(rt, caller) as reader:
        record_id = reader.find(query.record) if query.record else None
        found = _open_pairs(reader.conn, caller.scope_id, query, record_id, start)
        shown, cursor = cut(list(islice(found, query.limit + 1)), query.limit, lambda item: item[0])
    return Duplicates(
        items=[duplicate for _, duplicate in shown], next_cursor=cursor, is_complete=is_complete
    )


def _open_pairs(
    conn: Connection, scope_id: int, query: DuplicatesQuery, record_id: str | None, start: str
) -> Iterator[tuple[str, Duplicate]]:
    """Each with its rank. Those that were dismissed, merged or archived since they were compared are left out."""
    while chunk := pairs.listed(
        conn, scope_id, record_type=query.type, record_id=record_id, after=start, limit=query.limit + 1
    ):
        likely = [pair for pair in chunk if pair.score >= query.min_score]
        ids = {id_ for pair in likely for id_ in pair.ids}
        records = _summaries(conn, scope_id, ids, f"NOT {NOW.archived('r.id')}")
        apart = pairs.apart(conn, scope_id, {pair.first for pair in likely})
        for pair in likely:
            both = [records[id_] for id_ in pair.ids if id_ in records]
            if len(both) == 2 and pair.ids not in apart:
                yield pairs.rank(pair), Duplicate(records=both, reason=pair.reason, score=pair.score)
        if len(likely) <= query.limit:
            return
        start = pairs.rank(chunk[-1])


def _summaries(
    conn: Connection, scope_id: int, record_ids: Collection[str], condition: str = "TRUE"
) -> dict[str, RecordSummary]:
    sql = f"""SELECT r.id, {summary("r.id", NOW)} AS record FROM records r
        WHERE scope_id = :scope AND id = ANY(:ids) AND {NOW.canonical("r")} AND {condition}"""
    rows = fetch(conn, sql, scope=scope_id, ids=list(record_ids))
    return {row.id: RecordSummary.model_validate(row.record) for row in rows}


def dismiss(rt: Runtime, caller: Caller, dismissal: Dismissal) -> Dismissed:
    with write(rt, caller) as ledger:
        first, second = _pair(ledger, dismissal)
        row = {"scope_id": ledger.scope_id, "first_id": first, "second_id": second}
        insert(ledger.conn, "dismissals", [row], "ON CONFLICT DO NOTHING")
        backlog.add(ledger.conn, ledger.scope_id, (first, second))
        return _reply(ledger, first, second)


def reopen(rt: Runtime, caller: Caller, dismissal: Dismissal) -> Dismissed:
    with write(rt, caller) as ledger:
        first, second = _pair(ledger, dismissal)
        execute(ledger.conn, _REOPEN, scope=ledger.scope_id, first=first, second=second)
        backlog.add(ledger.conn, ledger.scope_id, (first, second))
        return _reply(ledger, first, second)


def _pair(ledger: Ledger, dismissal: Dismissal) -> tuple[str, str]:
    first, second = sorted(
        refs.find(ledger.conn, ledger.scope_id, ref, ledger.registry) for ref in dismissal.records
    )
    if first == second:
        raise Conflict("same_record", f"Both refs name record {first}.")
    return first, second


def _reply(ledger: Ledger, first: str, second: str) -> Dismissed:
    records = _summaries(ledger.conn, ledger.scope_id, (first, second))
    return ledger.reply(Dismissed(records=[records[first], records[second]]))
