"""The rows that a slot went through, worked out from its assertions and the times of their recording."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import partial
from typing import Any

from kith.db.sql import Row
from kith.domain.assertions import Assertion
from kith.ledger import slots
from kith.ledger.erasure import shortcuts
from kith.ledger.erasure.lineage import Lineage
from kith.ledger.erasure.shortcuts import Stretch, Untils
from kith.ledger.facts import Difference, assign_edge_ids, compare, grown, table_of, timeline_of
from kith.ledger.slots import FactVersion
from kith.ledger.transaction import Slot, Transaction


def replay(
    tx: Transaction,
    like: Slot,
    rows: Sequence[Row],
    old: Sequence[FactVersion],
    lineage: Lineage,
    untils: Untils,
) -> list[FactVersion]:
    """`rows` are those of `like` and of the slots that merges joined it to. Edges keep the ids in `old`."""

    def target(row: Row) -> Any:
        if not like.is_edge:
            return row.value
        relatives = lineage.relatives(row.given_object_id) if row.given_object_id else None
        return min(relatives) if relatives and row.given_subject_id not in relatives else None

    is_one_timeline = like.object is None and len({row.given_subject_id for row in rows}) == 1
    stretches = shortcuts.stretches(rows, untils, target) if is_one_timeline else [Stretch(list(rows), None)]
    written: list[FactVersion] = []
    for stretch, earlier in zip(stretches, _shared_out(old, stretches), strict=True):
        state = _Replay(tx, like, stretch, earlier, lineage, untils)
        ends = (end for row in stretch.rows for end in (row.given_subject_id, row.given_object_id) if end)
        for run in shortcuts.runs(stretch.rows, untils, lineage.times(ends)):
            state.advance(run)
        written += state.written
    return written


def slot_of(tx: Transaction, version: FactVersion) -> Slot:
    if table_of(version) == "edges":
        return tx.slot(version["from_id"], version["relation_type"], True, version["to_id"])
    return Slot(version["record_id"], version["name"], False)


def _shared_out(old: Sequence[FactVersion], stretches: Sequence[Stretch]) -> list[list[FactVersion]]:
    """Each stretch's earlier edge rows. All with one id go to one stretch, so no id is given twice.

    That is where the last of them has its first remaining evidence, or else where it began.
    """
    edges = sorted((one for one in old if "edge_id" in one), key=lambda one: one["recorded_from"])
    ends = [stretch.end for stretch in stretches if stretch.end]
    homes = {row.id: place for place, stretch in enumerate(stretches) for row in stretch.rows}
    places = {
        one["edge_id"]: min(
            (homes[id_] for id_ in one["evidence_ids"] if id_ in homes),
            default=bisect_right(ends, one["valid_from"]) if one["valid_from"] else 0,
        )
        for one in edges
    }
    shares: list[list[FactVersion]] = [[] for _ in stretches]
    for one in edges:
        shares[places[one["edge_id"]]].append(one)
    return shares


@dataclass
class _Replay:
    tx: Transaction
    like: Slot
    stretch: Stretch
    old: Sequence[FactVersion]
    lineage: Lineage
    untils: Untils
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
            kept.update(grown(kept, now))
        if self.like.is_edge and difference.opened:
            taken = [kept["edge_id"] for kept, _ in difference.kept]
            assign_edge_ids(difference.opened, [*self.old, *difference.closed], taken)
        for version in difference.closed:
            version["recorded_to"] = time
        for version in difference.opened:
            version |= {"recorded_from": time, "recorded_to": None}
        self.written += difference.opened
        self._live = defaultdict(list)
        for version in (*(kept for kept, _ in difference.kept), *difference.opened):
            self._live[slot_of(self.tx, version)].append(version)

    def _difference(self, time: datetime) -> Difference:
        like, end, ends = self.like, self.stretch.end, partial(self._ends, time)
        known: dict[Slot, list[Row]] = defaultdict(list)
        for row in self.stretch.rows:
            if row.recorded_at <= time and not (row.withdrawn_at and row.withdrawn_at <= time):
                subject, target = ends(row)
                if subject != target:
                    known[self.tx.slot(subject, like.predicate, like.is_edge, target)].append(row)
        difference = Difference()
        for slot in {*known, *self._live}:
            # An ending with no object belongs to every slot of its subject.
            general = known.get(slot._replace(object=None), []) if slot.object else []
            timeline = timeline_of(slot, known.get(slot, []) + general, ends, partial(self._as_known, time))
            own = [version for _, version in timeline if not end or version["valid_from"] < end]
            compare(self._live.get(slot, []), own, difference)
        return difference

    def _ends(self, time: datetime, row: Row) -> tuple[str, str | None]:
        stood_as, target = self.lineage.stood_as, row.given_object_id
        return stood_as(row.given_subject_id, time), target and stood_as(target, time)

    def _as_known(self, time: datetime, row: Row, target: Any) -> Assertion:
        assertion = slots.as_assertion(row, target)
        if not (row.repeats or row.series):
            return assertion
        untils = self.untils[row.source_id] if row.series else ()
        return replace(
            assertion,
            repeats=[again for again in row.repeats if again <= time],
            until=next((until.observed_at for until in untils if until.recorded_at <= time), None),
        )
