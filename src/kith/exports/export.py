"""Streams an org, or one scope, out of one snapshot."""

from collections.abc import Generator, Iterator
from contextlib import closing

import psycopg
from sqlalchemy import Connection, Engine

from kith.db.engine import lift_timeouts, snapshot
from kith.db.registries import org_row
from kith.db.sql import Row, driver_of, fetch
from kith.domain.registry import Registry
from kith.errors import NotFound
from kith.exports.file_format import framed
from kith.exports.row_kinds import IN_SCOPE, SCOPE, USAGE, RowKind
from kith.ledger.upgrades import DATA_VERSION
from kith.schemas.exports import ExportHeader

_SCOPES_AT_ONCE = 1000

# Each row as its kind and its JSON.
_JsonRows = Generator[tuple[str, str], None, None]


def export(engine: Engine, org_id: int, scope: str | None) -> Generator[bytes, None, None]:
    """Refuses before its first chunk. It holds a connection until it ends or is closed."""
    with snapshot(engine) as conn:
        # A statement lasts as long as the client takes to read it. The route cuts off one that stalls.
        lift_timeouts(conn)
        org = org_row(conn, org_id, "id, registry, registry_version, now() AS now")
        if scope and not any(_scopes(conn, org_id, scope)):
            raise NotFound("unknown_scope", "There is no scope of that name.")
        header = ExportHeader(
            version=DATA_VERSION,
            extent="scope" if scope else "org",
            exported_at=org.now,
            registry=Registry.model_validate(org.registry),
        )
        # A query that is under way must end before the transaction can.
        with closing(_rows(conn, org, scope)) as rows:
            yield from framed(header.model_dump(mode="json", by_alias=True), rows)


def _rows(conn: Connection, org: Row, only: str | None) -> _JsonRows:
    if only is None:
        yield from _stream(conn, "usage", USAGE, "org_id", org.id, org.registry_version)
    for scope in _scopes(conn, org.id, only):
        yield "scope", scope.line
        for name, kind in IN_SCOPE.items():
            yield from _stream(conn, name, kind, "scope_id", scope.id, org.registry_version)


def _scopes(conn: Connection, org_id: int, only: str | None) -> Iterator[Row]:
    sql = f"""SELECT id, name, {_as_json(SCOPE)} AS line FROM scopes t
        WHERE org_id = :org AND name > :after {"AND name = :only" if only else ""}
        ORDER BY name LIMIT {_SCOPES_AT_ONCE}"""
    after = ""
    while page := fetch(conn, sql, org=org_id, after=after, only=only):
        yield from page
        after = page[-1].name


def _stream(conn: Connection, name: str, kind: RowKind, owner: str, owner_id: int, version: int) -> _JsonRows:
    """Reads row by row, because any larger batch could consist of long documents."""
    sql = f"SELECT {_as_json(kind)} FROM {kind.table} t WHERE {owner} = $1 ORDER BY {kind.order}"
    params = [owner_id, version] if "$2" in sql else [owner_id]
    with psycopg.RawCursor(driver_of(conn)) as cursor, closing(cursor.stream(sql.encode(), params)) as found:  # type: ignore[type-var]
        for (row,) in found:
            # A json column keeps its line breaks, which would break JSON Lines.
            yield name, row.replace("\n", " ")


def _as_json(kind: RowKind) -> str:
    fields = [f"t.{column}" for column in kind.columns]
    fields += [f"{sql} AS {name}" for name, (_, sql) in kind.computed.items()]
    return f"(SELECT CAST(row_to_json(fields) AS text) FROM (SELECT {', '.join(fields)}) AS fields)"
