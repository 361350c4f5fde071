"""Memories, and the records around a record."""

from datetime import datetime
from typing import Any, Literal, Self

from pydantic import ConfigDict, Field, model_validator

from kith.schemas.base import Paging, Reply, Request, When
from kith.schemas.records import RecordSummary


class Memory(Reply):
    memory_id: str
    kind: Literal["passage", "section", "fact"]
    text: str
    record_id: str | None
    save_id: str | None
    document_id: str | None = Field(description="Set on a document's section, and on a fact drawn from one.")
    external_id: str | None
    speaker: str | None
    role: str | None
    conversation_id: str | None
    tags: list[str]
    timestamp: datetime
    metadata: dict[str, Any]
    pinned: bool
    superseded: bool


class MemoryPatch(Request):
    model_config = ConfigDict(json_schema_extra={"examples": [{"pinned": True}]})

    pinned: bool | None = None
    superseded: bool | None = Field(None, description="True retires the memory, and false takes that back.")

    @model_validator(mode="after")
    def _changes_something(self) -> Self:
        if self.pinned is None and self.superseded is None:
            raise ValueError("give pinned or superseded")
        return self


class MemoriesQuery(Paging, When):
    include_retired: bool = Field(False, description="Adds the memories that are superseded.")


class Neighbour(Reply):
    record: RecordSummary
    edges: int
    relation_types: list[str]
    co_mentions: int = Field(description="Texts that name both, or are saved on one and name the other.")


class NeighboursQuery(Paging, When):
    pass


class Hub(Reply):
    record: RecordSummary
    edges: int


class Shape(Reply):
    nodes: int
    stubs: int
    entity_edges: int
    co_mention_edges: int = Field(description="Pairs of records that some text brings together.")
    max_hops: int = Field(
        description="The longest shortest path along edges, plus the last step to a memory."
    )
    max_hops_is_lower_bound: bool
    isolated: int = Field(description="Records with no edge.")
    by_type: dict[str, int]
    by_relation: dict[str, int]
    by_source: dict[str, int]
    hubs: list[Hub]
