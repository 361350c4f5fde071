"""Rebuilds all versions of a slot's rows, as they would have been had the erased sources never come."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, groupby, product

from kith.ledger import archiving, slots
from kith.ledger.differences import Difference, announce, compare
from kith.ledger.erasure.lineage import Lineage
from kith.ledger.erasure.replay import replay
from kith.ledger.erasure.shortcuts import NextVersions, SourceTimes, next_versions_of
from kith.ledger.slots import FactVersion, group_by_slot
from kith.ledger.transaction import Slot, Transaction

_SLOTS_AT_ONCE = 2_000


@dataclass
class LostFacts:
    edges: int = 0
    properties: int = 0


def rewrite(tx: Transaction) -> LostFacts:
    """Rewrites the history of the dirty slots, and counts the facts that are gone."""
    if archive_slots := list(archiving.take_dirty(tx)):
        _rewrite_all(tx, archive_slots)
        lineage = Lineage(tx, [slot.subject for slot in archive_slots])
        archiving.mark_edges_dirty(tx, lineage.all_relatives(slot.subject for slot in archive_slots))
    return _rewrite_all(tx, list(slots.take_dirty(tx)))


def _rewrite_all(tx: Transaction, dirty: Sequence[Slot]) -> LostFacts:
    lost = LostFacts()
    for start in range(0, len(dirty), _SLOTS_AT_ONCE):
        _rewrite(tx, dirty[start : start + _SLOTS_AT_ONCE], lost)
    return lost


def _rewrite(tx: Transaction, dirty: Sequence[Slot], lost: LostFacts) -> None:
    lineage = Lineage(tx, {end for slot in dirty for end in (slot.subject, slot.object) if end})
    # Rows from before a merge are filed under the records of that time.
    families = {
        frozenset(
            tx.slot(subject, slot.predicate, slot.is_edge, target)
            for subject, target in product(
                lineage.relatives(slot.subject), lineage.relatives(slot.object) if slot.object else [None]
            )
        )
        for slot in dirty
    }
    all_slots = list(frozenset().union(*families))
    assertions = slots.assertions(tx, all_slots)
    before = slots.versions(tx, all_slots, history=True)
    all_rows = list(chain(*assertions.values()))
    edges = [row for row in all_rows if row.given_object_id]
    lineage.include(filter(None, (row.given_object_id for row in edges)))
    next_versions = _next_versions(tx, {row.series for row in all_rows if row.series and row.until})
    ends = {end for row in edges for end in (row.given_subject_id, row.given_object_id) if end}
    archive = archiving.load(tx, lineage.all_relatives(ends))
    for table in ("edges", "property_values"):
        ids = [old.id for versions in before.values() for old in versions if old.table == table]
        tx.delete_stored(table, ids)
    for family in families:
        old = [version for slot in family for version in before[slot]]
        rows = list({row.id: row for slot in family for row in assertions[slot]}.values())
        new = replay(tx, next(iter(family)), rows, old, lineage, next_versions, archive)
        for version in new:
            version.insert(tx)
        _report(tx, old, new, lost)
    tx.flush()


def _next_versions(tx: Transaction, public_ids: Iterable[str]) -> NextVersions:
    versions = tx.fetch_as(
        SourceTimes,
        """SELECT public_id, observed_at, id, recorded_at FROM sources
        WHERE scope_id = :scope AND public_id = ANY(CAST(:ids AS text[])) ORDER BY public_id, observed_at, id""",
        ids=list(public_ids),
    )
    series = (
        next_versions_of(list(own)) for _, own in groupby(versions, key=lambda version: version.public_id)
    )
    return {source_id: found for next_versions in series for source_id, found in next_versions.items()}


def _report(tx: Transaction, old: Sequence[FactVersion], new: Sequence[FactVersion], lost: LostFacts) -> None:
    """Puts what has changed into the change feed, and counts the facts that are gone."""

    def facts(versions: Sequence[FactVersion]) -> set[str]:
        return {version.edge_id or repr(version.value) for version in versions}

    difference = Difference()
    before, after = (
        group_by_slot(tx, (row for row in rows if row.recorded_to is None)) for rows in (old, new)
    )
    for slot in before | after:
        compare(before.get(slot, []), after.get(slot, []), difference)
    announce(tx, difference)
    gone = len(facts(old) - facts(new))
    if gone and old[0].is_edge:
        lost.edges += gone
    else:
        lost.properties += gone
