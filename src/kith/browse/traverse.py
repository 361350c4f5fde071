"""Following a route of steps from a record, nearest first."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from sqlalchemy import Connection

from kith.browse import adjacency, paths, records, refs
from kith.browse.moment import Moment
from kith.browse.paths import Trail
from kith.db import paging
from kith.db.engine import snapshot
from kith.domain.registry import Registry
from kith.errors import Invalid
from kith.runtime import Caller, Runtime
from kith.schemas.base import Page
from kith.schemas.graph import Path, Step, Traverse

MAX_VISITS = 200_000
MAX_DEPTH = 5_000
# Hops, and a record's id.
_PLACE = r"[0-9]{1,9}:[^\0]*"

# The records reached, by the number of steps that were taken to reach them.
Level = list[dict[str, Trail]]


def traverse(rt: Runtime, caller: Caller, request: Traverse) -> Page[Path]:
    moment = Moment(request.as_of, request.known_at)
    hops, last_id = (paging.after(request.cursor, _PLACE) or "0:").split(":", 1)
    with snapshot(rt.engine) as conn:
        registry = rt.registry(conn, caller)
        walk = Walk(conn, caller.scope_id, request.steps, registry, moment)
        start = refs.find(conn, caller.scope_id, request.from_, registry, moment)
        found = list(walk.ends(start, limit=request.limit + 1, after=(int(hops), last_id)))
        fitting = max(1, paths.MAX_PAGE_EDGES // found[-1].hops) if found else 1
        page, cursor = paging.cut(
            found, min(request.limit, fitting), lambda end: f"{end.hops}:{end.record_id}"
        )
        ends = records.load(conn, caller.scope_id, [end.record_id for end in page], moment)
        return Page(items=paths.load(conn, caller.scope_id, page, ends, moment), next_cursor=cursor)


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
        rows = adjacency.follow(
            self.conn, self.scope_id, starts, step, self.registry, self.moment, limit=limit, after=after
        )
        return {
            row.far: starts[row.near].extend(row.edge_row, row.far) for row in rows if row.far not in seen
        }
