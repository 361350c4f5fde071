"""Follows a route of steps from a record, and loads the paths that were found as replies."""

from collections.abc import Mapping, Sequence

from kith.db import paging
from kith.records import edges, records
from kith.records.reader import ScopeReader, read_scope
from kith.records.related import Trail, Traversal
from kith.runtime import Caller, Runtime
from kith.schemas.base import Page
from kith.schemas.graph import Path, Traverse
from kith.schemas.records import Record

# Every item repeats its whole path, so a page of long paths ends early.
MAX_PAGE_EDGES = 10_000
# The hops and the record id of a page's last path.
_CURSOR = r"[0-9]{1,9}:[^\0]*"


def load(reader: ScopeReader, trails: Sequence[Trail], ends: Mapping[str, Record]) -> list[Path]:
    rows = [trail.edge_rows() for trail in trails]
    steps = edges.load(reader.conn, reader.scope_id, {row for path in rows for row in path}, reader.moment)
    return [
        Path(record=ends[trail.record_id], hops=trail.hops, path=[steps[row] for row in path])
        for trail, path in zip(trails, rows, strict=True)
    ]


def as_page(reader: ScopeReader, trails: Sequence[Trail], cursor: str | None) -> Page[Path]:
    ends = records.load(reader.conn, reader.scope_id, {trail.record_id for trail in trails}, reader.moment)
    return Page(items=load(reader, trails, ends), next_cursor=cursor)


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
