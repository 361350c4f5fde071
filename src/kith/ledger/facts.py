"""Brings edges and property values into line with the assertions of the dirty slots."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from itertools import chain
from typing import NamedTuple

from kith.db.together import together
from kith.domain.assertions import Assertion
from kith.domain.claims import ARCHIVED, DESCRIPTION
from kith.domain.timeline import Interval, fold, same
from kith.ledger import archiving, slots, stubs
from kith.ledger.archiving import Archive
from kith.ledger.differences import Difference, assign_edge_ids, compare, stage
from kith.ledger.slots import FactVersion, NewAssertions, SlotAssertion
from kith.ledger.transaction import Slot, Transaction

# Each interval of a description stores all its sentences, so without a limit storage would be quadratic.
_MAX_SENTENCES = 30
_SLOTS_AT_ONCE = 100

Timeline = list[tuple[Interval, FactVersion]]


class _SlotFold(NamedTuple):
    stored: list[FactVersion]
    timeline: Timeline


@dataclass
class FoldResult:
    # For each assertion of an edge, the latest row that it supports.
    edge_rows: dict[int, int] = field(default_factory=dict)
    # The times at which an interval starts or ends, for edges and for the properties that were dirty for all time.
    boundaries: set[datetime | None] = field(default_factory=set)
    # The records whose times of being archived have changed.
    archive_changes: set[str] = field(default_factory=set)

    def add_boundaries(self, timeline: Timeline) -> None:
        self.boundaries.update(time for interval, _ in timeline for time in (interval.start, interval.end))


def fold_dirty_slots(tx: Transaction, *, reuse_edge_ids: bool = False) -> FoldResult:
    """With `reuse_edge_ids`, an edge that comes back takes the id that it once had."""
    result = FoldResult()
    if tx.dirty_slots:
        new = slots.new_assertions(tx)
        if archive_slots := archiving.take_dirty(tx):
            _fold(tx, archive_slots, new, result, reuse_edge_ids)
            tx.flush()
            archiving.mark_edges_dirty(tx, result.archive_changes)
        _fold(tx, slots.take_dirty(tx), new, result, reuse_edge_ids)
    tx.forget_new()
    stubs.remove_unused(tx)
    return result


def _fold(
    tx: Transaction,
    dirty: Mapping[Slot, datetime | None],
    new: NewAssertions,
    result: FoldResult,
    reuse_edge_ids: bool,
) -> None:
    """It reads everything first, so that Postgres can write some properties while the next are folded."""
    fold_of = _read_slots(tx, dirty, new)
    edges = {slot: fold_of(slot) for slot in dirty if slot.is_edge}
    former = list(chain(*slots.versions(tx, edges, history=True).values())) if reuse_edge_ids else []
    versions = (version for edge in edges.values() for _, version in edge.timeline)
    ends = {end for version in versions for end in (version.subject_id, version.object_id) if end}
    archive = archiving.load(tx, ends)
    properties = [slot for slot in dirty if not slot.is_edge]
    with tx.pipelined() as send_staged:
        for start in range(0, len(properties), _SLOTS_AT_ONCE):
            difference = Difference()
            for slot in properties[start : start + _SLOTS_AT_ONCE]:
                stored, timeline = fold_of(slot)
                has_changed = compare(stored, [version for _, version in timeline], difference)
                if has_changed and slot.predicate == ARCHIVED:
                    result.archive_changes.add(slot.subject)
                if dirty[slot] is None:
                    result.add_boundaries(timeline)
            stage(tx, difference)
            send_staged()
        _stage_edges(tx, edges.values(), former, archive, result)


def _stage_edges(
    tx: Transaction,
    folds: Iterable[_SlotFold],
    former: Iterable[FactVersion],
    archive: Archive,
    result: FoldResult,
) -> None:
    """Edges are compared all at once, because an edge keeps its id when a merge moves it to another slot."""
    difference = Difference()
    all_parts: Timeline = []
    for stored, timeline in folds:
        parts = [(interval, part) for interval, version in timeline for part in archive.cut(version, tx.now)]
        compare(stored, [part for _, part in parts], difference)
        all_parts += parts
        result.add_boundaries(timeline)
    assign_edge_ids(difference, former)
    stage(tx, difference)
    for interval, part in all_parts:
        for assertion in interval.evidence.values():
            result.edge_rows |= dict.fromkeys((assertion.id, *assertion.restated_by), part.id)


def _read_slots(
    tx: Transaction, dirty: Mapping[Slot, datetime | None], new: NewAssertions
) -> Callable[[Slot], _SlotFold]:
    """Gives a function that folds any of these slots without a query."""
    old = {slot: since for slot, since in dirty.items() if slot not in new.new_slots}
    tails = _fold_tails(tx, old, new)
    whole = [slot for slot in old if slot not in tails]
    stored, assertions = together(lambda: slots.versions(tx, whole), lambda: slots.assertions(tx, whole))

    def fold_of(slot: Slot) -> _SlotFold:
        if slot in tails:
            return tails[slot]
        return _SlotFold(stored.get(slot, []), _live_timeline(slot, new.added_to(slot, assertions.get(slot))))

    return fold_of


def _fold_tails(
    tx: Transaction, dirty: Mapping[Slot, datetime | None], new: NewAssertions
) -> dict[Slot, _SlotFold]:
    """Folds only the end of a timeline where only that has changed, so that a long history costs a save little.

    The tail starts with the last stored interval that began before the change. A new value resets the fold, so the
    tail is right if it arrives at that same interval. A slot for which it does not is left out.
    """
    since = {slot: time for slot, time in dirty.items() if time and slot.object is None}
    stored = slots.versions(tx, since, since)
    first = {
        slot: version
        for slot in since
        for version in stored[slot]
        if version.valid_from and version.valid_from < since[slot]
    }
    cuts = {slot: version.valid_from for slot, version in first.items() if version.valid_from}
    assertions = slots.assertions(tx, list(cuts), cuts)
    tails = {}
    for slot, cut in cuts.items():
        rows = new.added_to(slot, assertions[slot])
        timeline = _live_timeline(slot, rows)
        tail = [
            (interval, version) for interval, version in timeline if interval.start and interval.start >= cut
        ]
        # An assertion with only an end date looks at all the others to find its start.
        looks_back = any(row.valid_to and not row.valid_from for row in rows)
        if tail and not looks_back and _same_start(first[slot], tail[0][1]):
            tails[slot] = _SlotFold(stored[slot], tail)
    return tails


def _same_start(stored: FactVersion, folded: FactVersion) -> bool:
    return (
        (stored.valid_from, stored.object_id) == (folded.valid_from, folded.object_id)
        and same(stored.value, folded.value)
        and set(stored.evidence_ids) <= set(folded.evidence_ids)
    )


def _live_timeline(slot: Slot, rows: Iterable[SlotAssertion]) -> Timeline:
    live = [row for row in rows if row.withdrawn_at is None and row.subject_id != row.object_id]
    return timeline_of(slot, live, lambda row: (row.subject_id, row.object_id))


def timeline_of(
    slot: Slot, rows: Sequence[SlotAssertion], ends: Callable[[SlotAssertion], tuple[str, str | None]]
) -> Timeline:
    """Folds a slot, and gives each interval beside the row that stores it. `ends` gives a row's two records."""
    if slot.predicate == ARCHIVED:
        # A record that was archived does not archive the one that it is merged into.
        rows = [row for row in rows if ends(row)[0] == row.given_subject_id]
    own_times = {row.recorded_at for row in rows if ends(row)[0] == row.given_subject_id}

    def as_assertion(row: SlotAssertion) -> Assertion:
        subject_id, object_id = ends(row)
        merged_in = subject_id != row.given_subject_id
        # The undated saves of one batch are microseconds apart. Between merged records, they count as one time.
        is_tie = merged_in and not row.dated and row.recorded_at in own_times
        return Assertion(
            id=row.id,
            source_id=row.source_id,
            # Both directions of a symmetric relation share one slot, and so one target.
            target=(object_id and (slot.object or object_id)) if slot.is_edge else row.value,
            stance=row.stance,
            channel=row.channel,
            stated=row.stated,
            observed_at=row.recorded_at if is_tie else row.observed_at,
            recorded_at=row.recorded_at,
            valid_from=row.valid_from,
            valid_to=row.valid_to,
            confidence=row.confidence,
            via=row.value if row.via else (),
            dated=row.dated,
            repeats=row.repeats,
            series=row.series,
            until=row.until,
            merged_in=merged_in,
            corrects=row.corrects,
        )

    by_id = {row.id: row for row in rows}
    timeline = []
    max_items = _MAX_SENTENCES if slot.predicate == DESCRIPTION else None
    for interval in fold(list(map(as_assertion, rows)), max_items):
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
