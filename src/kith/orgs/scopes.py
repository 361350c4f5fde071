"""Scopes: the sealed memories of an org."""

import re
import time

from sqlalchemy import Connection, Engine

from kith.db import purge
from kith.db.engine import after_commit, autocommit, lift_timeouts
from kith.db.paging import after, cut
from kith.db.registries import org_row
from kith.db.sql import execute, fetch
from kith.errors import Forbidden, Invalid, NotFound
from kith.runtime import Caller
from kith.schemas.accounts import DeletedScope, Scope
from kith.schemas.base import Page, Paging

DEFAULT_SCOPE = "default"

# Wide enough for the user ids of other systems: emails, UUIDs, base64 and `provider|123`.
SCOPE_NAME = re.compile(r"[A-Za-z0-9_:@|+=/~-][A-Za-z0-9_.:@|+=/~-]{0,199}")
# What is left of a deleted scope after this long goes in the background.
PURGE_SECONDS = 5
_HELD = """
    SELECT count(DISTINCT public_id) FILTER (WHERE kind = 'save') AS saves,
        count(DISTINCT public_id) FILTER (WHERE kind = 'document') AS documents,
        (SELECT count(*) FROM records
         WHERE scope_id = :scope AND removed_at IS NULL AND canonical_id IS NULL) AS records
    FROM sources WHERE scope_id = :scope
"""


def check_scope_name(name: str) -> None:
    if not SCOPE_NAME.fullmatch(name):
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
        lift_timeouts(conn)
        org_row(conn, caller.org_id, "id", lock="FOR KEY SHARE")
        if not (found := purge.detach(conn, caller.org_id, name)):
            raise NotFound("unknown_scope", "There is no scope of that name.")
        (held,) = fetch(conn, _HELD, scope=found[0])
        if name == DEFAULT_SCOPE:
            add_default_scope(conn, caller.org_id)
    deadline, purged = time.monotonic() + PURGE_SECONDS, False
    with after_commit():
        purged = all(time.monotonic() < deadline for _ in purge.purge(engine, found[0]))
    return DeletedScope(name=name, purged=purged, **held._asdict())
