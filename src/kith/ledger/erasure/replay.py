"""The rows that a slot went through, worked out from its assertions and the times of their recording."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from operator import attrgetter
from typing import Any

from kith.ledger.archiving import Archive
from kith.ledger.differences import Difference, assign_edge_ids, compare
from kith.ledger.erasure import shortcuts
from kith.ledger.erasure.lineage import Lineage
from kith.ledger.erasure.shortcuts import NextVersions, Segment
from kith.ledger.facts import timeline_of
from kith.ledger.slots import FactVersion, SlotAssertion, group_by_slot
from kith.ledger.transaction import Slot, Transaction


def replay(
    tx: Transaction,
    first_slot: Slot,
    rows: Sequence[SlotAssertion],
    old: Sequence[FactVersion],
    lineage: Lineage,
    next_versions: NextVersions,
    archive: Archive,
) -> list[FactVersion]:
    """`rows` are those of `first_slot` and of the slots that merges joined it to. Edges keep the ids in `old`."""

    def target(row: SlotAssertion) -> Any:
        """The value, or one id for all the records that the object was ever merged with."""
        if not first_slot.is_edge:
            return row.value
        relatives = lineage.relatives(row.given_object_id) if row.given_object_id else None
        return min(relatives) if relatives and row.given_subject_id not in relatives else None

    is_one_timeline = first_slot.object is None and len({row.given_subject_id for row in rows}) == 1
    segments = (
        shortcuts.segments(rows, next_versions, target) if is_one_timeline else [Segment(list(rows), None)]
    )
    written: list[FactVersion] = []
    for segment, earlier in zip(segments, _edges_by_segment(old, segments), strict=True):
        state = _Replay(tx, first_slot, segment, earlier, lineage, next_versions, archive)
        ends = {end for row in segment.rows for end in (row.given_subject_id, row.given_object_id) if end}
        record_events = lineage.times(ends) | archive.times(lineage.all_relatives(ends))
        for run in shortcuts.runs(segment.rows, next_versions, record_events):
            state.advance(run)
        written += state.written
    return written


def _edges_by_segment(old: Sequence[FactVersion], segments: Sequence[Segment]) -> list[list[FactVersion]]:
    """Each segment's earlier edge rows. All with one id go to one segment, so no id is given twice.

    That is where the last of them has its first remaining evidence, or else where it began.
    """
    edges = sorted((version for version in old if version.is_edge), key=attrgetter("recorded_from"))
    ends = [segment.end for segment in segments if segment.end]
    segment_of_assertion = {row.id: index for index, segment in enumerate(segments) for row in segment.rows}
    segment_of_edge = {
        edge.edge_id: min(
            (segment_of_assertion[id_] for id_ in edge.evidence_ids if id_ in segment_of_assertion),
            default=bisect_right(ends, edge.valid_from) if edge.valid_from else 0,
        )
        for edge in edges
    }
    by_segment: list[list[FactVersion]] = [[] for _ in segments]
    for edge in edges:
        by_segment[segment_of_edge[edge.edge_id]].append(edge)
    return by_segment


@dataclass
class _Replay:
    tx: Transaction
    first_slot: Slot
    segment: Segment
    old: Sequence[FactVersion]
    lineage: Lineage
    next_versions: NextVersions
    archive: Archive
    written: list[FactVersion] = field(default_factory=list)
    _live: dict[Slot, list[FactVersion]] = field(default_factory=dict)

    def advance(self, run: Sequence[datetime]) -> None:
        """Takes a run in one step where it only adds evidence, and otherwise in halves."""
        time = run[-1]
        difference = self._difference(time)
        if len(run) > 1 and (difference.opened or difference.closed):
            self.advance(run[: len(run) // 2])
            self.advance(run[len(run) // 2 :])
            return
        for kept, now in difference.kept:
            kept.evidence_ids, kept.conflict_ids = now.evidence_ids, now.conflict_ids
            kept.document_ids = now.document_ids
        if self.first_slot.is_edge and difference.opened:
            assign_edge_ids(difference, self.old)
        for version in difference.closed:
            version.recorded_to = time
        for version in difference.opened:
            version.recorded_from = time
        self.written += difference.opened
        self._live = group_by_slot(self.tx, [*(kept for kept, _ in difference.kept), *difference.opened])

    def _difference(self, time: datetime) -> Difference:
        first_slot, end, ends = self.first_slot, self.segment.end, partial(self._ends, time)
        known: dict[Slot, list[SlotAssertion]] = defaultdict(list)
        for row in self.segment.rows:
            if row.recorded_at <= time and not (row.withdrawn_at and row.withdrawn_at <= time):
                subject, target = ends(row)
                if subject != target:
                    slot = self.tx.slot(subject, first_slot.predicate, first_slot.is_edge, target)
                    known[slot].append(self._as_known(time, row))
        difference = Difference()
        for slot in {*known, *self._live}:
            # An ending with no object belongs to every slot of its subject.
            general = known.get(slot._replace(object=None), []) if slot.object else []
            timeline = timeline_of(slot, known.get(slot, []) + general, ends)
            own = [
                part
                for _, version in timeline
                if not (end and version.valid_from and version.valid_from >= end)
                for part in self.archive.cut(version, time)
            ]
            compare(self._live.get(slot, []), own, difference)
        return difference

    def _ends(self, time: datetime, row: SlotAssertion) -> tuple[str, str | None]:
        canonical_at, target = self.lineage.canonical_at, row.given_object_id
        return canonical_at(row.given_subject_id, time), target and canonical_at(target, time)

    def _as_known(self, time: datetime, row: SlotAssertion) -> SlotAssertion:
        if not (row.repeats or row.until):
            return row
        next_versions = shortcuts.end_times(row, self.next_versions)
        return row._replace(
            repeats=[again for again in row.repeats if again <= time],
            until=next((until.observed_at for until in next_versions if until.recorded_at <= time), None),
        )
