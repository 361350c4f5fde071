"""Idempotency-Key for writes that keep no reply in a transaction of their own."""

from typing import Any

from sqlalchemy import Connection, Engine

from kith.db import idempotency
from kith.db.engine import after_commit
from kith.db.idempotency import IdempotencyKey
from kith.db.sql import fetch_one
from kith.orgs.scopes import DEFAULT_SCOPE
from kith.runtime import Caller


def earlier_reply(engine: Engine, caller: Caller, retry: IdempotencyKey, *, for_org: bool) -> Any:
    with engine.begin() as conn:
        place = _place(conn, caller, retry, for_org)
        return idempotency.replay(conn, *place) if place else None


def keep_reply(engine: Engine, caller: Caller, retry: IdempotencyKey, reply: Any, *, for_org: bool) -> None:
    with after_commit(), engine.begin() as conn:
        if place := _place(conn, caller, retry, for_org):
            idempotency.keep(conn, *place, reply)


def _place(
    conn: Connection, caller: Caller, retry: IdempotencyKey, for_org: bool
) -> tuple[int, IdempotencyKey] | None:
    """The scope that keeps the reply, and the key that it has there.

    A reply about the org stays in `default`: the caller's scope may not exist, or be the one just deleted.
    """
    name = DEFAULT_SCOPE if for_org else caller.scope
    if name != caller.scope:
        # No header holds a line break, so this meets no key that `default` was sent.
        retry = IdempotencyKey(f"{caller.scope}\n{retry.key}", retry.request_digest)
    scope = fetch_one(
        conn,
        "SELECT id FROM scopes WHERE org_id = :org AND name = :name FOR KEY SHARE",
        org=caller.org_id,
        name=name,
    )
    return (scope.id, retry) if scope else None
