"""Reads a scope's feed of changes."""

from datetime import datetime

from kith.db import paging
from kith.errors import Invalid
from kith.records.reader import read_scope
from kith.runtime import Caller, Runtime
from kith.schemas.base import Paging
from kith.schemas.history import Change, Changes

# A row's time, its id, and how many of that row's entries have been read.
_CURSOR = f"{paging.NUMBER}:{paging.NUMBER}:[0-9]{{1,9}}"
_RECORDED_AT = "SELECT recorded_at FROM changes WHERE scope_id = :scope AND id = :row"

# One row can hold thousands of entries, so rows are read one by one until the page is full.
_AFTER = """
    WITH RECURSIVE taken (id, entries, recorded_at, unread) AS (
        SELECT CAST(:row AS bigint) - 1, CAST('[]' AS json), CAST(NULL AS timestamptz), -CAST(:read AS integer)
        UNION ALL
        SELECT next.id, next.entries, next.recorded_at, taken.unread + json_array_length(next.entries)
        FROM taken, LATERAL (
            SELECT * FROM changes WHERE scope_id = :scope AND id > taken.id ORDER BY id LIMIT 1) AS next
        WHERE taken.unread < :limit)
    SELECT id, position, entry, recorded_at
    FROM taken, json_array_elements(entries) WITH ORDINALITY AS each (entry, position)
    WHERE id > :row OR position > :read ORDER BY id, position LIMIT :limit
"""


def page(rt: Runtime, caller: Caller, query: Paging) -> Changes:
    start = paging.after(query.cursor, _CURSOR) or "0:0:0"
    stamp, row_id, read = map(int, start.split(":"))
    with read_scope(rt, caller) as reader:
        # A scope that is made again counts from the start, so its old cursors would skip changes. A row's
        # time tells the two apart, and unlike the scope's id it outlasts an export and restore.
        if row_id and [stamp] != [_micros(row.recorded_at) for row in reader.fetch(_RECORDED_AT, row=row_id)]:
            raise Invalid(
                "invalid_cursor", "The cursor is from another scope, or a deleted one. Start without it."
            )
        rows = reader.fetch(_AFTER, row=row_id, read=read, limit=query.limit + 1)
    shown = rows[: query.limit]
    cursor = paging.cursor_of(
        f"{_micros(shown[-1].recorded_at)}:{shown[-1].id}:{shown[-1].position}" if shown else start
    )
    return Changes(
        items=[
            Change(kind=row.entry[0], id=row.entry[1], action=row.entry[2], recorded_at=row.recorded_at)
            for row in shown
        ],
        next_cursor=cursor if len(rows) > query.limit else None,
        resume_cursor=cursor,
    )


def _micros(time: datetime) -> int:
    return round(time.timestamp() * 1_000_000)
