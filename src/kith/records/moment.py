"""The time that a read looks at, as SQL conditions.

`as_of` asks what was true at a time, and `known_at` asks what Kith had recorded by a time.
"""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from kith.domain.claims import ARCHIVED
from kith.ledger import addresses


@dataclass(frozen=True)
class Moment:
    """Each condition takes a table's alias. A query that uses one also passes `params`."""

    as_of: datetime | None = None
    known_at: datetime | None = None

    @property
    def params(self) -> dict[str, Any]:
        return {"as_of": self.as_of or self.known_at, "known_at": self.known_at}

    @property
    def time(self) -> str:
        """SQL for the time at which facts must be true."""
        return ":as_of" if self.as_of or self.known_at else "statement_timestamp()"

    def known(self, row: str) -> str:
        """Kith held this version of an edge or a property value."""
        return self._between(f"{row}.recorded_from", f"{row}.recorded_to")

    def valid(self, row: str) -> str:
        """The edge or property value was true."""
        at = self.time
        return (
            f"({row}.valid_from IS NULL OR {row}.valid_from <= {at})"
            f" AND ({row}.valid_to IS NULL OR {row}.valid_to > {at})"
        )

    def holds(self, row: str) -> str:
        return f"{self.known(row)} AND {self.valid(row)}"

    def present(self, row: str) -> str:
        """The record or identity had been recorded, and not removed."""
        return self._between(f"{row}.recorded_at", f"{row}.removed_at")

    def canonical(self, record: str) -> str:
        """The record was present, and not merged into another."""
        if self.known_at is None:
            return f"{self.present(record)} AND {record}.canonical_id IS NULL"
        return f"{self.present(record)} AND {self.canonical_id(f'{record}.id')} = {record}.id"

    def archived(self, record_id: str) -> str:
        """The record with this id was archived."""
        return f"""EXISTS (SELECT FROM property_values archiving WHERE archiving.scope_id = :scope
            AND archiving.record_id = {record_id} AND archiving.name = '{ARCHIVED}' AND {self.holds("archiving")}
            OFFSET 0)"""

    def canonical_id(self, record_id: str) -> str:
        """SQL for the id of the record that this one had been merged into, or else its own."""
        if self.known_at is None:
            return f"""(SELECT coalesce(today.canonical_id, today.id) FROM records today
                WHERE today.scope_id = :scope AND today.id = {record_id})"""
        return f"""(
            WITH RECURSIVE chain (id, depth) AS (
                SELECT {record_id}, 0
                UNION ALL SELECT step.into_id, depth + 1 FROM chain, LATERAL (
                    SELECT into_id FROM merges WHERE scope_id = :scope AND record_id = chain.id
                        AND {self._between("merged_at", "undone_at")} LIMIT 1) step)
            SELECT id FROM chain ORDER BY depth DESC LIMIT 1)"""

    def merged_into(self, record_id: str) -> str:
        """SQL for the `id` of each record that had been merged into this one."""
        if self.known_at is None:
            return f"SELECT id FROM records WHERE scope_id = :scope AND canonical_id = {record_id}"
        return f"""SELECT id FROM ({_ever_merged_into(record_id)}) part
            WHERE id <> {record_id} AND {self.canonical_id("part.id")} = {record_id}"""

    def owner(self, row: str) -> str:
        """SQL for the id of the record that an identity, source or link belonged to."""
        return self.canonical_id(f"{row}.given_record_id") if self.known_at else f"{row}.record_id"

    def belongs_to(self, row: str, record_id: str) -> str:
        """The identity, source or link was the record's."""
        owned = f"{row}.scope_id = :scope AND {self.owner(row)} = {record_id}"
        if self.known_at is None:
            return owned
        # The indexes have only today's owners.
        return f"""{owned} AND {row}.record_id = ANY(ARRAY(
            SELECT {NOW.canonical_id("part.id")} FROM ({_ever_merged_into(record_id)}) part))"""

    def identifies(self, identity: str, record_id: str) -> str:
        """The record had the identity."""
        return f"{self.present(identity)} AND {self.belongs_to(identity, record_id)}"

    def is_current_key(self, identity: str) -> str:
        """The identity was not a former address."""
        return addresses.is_current(identity, ":known_at" if self.known_at else None)

    def current(self, source: str) -> str:
        """The source's text had been recorded, and not replaced."""
        return self._between(f"{source}.recorded_at", f"{source}.withdrawn_at")

    def recorded(self, row: str) -> str:
        """Kith had recorded this assertion, link or other row that is never revised."""
        return f"{row}.recorded_at <= :known_at" if self.known_at else "TRUE"

    def shows(self, memory: str, source: str) -> str:
        """The memory's text was current, and not dated after `as_of`."""
        dated = f" AND {source}.observed_at <= :as_of" if self.as_of else ""
        return f"{self.current(source)} AND {self.recorded(memory)}{dated}"

    def is_stub(self, record: str) -> str:
        later = f" OR {record}.promoted_at > :known_at" if self.known_at else ""
        return f"({record}.promoted_at IS NULL{later})"

    def _between(self, start: str, end: str) -> str:
        if self.known_at is None:
            return f"{end} IS NULL"
        return f"{start} <= :known_at AND ({end} IS NULL OR {end} > :known_at)"


def _ever_merged_into(record_id: str) -> str:
    """SQL for the `id` of a record and of all that were merged into it at any time, directly or not."""
    return f"""WITH RECURSIVE part (id) AS (
            SELECT CAST({record_id} AS text) COLLATE "C"
            UNION SELECT step.record_id FROM part, LATERAL (
                SELECT record_id FROM merges WHERE scope_id = :scope AND into_id = part.id OFFSET 0) step)
        SELECT id FROM part"""


NOW = Moment()
