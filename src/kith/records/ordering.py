"""The order of a search's matches, and the place in it at which a page starts."""

from collections.abc import Sequence
from typing import Annotated, NamedTuple

from pydantic import Field, TypeAdapter

from kith.db import paging
from kith.db.comparable import number_of, prefix_of, time_of
from kith.errors import Invalid
from kith.records.conditions import Conditions
from kith.schemas.search import Order

_PLACE = TypeAdapter(list[Annotated[str, Field(pattern=r"^[^\x00]*$")] | None])
_NUMBER = TypeAdapter[str | None](Annotated[str, Field(pattern=r"^-?[0-9]+(\.[0-9]+)?$")] | None)


class SortKey(NamedTuple):
    column: str
    sql: str
    sql_type: str
    descending: bool


def keys(sort: Sequence[Order], conditions: Conditions) -> list[SortKey]:
    """Of record `r`, ending in its id. A property with no schema has its numbers first and then its texts."""
    found: list[SortKey] = []
    for order in sort:
        schema = conditions.schema_of(order.property)
        number, text = (number_of("p.value"), "numeric"), (prefix_of("p.value"), "text")
        by_kind = {
            None: [number, text],
            "number": [number],
            "date": [(f"extract(epoch FROM {time_of('p.value')})", "numeric")],
        }
        for form, sql_type in by_kind.get(schema.value_type if schema else None, [text]):
            sql = f"(SELECT {form} FROM {conditions.value_of(order.property)})"
            found.append(SortKey(f"key_{len(found)}", sql, sql_type, order.direction == "desc"))
    return [*found, SortKey("id", "r.id", "text", False)]


def order_by(sort: Sequence[SortKey]) -> str:
    return ", ".join(f"{key.column} {'DESC' if key.descending else 'ASC'} NULLS LAST" for key in sort)


def place(sort: Sequence[SortKey]) -> str:
    """SQL for what a cursor holds. It has the keys themselves, so it outlives a change to its record."""
    return f"CAST(json_build_array({', '.join(f'CAST({key.column} AS text)' for key in sort)}) AS text)"


def after(sort: Sequence[SortKey], cursor: str | None, conditions: Conditions) -> str:
    if not cursor:
        return "TRUE"
    try:
        *earlier, (_, last_id) = zip(sort, _PLACE.validate_json(paging.after(cursor)), strict=True)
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
