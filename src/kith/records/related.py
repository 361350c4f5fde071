"""Follows a sequence of steps along edges, from one record."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from kith.domain.registry import Registry
from kith.errors import Invalid
from kith.records.reader import ScopeReader
from kith.schemas.graph import Step

# By direction, the columns of the end that an edge is left from and the end that it leads to.
ENDS = {"out": ("from_id", "to_id"), "in": ("to_id", "from_id")}

MAX_VISITS = 200_000
MAX_DEPTH = 5_000


class Arc(NamedTuple):
    """An edge as it is crossed, from the record `near` to the record `far`."""

    near: str
    far: str
    edge_row: int


def symmetric_types(registry: Registry) -> list[str]:
    return [name for name, relation in registry.relation_types.items() if relation.symmetric]


@dataclass(frozen=True, slots=True, eq=False)
class Trail:
    """A path that ends on `record_id`. Trails share their beginnings, so a step copies nothing."""

    record_id: str
    hops: int = 0
    edge_row: int = 0
    before: "Trail | None" = None

    def extend(self, edge_row: int, record_id: str) -> "Trail":
        return Trail(record_id, hops=self.hops + 1, edge_row=edge_row, before=self)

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


# The records reached, by the number of steps that were taken to reach them.
Level = list[dict[str, Trail]]


@dataclass(frozen=True)
class Traversal:
    reader: ScopeReader
    steps: Sequence[Step]

    def __post_init__(self) -> None:
        """Raises Invalid for a relation type that the registry lacks."""
        for step in self.steps:
            if step.relation_type:
                self.reader.relation_type(step.relation_type)

    def ends(self, start: str, *, limit: int, after: tuple[int, str] = (0, "")) -> Iterator[Trail]:
        """A shortest trail to each record that the steps reach, by hops and id. The start is not one.

        A record is visited once for each step, so cycles end.
        """
        last = len(self.steps) - 1
        level: Level = [{start: Trail(start)}, *({} for _ in self.steps)]
        seen: list[set[str]] = [set() for _ in self.steps]
        seen[last].add(start)
        for hops in range(1, MAX_DEPTH + 1):
            arrived: dict[str, Trail] = {}
            if hops >= after[0]:
                # Reading only as far as the page goes keeps a last step from a hub cheap.
                first = after[1] if hops == after[0] else ""
                arrived = self._advance(last, level, seen[last], limit + len(seen[last]), first)
                yield from list(arrived.values())[:limit]
                limit -= len(arrived)
                if limit <= 0:
                    return
            # The records of earlier pages matter only to a repeated step, which may pass through them.
            if hops <= after[0] and any(step.repeat for step in self.steps):
                arrived = self._advance(last, level, seen[last], MAX_VISITS + 1)
            level = [{}, *(self._advance(at, level, seen[at], MAX_VISITS + 1) for at in range(last)), arrived]
            if not any(level):
                return
            for known, new in zip(seen, level[1:], strict=True):
                known.update(new)
            if sum(map(len, seen)) > MAX_VISITS:
                raise Invalid("traversal_too_large", f"The steps pass more than {MAX_VISITS:,} records.")
        raise Invalid("traversal_too_large", f"The steps lead more than {MAX_DEPTH:,} hops away.")

    def _advance(
        self, at: int, level: Level, seen: set[str], limit: int, after: str = ""
    ) -> dict[str, Trail]:
        step = self.steps[at]
        starts = level[at] | level[at + 1] if step.repeat else level[at]
        arcs = self._follow(starts, step, limit, after) if starts else []
        return {
            arc.far: starts[arc.near].extend(arc.edge_row, arc.far) for arc in arcs if arc.far not in seen
        }

    def _follow(self, record_ids: Collection[str], step: Step, limit: int, after: str) -> list[Arc]:
        """One arc to each record that the step reaches, in the order of their ids from `after` on."""
        symmetric = symmetric_types(self.reader.registry)
        sides = []
        for direction, (near, far) in ENDS.items():
            asked = step.direction in (direction, "both")
            if step.relation_type is None:
                kind = "" if asked else "AND e.relation_type = ANY(CAST(:symmetric AS text[]))"
            elif asked or step.relation_type in symmetric:
                kind = "AND e.relation_type = :type"
            else:
                continue
            sides.append(
                f"""(SELECT DISTINCT ON (e.{far}) e.{far} AS far, e.id AS edge_row FROM edges e
                WHERE e.scope_id = :scope AND e.{near} = near {kind} AND e.{far} > :after
                AND {self.reader.moment.holds("e")} ORDER BY e.{far}, e.id LIMIT :limit)"""
            )
        sql = f"""SELECT DISTINCT ON (far) near, far, edge_row
            FROM unnest(CAST(:ids AS text[])) AS near, LATERAL ({" UNION ALL ".join(sides)}) AS step
            ORDER BY far, edge_row LIMIT :limit"""
        return self.reader.fetch_as(
            Arc,
            sql,
            ids=list(record_ids),
            type=step.relation_type,
            symmetric=symmetric,
            after=after,
            limit=limit,
        )
