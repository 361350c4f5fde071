"""Paths along edges: those that a route of steps leads to, and the shortest between two records."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from kith.db import paging
from kith.db.together import together
from kith.errors import Invalid
from kith.records import edges, records
from kith.records.reader import ScopeReader, read_scope
from kith.records.related import ENDS, MAX_DEPTH, MAX_VISITS, Arc, Trail, Traversal
from kith.runtime import Caller, Runtime
from kith.schemas.base import Page
from kith.schemas.graph import Between, Path, Traverse
from kith.schemas.records import Edge, Record

# Every item repeats its whole path, so a page of long paths ends early.
MAX_PAGE_EDGES = 10_000
# The hops and the record id of a page's last path.
_CURSOR = r"[0-9]{1,9}:[^\0]*"
_FIRST_CAP = 128
_CAP_GROWTH = 4
# Between two frontiers that form at most this many pairs, a direct edge is looked up pair by pair.
_MAX_PAIRS = 100


def edge_rows(trails: Sequence[Trail]) -> set[int]:
    return {row for trail in trails for row in trail.edge_rows()}


def as_path(trail: Trail, ends: Mapping[str, Record], steps: Mapping[int, Edge]) -> Path:
    return Path(record=ends[trail.record_id], hops=trail.hops, path=[steps[row] for row in trail.edge_rows()])


def as_page(reader: ScopeReader, trails: Sequence[Trail], cursor: str | None) -> Page[Path]:
    ends, steps = together(
        lambda: records.load(
            reader.conn, reader.scope_id, {trail.record_id for trail in trails}, reader.moment
        ),
        lambda: edges.load(reader.conn, reader.scope_id, edge_rows(trails), reader.moment),
    )
    return Page(items=[as_path(trail, ends, steps) for trail in trails], next_cursor=cursor)


def traverse(rt: Runtime, caller: Caller, request: Traverse) -> Page[Path]:
    hops, last_id = (paging.after(request.cursor, _CURSOR) or "0:").split(":", 1)
    with read_scope(rt, caller, request) as reader:
        traversal = Traversal(reader, request.steps)
        start = reader.find(request.from_)
        found = list(traversal.ends(start, limit=request.limit + 1, after=(int(hops), last_id)))
        fitting = max(1, MAX_PAGE_EDGES // found[-1].hops) if found else 1
        page, cursor = paging.cut(
            found, min(request.limit, fitting), lambda end: f"{end.hops}:{end.record_id}"
        )
        return as_page(reader, page, cursor)


def between(rt: Runtime, caller: Caller, request: Between) -> Page[Path]:
    first = int(paging.after(request.cursor, paging.NUMBER) or 0)
    with read_scope(rt, caller, request) as reader:
        start, end = _Side(reader.find(request.from_)), _Side(reader.find(request.to))
        meetings = _meet(reader, start, end, request.max_hops)
        total = sum(start.counts[middle] * end.counts[middle] for middle in meetings)
        size = min(request.limit, MAX_PAGE_EDGES // max(1, start.depth + end.depth))
        ranks, cursor = paging.cut(range(first, min(total, first + size + 1)), size, lambda n: str(n + 1))
        return as_page(reader, [_trail(start, end, meetings, rank) for rank in ranks], cursor)


@dataclass
class _Side:
    """A breadth-first search. Shortest paths can be too many to list, so it counts and numbers them."""

    origin: str
    depth: int = 0
    edges_read: int = 0
    # For each record, the edges that lead back a level and the records at their other end.
    back: dict[str, list[tuple[int, str]]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.frontier = [self.origin]
        self.counts = {self.origin: 1}

    def advance(self, arcs: Sequence[Arc]) -> None:
        level: dict[str, int] = {}
        for arc in sorted(arcs, key=lambda arc: arc.edge_row):
            if arc.far not in self.counts:
                level[arc.far] = level.get(arc.far, 0) + self.counts[arc.near]
                self.back.setdefault(arc.far, []).append((arc.edge_row, arc.near))
        self.counts |= level
        self.frontier = list(level)
        self.depth += 1
        self.edges_read += len(arcs)

    def way_back(self, record_id: str, rank: int) -> list[tuple[int, str]]:
        """Each edge of the path with this number, with the record that it leads to."""
        steps = []
        while record_id != self.origin:
            for step in self.back[record_id]:
                if rank < self.counts[step[1]]:
                    break
                rank -= self.counts[step[1]]
            steps.append(step)
            record_id = step[1]
        return steps


def _arcs(reader: ScopeReader, nears: list[str], limit: int, fars: list[str] | None = None) -> list[Arc]:
    """The edges at the records `nears`. With `fars`, only those that lead to one of them."""
    sides = " UNION ALL ".join(
        f"""(SELECT e.{far} AS far, e.id AS edge_row FROM edges e WHERE e.scope_id = :scope AND e.{near} = near
        {f"AND e.{far} = wanted" if fars else ""} AND {reader.moment.holds("e")})"""
        for near, far in ENDS.values()
    )
    sql = f"""SELECT near, far, edge_row FROM unnest(CAST(:nears AS text[])) AS near,
        {"unnest(CAST(:fars AS text[])) AS wanted," if fars else ""} LATERAL ({sides}) AS step LIMIT :limit"""
    return reader.fetch_as(Arc, sql, nears=nears, fars=fars, limit=limit)


def _meet(reader: ScopeReader, start: _Side, end: _Side, max_hops: int | None) -> list[str]:
    """The records at which the two searches first meet. Each shortest path passes exactly one of them."""
    while start.frontier and end.frontier:
        if met := set(start.frontier).intersection(end.frontier):
            return sorted(met)
        if start.depth + end.depth == max_hops:
            break
        if start.depth + end.depth == MAX_DEPTH:
            raise Invalid(
                "traversal_too_large", f"No path has up to {MAX_DEPTH:,} hops, and the search ends there."
            )
        _advance_cheaper(reader, start, end)
    return []


def _advance_cheaper(reader: ScopeReader, start: _Side, end: _Side) -> None:
    """Reads each side up to a growing cap, and advances the first that fits. That avoids hubs."""
    left = MAX_VISITS - start.edges_read - end.edges_read
    cap = _FIRST_CAP
    while True:
        for side in sorted((start, end), key=lambda side: len(side.frontier)):
            if len(arcs := _arcs(reader, side.frontier, min(cap, left) + 1)) <= min(cap, left):
                return side.advance(arcs)
        # Both sides have reached hubs. A direct edge between those would end the search cheaply.
        few = cap == _FIRST_CAP and len(start.frontier) * len(end.frontier) <= _MAX_PAIRS
        if few and (arcs := _arcs(reader, start.frontier, MAX_VISITS, end.frontier)):
            return start.advance(arcs)
        if cap >= left:
            raise Invalid(
                "traversal_too_large",
                f"No path has up to {start.depth + end.depth} hops, and looking further passes "
                f"more than {MAX_VISITS:,} edges.",
            )
        cap *= _CAP_GROWTH


def _trail(start: _Side, end: _Side, meetings: Sequence[str], rank: int) -> Trail:
    for middle in meetings:
        if rank < (through := start.counts[middle] * end.counts[middle]):
            break
        rank -= through
    before, after = divmod(rank, end.counts[middle])
    back = start.way_back(middle, before)
    reached = [middle, *(record_id for _, record_id in back)]
    forward = [(edge_row, record_id) for (edge_row, _), record_id in zip(back, reached, strict=False)][::-1]
    trail = Trail(start.origin)
    for edge_row, record_id in forward + end.way_back(middle, after):
        trail = trail.extend(edge_row, record_id)
    return trail
