"""Running channels over what is already saved."""

from typing import Literal

from pydantic import Field

from kith.schemas.base import Reply, Request, Time

BackfillChannel = Literal["extraction", "collectionGraph", "smartGraph", "entityGraph"]


class Backfill(Request):
    channels: list[BackfillChannel] = Field(min_length=1, max_length=4)
    type: str | None = Field(
        None,
        min_length=1,
        max_length=200,
        description="Only saves on records of this type, and documents that were linked to one.",
    )
    since: Time | None = Field(None, description="Only what has this timestamp or a later one.")
    dry_run: bool = Field(False, description="Count, and start nothing.")
    cursor: str | None = Field(None, max_length=100, description="The last reply's nextCursor.")


class BackfillReply(Reply):
    jobs: int = Field(description="One for each save, version or document that has work to do.")
    channels: dict[BackfillChannel, int] = Field(description="How many of those each channel runs on.")
    characters: int = Field(description="The length of the texts that will be read.")
    retried: int = Field(description="Failed jobs that hold the same work, and run again instead.")
    next_cursor: str | None = Field(description="If set, there is more: send the request again with it.")
