"""Keeps the edges of a record from holding while it is archived.

The times are read from the folded property, so that must be folded and stored before any edge is.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import NamedTuple

from kith.domain.claims import ARCHIVED
from kith.index.spaces import HAS_ARCHIVED
from kith.ledger.slots import FactVersion
from kith.ledger.transaction import Slot, Transaction

_PERIODS = f"""
    SELECT p.* FROM unnest(CAST(:ids AS text[])) AS wanted, LATERAL (
        SELECT record_id, valid_from, valid_to, recorded_from, recorded_to FROM property_values
        WHERE scope_id = :scope AND record_id = wanted AND name = '{ARCHIVED}' OFFSET 0) p
    WHERE {HAS_ARCHIVED}
"""
_EDGE_SLOTS = """
    SELECT DISTINCT a.subject_id, a.predicate, a.is_edge, a.object_id FROM unnest(CAST(:ids AS text[])) AS wanted,
    LATERAL (
        SELECT * FROM assertions WHERE scope_id = :scope AND subject_id = wanted
        UNION ALL SELECT * FROM assertions WHERE scope_id = :scope AND object_id = wanted OFFSET 0) a
    WHERE a.object_id || '' IS NOT NULL
"""


class ArchivedPeriod(NamedTuple):
    """A stored version of one interval in which a record was archived."""

    record_id: str
    valid_from: datetime | None
    valid_to: datetime | None
    recorded_from: datetime
    recorded_to: datetime | None

    def is_known_at(self, time: datetime) -> bool:
        return self.recorded_from <= time and not (self.recorded_to and self.recorded_to <= time)


@dataclass(frozen=True)
class Archive:
    by_record: Mapping[str, Sequence[ArchivedPeriod]] = field(default_factory=dict)

    def cut(self, version: FactVersion, known_at: datetime) -> list[FactVersion]:
        """The parts of an edge in which neither end was archived, in order. A property stays whole."""
        parts = [version]
        if self.by_record and version.object_id:
            for period in self.periods_of((version.subject_id, version.object_id)):
                if period.is_known_at(known_at):
                    parts = [rest for part in parts for rest in _outside(part, period)]
        return parts

    def times(self, record_ids: Iterable[str]) -> set[datetime]:
        """When a period of one of these records was recorded or revised."""
        periods = self.periods_of(record_ids)
        return {time for period in periods for time in (period.recorded_from, period.recorded_to) if time}

    def periods_of(self, record_ids: Iterable[str]) -> list[ArchivedPeriod]:
        return [period for record_id in record_ids for period in self.by_record.get(record_id, ())]


def load(tx: Transaction, record_ids: Collection[str]) -> Archive:
    if tx.has_archived is None:
        # This transaction has archived nothing, so its own records have no periods.
        record_ids = set(record_ids).difference(tx.new_rows("records"))
    if tx.has_archived is False or not record_ids:
        return Archive()
    by_record = defaultdict(list)
    for period in tx.fetch_as(ArchivedPeriod, _PERIODS, ids=list(record_ids)):
        by_record[period.record_id].append(period)
    return Archive(by_record)


def take_dirty(tx: Transaction) -> dict[Slot, datetime | None]:
    """Takes the slots that say whether a record is archived out of the dirty ones."""
    found = [slot for slot in tx.dirty_slots if slot.predicate == ARCHIVED]
    return {slot: tx.dirty_slots.pop(slot) for slot in sorted(found)}


def mark_edges_dirty(tx: Transaction, record_ids: Collection[str]) -> None:
    for row in tx.fetch(_EDGE_SLOTS, ids=list(record_ids)) if record_ids else ():
        tx.mark_dirty(*row)


def _outside(edge: FactVersion, period: ArchivedPeriod) -> list[FactVersion]:
    starts_before = period.valid_from and not (edge.valid_from and edge.valid_from >= period.valid_from)
    ends_after = period.valid_to and not (edge.valid_to and edge.valid_to <= period.valid_to)
    parts = []
    if starts_before:
        parts.append(replace(edge, valid_to=min(filter(None, (edge.valid_to, period.valid_from)))))
    if ends_after:
        parts.append(replace(edge, valid_from=max(filter(None, (edge.valid_from, period.valid_to)))))
    return parts
