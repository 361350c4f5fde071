"""The records still to be compared for duplicates. They come from the change feed, which sees every write."""

from collections.abc import Collection, Mapping
from datetime import datetime

from sqlalchemy import Connection

from kith.db.engine import lift_timeouts
from kith.db.sql import execute, fetch, insert
from kith.domain.identity.employers import WORKPLACE_RELATIONS, WORKS_AT

# The most entries of the feed that one call collects.
_ENTRIES_AT_ONCE = 200_000

_PROGRESS = "SELECT change_id FROM duplicate_progress WHERE scope_id = :scope"
_DUE = "duplicate_backlog WHERE scope_id = :scope AND due_at <= statement_timestamp()"
_ADD = "INSERT INTO duplicate_backlog (scope_id, due_at, record_id, is_forced)"
_EXISTS = "EXISTS (SELECT FROM records WHERE scope_id = :scope AND id = wanted OFFSET 0)"

# One row can hold thousands of entries, so rows are read one by one until there are enough.
_UNREAD = f"""
    RECURSIVE unread (id, entries, total) AS (
        SELECT ({_PROGRESS}), CAST('[]' AS json), 0
        UNION ALL
        SELECT next.id, next.entries, unread.total + json_array_length(next.entries) FROM unread, LATERAL (
            SELECT * FROM changes WHERE scope_id = :scope AND id > unread.id ORDER BY id LIMIT 1) AS next
        WHERE unread.total < :most)
"""
_SIZE = f"""
    WITH {_UNREAD}
    SELECT max(total) + (SELECT count(*) FROM (SELECT FROM {_DUE} ORDER BY due_at LIMIT :most) due) + (
        SELECT count(*) FROM (
            SELECT FROM records WHERE scope_id = :scope AND NOT EXISTS ({_PROGRESS}) LIMIT :most) unseen) AS size
    FROM unread
"""
_START = f"""
    WITH started AS (
        INSERT INTO duplicate_progress (scope_id, change_id)
        SELECT :scope, coalesce(max(id), 0) FROM changes WHERE scope_id = :scope)
    {_ADD} SELECT :scope, now(), id, false FROM records WHERE scope_id = :scope ON CONFLICT DO NOTHING
"""
_COLLECT = f"""
    WITH {_UNREAD}, entries AS (
        SELECT DISTINCT entry ->> 0 AS kind, (entry ->> 1) COLLATE "C" AS id
        FROM unread, json_array_elements(entries) AS entry WHERE entry ->> 0 IN ('record', 'edge')
    ), changed (wanted) AS (
        SELECT id FROM entries WHERE kind = 'record'
        UNION SELECT CASE relation_type WHEN '{WORKS_AT}' THEN from_id ELSE to_id END FROM entries, LATERAL (
            SELECT * FROM edges WHERE scope_id = :scope AND edge_id = entries.id OFFSET 0) e
        WHERE kind = 'edge' AND relation_type = ANY(CAST(:relations AS text[]))
    ), added AS (
        {_ADD} SELECT :scope, now(), wanted, false FROM changed WHERE {_EXISTS} ON CONFLICT DO NOTHING
    ), advanced AS (
        UPDATE duplicate_progress SET change_id = (SELECT max(id) FROM unread)
        WHERE scope_id = :scope AND change_id < (SELECT max(id) FROM unread))
    SELECT max(total) < :most AS is_all FROM unread
"""
_OF_RECORDS = """ctid = ANY(ARRAY(SELECT b.ctid FROM unnest({ids}) AS wanted, LATERAL (
    SELECT ctid FROM duplicate_backlog WHERE scope_id = :scope AND record_id = wanted OFFSET 0) b))"""
_NEXT = f"ARRAY(SELECT record_id FROM {_DUE} ORDER BY due_at, record_id LIMIT :most)"
_TAKE = f"DELETE FROM duplicate_backlog WHERE {_OF_RECORDS.format(ids=_NEXT)} RETURNING record_id, is_forced"


def size(conn: Connection, scope_id: int, most: int) -> int:
    """How many changes wait. It stops counting at about `most`."""
    found: int = fetch(conn, _SIZE, scope=scope_id, most=most)[0].size
    return found


def collect(conn: Connection, scope_id: int) -> bool:
    """Adds the records that have changed since the last call, and says whether it reached the end of the feed."""
    if not fetch(conn, _PROGRESS, scope=scope_id):
        lift_timeouts(conn)
        execute(conn, _START, scope=scope_id)
        return True
    relations = [WORKS_AT, *WORKPLACE_RELATIONS]
    return bool(fetch(conn, _COLLECT, scope=scope_id, most=_ENTRIES_AT_ONCE, relations=relations)[0].is_all)


def add(conn: Connection, scope_id: int, record_ids: Collection[str], *, is_forced: bool = True) -> None:
    """A forced record is compared even if its profile has not changed."""
    if record_ids:
        sql = f"""{_ADD} SELECT :scope, now(), wanted, :is_forced FROM unnest(CAST(:ids AS text[])) AS wanted
            WHERE {_EXISTS} ON CONFLICT DO NOTHING"""
        execute(conn, sql, scope=scope_id, ids=list(record_ids), is_forced=is_forced)


def add_later(conn: Connection, scope_id: int, times: Mapping[str, datetime]) -> None:
    rows = [
        {"scope_id": scope_id, "due_at": time, "record_id": record_id, "is_forced": False}
        for record_id, time in times.items()
    ]
    insert(conn, "duplicate_backlog", rows, "ON CONFLICT DO NOTHING")


def take(conn: Connection, scope_id: int, most: int) -> dict[str, bool]:
    """Removes the records that have been due longest. It gives for each whether it is forced."""
    rows = fetch(conn, _TAKE, scope=scope_id, most=most)
    return dict(sorted((row.record_id, row.is_forced) for row in rows))


def remove(conn: Connection, scope_id: int, record_ids: Collection[str]) -> None:
    sql = f"DELETE FROM duplicate_backlog WHERE {_OF_RECORDS.format(ids='CAST(:ids AS text[])')}"
    execute(conn, sql, scope=scope_id, ids=list(record_ids))


def count_due(conn: Connection, scope_id: int, most: int) -> int:
    """How many collected records are due, up to `most`."""
    sql = f"SELECT count(*) FROM (SELECT FROM {_DUE} ORDER BY due_at LIMIT :most) due"
    found: int = fetch(conn, sql, scope=scope_id, most=most)[0][0]
    return found
