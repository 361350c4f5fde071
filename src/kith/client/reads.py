"""Recall, and reading records, documents and the graph."""

from collections.abc import Sequence
from typing import Unpack

from kith.client import fields
from kith.client.calls import Steps, ask, get, segment
from kith.client.lists import Listing
from kith.client.methods import operation, paged
from kith.schemas.base import Page
from kith.schemas.documents import Document, DocumentSummary
from kith.schemas.graph import Path
from kith.schemas.history import Change, Changes, EdgeVersion, ValueVersion, Versions
from kith.schemas.memories import Memory, Neighbour, Shape
from kith.schemas.recall import RecallReply
from kith.schemas.records import Edge, Record
from kith.schemas.search import Matches


class Reads:
    @operation
    def recall(self, query: str | None = None, **options: Unpack[fields.Recall]) -> Steps[RecallReply]:
        """Finds records, memories, documents and paths. The reply's `context` is ready for a prompt."""
        return ask(RecallReply, "/v1/recall", {"query": query, **options})

    @operation
    def get_record(self, ref: str, **when: Unpack[fields.When]) -> Steps[Record]:
        return get(Record, f"/v1/records/{segment(ref)}", when)

    @paged
    def list_records(self, **query: Unpack[fields.RecordsQuery]) -> Listing[Record, Page[Record]]:
        return Listing(Page[Record], "/v1/records", query)

    @paged
    def search_records(self, **query: Unpack[fields.Search]) -> Listing[Record, Matches]:
        """Records by their properties, relations and mentions. Each page has the `total`."""
        return Listing(Matches, "/v1/records/search", query, "POST")

    @paged
    def list_memories(self, ref: str, **query: Unpack[fields.MemoriesQuery]) -> Listing[Memory, Page[Memory]]:
        return Listing(Page[Memory], f"/v1/records/{segment(ref)}/memories", query)

    @paged
    def list_neighbours(
        self, ref: str, **query: Unpack[fields.PagingWhen]
    ) -> Listing[Neighbour, Page[Neighbour]]:
        return Listing(Page[Neighbour], f"/v1/records/{segment(ref)}/neighbours", query)

    @paged
    def list_history(
        self, ref: str, **query: Unpack[fields.PagingWhen]
    ) -> Listing[ValueVersion | EdgeVersion, Versions]:
        return Listing(Versions, f"/v1/records/{segment(ref)}/history", query)

    @paged
    def list_conflicts(
        self, **query: Unpack[fields.PagingWhen]
    ) -> Listing[ValueVersion | EdgeVersion, Versions]:
        return Listing(Versions, "/v1/conflicts", query)

    @paged
    def list_changes(self, **query: Unpack[fields.Paging]) -> Listing[Change, Changes]:
        """Changes in commit order. Each page has the `resume_cursor` to come back with."""
        return Listing(Changes, "/v1/changes", query)

    @operation
    def get_edge(self, edge_id: str, **when: Unpack[fields.When]) -> Steps[Edge]:
        return get(Edge, f"/v1/edges/{segment(edge_id)}", when)

    @paged
    def list_edges(self, **query: Unpack[fields.EdgesQuery]) -> Listing[Edge, Page[Edge]]:
        return Listing(Page[Edge], "/v1/edges", query)

    @paged
    def traverse(
        self, from_: fields.Ref, steps: Sequence[fields.Step], **query: Unpack[fields.PagingWhen]
    ) -> Listing[Path, Page[Path]]:
        """The records that the steps lead to, nearest first."""
        return Listing(Page[Path], "/v1/graph/traverse", {"from": from_, "steps": steps, **query}, "POST")

    @paged
    def find_paths(
        self, from_: fields.Ref, to: fields.Ref, **query: Unpack[fields.Between]
    ) -> Listing[Path, Page[Path]]:
        """The shortest paths between two records."""
        return Listing(Page[Path], "/v1/graph/path", {"from": from_, "to": to, **query}, "POST")

    @operation
    def get_shape(self, **when: Unpack[fields.When]) -> Steps[Shape]:
        return get(Shape, "/v1/graph/shape", when)

    @operation
    def get_document(self, document_id: str) -> Steps[Document]:
        return get(Document, f"/v1/context/{segment(document_id)}")

    @paged
    def list_documents(
        self, **query: Unpack[fields.DocumentsQuery]
    ) -> Listing[DocumentSummary, Page[DocumentSummary]]:
        return Listing(Page[DocumentSummary], "/v1/context", query)
