"""Finds records by their properties, their relations and what their text names."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, NamedTuple

from pydantic import Field, TypeAdapter

from kith.db import paging
from kith.errors import Invalid
from kith.records import mentions, records
from kith.records.conditions import Conditions
from kith.records.reader import ScopeReader, read_scope
from kith.records.related import MAX_VISITS, Traversal
from kith.runtime import Caller, Runtime
from kith.schemas.search import Matches, Order, Search

_FIRST_PROBE = 256
_PROBE_GROWTH = 4
_CANDIDATES = """unnest(CAST(:candidates AS text[])) AS candidate,
    LATERAL (SELECT * FROM records WHERE scope_id = :scope AND id = candidate LIMIT 1) r"""
_CURSOR = TypeAdapter(list[Annotated[str, Field(pattern=r"^[^\x00]*$")] | None])
_NUMBER = TypeAdapter[str | None](Annotated[str, Field(pattern=r"^-?[0-9]+(\.[0-9]+)?$")] | None)


class SortKey(NamedTuple):
    column: str
    sql: str
    sql_type: str
    descending: bool


def search(rt: Runtime, caller: Caller, request: Search) -> Matches:
    with read_scope(rt, caller, request) as reader:
        moment = reader.moment
        conditions = Conditions("r", reader.registry, request.type, moment)
        for condition in request.where:
            conditions.add(condition)
        sort = _sort_keys(request.sort, conditions, "r")
        after = _after_cursor(sort, request.cursor, conditions)
        tests = ["r.scope_id = :scope", moment.stands("r"), *conditions.tests]
        scans = conditions.index_scans()
        if request.is_stub is not None:
            tests.append(f"{moment.is_stub('r')} = :is_stub")
        if request.type:
            tests.append("r.type = :type")
            if scans:
                scans.append("SELECT id FROM records WHERE scope_id = :scope AND type = :type ORDER BY id")
        params = {"type": request.type, **conditions.params}
        candidates = _candidates(reader, scans, params, _related(reader, request))
        (found,) = reader.fetch(
            f"""WITH matches AS {"MATERIALIZED" if request.sort else ""} (
                SELECT {", ".join(f"{key.sql} AS {key.column}" for key in sort)}
                FROM {"records r" if candidates is None else _CANDIDATES} WHERE {" AND ".join(tests)})
            SELECT {"(SELECT count(*) FROM matches)" if request.total else "NULL"} AS total, ARRAY(
                SELECT ARRAY[id, {_cursor(sort)} COLLATE "C"] FROM (
                    SELECT * FROM matches WHERE {after} ORDER BY {_order_by(sort)} LIMIT :limit) page
                ORDER BY {_order_by(sort)}) AS page""",
            candidates=sorted(candidates or ()),
            is_stub=request.is_stub,
            limit=request.limit + 1,
            **params,
        )
        page, cursor = paging.cut(found.page, request.limit, lambda row: row[1])
        loaded = records.load(reader.conn, reader.scope_id, [record_id for record_id, _ in page], moment)
    return Matches(items=[loaded[record_id] for record_id, _ in page], next_cursor=cursor, total=found.total)


def _related(reader: ScopeReader, request: Search) -> set[str] | None:
    """The records that `relatedTo` and `mentions` allow. None where the search has neither."""
    allowed = []
    for route in request.related_to:
        ends = Traversal(reader, route.steps).ends(reader.find(route.from_), limit=MAX_VISITS + 1)
        allowed.append({end.record_id for end in ends})
        if len(allowed[-1]) > MAX_VISITS:
            raise Invalid("traversal_too_large", f"The steps reach more than {MAX_VISITS:,} records.")
    if request.mentions is not None:
        allowed.append(mentions.owners(reader, request.mentions))
    return set.intersection(*allowed) if allowed else None


def _candidates(
    reader: ScopeReader, scans: Sequence[str], params: Mapping[str, Any], related: set[str] | None
) -> set[str] | None:
    """The records worth testing, or None for all.

    A generic plan cannot know which condition is the most selective. So each index scan is read up to a cap,
    which grows until one of them ends. The work is a small multiple of the shortest scan, in any size of scope.
    """
    probes = " UNION ALL ".join(
        f"(SELECT ARRAY(SELECT * FROM ({scan}) scan LIMIT :cap) AS ids OFFSET 0)" for scan in scans
    )
    sql = f"SELECT ids FROM ({probes}) probes WHERE cardinality(ids) < :cap"
    cap = _FIRST_PROBE
    while scans and (related is None or len(related) > cap):
        if ended := reader.fetch(sql, cap=cap, **params):
            found = set.intersection(*(set(row.ids) for row in ended))
            return found if related is None else found & related
        cap *= _PROBE_GROWTH
    return related


def _sort_keys(sort: Sequence[Order], conditions: Conditions, record: str) -> list[SortKey]:
    """The last key is the record's id. A property with no schema sorts its numbers before its texts."""
    number, text = ("number", "numeric"), ("text", "text")
    forms = {None: [number, text], "number": [number], "date": [("date", "numeric")]}
    keys: list[SortKey] = []
    for order in sort:
        schema = conditions.schema_of(order.property)
        for form, sql_type in forms.get(schema.value_type if schema else None, [text]):
            sql, descending = conditions.value_of(order.property, form), order.direction == "desc"
            keys.append(SortKey(column=f"key_{len(keys)}", sql=sql, sql_type=sql_type, descending=descending))
    return [*keys, SortKey(column="id", sql=f"{record}.id", sql_type="text", descending=False)]


def _order_by(sort: Sequence[SortKey]) -> str:
    return ", ".join(f"{key.column} {'DESC' if key.descending else 'ASC'} NULLS LAST" for key in sort)


def _cursor(sort: Sequence[SortKey]) -> str:
    """SQL for what a cursor holds. It has the sort keys' values, so it stays valid when its record changes."""
    return f"CAST(json_build_array({', '.join(f'CAST({key.column} AS text)' for key in sort)}) AS text)"


def _after_cursor(sort: Sequence[SortKey], cursor: str | None, conditions: Conditions) -> str:
    if not cursor:
        return "TRUE"
    try:
        *earlier, (_, last_id) = zip(sort, _CURSOR.validate_json(paging.after(cursor)), strict=True)
        for key, value in earlier:
            if key.sql_type == "numeric":
                _NUMBER.validate_python(value)
    except ValueError:
        raise Invalid("invalid_cursor", "The cursor is not one that this search gave out.") from None
    later = f"id > {conditions.bind(last_id, 'text')}"
    for key, value in reversed(earlier):
        if value is None:
            later = f"({key.column} IS NULL AND {later})"
        else:
            given, sign = conditions.bind(value, key.sql_type), "<" if key.descending else ">"
            later = f"({key.column} IS NULL OR {key.column} {sign} {given} OR ({key.column} = {given} AND {later}))"
    return later
