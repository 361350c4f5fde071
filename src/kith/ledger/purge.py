"""Deleting scopes of any size: one statement takes them out of reach, and their rows then go a few at a time."""

from collections.abc import Iterator
from typing import Any

from sqlalchemy import Connection, Engine, Table

from kith.db.engine import autocommit
from kith.db.sql import execute, fetch, fetch_one
from kith.db.tables import metadata

ROWS_AT_ONCE = 2_000
# Sets this advisory lock apart from any others.
_PURGING = int.from_bytes(b"kitp")

# Steps first, so that no more work starts. Then each table before those that it refers to.
_TABLES = sorted(
    (table for table in reversed(metadata.sorted_tables) if "scope_id" in table.columns),
    key=lambda table: table.name != "job_steps",
)


def detach(conn: Connection, org_id: int, name: str | None = None) -> list[int]:
    """Takes one scope, or all, away from their org. It waits for writes that are under way, and none follows."""
    rows = fetch(
        conn,
        f"""UPDATE scopes SET org_id = NULL, name = '' WHERE id = ANY(ARRAY(
            SELECT id FROM scopes WHERE org_id = :org {"" if name is None else "AND name = :name"}
            ORDER BY id FOR UPDATE)) RETURNING id""",
        org=org_id,
        name=name,
    )
    return [row.id for row in rows]


def detached(engine: Engine) -> list[int]:
    with autocommit(engine) as conn:
        return [row.id for row in fetch(conn, "SELECT id FROM scopes WHERE org_id IS NULL")]


def purge(engine: Engine, scope_id: int) -> Iterator[None]:
    """Yields after each transaction. It keeps no state, so any process can go on where one left off."""
    for table in _TABLES:
        last: dict[str, Any] | None = {}
        while last is not None:
            with engine.begin() as conn:
                _take_turn(conn, scope_id)
                last = _delete_next(conn, table, scope_id, last)
            yield
    with engine.begin() as conn:
        _take_turn(conn, scope_id)
        # The cascade reaches whatever a step that was still running has added.
        execute(conn, "DELETE FROM scopes WHERE id = :scope AND org_id IS NULL", scope=scope_id)


def _take_turn(conn: Connection, scope_id: int) -> None:
    execute(conn, f"SELECT pg_advisory_xact_lock({_PURGING}, CAST(:scope AS integer))", scope=scope_id)


def _delete_next(
    conn: Connection, table: Table, scope_id: int, last: dict[str, Any]
) -> dict[str, Any] | None:
    """Gives the last key that went, unless the table is done. To start from it skips the dead index entries."""
    names = [column.name for column in table.primary_key if column.name != "scope_id"]
    key = ", ".join(names)
    onward = f"AND ({key}) > ({', '.join(f':{name}' for name in names)})" if last else ""
    row = fetch_one(
        conn,
        f"""WITH gone AS (
            DELETE FROM {table.name} WHERE ctid = ANY(ARRAY(
                SELECT ctid FROM {table.name} WHERE scope_id = :scope {onward} ORDER BY {key} LIMIT {ROWS_AT_ONCE}
            )) RETURNING {key})
        SELECT {key} FROM gone ORDER BY {key} OFFSET {ROWS_AT_ONCE - 1}""",
        scope=scope_id,
        **last,
    )
    return row._asdict() if row else None
