"""Keeps the index of records in step with valid time.

A description holds only until one of the record's values starts or ends, and is then made again. A recall for
another time searches the terms of the values themselves.
"""

from collections.abc import Collection, Sequence
from datetime import UTC, datetime

from sqlalchemy import Connection

from kith.db.sql import Row, fetch, insert
from kith.domain.ids import new_id
from kith.domain.language.terms import analyse
from kith.index import vectors
from kith.queue import leases
from kith.queue.steps import NewStep

_RECORDS_AT_ONCE = 500
_RECORDS_A_STEP = 50
# Each version of a value is indexed, so a long one that changes often would fill the table.
_MAX_VALUE = 1000

# A record is `varied` unless all its values came at once and hold for good. Then its description says it all.
_TIMES = """
    SELECT wanted AS record_id, times.* FROM unnest(CAST(:ids AS text[])) AS wanted, LATERAL (
        SELECT min(CASE WHEN valid_from > now() THEN valid_from WHEN valid_to > now() THEN valid_to END)
                FILTER (WHERE recorded_to IS NULL) AS expires_at,
            bool_or(recorded_to IS NULL AND (valid_from > recorded_from OR valid_to > recorded_from)) AS postdated,
            bool_or(recorded_to IS NOT NULL OR valid_to IS NOT NULL OR valid_from > now())
                OR min(recorded_from) < max(recorded_from)
                OR min(coalesce(valid_from, '-infinity')) < max(valid_from) AS varied
        FROM property_values WHERE scope_id = :scope AND record_id = wanted) AS times
"""
# Ids rise in commit order, so the values that have no terms yet are those after the last that has.
_UNINDEXED = """
    SELECT p.* FROM unnest(CAST(:ids AS text[])) AS wanted,
    LATERAL (SELECT coalesce(max(value_id), 0) AS id FROM value_terms
        WHERE scope_id = :scope AND record_id = wanted OFFSET 0) AS last,
    LATERAL (SELECT id, record_id, value FROM property_values
        WHERE scope_id = :scope AND record_id = wanted AND id + 0 > last.id OFFSET 0) AS p
"""
_TAKE_EXPIRED = f"""
    DELETE FROM description_expiries WHERE ctid = ANY(ARRAY(
        SELECT ctid FROM description_expiries WHERE expires_at <= now()
        ORDER BY expires_at LIMIT {_RECORDS_AT_ONCE} FOR UPDATE SKIP LOCKED))
    RETURNING scope_id, record_id
"""


def update(conn: Connection, scope_id: int, record_ids: Collection[str]) -> None:
    """Call it with the lock on the scope's vectors, before the records are described, so that no date is missed."""
    _store(conn, scope_id, fetch(conn, _TIMES, scope=scope_id, ids=list(record_ids)))


def update_all(conn: Connection, scope_id: int) -> None:
    """For a scope that is being upgraded or restored. A date may have passed since a description was made."""
    sql = (
        f"SELECT id FROM records WHERE scope_id = :scope AND id > :after ORDER BY id LIMIT {_RECORDS_AT_ONCE}"
    )
    after = ""
    while ids := [row.id for row in fetch(conn, sql, scope=scope_id, after=after)]:
        times = fetch(conn, _TIMES, scope=scope_id, ids=ids)
        _store(conn, scope_id, times)
        postdated = [row.record_id for row in times if row.postdated]
        outdated = vectors.outdated_descriptions(conn, scope_id, None, postdated)
        _set_expiries(conn, scope_id, {item.record_id: datetime.now(UTC) for item in outdated})
        after = ids[-1]


def queue_expired(conn: Connection) -> bool:
    """Queues embed steps for some of the descriptions that have expired, in any scope, and says if there were any."""
    by_scope: dict[int, list[str]] = {}
    for row in fetch(conn, _TAKE_EXPIRED):
        by_scope.setdefault(row.scope_id, []).append(row.record_id)
    for scope_id, record_ids in by_scope.items():
        describe_later(conn, scope_id, record_ids)
    return bool(by_scope)


def describe_later(conn: Connection, scope_id: int, record_ids: Sequence[str]) -> None:
    now = datetime.now(UTC)
    steps = [
        NewStep(job_id=new_id("job"), queue="embed", work=record_ids[at : at + _RECORDS_A_STEP], due_at=now)
        for at in range(0, len(record_ids), _RECORDS_A_STEP)
    ]
    leases.add_again(conn, scope_id, steps)


def _store(conn: Connection, scope_id: int, times: Sequence[Row]) -> None:
    _set_expiries(conn, scope_id, {row.record_id: row.expires_at for row in times if row.expires_at})
    if varied := [row.record_id for row in times if row.varied]:
        terms = [
            {"scope_id": scope_id, "term": term, "record_id": row.record_id, "value_id": row.id}
            for row in fetch(conn, _UNINDEXED, scope=scope_id, ids=varied)
            for term in analyse(vectors.value_text(row.value)[:_MAX_VALUE]).counts
        ]
        insert(conn, "value_terms", terms)


def _set_expiries(conn: Connection, scope_id: int, times: dict[str, datetime]) -> None:
    """An earlier time stays, because its description may not have been made again yet."""
    insert(
        conn,
        "description_expiries",
        [{"scope_id": scope_id, "record_id": id_, "expires_at": time} for id_, time in times.items()],
        """ON CONFLICT (scope_id, record_id) DO UPDATE
        SET expires_at = least(description_expiries.expires_at, excluded.expires_at)""",
    )
