"""Writes the index of the times that memories tell of, read from the day on which each was said."""

from collections.abc import Mapping
from datetime import UTC, timedelta

from sqlalchemy import Connection

from kith.db.sql import fetch, insert
from kith.domain.language.dates import DateExpressions, date_expressions, told_periods

# No stored period is longer, so a search for overlaps can bound `ends_at` on both sides.
LONGEST = timedelta(days=366)

_PAGE = 1_000

_SAID_AT = """
    SELECT wanted AS id, s.observed_at, s.utc_offset FROM unnest(CAST(:ids AS bigint[])) AS wanted,
    LATERAL (SELECT observed_at, utc_offset FROM sources WHERE scope_id = :scope
        AND id = (SELECT source_id FROM memories WHERE scope_id = :scope AND id = wanted) LIMIT 1) AS s
"""
_TEXTS = f"""
    SELECT id, text FROM memories WHERE scope_id = :scope AND id > CAST(:after AS bigint) ORDER BY id LIMIT {_PAGE}
"""


def add(conn: Connection, scope_id: int, memories: Mapping[int, DateExpressions]) -> None:
    """Indexes stored memories, given by id. Those with no date cost no query."""
    dated = [memory_id for memory_id, expressions in memories.items() if expressions]
    if not dated:
        return
    rows = [
        {"scope_id": scope_id, "memory_id": row.id, "starts_at": period.start, "ends_at": period.end}
        for row in fetch(conn, _SAID_AT, scope=scope_id, ids=dated)
        for period in told_periods(memories[row.id], row.observed_at.astimezone(UTC), row.utc_offset)
        if period.end - period.start <= LONGEST
    ]
    insert(conn, "memory_periods", rows, "ON CONFLICT DO NOTHING")


def add_all(conn: Connection, scope_id: int) -> None:
    """For a scope that is being upgraded or restored."""
    after = -1
    while rows := fetch(conn, _TEXTS, scope=scope_id, after=after):
        add(conn, scope_id, {row.id: date_expressions(row.text) for row in rows})
        after = rows[-1].id
