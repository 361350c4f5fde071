"""Saves and documents."""

from kith.api.routing import make_router
from kith.corrections.erasures import erase_source
from kith.records import documents, saves
from kith.saves.documents import DOCUMENTS
from kith.saves.saves import SAVES
from kith.schemas.base import Page, Paging
from kith.schemas.documents import (
    Document,
    DocumentBatch,
    DocumentReply,
    DocumentSave,
    DocumentsQuery,
    DocumentSummary,
)
from kith.schemas.erasures import Erased
from kith.schemas.saves import BatchReply, Save, SaveBatch, SavedSave, SaveReply
from kith.web.access import InQuery, Reader, Rt, Wait, Writer
from kith.web.saves import save_many, save_one

save_router = make_router("Save")
document_router = make_router("Documents")


@save_router.post("/memory/save")
async def save_memory(save: Save, rt: Rt, caller: Writer, wait: Wait) -> SaveReply:
    """Stores text, properties and relations on a record, which is found or made."""
    return await save_one(rt, caller, SAVES, save, wait)


@save_router.post("/memory/save/batch")
async def save_memories(batch: SaveBatch, rt: Rt, caller: Writer, wait: Wait) -> BatchReply[SaveReply]:
    """Stores up to 1,000 saves, in order."""
    return await save_many(rt, caller, SAVES, Save, batch.items, wait)


@save_router.get("/saves/{id}")
def get_save(id: str, paging: InQuery[Paging], rt: Rt, caller: Reader) -> SavedSave:
    """What was saved, its versions, and the import and row that each came from."""
    return saves.get(rt, caller, id, paging)


@save_router.delete("/saves/{id}")
def erase_save(id: str, rt: Rt, caller: Writer) -> Erased:
    """Erases every version of a save, and all that came only from it."""
    return erase_source(rt, caller, "save", id)


@document_router.post("/context/save")
async def save_document(document: DocumentSave, rt: Rt, caller: Writer, wait: Wait) -> DocumentReply:
    """Stores a document, or replaces the one of that name."""
    return await save_one(rt, caller, DOCUMENTS, document, wait)


@document_router.post("/context/save/batch")
async def save_documents(
    batch: DocumentBatch, rt: Rt, caller: Writer, wait: Wait
) -> BatchReply[DocumentReply]:
    """Stores up to 1,000 documents, in order."""
    return await save_many(rt, caller, DOCUMENTS, DocumentSave, batch.items, wait)


@document_router.get("/context")
def list_documents(query: InQuery[DocumentsQuery], rt: Rt, caller: Reader) -> Page[DocumentSummary]:
    return documents.page(rt, caller, query)


@document_router.get("/context/{id}")
def get_document(id: str, rt: Rt, caller: Reader) -> Document:
    return documents.get(rt, caller, id)


@document_router.delete("/context/{id}")
def erase_document(id: str, rt: Rt, caller: Writer) -> Erased:
    """Erases every version of a document, and the edges that had no other evidence."""
    return erase_source(rt, caller, "document", id)
