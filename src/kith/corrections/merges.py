"""Merges two records, and undoes a merge."""

from kith.errors import Conflict, Invalid
from kith.ledger.writer import Ledger, write
from kith.records import records, refs
from kith.runtime import Caller, Runtime
from kith.schemas.records import Record, Ref, Unmerged


def merge_records(rt: Runtime, caller: Caller, ref: str, into: Ref) -> Record:
    with write(rt, caller) as ledger:
        ids = [refs.find(ledger.conn, ledger.scope_id, given, ledger.registry) for given in (ref, into)]
        merged, survivor = _load(ledger, ids)
        if merged.record_id == survivor.record_id:
            raise Conflict("same_record", f"Both refs name record {merged.record_id}.")
        if merged.type != survivor.type:
            raise Invalid("type_mismatch", f"A {merged.type} cannot be merged into a {survivor.type}.")
        ledger.merge(merged.record_id, survivor.record_id)
        return ledger.reply(_load(ledger, [survivor.record_id])[0])


def unmerge_record(rt: Runtime, caller: Caller, record_id: str) -> Unmerged:
    with write(rt, caller) as ledger:
        if not (survivor := ledger.unmerge(record_id)):
            found = refs.find(ledger.conn, ledger.scope_id, record_id, ledger.registry)
            raise Conflict(
                "not_merged", f"Give the id of a record that was merged. Those in {found} are its mergedIds."
            )
        return ledger.reply(Unmerged(records=_load(ledger, [record_id, survivor])))


def _load(ledger: Ledger, record_ids: list[str]) -> list[Record]:
    ledger.apply()
    found = records.load(ledger.conn, ledger.scope_id, record_ids)
    return [found[record_id] for record_id in record_ids]
