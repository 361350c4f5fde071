"""The records that relations lead to: one step from many records at once, or a whole route from one."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from sqlalchemy import Connection

from kith.db.sql import Row, fetch
from kith.domain.registry import Registry
from kith.errors import Invalid
from kith.records.moment import Moment
from kith.schemas.graph import Step

_ENDS = {"out": ("from_id", "to_id"), "in": ("to_id", "from_id")}


def follow(
    conn: Connection,
    scope_id: int,
    record_ids: Collection[str],
    step: Step,
    registry: Registry,
    moment: Moment,
    *,
    limit: int,
    after: str = "",
) -> Sequence[Row]:
    """The records reached, by id from `after` on: each as `far`, with its `near` and `edge_row`."""
    symmetric = [name for name, relation in registry.relation_types.items() if relation.symmetric]
    sides = []
    for direction, (near, far) in _ENDS.items():
        asked = step.direction in (direction, "both")
        if step.relation_type is None:
            kind = "" if asked else "AND e.relation_type = ANY(CAST(:symmetric AS text[]))"
        elif asked or step.relation_type in symmetric:
            kind = "AND e.relation_type = :type"
        else:
            continue
        sides.append(
            f"""(SELECT DISTINCT ON (e.{far}) e.{far} AS far, e.id AS edge_row FROM edges e
            WHERE e.scope_id = :scope AND e.{near} = near {kind} AND e.{far} > :after AND {moment.holds("e")}
            ORDER BY e.{far}, e.id LIMIT :limit)"""
        )
    return fetch(
        conn,
        f"""SELECT DISTINCT ON (far) far, near, edge_row
        FROM unnest(CAST(:ids AS text[])) AS near, LATERAL ({" UNION ALL ".join(sides)}) AS step
        ORDER BY far, edge_row LIMIT :limit""",
        scope=scope_id,
        ids=list(record_ids),
        type=step.relation_type,
        symmetric=symmetric,
        after=after,
        limit=limit,
        **moment.params,
    )


def kinds(conn: Connection, scope_id: int, record_ids: Collection[str]) -> Sequence[Row]:
    """Each `relation_type` that a record `near` has or has had, `outward` or not.

    They are found by skipping through the index, so a hub costs no more than another record.
    """
    walks = ", ".join(
        f"""types_{direction} (near, relation_type) AS (
            SELECT near, '' COLLATE "C" FROM unnest(CAST(:ids AS text[])) AS near
            UNION ALL
            SELECT t.near, next.relation_type FROM types_{direction} t, LATERAL (
                SELECT e.relation_type FROM edges e
                WHERE e.scope_id = :scope AND e.{near} = t.near AND e.relation_type > t.relation_type
                ORDER BY e.relation_type LIMIT 1) AS next)"""
        for direction, (near, _) in _ENDS.items()
    )
    return fetch(
        conn,
        f"""WITH RECURSIVE {walks}
        SELECT near, relation_type, true AS outward FROM types_out WHERE relation_type <> ''
        UNION ALL SELECT near, relation_type, false FROM types_in WHERE relation_type <> ''""",
        scope=scope_id,
        ids=list(record_ids),
    )


class Exit(NamedTuple):
    """The edges of one type and direction at a record."""

    near: str
    relation_type: str
    outward: bool


def sample(
    conn: Connection,
    scope_id: int,
    counts: Mapping[Exit, int],
    moment: Moment,
    *,
    ended: bool = False,
    stated_by: Sequence[int] | None = None,
) -> Sequence[Row]:
    """Up to the given number of edges at each exit. With `ended`, those that held earlier are among them.

    A row has the exit's fields, `far`, `far_type`, `edge_row`, `label`, `ended`, and whether one of the
    sources `stated_by` has `stated` it. Of an exit's rows, the latest to end come first.
    """
    at = ":as_of" if moment.params["as_of"] else "statement_timestamp()"
    held = f"{moment.known('e')} AND (e.valid_from IS NULL OR e.valid_from <= {at})"
    stated = "false"
    if stated_by:
        known = "AND a.recorded_at <= :known_at" if moment.known_at else ""
        stated = f"""EXISTS (SELECT FROM assertions a WHERE a.scope_id = :scope AND a.id = ANY(e.evidence_ids)
            AND a.source_id + 0 = ANY(CAST(:sources AS bigint[])) {known})"""
    sides = " UNION ALL ".join(
        f"""(SELECT e.{far} AS far, e.id AS edge_row, e.label, e.valid_to, {stated} AS stated FROM edges e
        WHERE {"x.outward" if direction == "out" else "NOT x.outward"} AND e.scope_id = :scope
        AND e.{near} = x.near AND e.relation_type = x.relation_type
        AND {held if ended else moment.holds("e")} ORDER BY e.{far} LIMIT x.count)"""
        for direction, (near, far) in _ENDS.items()
    )
    return fetch(
        conn,
        f"""SELECT x.near, x.relation_type, x.outward, step.far, step.edge_row, step.label, step.stated,
            coalesce(step.valid_to <= {at}, false) AS ended,
            (SELECT type FROM records WHERE scope_id = :scope AND id = step.far) AS far_type
        FROM unnest(CAST(:nears AS text[]), CAST(:types AS text[]), CAST(:outwards AS boolean[]),
            CAST(:counts AS integer[])) AS x (near, relation_type, outward, count), LATERAL ({sides}) AS step
        ORDER BY step.valid_to DESC, step.edge_row""",
        scope=scope_id,
        nears=[way.near for way in counts],
        types=[way.relation_type for way in counts],
        outwards=[way.outward for way in counts],
        counts=list(counts.values()),
        sources=stated_by,
        **moment.params,
    )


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


MAX_VISITS = 200_000

MAX_DEPTH = 5_000

# The records reached, by the number of steps that were taken to reach them.
Level = list[dict[str, Trail]]


@dataclass(frozen=True)
class Walk:
    conn: Connection
    scope_id: int
    steps: Sequence[Step]
    registry: Registry
    moment: Moment

    def __post_init__(self) -> None:
        for step in self.steps:
            if step.relation_type and step.relation_type not in self.registry.relation_types:
                raise Invalid("unknown_relation_type", f"There is no relation type {step.relation_type!r}.")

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
                arrived = self._take(last, level, seen[last], limit + len(seen[last]), first)
                yield from list(arrived.values())[:limit]
                limit -= len(arrived)
                if limit <= 0:
                    return
            # What earlier pages held is needed only where the walk goes on from it, or may reach it again.
            if hops <= after[0] and any(step.repeat for step in self.steps):
                arrived = self._take(last, level, seen[last], MAX_VISITS + 1)
            level = [{}, *(self._take(at, level, seen[at], MAX_VISITS + 1) for at in range(last)), arrived]
            if not any(level):
                return
            for known, new in zip(seen, level[1:], strict=True):
                known.update(new)
            if sum(map(len, seen)) > MAX_VISITS:
                raise Invalid("traversal_too_large", f"The steps pass more than {MAX_VISITS:,} records.")
        raise Invalid("traversal_too_large", f"The steps lead more than {MAX_DEPTH:,} hops away.")

    def _take(self, at: int, level: Level, seen: set[str], limit: int, after: str = "") -> dict[str, Trail]:
        step = self.steps[at]
        starts = level[at] | level[at + 1] if step.repeat else level[at]
        if not starts:
            return {}
        rows = follow(
            self.conn, self.scope_id, starts, step, self.registry, self.moment, limit=limit, after=after
        )
        return {
            row.far: starts[row.near].extend(row.edge_row, row.far) for row in rows if row.far not in seen
        }
