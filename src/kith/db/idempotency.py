"""Replies kept for Idempotency-Key, so that a retried write is answered and not done again."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection

from kith.db.sql import as_json, execute, fetch_one
from kith.errors import Conflict, Invalid


@dataclass(frozen=True)
class IdempotencyKey:
    """A request's Idempotency-Key, and a digest of its method, path and body."""

    key: str
    request_digest: str


def replay(conn: Connection, scope_id: int, retry: IdempotencyKey, part: int = 0) -> Any:
    """The reply that this request already got, or None."""
    row = fetch_one(
        conn,
        "SELECT request_digest, reply FROM replies WHERE scope_id = :scope AND key = :key AND part = :part",
        scope=scope_id,
        key=retry.key,
        part=part,
    )
    if row is None:
        return None
    if row.request_digest != retry.request_digest:
        raise Invalid("idempotency_key_reused", "This Idempotency-Key was used for a different request.")
    if row.reply is None:
        raise Conflict("erased", "This request was carried out, and what it stored has since been erased.")
    return row.reply


def forget(conn: Connection, scope_id: int, ids: Collection[str]) -> None:
    """Clears the replies that speak of any of these, and keeps their keys."""
    execute(
        conn,
        """UPDATE replies SET reply = NULL WHERE scope_id = :scope AND EXISTS (
            SELECT FROM jsonb_path_query(reply, 'strict $.** ? (@.type() == "string")') AS word
            WHERE CAST(:ids AS jsonb) ? (word #>> '{}'))""",
        scope=scope_id,
        ids=as_json(dict.fromkeys(ids)),
    )


def keep(conn: Connection, scope_id: int, retry: IdempotencyKey, reply: Any, part: int = 0) -> None:
    execute(
        conn,
        """INSERT INTO replies (scope_id, key, part, request_digest, reply)
        VALUES (:scope, :key, :part, :digest, CAST(:reply AS jsonb)) ON CONFLICT DO NOTHING""",
        scope=scope_id,
        key=retry.key,
        part=part,
        digest=retry.request_digest,
        reply=as_json(reply),
    )


def prune(conn: Connection, days: float, most: int) -> int:
    return execute(
        conn,
        """DELETE FROM replies WHERE ctid = ANY(ARRAY(
            SELECT ctid FROM replies WHERE created_at < now() - :days * interval '1 day'
            ORDER BY created_at LIMIT :most FOR UPDATE SKIP LOCKED))""",
        days=float(days),
        most=most,
    )
