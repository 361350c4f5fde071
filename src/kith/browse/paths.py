"""Paths through the graph, as ids while they are searched and as replies once they are chosen."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from sqlalchemy import Connection

from kith.browse import edges
from kith.browse.moment import Moment
from kith.schemas.graph import Path
from kith.schemas.records import Record

# Every item repeats its whole path, so a page of long paths ends early.
MAX_PAGE_EDGES = 10_000


@dataclass(frozen=True, slots=True, eq=False)
class Trail:
    """A path that ends on `record_id`. Trails share their beginnings, so a step copies nothing."""

    record_id: str
    hops: int = 0
    edge_row: int = 0
    before: "Trail | None" = None

    def extend(self, edge_row: int, record_id: str) -> "Trail":
        return Trail(record_id, self.hops + 1, edge_row, self)

    def edge_rows(self) -> list[int]:
        rows, trail = [], self
        while trail.before:
            rows.append(trail.edge_row)
            trail = trail.before
        return rows[::-1]

    def record_ids(self) -> Iterator[str]:
        """From the end back to the start."""
        trail: Trail | None = self
        while trail:
            yield trail.record_id
            trail = trail.before


def load(
    conn: Connection, scope_id: int, trails: Sequence[Trail], ends: Mapping[str, Record], moment: Moment
) -> list[Path]:
    if not trails:
        return []
    rows = [trail.edge_rows() for trail in trails]
    steps = edges.load(conn, scope_id, list({row for path in rows for row in path}), moment)
    return [
        Path(record=ends[trail.record_id], hops=trail.hops, path=[steps[row] for row in path])
        for trail, path in zip(trails, rows, strict=True)
    ]
