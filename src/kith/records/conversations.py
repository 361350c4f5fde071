"""Lists conversations and their turns. A conversation is nothing but the saves that have its id."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

from kith.db import paging
from kith.db.sql import Row
from kith.errors import Invalid, NotFound
from kith.records.reader import ScopeReader, read_scope
from kith.runtime import Caller, Runtime
from kith.schemas.base import Page, Paging
from kith.schemas.conversations import Conversation, ConversationsQuery, Turn

# A turn whose words have all been erased has an empty text.
_TURNS_OF = "scope_id = :scope AND conversation_id = {} AND withdrawn_at IS NULL AND content <> ''"
_PLACE = "(CAST(:at AS timestamptz), CAST(:id AS bigint))"

_TURNS = f"""
    SELECT id, public_id AS save_id, record_id, role, speaker, content, observed_at, observed_at AS timestamp, tags,
        coalesce(metadata, '{{}}') AS metadata
    FROM sources WHERE {_TURNS_OF.format(":conversation")} AND (observed_at, id) > {_PLACE}
    ORDER BY observed_at, id LIMIT :limit
"""


def page(rt: Runtime, caller: Caller, query: ConversationsQuery) -> Page[Conversation]:
    """Walks back through the turns, and keeps each that is the last of its conversation."""
    own = _TURNS_OF.format("s.conversation_id")
    walked = "octet_length(content) > 0"
    if query.record is not None:
        own += " AND record_id || '' = :record"
        walked = "record_id = :record AND kind = 'save' AND content <> ''"
    sql = f"""SELECT s.*, s.observed_at AS last_turn_at, turns.* FROM (
        SELECT id, conversation_id, record_id, observed_at FROM sources s
        WHERE scope_id = :scope AND conversation_id IS NOT NULL AND {walked} AND withdrawn_at IS NULL
            AND (observed_at, id) < {_PLACE}
            AND id = (SELECT id FROM sources WHERE {own} ORDER BY observed_at DESC, id DESC LIMIT 1)
        ORDER BY observed_at DESC, id DESC LIMIT :limit) s,
    LATERAL (SELECT count(*) AS turn_count, min(observed_at) AS started_at FROM sources WHERE {own}) turns
    ORDER BY s.observed_at DESC, s.id DESC"""
    with read_scope(rt, caller) as reader:
        record_id = None if query.record is None else reader.find(query.record)
        rows, cursor = _page(reader, sql, query, "infinity", record=record_id)
    return Page(items=[Conversation.model_validate(row._asdict()) for row in rows], next_cursor=cursor)


def turns(rt: Runtime, caller: Caller, conversation_id: str, query: Paging) -> Page[Turn]:
    with read_scope(rt, caller) as reader:
        rows, cursor = _page(reader, _TURNS, query, "-infinity", conversation=conversation_id)
        if not (rows or reader.fetch(_TURNS, conversation=conversation_id, at="-infinity", id=0, limit=1)):
            raise NotFound("unknown_conversation", f"No conversation has the id {conversation_id[:100]!r}.")
    return Page(items=[Turn.model_validate(row._asdict()) for row in rows], next_cursor=cursor)


def _page(
    reader: ScopeReader, sql: str, query: Paging, start: str, **params: Any
) -> tuple[Sequence[Row], str | None]:
    """The cursor is a turn's time and id, which the indexes can start from."""
    time, _, source_id = paging.after(query.cursor, rf"\S+ {paging.NUMBER}").partition(" ")
    try:
        at = datetime.fromisoformat(time).astimezone(UTC).isoformat() if time else start
    except (ValueError, OverflowError):
        raise Invalid("invalid_cursor", "The cursor is not one that this list gave out.") from None
    rows = reader.fetch(sql, at=at, id=int(source_id or 0), limit=query.limit + 1, **params)
    return paging.cut(rows, query.limit, lambda row: f"{row.observed_at.isoformat()} {row.id}")
