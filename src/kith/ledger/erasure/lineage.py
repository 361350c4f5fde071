"""Which record was merged into which, at any time."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime

from kith.ledger.merges import MERGE_COLUMNS, MergeRow
from kith.ledger.transaction import Transaction

_MERGES = f"""
    WITH RECURSIVE family (id) AS (
        SELECT id COLLATE "C" FROM unnest(CAST(:ids AS text[])) AS id
        UNION
        SELECT other.id FROM family, LATERAL (
            SELECT into_id AS id FROM merges WHERE scope_id = :scope AND record_id = family.id
            UNION ALL SELECT record_id FROM merges WHERE scope_id = :scope AND into_id = family.id) other
    )
    SELECT m.* FROM family, LATERAL (
        SELECT {MERGE_COLUMNS} FROM merges
        WHERE scope_id = :scope AND record_id = family.id OFFSET 0) m
"""


class Lineage:
    def __init__(self, tx: Transaction, record_ids: Iterable[str]) -> None:
        self._tx = tx
        self._merges: dict[str, dict[int, MergeRow]] = defaultdict(dict)
        self._families: dict[str, set[str]] = {}
        self.include(record_ids)

    def include(self, record_ids: Iterable[str]) -> None:
        for row in self._tx.fetch_as(MergeRow, _MERGES, ids=list(set(record_ids))):
            self._merges[row.record_id][row.id] = row
            family = self.relatives(row.record_id) | self.relatives(row.into_id)
            self._families |= dict.fromkeys(family, family)

    def relatives(self, record_id: str) -> set[str]:
        """The record, and all that it was ever one with."""
        return self._families.get(record_id) or {record_id}

    def all_relatives(self, record_ids: Iterable[str]) -> set[str]:
        return {relative for record_id in record_ids for relative in self.relatives(record_id)}

    def times(self, record_ids: Iterable[str]) -> set[datetime]:
        """When any of these, or their relatives, were merged or unmerged."""
        merges = (
            merge
            for relative in self.all_relatives(record_ids)
            for merge in self._merges.get(relative, {}).values()
        )
        return {time for merge in merges for time in (merge.merged_at, merge.undone_at) if time}

    def canonical_at(self, record_id: str, time: datetime) -> str:
        for merge in self._merges.get(record_id, {}).values():
            if merge.merged_at <= time and not (merge.undone_at and merge.undone_at <= time):
                return self.canonical_at(merge.into_id, time)
        return record_id
