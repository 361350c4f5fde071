"""Follows a route of steps from a record, and loads the paths that were found as replies."""

from collections.abc import Mapping, Sequence

from sqlalchemy import Connection

from kith.db import paging
from kith.db.engine import snapshot
from kith.records import edges, records, refs
from kith.records.moment import Moment
from kith.records.related import Trail, Traversal
from kith.runtime import Caller, Runtime
from kith.schemas.base import Page
from kith.schemas.graph import Path, Traverse
from kith.schemas.records import Record

# Every item repeats its whole path, so a page of long paths ends early.
MAX_PAGE_EDGES = 10_000
# The hops and the record id of a page's last path.
_CURSOR = r"[0-9]{1,9}:[^\0]*"


def load(
    conn: Connection, scope_id: int, trails: Sequence[Trail], ends: Mapping[str, Record], moment: Moment
) -> list[Path]:
    rows = [trail.edge_rows() for trail in trails]
    steps = edges.load(conn, scope_id, {row for path in rows for row in path}, moment)
    return [
        Path(record=ends[trail.record_id], hops=trail.hops, path=[steps[row] for row in path])
        for trail, path in zip(trails, rows, strict=True)
    ]


def traverse(rt: Runtime, caller: Caller, request: Traverse) -> Page[Path]:
    moment = Moment(request.as_of, request.known_at)
    hops, last_id = (paging.after(request.cursor, _CURSOR) or "0:").split(":", 1)
    with snapshot(rt.engine) as conn:
        registry = rt.registry(conn, caller)
        traversal = Traversal(conn, caller.scope_id, request.steps, registry, moment)
        start = refs.find(conn, caller.scope_id, request.from_, registry, moment)
        found = list(traversal.ends(start, limit=request.limit + 1, after=(int(hops), last_id)))
        fitting = max(1, MAX_PAGE_EDGES // found[-1].hops) if found else 1
        page, cursor = paging.cut(
            found, min(request.limit, fitting), lambda end: f"{end.hops}:{end.record_id}"
        )
        ends = records.load(conn, caller.scope_id, [end.record_id for end in page], moment)
        return Page(items=load(conn, caller.scope_id, page, ends, moment), next_cursor=cursor)
