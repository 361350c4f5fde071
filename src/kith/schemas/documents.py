"""Documents."""

from datetime import datetime
from typing import Any, Self

from pydantic import ConfigDict, Field, SkipValidation, model_validator

from kith.domain.claims import Channel
from kith.schemas.base import (
    MAX_BATCH,
    MAX_RELATIONS,
    MAX_TEXT,
    Dropped,
    Paging,
    Reply,
    Request,
    Time,
)
from kith.schemas.jobs import Job
from kith.schemas.records import Edge, Identity, KeyText, RecordSummary, Ref
from kith.schemas.saves import Label, Metadata, Relation, Tags


class DocumentRelation(Relation):
    from_record_id: Label | None = None
    from_identity: Identity | None = None

    @model_validator(mode="after")
    def _has_one_start(self) -> Self:
        if self.from_record_id and self.from_identity:
            raise ValueError("give only one of fromRecordId and fromIdentity")
        return self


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
    metadata: Metadata | None = Field(None, description="Comes back with each section, and is not searched.")
    timestamp: Time | None = None
    record_ids: list[Ref] = Field([], max_length=MAX_RELATIONS)
    relations: list[DocumentRelation] = Field([], max_length=MAX_RELATIONS)
    extract_entities: bool | None = None
    entity_graph: bool | None = None

    @model_validator(mode="after")
    def _within_the_limit(self) -> Self:
        open_starts = sum(
            not (relation.from_record_id or relation.from_identity) for relation in self.relations
        )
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
    metadata: dict[str, Any]
    timestamp: datetime
    recorded_at: datetime
    links: list[Link]


class Document(DocumentSummary):
    value: str


class DocumentsQuery(Paging):
    record: KeyText | None = None
    type: Label | None = None


class DocumentBatch(Request):
    """Each item is checked by itself, so that a bad one does not stop the rest."""

    model_config = ConfigDict(
        json_schema_extra={"examples": [{"items": [{"name": "Refunds", "value": "Refunds take ten days."}]}]}
    )

    items: list[SkipValidation[DocumentSave]] = Field(max_length=MAX_BATCH)
