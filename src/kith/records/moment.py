"""A point on both time axes, as SQL."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any


@dataclass(frozen=True)
class Moment:
    """Each condition is for a table alias. A query that uses one also passes `params`."""

    as_of: datetime | None = None
    known_at: datetime | None = None

    @property
    def params(self) -> dict[str, Any]:
        return {"as_of": self.as_of or self.known_at, "known_at": self.known_at}

    @property
    def time(self) -> str:
        """The time at which things are to be true."""
        return ":as_of" if self.as_of or self.known_at else "statement_timestamp()"

    def known(self, row: str) -> str:
        """Kith held this version of an edge or a property value."""
        return self._recorded(f"{row}.recorded_from", f"{row}.recorded_to")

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
        return self._recorded(f"{row}.recorded_at", f"{row}.removed_at")

    def stands(self, record: str) -> str:
        """The record was present, and not merged into another."""
        if self.known_at is None:
            return f"{self.present(record)} AND {record}.canonical_id IS NULL"
        return f"{self.present(record)} AND {self.stood_as(f'{record}.id')} = {record}.id"

    def stood_as(self, record_id: str) -> str:
        """The id of the record that stood for this one, following the merges that were in force."""
        return f"""(
            WITH RECURSIVE chain (id, depth) AS (
                SELECT {record_id}, 0
                UNION ALL SELECT step.into_id, depth + 1 FROM chain, LATERAL (
                    SELECT into_id FROM merges WHERE scope_id = :scope AND record_id = chain.id
                        AND {self._recorded("merged_at", "undone_at")} LIMIT 1) step)
            SELECT id FROM chain ORDER BY depth DESC LIMIT 1)"""

    def current(self, source: str) -> str:
        """The source's text had been recorded, and not replaced."""
        return self._recorded(f"{source}.recorded_at", f"{source}.withdrawn_at")

    def is_stub(self, record: str) -> str:
        later = f" OR {record}.promoted_at > :known_at" if self.known_at else ""
        return f"({record}.promoted_at IS NULL{later})"

    def _recorded(self, start: str, end: str) -> str:
        if self.known_at is None:
            return f"{end} IS NULL"
        return f"{start} <= :known_at AND ({end} IS NULL OR {end} > :known_at)"


NOW = Moment()
