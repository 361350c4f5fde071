"""Erases saves, documents, memories and records."""

from kith.db.sql import fetch
from kith.ledger.writer import write
from kith.records import mentions, refs
from kith.records.evidence import origin
from kith.records.moment import NOW
from kith.runtime import Caller, Runtime
from kith.schemas.base import MAX_PAGE
from kith.schemas.erasures import Erased, ErasedRecord

_NAMING = f"""
    SELECT n.source_id, (
        SELECT json_build_object({origin("s")}, 'recordId', s.record_id, 'memoryId',
            (SELECT public_id FROM memories WHERE scope_id = :scope AND id = n.memory_id))
        FROM sources s WHERE s.scope_id = :scope AND s.id = n.source_id AND s.record_id IS DISTINCT FROM :record
    ) AS text FROM ({mentions.naming(":record", NOW)}) n ORDER BY n.memory_id
"""


def erase_source(rt: Runtime, caller: Caller, kind: str, public_id: str) -> Erased:
    """Erases every version of a `save` or a `document`."""
    with write(rt, caller) as ledger:
        return ledger.reply(ledger.erase_source(kind, public_id))


def erase_memory(rt: Runtime, caller: Caller, memory_id: str) -> Erased:
    with write(rt, caller) as ledger:
        return ledger.reply(ledger.erase_memory(memory_id))


def erase_record(rt: Runtime, caller: Caller, ref: str) -> ErasedRecord:
    with write(rt, caller) as ledger:
        record_id = refs.find(ledger.conn, ledger.scope_id, ref, ledger.registry)
        naming = [
            row for row in fetch(ledger.conn, _NAMING, scope=ledger.scope_id, record=record_id) if row.text
        ]
        erased = ledger.erase_record(record_id, {row.source_id for row in naming})
        texts = [row.text for row in naming[:MAX_PAGE]]
        return ledger.reply(ErasedRecord(**vars(erased), still_named_in=texts, still_named_count=len(naming)))
