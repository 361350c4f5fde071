"""Saves."""

from kith.api.routing import make_router
from kith.corrections.erasures import erase_source
from kith.saves.saves import SAVES
from kith.schemas.erasures import Erased
from kith.schemas.saves import BatchReply, Save, SaveBatch, SaveReply
from kith.web.access import Rt, Wait, Writer
from kith.web.saves import save_many, save_one

router = make_router("Save")


@router.post("/memory/save")
async def save_memory(save: Save, rt: Rt, caller: Writer, wait: Wait) -> SaveReply:
    """Stores text, properties and relations on a record, which is found or made."""
    return await save_one(rt, caller, SAVES, save, wait)


@router.post("/memory/save/batch")
async def save_memories(batch: SaveBatch, rt: Rt, caller: Writer, wait: Wait) -> BatchReply[SaveReply]:
    """Stores up to 1,000 saves, in order."""
    return await save_many(rt, caller, SAVES, Save, batch.items, wait)


@router.delete("/saves/{id}")
def erase_save(id: str, rt: Rt, caller: Writer) -> Erased:
    """Erases every version of a save, and all that came only from it."""
    return erase_source(rt, caller, "save", id)
