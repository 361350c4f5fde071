"""Erases saves, documents, memories and records."""

from kith.db.sql import fetch, fetch_one
from kith.errors import NotFound
from kith.ledger.erasure import memories, records, sources
from kith.ledger.write import writing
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
    with writing(rt, caller) as tx:
        sql = "SELECT id FROM sources WHERE scope_id = :scope AND public_id = :id AND kind = :kind"
        if not (versions := fetch(tx.conn, sql, scope=tx.scope_id, id=public_id, kind=kind)):
            raise NotFound(f"unknown_{kind}", f"No {kind} has the id {public_id[:100]!r}.")
        return sources.erase_sources(tx, [row.id for row in versions])


def erase_memory(rt: Runtime, caller: Caller, memory_id: str) -> Erased:
    with writing(rt, caller) as tx:
        sql = "SELECT * FROM memories WHERE scope_id = :scope AND public_id = :id"
        if not (memory := fetch_one(tx.conn, sql, scope=tx.scope_id, id=memory_id)):
            raise NotFound("unknown_memory", f"No memory has the id {memory_id[:100]!r}.")
        return memories.erase_memory(tx, memory)


def erase_record(rt: Runtime, caller: Caller, ref: str) -> ErasedRecord:
    with writing(rt, caller) as tx:
        record_id = refs.find(tx.conn, tx.scope_id, ref, tx.registry)
        naming = [row for row in fetch(tx.conn, _NAMING, scope=tx.scope_id, record=record_id) if row.text]
        erased = records.erase_record(tx, record_id, {row.source_id for row in naming})
    return ErasedRecord(
        **vars(erased), still_named_in=[row.text for row in naming[:MAX_PAGE]], still_named_count=len(naming)
    )
