"""Gives columns their types, and settles how the file spells numbers and dates."""

from collections import Counter
from typing import TypeVar

from kith.errors import Invalid
from kith.imports import headers
from kith.imports.survey import Column, Survey
from kith.schemas.imports import CellType, Mapping

T = TypeVar("T")

_SETTLED_BY = {"number": '`decimal` ("." or ",")', "date": '`dateOrder` ("dmy" or "mdy")'}


def settle(mapping: Mapping, survey: Survey) -> list[str]:
    """Completes the mapping, and gives warnings. Refuses a file where a value that must be typed is in doubt."""
    guessed = {column for column, one in mapping.properties.items() if one.type is None}
    for column in guessed:
        mapping.properties[column].type = _likely(column, survey.columns[column])
    types: dict[str, CellType | None] = {column: one.type for column, one in mapping.properties.items()}
    types |= {column: "date" for column in (mapping.valid_from, mapping.valid_to) if column}
    numbers, dates = ([survey.columns[one] for one in types if types[one] == kind] for kind in _SETTLED_BY)
    mapping.decimal = mapping.decimal or _agreed([column.marks for column in numbers])
    mapping.date_order = mapping.date_order or _agreed([column.orders for column in dates])
    warnings = []
    for column, kind in types.items():
        row = survey.columns[column].doubts.get(kind or "text")
        if kind is None or row is None or (mapping.decimal if kind == "number" else mapping.date_order):
            continue
        doubt = f"The {kind} in row {row}, column {column!r} can be read in two ways."
        fix = f"Give {_SETTLED_BY[kind]} in the mapping."
        # Where the comma is the decimal mark, spreadsheets separate cells with something else.
        if kind == "number" and survey.table.delimiter in (",", None):
            warnings.append(f"{doubt} The point is taken as the decimal mark. If it is not: {fix}")
        elif column in guessed:
            mapping.properties[column].type = None
            warnings.append(f"{doubt} The column is kept as it is written. {fix}")
        else:
            raise Invalid(f"ambiguous_{kind}", f"{doubt} {fix}", row=row, column=column)
    return warnings


def _likely(header: str, column: Column) -> CellType | None:
    if column.nested or not column.filled:
        return None
    kind = column.likely_type
    return "text" if kind == "number" and headers.LABEL.search(headers.property_name(header)) else kind


def _agreed(evidence: list[Counter[T]]) -> T | None:
    """The way that most of the cells that show one are written in, if it is a clear majority."""
    total = sum(evidence, Counter[T]())
    return next((way for way, count in total.most_common(1) if count > 0.75 * total.total()), None)
