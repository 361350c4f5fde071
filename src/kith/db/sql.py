"""Running SQL with named parameters, and writing many rows in one statement."""

from collections import namedtuple
from collections.abc import Mapping, Sequence
from contextlib import closing
from functools import lru_cache
from typing import Any

import orjson
from sqlalchemy import Connection, text

# Rows are read by column name; their shape is that of the query beside them.
Row = Any

_statement = lru_cache(maxsize=2048)(text)


def execute(conn: Connection, sql: str, /, **params: Any) -> int:
    """Returns the number of rows changed."""
    return conn.execute(_statement(sql), params).rowcount


def fetch(conn: Connection, sql: str, /, **params: Any) -> Sequence[Row]:
    result = conn.execute(_statement(sql), params)
    # Named tuples, because reading a column of SQLAlchemy's own rows costs ten times as much.
    with closing(result):
        return list(map(_row_type(tuple(result.keys()))._make, result.cursor.fetchall()))


def fetch_one(conn: Connection, sql: str, /, **params: Any) -> Row | None:
    return next(iter(fetch(conn, sql, **params)), None)


@lru_cache(maxsize=2048)
def _row_type(columns: tuple[str, ...]) -> Any:
    return namedtuple("Row", columns, rename=True)


def as_json(value: Any) -> str:
    return orjson.dumps(value).decode()


def insert(conn: Connection, table: str, rows: Sequence[Mapping[str, Any]], suffix: str = "") -> None:
    """Inserts rows that all have the same keys. They travel as one JSON value, so one plan serves any count."""
    if rows:
        execute(conn, f"{_insertion(table, rows)} {suffix}", **{table: as_json(rows)})


def insert_all(conn: Connection, tables: Mapping[str, Sequence[Mapping[str, Any]]]) -> None:
    """Inserts into several tables in one statement. Foreign keys are checked at its end."""
    filled = {table: rows for table, rows in sorted(tables.items()) if rows}
    if filled:
        parts = ", ".join(f"new_{table} AS ({_insertion(table, rows)})" for table, rows in filled.items())
        execute(conn, f"WITH {parts} SELECT", **{table: as_json(rows) for table, rows in filled.items()})


def _insertion(table: str, rows: Sequence[Mapping[str, Any]]) -> str:
    columns = ", ".join(rows[0])
    return (
        f"INSERT INTO {table} ({columns}) SELECT {columns} "
        f"FROM json_populate_recordset(NULL::{table}, CAST(:{table} AS json))"
    )


def update(conn: Connection, table: str, scope_id: int, rows: Sequence[Mapping[str, Any]]) -> None:
    """Sets the given columns on the scope's row with each `id`."""
    if rows:
        columns = ", ".join(f"{column} = given.{column}" for column in rows[0] if column != "id")
        execute(
            conn,
            f"UPDATE {table} AS target SET {columns} "
            f"FROM json_populate_recordset(NULL::{table}, CAST(:rows AS json)) AS given "
            "WHERE target.scope_id = :scope AND target.id = given.id AND target.id = ANY(:ids)",
            rows=as_json(rows),
            scope=scope_id,
            ids=[row["id"] for row in rows],
        )
