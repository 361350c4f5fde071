"""Saves and documents."""

from datetime import datetime
from typing import Annotated, Any, Generic, Self, TypeVar

from pydantic import ConfigDict, Field, SkipValidation, model_validator

from kith.domain.claims import Channel
from kith.domain.registry import PropertyName, Word
from kith.schemas.base import (
    MAX_BATCH,
    MAX_RELATIONS,
    MAX_TEXT,
    Dropped,
    OpenEnd,
    Paging,
    Problem,
    Reply,
    Request,
    Time,
)
from kith.schemas.jobs import Job
from kith.schemas.records import Edge, Identity, KeyName, KeyText, Origin, RecordSummary, Ref

Label = Annotated[str, Field(min_length=1, max_length=500)]
Tags = Annotated[list[Label], Field(max_length=100)]
T = TypeVar("T")


class Bounded(Request):
    valid_from: Time | None = None
    valid_to: OpenEnd = None

    @model_validator(mode="after")
    def _starts_before_it_ends(self) -> Self:
        if self.valid_from and self.valid_to and self.valid_to <= self.valid_from:
            raise ValueError("validTo must be after validFrom")
        return self


class CustomKey(Request):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    name: KeyName
    value: KeyText


class Relation(Bounded):
    relation_type: Label
    to_record_id: Label | None = None
    to_identity: Identity | None = None
    to_entity_type: Word | None = None
    confidence: float = Field(1.0, ge=0, le=1)
    label: Label | None = Field(None, description="Says what a `related_to` edge means.")

    @model_validator(mode="after")
    def _has_one_target(self) -> Self:
        if (self.to_record_id is None) == (self.to_identity is None):
            raise ValueError("give one of toRecordId and toIdentity")
        return self


class DocumentRelation(Relation):
    from_record_id: Label | None = None
    from_identity: Identity | None = None

    @model_validator(mode="after")
    def _has_one_start(self) -> Self:
        if self.from_record_id and self.from_identity:
            raise ValueError("give only one of fromRecordId and fromIdentity")
        return self


class Save(Bounded):
    model_config = ConfigDict(
        json_schema_extra={
            "examples": [
                {
                    "email": "ines@larkfield.example",
                    "name": "Ines Okafor",
                    "content": "Ines is trialling the audit module with Tomas Reyl (tomas@quillon.example).",
                    "properties": {"job_title": "CTO", "manager_email": "marek@larkfield.example"},
                    "relations": [
                        {
                            "relationType": "works_at",
                            "toIdentity": {"kind": "websiteUrl", "value": "larkfield.example"},
                        }
                    ],
                    "collectionGraph": True,
                    "smartGraph": True,
                }
            ]
        }
    )

    record_id: Annotated[str, Field(pattern=r"^\S(.*\S)?$", max_length=200)] | None = None
    custom_key: CustomKey | None = None
    email: KeyText | None = None
    linkedin_url: KeyText | None = None
    website_url: KeyText | None = None
    phone: KeyText | None = None
    name: str | None = Field(None, max_length=500)
    type: Word | None = None
    aliases: list[Label] = Field([], max_length=100)
    remove_identities: list[Identity] = Field([], max_length=100)
    content: str | None = Field(None, max_length=MAX_TEXT)
    extract: bool = True
    properties: dict[PropertyName, Any] = Field({}, max_length=1000)
    relations: list[Relation] = Field([], max_length=MAX_RELATIONS)
    timestamp: Time | None = None
    external_id: Label | None = None
    speaker: Label | None = None
    role: Label | None = None
    conversation_id: Label | None = None
    tags: Tags = []
    collection_graph: bool | None = None
    smart_graph: bool | None = None
    entity_graph: bool | None = None


class SaveReply(Reply):
    save_id: str
    record_id: str
    created: bool
    promoted: bool
    edges: list[Edge]
    dropped: list[Dropped]
    warnings: list[str]
    job: Job | None


class DocumentSave(Request):
    model_config = ConfigDict(
        json_schema_extra={
            "examples": [
                {
                    "name": "Larkfield account plan",
                    "type": "plan",
                    "value": "# Renewal\nLarkfield renews in May. Ask tomas@quillon.example for the audit.",
                    "recordIds": ["ines@larkfield.example"],
                    "relations": [
                        {
                            "fromIdentity": {"kind": "websiteUrl", "value": "larkfield.example"},
                            "relationType": "uses_vendor",
                            "toIdentity": {"kind": "websiteUrl", "value": "quillon.example"},
                        }
                    ],
                    "extractEntities": True,
                }
            ]
        }
    )

    name: Label
    type: Label = "document"
    value: str = Field(max_length=MAX_TEXT, description="Markdown or plain text.")
    tags: Tags = []
    timestamp: Time | None = None
    record_ids: list[Ref] = Field([], max_length=MAX_RELATIONS)
    relations: list[DocumentRelation] = Field([], max_length=MAX_RELATIONS)
    extract_entities: bool | None = None
    entity_graph: bool | None = None

    @model_validator(mode="after")
    def _within_the_limit(self) -> Self:
        open_starts = sum(not (one.from_record_id or one.from_identity) for one in self.relations)
        if len(self.relations) + open_starts * (len(self.record_ids) - 1) > MAX_RELATIONS:
            raise ValueError(
                f"relations, each counted once for every record it starts at, are at most {MAX_RELATIONS}"
            )
        return self


class Link(RecordSummary):
    source: Channel


class DocumentReply(Reply):
    document_id: str
    created: bool
    links: list[Link]
    edges: list[Edge]
    dropped: list[Dropped]
    job: Job | None


class DocumentSummary(Reply):
    document_id: str
    name: str
    type: str
    tags: list[str]
    timestamp: datetime
    recorded_at: datetime
    links: list[Link]


class Document(DocumentSummary):
    value: str


class DocumentsQuery(Paging):
    record: KeyText | None = None
    type: Label | None = None


class SaveBatch(Request):
    """Each item is checked by itself, so that a bad one does not stop the rest."""

    model_config = ConfigDict(
        json_schema_extra={
            "examples": [{"items": [{"email": "marek@larkfield.example", "name": "Marek Dunn"}]}]
        }
    )

    items: list[SkipValidation[Save]] = Field(max_length=MAX_BATCH)


class DocumentBatch(Request):
    """Each item is checked by itself, so that a bad one does not stop the rest."""

    model_config = ConfigDict(
        json_schema_extra={"examples": [{"items": [{"name": "Refunds", "value": "Refunds take ten days."}]}]}
    )

    items: list[SkipValidation[DocumentSave]] = Field(max_length=MAX_BATCH)


class Failure(Reply):
    error: Problem


class BatchReply(Reply, Generic[T]):
    items: list[T | Failure]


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
