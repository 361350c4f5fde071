"""Erasing records and memories. Saves and documents are erased beside their other routes."""

from kith.api.routing import make_router
from kith.corrections import erasures
from kith.schemas.erasures import Erased, ErasedRecord
from kith.web.access import Rt, Writer

router = make_router("Correcting and erasing")


@router.delete("/memories/{id}")
def erase_memory(id: str, rt: Rt, caller: Writer) -> Erased:
    """Erases a memory, the words that it came from, and all that was drawn from them."""
    return erasures.erase_memory(rt, caller, id)


@router.delete("/records/{ref}")
def erase_record(ref: str, rt: Rt, caller: Writer) -> ErasedRecord:
    """Erases a record, its saves and what others state about it, and lists the texts that still name it."""
    return erasures.erase_record(rt, caller, ref)
