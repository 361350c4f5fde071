"""Erasing records and memories. Saves and documents are erased beside their other routes."""

from kith.api.routing import make_router
from kith.corrections import erasures
from kith.schemas.base import Page, Paging
from kith.schemas.erasures import Erased, ErasedRecord, Naming
from kith.schemas.records import DryRun
from kith.web.access import InQuery, Reader, Rt, Writer

router = make_router("Correcting and erasing")


@router.delete("/memories/{id}")
def erase_memory(id: str, rt: Rt, caller: Writer) -> Erased:
    """Erases a memory, the words that it came from, and all that was drawn from them."""
    return erasures.erase_memory(rt, caller, id)


@router.delete("/records/{ref}")
def erase_record(ref: str, query: InQuery[DryRun], rt: Rt, caller: Writer) -> ErasedRecord:
    """Erases a record, its words and what others state about it, and lists the places that still name it."""
    return erasures.erase_record(rt, caller, ref, dry_run=query.dry_run)


@router.get("/erasures/{id}")
def list_still_named_in(id: str, query: InQuery[Paging], rt: Rt, caller: Reader) -> Page[Naming]:
    """The places that named a record after its erasure, without those that have been erased since."""
    return erasures.still_named_in(rt, caller, id, query)
