"""Documents."""

from typing import Annotated

from fastapi import Query

from kith.api.routing import make_router
from kith.corrections.erasures import erase_source
from kith.records import documents
from kith.saves.documents import DOCUMENTS
from kith.schemas.base import Page
from kith.schemas.documents import (
    Document,
    DocumentBatch,
    DocumentReply,
    DocumentSave,
    DocumentsQuery,
    DocumentSummary,
)
from kith.schemas.erasures import Erased
from kith.schemas.saves import BatchReply
from kith.web.access import Reader, Rt, Wait, Writer
from kith.web.saves import save_many, save_one

router = make_router("Documents")


@router.post("/context/save")
async def save_document(document: DocumentSave, rt: Rt, caller: Writer, wait: Wait) -> DocumentReply:
    """Stores a document, or replaces the one of that name."""
    return await save_one(rt, caller, DOCUMENTS, document, wait)


@router.post("/context/save/batch")
async def save_documents(
    batch: DocumentBatch, rt: Rt, caller: Writer, wait: Wait
) -> BatchReply[DocumentReply]:
    """Stores up to 1,000 documents, in order."""
    return await save_many(rt, caller, DOCUMENTS, DocumentSave, batch.items, wait)


@router.get("/context")
def list_documents(
    query: Annotated[DocumentsQuery, Query()], rt: Rt, caller: Reader
) -> Page[DocumentSummary]:
    return documents.page(rt, caller, query)


@router.get("/context/{id}")
def get_document(id: str, rt: Rt, caller: Reader) -> Document:
    return documents.get(rt, caller, id)


@router.delete("/context/{id}")
def erase_document(id: str, rt: Rt, caller: Writer) -> Erased:
    """Erases every version of a document, and the edges that had no other evidence."""
    return erase_source(rt, caller, "document", id)
