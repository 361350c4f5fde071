"""Brings edges and property values into line with the assertions of the dirty slots."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from itertools import chain
from typing import Any

from kith.domain.assertions import Assertion
from kith.domain.claims import DESCRIPTION
from kith.domain.ids import new_id
from kith.domain.timeline import Interval, fold, same
from kith.ledger import slots, stubs
from kith.ledger.slots import FactVersion, SlotAssertion
from kith.ledger.transaction import Slot, Transaction

# Each interval of a description stores all its sentences, so without a limit they would grow with their square.
_MAX_SENTENCES = 30


@dataclass
class Folded:
    # For each assertion of an edge, the latest row that it supports.
    edge_rows: dict[int, int] = field(default_factory=dict)
    # The times at which an interval starts or ends, in every slot that holds a repeat.
    boundaries: set[datetime | None] = field(default_factory=set)


@dataclass
class Difference:
    # Each stored row that stays, beside its new form, which may have more evidence.
    kept: list[tuple[FactVersion, FactVersion]] = field(default_factory=list)
    closed: list[FactVersion] = field(default_factory=list)
    opened: list[FactVersion] = field(default_factory=list)


def fold_dirty_slots(tx: Transaction, *, reuse_edge_ids: bool = False) -> Folded:
    """With `reuse_edge_ids`, an edge that comes back takes the id that it once had."""
    folded = Folded()
    if tx.dirty_slots:
        tx.flush()
        for interval, version in _fold(tx, slots.take_dirty(tx), reuse_edge_ids):
            folded.boundaries.update((interval.start, interval.end))
            for assertion in interval.evidence.values():
                folded.edge_rows |= dict.fromkeys((assertion.id, *assertion.restated_by), version.id)
    stubs.remove_unused(tx)
    return folded


def _fold(tx: Transaction, dirty: Sequence[Slot], reuse_edge_ids: bool) -> list[tuple[Interval, FactVersion]]:
    """Stages the changes, and gives the timelines of edges and of the properties that hold a repeat."""
    assertions, current = slots.assertions(tx, dirty), slots.versions(tx, dirty)
    edges = [slot for slot in dirty if slot.is_edge]
    former = list(chain(*slots.versions(tx, edges, history=True).values())) if reuse_edge_ids else []
    timelines: list[tuple[Interval, FactVersion]] = []
    with tx.pipelined() as send_staged:
        # Edges are written together, because an edge keeps its id when a merge moves it to another slot.
        for group in [*([slot] for slot in dirty if not slot.is_edge), edges]:
            difference = Difference()
            for slot in group:
                live = [
                    row
                    for row in assertions[slot]
                    if row.withdrawn_at is None and row.subject_id != row.object_id
                ]
                timeline = timeline_of(slot, live, lambda row: (row.subject_id, row.object_id))
                compare(current[slot], [version for _, version in timeline], difference)
                timelines += timeline if slot.is_edge or any(row.repeats for row in live) else ()
            if group is edges:
                assign_edge_ids(difference, former)
            _stage(tx, difference)
            send_staged()
    return timelines


def as_assertion(row: SlotAssertion, target: Any) -> Assertion:
    return Assertion(
        id=row.id,
        source_id=row.source_id,
        target=target,
        stance=row.stance,
        channel=row.channel,
        stated=row.stated,
        observed_at=row.observed_at,
        recorded_at=row.recorded_at,
        valid_from=row.valid_from,
        valid_to=row.valid_to,
        confidence=row.confidence,
        via=row.value if row.via else (),
        dated=row.dated,
        repeats=row.repeats,
        series=row.series,
        until=row.until,
        corrects=row.corrects,
    )


def timeline_of(
    slot: Slot,
    rows: Sequence[SlotAssertion],
    ends: Callable[[SlotAssertion], tuple[str, str | None]],
    as_assertion: Callable[[SlotAssertion, Any], Assertion] = as_assertion,
) -> list[tuple[Interval, FactVersion]]:
    """Folds a slot, and gives each interval beside the row that stores it. `ends` gives a row's two records."""

    def target(row: SlotAssertion) -> Any:
        # Both directions of a symmetric relation share one slot, and so one target.
        return (ends(row)[1] and (slot.object or ends(row)[1])) if slot.is_edge else row.value

    by_id = {row.id: row for row in rows}
    timeline = []
    max_items = _MAX_SENTENCES if slot.predicate == DESCRIPTION else None
    for interval in fold([as_assertion(row, target(row)) for row in rows], max_items):
        best = interval.best
        version = FactVersion(
            subject_id=slot.subject,
            predicate=slot.predicate,
            channel=best.channel,
            confidence=best.confidence,
            valid_from=interval.start,
            valid_to=interval.end,
            evidence_ids=sorted(interval.evidence),
            conflict_ids=sorted(interval.conflicts),
        )
        if slot.is_edge:
            evidence = [by_id[assertion_id] for assertion_id in interval.evidence]
            version.subject_id, version.object_id = ends(evidence[0])
            version.label = ", ".join(dict.fromkeys(row.label for row in evidence if row.label)) or None
            documents = (row.document_id for row in sorted(evidence, key=lambda row: row.source_id))
            version.document_ids = list(dict.fromkeys(filter(None, documents)))
        else:
            version.value = interval.target
        timeline.append((interval, version))
    return timeline


