"""Pins and retires memories, and takes that back."""

from kith.ledger.writer import write
from kith.records import memories
from kith.records.reader import read_scope
from kith.runtime import Caller, Runtime
from kith.schemas.memories import Memory, MemoryPatch


def patch_memory(rt: Runtime, caller: Caller, memory_id: str, patch: MemoryPatch) -> Memory:
    with write(rt, caller) as ledger:
        row_id = ledger.mark_memory(memory_id, pinned=patch.pinned, retired=patch.superseded)
        return ledger.reply(memories.load(ledger.conn, ledger.scope_id, [row_id])[0])


def pin(rt: Runtime, caller: Caller, public_id: str, pinned: bool) -> list[str]:
    """Pins or unpins a memory, or all the passages of a save, and gives their ids."""
    with read_scope(rt, caller) as reader:
        ids = [memory.memory_id for memory in memories.named(reader, public_id)]
    with write(rt, caller) as ledger:
        for memory_id in ids:
            ledger.mark_memory(memory_id, pinned=pinned, retired=None)
        return ledger.reply(ids)
