"""What an erasure answers."""

from pydantic import Field

from kith.schemas.base import Reply
from kith.schemas.records import Origin


class Erased(Reply):
    """How much an erasure removed."""

    saves: int = 0
    documents: int = 0
    memories: int = 0
    properties: int = 0
    edges: int = 0
    records: int = 0


class Naming(Origin):
    memory_id: str
    record_id: str | None


class ErasedRecord(Erased):
    still_named_in: list[Naming] = Field(
        description="The first 1,000 memories of others that name the record."
    )
    still_named_count: int
