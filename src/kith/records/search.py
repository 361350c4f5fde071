"""Finds records by their properties, their relations and what their text names."""

from collections.abc import Sequence
from typing import Annotated, NamedTuple

from pydantic import Field, TypeAdapter

from kith.db import paging
from kith.errors import Invalid
from kith.records import records
from kith.records.properties import NAME, Parameters, Properties
from kith.records.reader import read_scope
from kith.records.selection import Selection
from kith.runtime import Caller, Runtime
from kith.schemas.search import Matches, Order, Search

_CURSOR = TypeAdapter(list[Annotated[str, Field(pattern=r"^[^\x00]*$")] | None])
_NUMBER = TypeAdapter[str | None](Annotated[str, Field(pattern=r"^-?[0-9]+(\.[0-9]+)?$")] | None)


class _SortKey(NamedTuple):
    column: str
    sql: str
    sql_type: str
    descending: bool


def search(rt: Runtime, caller: Caller, request: Search) -> Matches:
    with read_scope(rt, caller, request) as reader:
        selection = Selection(reader, request)
        sort = _sort_keys(request.sort, selection.properties)
        if selection.typed_text and not request.sort:
            rank = _SortKey(
                column="rank", sql=selection.typed_text.rank(), sql_type="numeric", descending=False
            )
            sort = [rank, *_sort_keys([Order(property=NAME)], selection.properties)]
        after = _after_cursor(sort, request.cursor, selection.params)
        (found,) = reader.fetch(
            f"""WITH matches AS {"MATERIALIZED" if len(sort) > 1 else ""} (
                SELECT {", ".join(f"{key.sql} AS {key.column}" for key in sort)}
                FROM {selection.table} WHERE {selection.test})
            SELECT {"(SELECT count(*) FROM matches)" if request.total else "NULL"} AS total, ARRAY(
                SELECT ARRAY[id, {_cursor(sort)} COLLATE "C"] FROM (
                    SELECT * FROM matches WHERE {after} ORDER BY {_order_by(sort)} LIMIT :limit) page
                ORDER BY {_order_by(sort)}) AS page""",
            limit=request.limit + 1,
            **selection.params,
        )
        page, cursor = paging.cut(found.page, request.limit, lambda row: row[1])
        loaded = records.load(
            reader.conn, reader.scope_id, [record_id for record_id, _ in page], reader.moment
        )
    return Matches(items=[loaded[record_id] for record_id, _ in page], next_cursor=cursor, total=found.total)


def _sort_keys(sort: Sequence[Order], properties: Properties) -> list[_SortKey]:
    """The last key is the record's id. A property with no schema sorts its numbers before its texts."""
    number, text = ("number", "numeric"), ("text", "text")
    forms = {None: [number, text], "number": [number], "date": [("date", "numeric")]}
    keys: list[_SortKey] = []
    for order in sort:
        for form, sql_type in forms.get(properties.type_of(order.property), [text]):
            sql, descending = properties.sort_key(order.property, form), order.direction == "desc"
            keys.append(
                _SortKey(column=f"key_{len(keys)}", sql=sql, sql_type=sql_type, descending=descending)
            )
    return [*keys, _SortKey(column="id", sql="r.id", sql_type="text", descending=False)]


def _order_by(sort: Sequence[_SortKey]) -> str:
    return ", ".join(f"{key.column} {'DESC' if key.descending else 'ASC'} NULLS LAST" for key in sort)


def _cursor(sort: Sequence[_SortKey]) -> str:
    """SQL for what a cursor holds. It has the sort keys' values, so it stays valid when its record changes."""
    return f"CAST(json_build_array({', '.join(f'CAST({key.column} AS text)' for key in sort)}) AS text)"


def _after_cursor(sort: Sequence[_SortKey], cursor: str | None, params: Parameters) -> str:
    if not cursor:
        return "TRUE"
    try:
        *earlier, (_, last_id) = zip(sort, _CURSOR.validate_json(paging.after(cursor)), strict=True)
        for key, value in earlier:
            if key.sql_type == "numeric":
                _NUMBER.validate_python(value)
    except ValueError:
        raise Invalid("invalid_cursor", "The cursor is not one that this search gave out.") from None
    later = f"id > {params.bind(last_id, 'text')}"
    for key, value in reversed(earlier):
        if value is None:
            later = f"({key.column} IS NULL AND {later})"
        else:
            given, sign = params.bind(value, key.sql_type), "<" if key.descending else ">"
            later = f"({key.column} IS NULL OR {key.column} {sign} {given} OR ({key.column} = {given} AND {later}))"
    return later
