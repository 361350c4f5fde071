"""Erases saves, documents, memories and records."""

from kith.db import paging
from kith.db.sql import fetch
from kith.errors import NotFound
from kith.ledger import places
from kith.ledger.writer import write
from kith.records import mentions, refs
from kith.records.moment import NOW
from kith.records.reader import read_scope
from kith.runtime import Caller, Runtime
from kith.schemas.base import Page, Paging
from kith.schemas.erasures import Erased, ErasedRecord, Naming


def erase_source(rt: Runtime, caller: Caller, kind: str, public_id: str) -> Erased:
    """Erases every version of a `save` or a `document`."""
    with write(rt, caller) as ledger:
        return ledger.reply(ledger.erase_source(kind, public_id))


def erase_memory(rt: Runtime, caller: Caller, memory_id: str) -> Erased:
    with write(rt, caller) as ledger:
        return ledger.reply(ledger.erase_memory(memory_id))


def erase_record(rt: Runtime, caller: Caller, ref: str, *, dry_run: bool = False) -> ErasedRecord:
    with write(rt, caller) as ledger:
        record_id = refs.find(ledger.conn, ledger.scope_id, ref, ledger.registry)
        naming = fetch(ledger.conn, mentions.naming(":record", NOW), scope=ledger.scope_id, record=record_id)
        erased = ledger.erase_record(record_id, {row.memory_id: row.source_id for row in naming})
        if dry_run:
            ledger.discard()
            erased.dry_run, erased.erasure_id, erased.next_cursor = True, None, None
        return ledger.reply(erased)


def still_named_in(rt: Runtime, caller: Caller, erasure_id: str, query: Paging) -> Page[Naming]:
    after = int(paging.after(query.cursor, paging.NUMBER) or 0)
    with read_scope(rt, caller) as reader:
        conn, scope_id = reader.conn, reader.scope_id
        if not places.is_known(conn, scope_id, erasure_id):
            raise NotFound("unknown_erasure", f"No erasure has the id {erasure_id[:100]!r}.")
        kept = places.kept(conn, scope_id, erasure_id, after, query.limit + 1)
        shown, cursor = paging.cut(kept, query.limit, lambda place: str(place.id))
        return Page(items=places.describe(conn, scope_id, shown), next_cursor=cursor)
