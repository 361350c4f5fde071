"""Settles the type of each column of a mapping, and how the file writes dates and numbers."""

from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar, get_args

from pydantic.alias_generators import to_camel

from kith.errors import Invalid
from kith.imports import headers
from kith.imports.spellings import as_date, property_name
from kith.imports.survey import ColumnStats, Survey
from kith.schemas.imports import CellType, DateOrder, Mapping

T = TypeVar("T")
_SETTLED_BY = {"number": '`decimal` ("." or ",")', "date": '`dateOrder` ("dmy" or "mdy")'}


def settle(mapping: Mapping, given: Mapping, survey: Survey, declared: set[str]) -> list[str]:
    """Completes the mapping, and gives warnings. Refuses a file where a value that must be typed is in doubt."""
    for column, mapped in mapping.properties.items():
        mapped.type = mapped.type or _likely_cell_type(column, survey.columns[column])
    warnings = _drop_times(mapping, given, survey, "holds no dates", _holds_no_dates)
    types: dict[str, CellType | None] = {column: mapped.type for column, mapped in mapping.properties.items()}
    types |= dict.fromkeys(_time_columns(mapping), "date")
    warnings += _settle_spellings(mapping, given, survey, types)
    if not mapping.date_order:
        doubt = f"needs {_SETTLED_BY['date']} in the mapping"
        warnings += _drop_times(mapping, given, survey, doubt, lambda column: "date" in column.doubts)
    strict = set(_time_columns(mapping))
    strict |= {column for column, mapped in given.properties.items() if mapped.type}
    strict |= {column for column, mapped in mapping.properties.items() if mapped.name in declared}
    return warnings + _settle_doubts(mapping, survey, types, strict)


def _time_columns(mapping: Mapping) -> list[str]:
    return list(filter(None, (mapping.valid_from, mapping.valid_to, mapping.modified_at, mapping.timestamp)))


def _settle_spellings(
    mapping: Mapping, given: Mapping, survey: Survey, types: dict[str, CellType | None]
) -> list[str]:
    """Takes the decimal mark and the date order from the cells, unless the caller or the source has set them."""
    mark = _majority([survey.columns[name].marks for name in types if types[name] == "number"])
    order = _majority([survey.columns[name].orders for name in types if types[name] == "date"])
    warnings = [
        f"Earlier files of this source wrote a {kind} in another way, and this one is read as they were. "
        f"To change that, give {_SETTLED_BY[kind]} in the mapping."
        for kind, kept, seen, chosen in (
            ("number", mapping.decimal, mark, given.decimal),
            ("date", mapping.date_order, order, given.date_order),
        )
        if kept and seen and kept != seen and not chosen
    ]
    mapping.decimal, mapping.date_order = mapping.decimal or mark, mapping.date_order or order
    return warnings


def _settle_doubts(
    mapping: Mapping, survey: Survey, types: dict[str, CellType | None], strict: set[str]
) -> list[str]:
    """A column that can still be read in two ways stays text. If it is `strict`, the file is refused."""
    warnings = []
    for column, cell_type in types.items():
        row = survey.columns[column].doubts.get(cell_type or "text")
        if not (cell_type and row) or (mapping.decimal if cell_type == "number" else mapping.date_order):
            continue
        doubt = f"The {cell_type} in row {row}, column {column!r} can be read in two ways."
        fix = f"Give {_SETTLED_BY[cell_type]} in the mapping."
        # Where the comma is the decimal mark, spreadsheets separate cells with something else.
        if cell_type == "number" and survey.table.delimiter in (",", None):
            warnings.append(f"{doubt} The point is taken as the decimal mark. If it is not: {fix}")
        elif column in strict:
            raise Invalid(f"ambiguous_{cell_type}", f"{doubt} {fix}", row=row, column=column)
        elif column in mapping.properties:
            mapping.properties[column].type = None
            warnings.append(f"{doubt} The column is kept as it is written. {fix}")
    return warnings


def _drop_times(
    mapping: Mapping, given: Mapping, survey: Survey, why: str, unfit: Callable[[ColumnStats], bool]
) -> list[str]:
    """Unsets the times that the caller did not give, where their columns are unfit."""
    warnings = []
    for role in ("modified_at", "timestamp"):
        if (column := getattr(mapping, role)) and not getattr(given, role) and unfit(survey.columns[column]):
            setattr(mapping, role, None)
            warnings.append(f"The column {column!r} {why}, so it is not taken as `{to_camel(role)}`.")
    return warnings


def _holds_no_dates(column: ColumnStats) -> bool:
    """JSON's numbers leave no examples, and may be epoch times."""
    if column.nested or column.kinds["boolean"]:
        return True
    return 2 * sum(map(_is_date, column.examples)) < len(column.examples)


def _is_date(cell: str) -> bool:
    for order in get_args(DateOrder):
        with suppress(ValueError):
            return bool(as_date(cell, order))
    return False


def _likely_cell_type(header: str, column: ColumnStats) -> CellType | None:
    if column.nested or not column.filled:
        return None
    kind = column.likely_type
    return "text" if kind == "number" and headers.LABEL.search(property_name(header)) else kind


def _majority(evidence: list[Counter[T]]) -> T | None:
    """The spelling that a clear majority of the unambiguous cells use."""
    total = sum(evidence, Counter[T]())
    return next((way for way, count in total.most_common(1) if count > 0.75 * total.total()), None)
