"""Saving, correcting and erasing."""

from collections.abc import Iterable
from typing import Unpack

from kith.client import fields
from kith.client.batches import in_batches
from kith.client.calls import Steps, segment, write
from kith.client.fields import Ref, Time, Writing
from kith.client.methods import operation
from kith.schemas.documents import DocumentReply
from kith.schemas.erasures import Erased, ErasedRecord
from kith.schemas.records import Edge, Record, Unmerged
from kith.schemas.saves import BatchReply, Failure, SaveReply


class Writes:
    @operation
    def save(self, **save: Unpack[fields.OneSave]) -> Steps[SaveReply]:
        """Saves text, properties and relations about one record."""
        return write(SaveReply, "POST", "/v1/memory/save", save)

    @operation
    def save_batch(
        self, items: Iterable[fields.Save], **options: Unpack[Writing]
    ) -> Steps[list[SaveReply | Failure]]:
        """Saves any number of items, and gives a reply or a failure for each, in their order."""
        return in_batches(BatchReply[SaveReply], "/v1/memory/save/batch", items, options)

    @operation
    def save_document(self, **document: Unpack[fields.OneDocument]) -> Steps[DocumentReply]:
        """Saves a document, or replaces the one of that name."""
        return write(DocumentReply, "POST", "/v1/context/save", document)

    @operation
    def save_documents(
        self, items: Iterable[fields.DocumentSave], **options: Unpack[Writing]
    ) -> Steps[list[DocumentReply | Failure]]:
        return in_batches(BatchReply[DocumentReply], "/v1/context/save/batch", items, options)

    @operation
    def end_edge(self, edge_id: str, at: Time | None = None, **options: Unpack[Writing]) -> Steps[Edge]:
        """The edge stopped being true. History keeps it."""
        return write(Edge, "POST", f"/v1/edges/{segment(edge_id)}/end", options, at=at)

    @operation
    def reject_edge(self, edge_id: str, **options: Unpack[Writing]) -> Steps[Erased]:
        """The edge was never true."""
        return write(Erased, "DELETE", f"/v1/edges/{segment(edge_id)}", options)

    @operation
    def merge(self, ref: str, into: Ref, **options: Unpack[Writing]) -> Steps[Record]:
        return write(Record, "POST", f"/v1/records/{segment(ref)}/merge", options, into=into)

    @operation
    def unmerge(self, record_id: str, **options: Unpack[Writing]) -> Steps[Unmerged]:
        return write(Unmerged, "POST", f"/v1/records/{segment(record_id)}/unmerge", options)

    @operation
    def erase_save(self, save_id: str, **options: Unpack[Writing]) -> Steps[Erased]:
        return write(Erased, "DELETE", f"/v1/saves/{segment(save_id)}", options)

    @operation
    def erase_memory(self, memory_id: str, **options: Unpack[Writing]) -> Steps[Erased]:
        return write(Erased, "DELETE", f"/v1/memories/{segment(memory_id)}", options)

    @operation
    def erase_document(self, document_id: str, **options: Unpack[Writing]) -> Steps[Erased]:
        return write(Erased, "DELETE", f"/v1/context/{segment(document_id)}", options)

    @operation
    def erase_record(self, ref: str, **options: Unpack[Writing]) -> Steps[ErasedRecord]:
        return write(ErasedRecord, "DELETE", f"/v1/records/{segment(ref)}", options)
