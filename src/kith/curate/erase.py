"""Erases saves, documents, memories and records."""

from kith.browse import mentions, refs
from kith.browse.evidence import origin
from kith.browse.moment import NOW
from kith.curate.writing import writing
from kith.db.sql import fetch, fetch_one
from kith.errors import NotFound
from kith.ledger import erasing, forgetting, redacting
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
    with writing(rt, caller) as book:
        sql = "SELECT id FROM sources WHERE scope_id = :scope AND public_id = :id AND kind = :kind"
        if not (versions := fetch(book.conn, sql, scope=book.scope_id, id=public_id, kind=kind)):
            raise NotFound(f"unknown_{kind}", f"No {kind} has the id {public_id[:100]!r}.")
        return erasing.erase_sources(book, [row.id for row in versions])


def erase_memory(rt: Runtime, caller: Caller, memory_id: str) -> Erased:
    with writing(rt, caller) as book:
        sql = "SELECT * FROM memories WHERE scope_id = :scope AND public_id = :id"
        if not (memory := fetch_one(book.conn, sql, scope=book.scope_id, id=memory_id)):
            raise NotFound("unknown_memory", f"No memory has the id {memory_id[:100]!r}.")
        return redacting.erase_memory(book, memory)


def erase_record(rt: Runtime, caller: Caller, ref: str) -> ErasedRecord:
    with writing(rt, caller) as book:
        record_id = refs.find(book.conn, book.scope_id, ref, book.registry)
        naming = [row for row in fetch(book.conn, _NAMING, scope=book.scope_id, record=record_id) if row.text]
        erased = forgetting.erase_record(book, record_id, {row.source_id for row in naming})
    return ErasedRecord(
        **vars(erased), still_named_in=[row.text for row in naming[:MAX_PAGE]], still_named_count=len(naming)
    )
