"""Finds records by their properties, their relations and what their text names."""

from collections.abc import Mapping, Sequence
from typing import Any

from sqlalchemy import Connection

from kith.db import paging
from kith.db.engine import snapshot
from kith.db.sql import fetch
from kith.domain.registry import Registry
from kith.errors import Invalid
from kith.records import mention_filter, ordering, records, refs
from kith.records.conditions import Conditions
from kith.records.moment import Moment
from kith.records.related import MAX_VISITS, Walk
from kith.runtime import Caller, Runtime
from kith.schemas.search import Matches, Search

_FIRST_PROBE = 256
_PROBE_GROWTH = 4
_CANDIDATES = """unnest(CAST(:candidates AS text[])) AS candidate,
    LATERAL (SELECT * FROM records WHERE scope_id = :scope AND id = candidate LIMIT 1) r"""


def search(rt: Runtime, caller: Caller, request: Search) -> Matches:
    moment = Moment(request.as_of, request.known_at)
    with snapshot(rt.engine) as conn:
        registry = rt.registry(conn, caller)
        conditions = Conditions(registry, request.type, moment)
        for condition in request.where:
            conditions.add(condition)
        sort = ordering.keys(request.sort, conditions)
        after = ordering.after(sort, request.cursor, conditions)
        tests = ["r.scope_id = :scope", moment.stands("r"), *conditions.tests]
        leads = conditions.leads()
        if request.is_stub is not None:
            tests.append(f"{moment.is_stub('r')} = :is_stub")
        if request.type:
            tests.append("r.type = :type")
            if leads:
                leads.append("SELECT id FROM records WHERE scope_id = :scope AND type = :type ORDER BY id")
        params = {"scope": caller.scope_id, "type": request.type, **conditions.params, **moment.params}
        candidates = _narrowest(
            conn, leads, params, _reached(conn, caller.scope_id, request, registry, moment)
        )
        (found,) = fetch(
            conn,
            f"""WITH matches AS {"MATERIALIZED" if request.sort else ""} (
                SELECT {", ".join(f"{key.sql} AS {key.column}" for key in sort)}
                FROM {"records r" if candidates is None else _CANDIDATES} WHERE {" AND ".join(tests)})
            SELECT {"(SELECT count(*) FROM matches)" if request.total else "NULL"} AS total, ARRAY(
                SELECT ARRAY[id, {ordering.place(sort)} COLLATE "C"] FROM (
                    SELECT * FROM matches WHERE {after} ORDER BY {ordering.order_by(sort)} LIMIT :limit) page
                ORDER BY {ordering.order_by(sort)}) AS page""",
            candidates=sorted(candidates or ()),
            is_stub=request.is_stub,
            limit=request.limit + 1,
            **params,
        )
        page, cursor = paging.cut(found.page, request.limit, lambda row: row[1])
        loaded = records.load(conn, caller.scope_id, [record_id for record_id, _ in page], moment)
    return Matches(items=[loaded[record_id] for record_id, _ in page], next_cursor=cursor, total=found.total)


def _reached(
    conn: Connection, scope_id: int, request: Search, registry: Registry, moment: Moment
) -> set[str] | None:
    """The records that `relatedTo` and `mentions` allow. None where the search has neither."""
    allowed = []
    for route in request.related_to:
        walk = Walk(conn, scope_id, route.steps, registry, moment)
        start = refs.find(conn, scope_id, route.from_, registry, moment)
        allowed.append({end.record_id for end in walk.ends(start, limit=MAX_VISITS + 1)})
        if len(allowed[-1]) > MAX_VISITS:
            raise Invalid("traversal_too_large", f"The steps reach more than {MAX_VISITS:,} records.")
    if request.mentions is not None:
        allowed.append(mention_filter.find(conn, scope_id, request.mentions, registry, moment))
    return set.intersection(*allowed) if allowed else None


def _narrowest(
    conn: Connection, leads: Sequence[str], params: Mapping[str, Any], reached: set[str] | None
) -> set[str] | None:
    """The records worth testing, or None for all.

    A generic plan cannot know which condition is the most selective. So each is read up to a cap, which
    grows until one of them ends: the work is a small multiple of the narrowest, whatever the scope's size.
    """
    probes = " UNION ALL ".join(
        f"(SELECT ARRAY(SELECT * FROM ({lead}) lead LIMIT :cap) AS ids OFFSET 0)" for lead in leads
    )
    cap = _FIRST_PROBE
    while leads and (reached is None or len(reached) > cap):
        if ended := fetch(
            conn, f"SELECT ids FROM ({probes}) probes WHERE cardinality(ids) < :cap", cap=cap, **params
        ):
            found = set.intersection(*(set(row.ids) for row in ended))
            return found if reached is None else found & reached
        cap *= _PROBE_GROWTH
    return reached