def compare(old: Iterable[FactVersion], new: Iterable[FactVersion], difference: Difference) -> None:
    by_start = {version.valid_from: version for version in old}
    for version in new:
        before = by_start.get(version.valid_from)
        if before and _continues(before, version):
            difference.kept.append((by_start.pop(version.valid_from), version))
        else:
            difference.opened.append(version)
    difference.closed += by_start.values()


def _continues(before: FactVersion, after: FactVersion) -> bool:
    """A row stays where its meaning is the same and it has lost no evidence. Otherwise a new version follows."""
    return (
        (before.subject_id, before.object_id, before.label)
        == (after.subject_id, after.object_id, after.label)
        and (before.valid_to, before.channel, before.confidence)
        == (after.valid_to, after.channel, after.confidence)
        and same(before.value, after.value)
        and set(before.evidence_ids) <= set(after.evidence_ids)
        and set(before.conflict_ids) <= set(after.conflict_ids)
        and set(before.document_ids) <= set(after.document_ids)
    )


def assign_edge_ids(difference: Difference, former: Iterable[FactVersion]) -> None:
    """Gives each opened edge row the id of the closed or `former` row that it continues, or else a new one."""

    def ends(version: FactVersion) -> Hashable:
        return version.subject_id, version.predicate, version.object_id

    # From the closest likeness to the loosest. The third follows an edge through a merge.
    likenesses: tuple[Callable[[FactVersion], Iterable[Hashable]], ...] = (
        lambda version: [(ends(version), version.valid_from)],
        lambda version: [(ends(version), assertion_id) for assertion_id in version.evidence_ids],
        lambda version: version.evidence_ids,
        lambda version: [ends(version)],
    )
    earlier = [*former, *difference.closed]
    used = {before.edge_id for before, _ in difference.kept}
    for likeness in likenesses if earlier else ():
        ids = {trait: old.edge_id for old in earlier if old.edge_id not in used for trait in likeness(old)}
        for version in difference.opened:
            free = (ids[trait] for trait in likeness(version) if trait in ids and ids[trait] not in used)
            if not version.edge_id and (edge_id := next(free, None)):
                version.edge_id = edge_id
                used.add(edge_id)
    for version in difference.opened:
        version.edge_id = version.edge_id or new_id("edge")


def announce(tx: Transaction, difference: Difference) -> None:
    """Puts the rows that went and the rows that came into the change feed."""
    before = {version.edge_id for version in difference.closed}
    after = {version.edge_id for version in difference.opened}
    for version in (*difference.closed, *difference.opened):
        if not (version.edge_id and version.object_id):
            tx.record_changed(version.subject_id)
        elif version.edge_id not in after:
            tx.announce("edge", version.edge_id, "deleted")
            tx.maybe_unused.update((version.subject_id, version.object_id))
        else:
            tx.announce("edge", version.edge_id, "updated" if version.edge_id in before else "created")


def _stage(tx: Transaction, difference: Difference) -> None:
    for before, after in difference.kept:
        after.id = before.id
        if (evidence := after.evidence_columns()) != before.evidence_columns():
            tx.update(before.table, before.id, **evidence)
            tx.announce("edge" if before.is_edge else "record", before.edge_id or before.subject_id)
    for version in difference.closed:
        tx.update(version.table, version.id, recorded_to=tx.now)
    for version in difference.opened:
        version.recorded_from = tx.now
        version.insert(tx)
    announce(tx, difference)
