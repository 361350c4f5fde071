"""Merges two records, and undoes a merge."""

from kith.db.sql import fetch_one
from kith.errors import Conflict, Invalid
from kith.index import removal
from kith.ledger import merges
from kith.ledger.facts import settle
from kith.ledger.transaction import Transaction
from kith.ledger.write import writing
from kith.records import records, refs
from kith.runtime import Caller, Runtime
from kith.schemas.records import Record, Ref, Unmerged


def merge_records(rt: Runtime, caller: Caller, ref: str, into: Ref) -> Record:
    with writing(rt, caller) as tx:
        ids = [refs.find(tx.conn, tx.scope_id, one, tx.registry) for one in (ref, into)]
        merged, survivor = (records.load(tx.conn, tx.scope_id, ids)[one] for one in ids)
        if merged.record_id == survivor.record_id:
            raise Conflict("same_record", f"Both refs name record {merged.record_id}.")
        if merged.type != survivor.type:
            raise Invalid("type_mismatch", f"A {merged.type} cannot be merged into a {survivor.type}.")
        merges.merge(tx, merged.record_id, survivor.record_id)
        if survivor.name is None:
            tx.edit("records", survivor.record_id, name=merged.name)
        if survivor.is_stub and not merged.is_stub:
            tx.edit("records", survivor.record_id, promoted_at=tx.stamp)
        return _settled(tx, [survivor.record_id])[0]


def unmerge_record(rt: Runtime, caller: Caller, record_id: str) -> Unmerged:
    with writing(rt, caller) as tx:
        sql = "SELECT * FROM merges WHERE scope_id = :scope AND record_id = :id AND undone_at IS NULL"
        if not (made := fetch_one(tx.conn, sql, scope=tx.scope_id, id=record_id)):
            found = refs.find(tx.conn, tx.scope_id, record_id, tx.registry)
            raise Conflict(
                "not_merged", f"Give the id of a record that was merged. Those in {found} are its mergedIds."
            )
        whole = merges.unmerge(tx, made)
        removal.remove_records(tx.conn, tx.scope_id, [whole])
        return Unmerged(records=_settled(tx, [record_id, whole], revive=True))


def _settled(tx: Transaction, record_ids: list[str], *, revive: bool = False) -> list[Record]:
    settle(tx, revive=revive)
    tx.embed_again(record_ids)
    tx.flush()
    found = records.load(tx.conn, tx.scope_id, record_ids)
    return [found[record_id] for record_id in record_ids]
