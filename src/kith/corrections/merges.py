"""Merges two records, and undoes a merge."""

from collections.abc import Mapping

from kith.db.sql import fetch
from kith.errors import Conflict, Invalid
from kith.ledger.writer import Ledger, write
from kith.records import records, refs
from kith.records.moment import NOW
from kith.runtime import Caller, Runtime
from kith.schemas.records import MergeChange, Merged, Record, Ref, Unmerged

_TARGETS = f"""
    SELECT relation_type, array_agg(to_id ORDER BY to_id) AS ids FROM edges e
    WHERE scope_id = :scope AND from_id = :record AND {NOW.holds("e")} GROUP BY relation_type
"""


def merge_records(rt: Runtime, caller: Caller, ref: str, into: Ref, *, dry_run: bool) -> Merged:
    with write(rt, caller) as ledger:
        ids = [refs.find(ledger.conn, ledger.scope_id, given, ledger.registry) for given in (ref, into)]
        merged, before = _load(ledger, ids)
        if merged.record_id == before.record_id:
            raise Conflict("same_record", f"Both refs name record {merged.record_id}.")
        if merged.type != before.type:
            raise Invalid("type_mismatch", f"A {merged.type} cannot be merged into a {before.type}.")
        edges_before = _targets(ledger, before.record_id)
        ledger.merge(merged.record_id, before.record_id)
        (after,) = _load(ledger, [before.record_id])
        changes = [
            *_changes("property", before.properties, after.properties),
            *_changes("relation_type", edges_before, _targets(ledger, before.record_id)),
        ]
        if dry_run:
            ledger.discard()
        return ledger.reply(Merged(**dict(after), dry_run=dry_run, changes=changes))


def _targets(ledger: Ledger, record_id: str) -> dict[str, list[str]]:
    return {
        row.relation_type: row.ids
        for row in fetch(ledger.conn, _TARGETS, scope=ledger.scope_id, record=record_id)
    }


def _changes(kind: str, before: Mapping[str, object], after: Mapping[str, object]) -> list[MergeChange]:
    return [
        MergeChange.model_validate({kind: name, "before": before.get(name), "after": after.get(name)})
        for name in sorted({*before, *after})
        if before.get(name) != after.get(name)
    ]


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
