"""Scopes: the sealed memories of an org."""

import re

from sqlalchemy import Connection, Engine

from kith.db.engine import autocommit
from kith.db.paging import after, cut
from kith.db.sql import execute, fetch, fetch_one
from kith.db.tables import metadata
from kith.errors import Forbidden, Invalid, NotFound
from kith.runtime import Caller
from kith.schemas.accounts import DeletedScope, Scope
from kith.schemas.base import Page, Paging

DEFAULT_SCOPE = "default"

# Wide enough for the user ids of other systems: emails, UUIDs, base64 and `provider|123`.
_NAME = re.compile(r"(?!\.)[A-Za-z0-9_.:@|+=/~-]{1,200}")


def check_scope_name(name: str) -> None:
    if not _NAME.fullmatch(name):
        raise Invalid(
            "invalid_scope",
            "A scope's name, as in Kith-Scope, is 1 to 200 ASCII letters, digits or any of _.:@|+=/~- "
            "and does not start with a dot.",
        )


def add_default_scope(conn: Connection, org_id: int) -> None:
    execute(conn, "INSERT INTO scopes (org_id, name) VALUES (:org, :name)", org=org_id, name=DEFAULT_SCOPE)


def list_scopes(engine: Engine, caller: Caller, paging: Paging) -> Page[Scope]:
    with autocommit(engine) as conn:
        rows = fetch(
            conn,
            f"""SELECT name, created_at FROM scopes WHERE org_id = :org AND name > :after
            {"AND name = :own" if caller.bound else ""} ORDER BY name LIMIT :limit""",
            org=caller.org_id,
            after=after(paging.cursor),
            own=caller.scope,
            limit=paging.limit + 1,
        )
    page, cursor = cut(rows, paging.limit, lambda row: row.name)
    return Page(items=[Scope(name=row.name, created_at=row.created_at) for row in page], next_cursor=cursor)


def delete_scope(engine: Engine, caller: Caller, name: str) -> DeletedScope:
    """Erases all that the scope holds. `default` is then there again, empty."""
    if caller.bound and name != caller.scope:
        raise Forbidden("forbidden", f"This key reaches only the scope {caller.scope!r}.")
    with engine.begin() as conn:
        # The lock that writers take first, so none is half done and none follows.
        scope = fetch_one(
            conn,
            "SELECT id FROM scopes WHERE org_id = :org AND name = :name FOR NO KEY UPDATE",
            org=caller.org_id,
            name=name,
        )
        if scope is None:
            raise NotFound("unknown_scope", "There is no scope of that name.")
        (held,) = fetch(
            conn,
            """SELECT count(DISTINCT public_id) FILTER (WHERE kind = 'save') AS saves,
                count(DISTINCT public_id) FILTER (WHERE kind = 'document') AS documents,
                (SELECT count(*) FROM records
                 WHERE scope_id = :scope AND removed_at IS NULL AND canonical_id IS NULL) AS records
            FROM sources WHERE scope_id = :scope""",
            scope=scope.id,
        )
        # Table by table, which also reaches those that have no foreign key to cascade along.
        for table in reversed(metadata.sorted_tables):
            if "scope_id" in table.columns:
                execute(conn, f"DELETE FROM {table.name} WHERE scope_id = :scope", scope=scope.id)
        execute(conn, "DELETE FROM scopes WHERE id = :scope", scope=scope.id)
        if name == DEFAULT_SCOPE:
            add_default_scope(conn, caller.org_id)
    return DeletedScope(name=name, records=held.records, saves=held.saves, documents=held.documents)
