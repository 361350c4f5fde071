"""Pins and retires memories, and takes that back."""

from kith.ledger.writer import write
from kith.records import memories
from kith.runtime import Caller, Runtime
from kith.schemas.memories import Memory, MemoryPatch


def patch_memory(rt: Runtime, caller: Caller, memory_id: str, patch: MemoryPatch) -> Memory:
    with write(rt, caller) as ledger:
        row_id = ledger.mark_memory(memory_id, pinned=patch.pinned, retired=patch.superseded)
        return ledger.reply(memories.load(ledger.conn, ledger.scope_id, row_id))
