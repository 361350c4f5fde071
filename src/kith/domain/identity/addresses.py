"""Works out who has an address now, from the saves that gave it. The order in which they arrived plays no part."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

# The unique keys that can pass from one record to another.
ADDRESS_KINDS = ("email", "linkedinUrl")


class Assignment(NamedTuple):
    """A save that gave its own record an address. A sync gives one only in versions that change its addresses."""

    at: datetime
    source_id: int
    recorded_at: datetime
    # The saveId of a sync.
    series: str | None


@dataclass(slots=True, eq=False)
class Holding:
    """One record's hold on an address."""

    id: int
    record_id: str
    record_type: str
    kind: str
    key: str
    is_current: bool
    changed_at: datetime | None
    # The first source that gave it, which may only have referred to the record.
    first: Assignment
    is_unused: bool
    # Oldest first.
    assignments: list[Assignment] = field(default_factory=list)

    @property
    def last(self) -> Assignment:
        return self.assignments[-1] if self.assignments else self.first


def replacement(holding: Holding, others: Sequence[Holding]) -> Assignment | None:
    """The version of a sync that gave another email in its place, unless a save has given it again since.

    `others` are the addresses of the same record.
    """
    if holding.kind != "email":
        return None
    same = [assignment for other in others if other.key == holding.key for assignment in other.assignments]
    syncs = {assignment.series for assignment in same if assignment.series}
    last = max(same, default=holding.first)
    instead = (assignment for other in others if other.kind == "email" for assignment in other.assignments)
    return min(
        (assignment for assignment in instead if assignment.series in syncs and assignment > last),
        default=None,
    )


def holder_statuses(
    holdings: Iterable[Holding], replaced: dict[Holding, Assignment | None]
) -> dict[Holding, tuple[bool, Assignment]]:
    """For each holder of one address, whether it is the current one, and the save that decides this."""
    latest, *earlier = sorted(
        holdings,
        key=lambda address: (address.assignments[-1:], not address.is_unused, -address.id),
        reverse=True,
    )
    # An address that its last holder gave up goes back only to somebody for whom it is still being stated.
    heirs = [latest, *(address for address in earlier if not address.assignments or address.last.series)]
    current = next((address for address in heirs if not replaced[address]), None)
    decisive = replaced[latest] or latest.last
    return {address: (address is current, replaced[address] or decisive) for address in (latest, *earlier)}
