"""Conversations and their turns."""

from datetime import datetime
from typing import Any

from pydantic import Field

from kith.schemas.base import Paging, Reply
from kith.schemas.records import KeyText


class Conversation(Reply):
    conversation_id: str
    record_id: str = Field(description="The record that its last turn was saved on.")
    turn_count: int
    started_at: datetime
    last_turn_at: datetime


class ConversationsQuery(Paging):
    record: KeyText | None = Field(None, description="Keeps to the turns that were saved on this record.")


class Turn(Reply):
    save_id: str
    record_id: str
    role: str | None
    speaker: str | None
    content: str
    timestamp: datetime
    tags: list[str]
    metadata: dict[str, Any]
