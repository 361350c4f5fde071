"""Replies kept for Idempotency-Key, so that a retried write is answered and not done again."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any, TypeVar

from pydantic_core import to_json
from sqlalchemy import Connection

from kith.db.sql import execute, fetch, fetch_one
from kith.db.tables.orgs import HAS_REMARKS, REPLY_RECORDS, REPLY_STRINGS, SHOWS_RECORD
from kith.domain.ids import digest
from kith.errors import Conflict, Invalid

T = TypeVar("T")


@dataclass(frozen=True)
class IdempotencyKey:
    """A request's Idempotency-Key, and a digest of its method, path and body."""

    key: str
    request_digest: str

    def covering(self, *more: object) -> "IdempotencyKey":
        """For a streamed body, which is known only once it has been read."""
        return IdempotencyKey(self.key, digest(self.request_digest, *more))


class Replayed(Exception):
    """The request has been carried out before. The route answers it with this reply."""

    def __init__(self, scope_id: int, reply: Any) -> None:
        self.scope_id = scope_id
        self.reply = reply


class PendingReply:
    value: object = None

    def set(self, value: T) -> T:
        self.value = value
        return value


def replay(conn: Connection, scope_id: int, key: IdempotencyKey | None, part: int = 0) -> None:
    """Raises `Replayed` if the key has a reply. The caller holds a lock that keeps a second try waiting."""
    sql = "SELECT request_digest, reply FROM replies WHERE scope_id = :scope AND key = :key AND part = :part"
    if key is None or not (row := fetch_one(conn, sql, scope=scope_id, key=key.key, part=part)):
        return
    if row.request_digest != key.request_digest:
        raise Invalid("idempotency_key_reused", "This Idempotency-Key was used for a different request.")
    if row.reply is None:
        raise Conflict("erased", "This request was carried out, and what it stored has since been erased.")
    raise Replayed(scope_id, row.reply)


def keep(
    conn: Connection, scope_id: int, key: IdempotencyKey | None, reply: PendingReply, part: int = 0
) -> None:
    """Call it in the transaction of the write, so that neither commits without the other."""
    assert reply.value is not None, "A write must name its reply."
    if key:
        execute(
            conn,
            """INSERT INTO replies (scope_id, key, part, request_digest, reply)
            VALUES (:scope, :key, :part, :digest, CAST(:reply AS jsonb))
            ON CONFLICT (scope_id, key, part) DO UPDATE SET reply = excluded.reply""",
            scope=scope_id,
            key=key.key,
            part=part,
            digest=key.request_digest,
            reply=to_json(reply.value, by_alias=True).decode(),
        )


def forget(conn: Connection, scope_id: int, ids: Collection[str], changed: Collection[str] = ()) -> None:
    """Clears the replies that speak of `ids`, or that show a `changed` record whole, and keeps their keys."""
    for condition, wanted in ((REPLY_STRINGS, ids), (f"{SHOWS_RECORD} AND {REPLY_RECORDS}", changed)):
        if wanted:
            sql = f"UPDATE replies SET reply = NULL WHERE scope_id + 0 = :scope AND {condition} ?| CAST(:ids AS text[])"
            execute(conn, sql, scope=scope_id, ids=list(wanted))


def forget_remarks(conn: Connection, scope_id: int, is_erased: Callable[[str], bool]) -> None:
    """Clears the replies with a warning or an error's detail that quotes something erased."""
    sql = f"""SELECT key, part, jsonb_path_query_array(reply, 'strict $.**.detail')
            || jsonb_path_query_array(reply, '$.warnings[*]') AS remarks
        FROM replies WHERE scope_id + 0 = :scope AND {HAS_REMARKS}"""
    clear = "UPDATE replies SET reply = NULL WHERE scope_id = :scope AND key = :key AND part = :part"
    for row in fetch(conn, sql, scope=scope_id):
        if any(is_erased(str(remark)) for remark in row.remarks):
            execute(conn, clear, scope=scope_id, key=row.key, part=row.part)


def prune(conn: Connection, days: float, most: int) -> int:
    return execute(
        conn,
        """DELETE FROM replies WHERE ctid = ANY(ARRAY(
            SELECT ctid FROM replies WHERE created_at < now() - :days * interval '1 day'
            ORDER BY created_at LIMIT :most FOR UPDATE SKIP LOCKED))""",
        days=float(days),
        most=most,
    )
