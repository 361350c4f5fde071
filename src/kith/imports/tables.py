"""Finds the table among a file's lines: its header, its records, and the totals below them."""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import dropwhile, islice, takewhile
from typing import Any, NamedTuple

from kith.errors import Invalid, TooLarge
from kith.imports.amounts import decimal_marks
from kith.imports.headers import is_known
from kith.imports.spellings import as_text
from kith.schemas.imports import MAX_COLUMNS, Mapping

MAX_ROW_CHARACTERS = 4_000_000
MAX_HEADER_LENGTH = 200
FOOTER = "footer"
CUT_OFF = "The file ends in the middle of this row, so it was cut off. Send the whole file."
_TOO_WIDE = "It has more cells than the header. A delimiter may lack its quotes."
# A reader's mark on a last row that has no line end. Only the header tells whether it is whole.
UNENDED = "unended"

# The header is looked for among this many rows.
_TOP = 50
_FOOTER_ROWS = 20
_FOOTER_ROW_CHARACTERS = 20_000
_TOTAL = re.compile(r"(grand )?totals?( \(.*\))?:?", re.IGNORECASE)
_SUBTOTAL = re.compile(r"sub-?totals?( \(.*\))?:?", re.IGNORECASE)
_MEASURES = {"sum", "count", "avg", "average", "min", "max", "unique count", "record count"}
# A report marks the columns that it is sorted or grouped by.
_ARROWS = ("↑", "↓")


class FileLine(NamedTuple):
    number: int
    # A blank is "". None, or a place past the end, is a column that the row says nothing of.
    cells: list[Any]
    # Why it cannot be a record, or FOOTER.
    fault: str | None = None


class NamedCells(NamedTuple):
    """A record of a format that has no header row."""

    number: int
    cells: dict[str, Any]


class Header(NamedTuple):
    # How many of its cells are usual headers, or named by the mapping.
    known: int
    filled: int
    number: int


@dataclass
class Table:
    # A format that has no header row adds to them as it is read.
    headers: list[str]
    lines: Iterator[FileLine]
    warnings: list[str]
    delimiter: str | None = None
    # Whether a header with dots is a path, so that a blank `a` is also a blank `a.b`.
    nested: bool = False


def unreadable(detail: str) -> Invalid:
    return Invalid("unreadable_file", detail)


def check_width(columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise Invalid("too_many_columns", f"A file may have at most {MAX_COLUMNS:,} columns.")


def check_length(characters: int) -> None:
    if characters > MAX_ROW_CHARACTERS:
        raise TooLarge("row_too_large", f"A row may have at most {MAX_ROW_CHARACTERS:,} characters.")


def is_filled(cell: Any) -> bool:
    return cell is not None and cell != ""


def in_columns(records: Iterable[NamedCells | FileLine], headers: list[str]) -> Iterator[FileLine]:
    """Adds each new name to `headers`."""
    seen: set[str] = set()
    for record in records:
        if isinstance(record, FileLine):
            yield record
            continue
        headers += [name for name in record.cells if name not in seen]
        seen.update(record.cells)
        check_width(len(headers))
        yield FileLine(record.number, list(map(record.cells.get, headers)))


def top_rows(given: Mapping) -> int:
    return _TOP + (given.header_row or 0)


def find_header(lines: Iterable[FileLine], given: Mapping) -> Header | None:
    """Titles above the header are narrower than the table, and hold fewer of the usual words."""
    named = given.columns()

    def known(cell: Any) -> bool:
        return isinstance(cell, str) and (cell in named or is_known(_header_name(cell)))

    found = [
        Header(sum(map(known, line.cells)), _filled(line), line.number)
        for line in islice(lines, top_rows(given))
        if given.header_row in (None, line.number) and _filled(line)
    ]
    widest = max((header.filled for header in found), default=0)
    return max(found, key=lambda header: (header.known, header.filled * 2 > widest), default=None)


def below_header(
    read: Callable[[], Iterator[FileLine]], given: Mapping
) -> tuple[list[str], Iterator[FileLine]]:
    """`read` starts at the top each time, so that the rows there need not be kept."""
    if (found := find_header(read(), given)) is None:
        raise unreadable("The file has no header row: it is empty, or `headerRow` names an empty row.")
    lines = dropwhile(lambda line: line.number < found.number, read())
    header = next(lines)
    check_width(len(header.cells))
    names: dict[str, None] = {}
    for place, cell in enumerate(header.cells, 1):
        name = _header_name(cell) or f"Column {place}"
        while name in names:
            name = f"{name} ({place})"
        names[name] = None
    return list(names), _body(_ungrouped(lines, header), header)


def _header_name(cell: Any) -> str:
    text = "" if cell is None else as_text(cell)
    return " ".join(text.rstrip("".join(_ARROWS)).split())[:MAX_HEADER_LENGTH]


def _filled(line: FileLine) -> int:
    return len(line.cells) - line.cells.count(None) - line.cells.count("")


def _ungrouped(lines: Iterable[FileLine], header: FileLine) -> Iterator[FileLine]:
    """A grouped report names a group in its first row only, and ends it with rows of subtotals."""
    left = list(takewhile(lambda cell: cell == "" or str(cell).endswith(_ARROWS), header.cells))
    # A column without a header parts the groups from the records, where a sorted column has none beside it.
    groups = [place for place, cell in enumerate(left) if cell and "" in left[place:]]
    above: list[Any] = []
    in_totals = False
    for line in lines:
        cells = line.cells
        place, label = _first_filled(cells)
        closes = (
            _SUBTOTAL.fullmatch(label)
            or (in_totals and label.lower() in _MEASURES)
            or (label.endswith(" Total") and above[place : place + 1] == [label.removesuffix(" Total")])
        )
        in_totals = bool(closes or _TOTAL.fullmatch(label)) and _are_figures(cells[place + 1 :])
        if closes and in_totals:
            line = line._replace(fault=FOOTER)
        elif label and not in_totals and len(cells) > len(left):
            for group in groups[: bisect_left(groups, min(place, len(above)))]:
                cells[group] = above[group]
            above = cells
        yield line


def _first_filled(cells: list[Any]) -> tuple[int, str]:
    for place, cell in enumerate(cells):
        if is_filled(cell):
            return place, str(cell)
    return 0, ""


def _body(lines: Iterable[FileLine], header: FileLine) -> Iterator[FileLine]:
    """Reports end in totals and small print. Such lines are held back, and are the footer if no record follows."""
    width, after_gap = len(header.cells), False
    named = [place for place, cell in enumerate(header.cells) if is_filled(cell)]
    held: list[FileLine] = []
    for line in lines:
        cells = line.cells
        if line.fault != CUT_OFF and (not _filled(line) or cells == header.cells):
            after_gap = True
            continue
        if line.fault == UNENDED:
            line = line._replace(fault=CUT_OFF if len(cells) <= named[-1] else None)
        if len(cells) > width:
            fault = _TOO_WIDE if any(map(is_filled, cells[width:])) else line.fault
            line = FileLine(line.number, cells[:width], fault)
        held.append(line)
        small_print = after_gap and len(cells) == named[0] + 1 and _filled(line) == 1 and width > 2
        closing = small_print or line.fault == FOOTER or _is_total(cells[named[0] :])
        after_gap = closing and len(str(cells)) < _FOOTER_ROW_CHARACTERS
        if not after_gap or len(held) > _FOOTER_ROWS:
            yield from held
            held = []
    yield from (line._replace(fault=FOOTER) for line in held)


def _is_total(cells: list[Any]) -> bool:
    return bool(cells and _TOTAL.fullmatch(str(cells[0]))) and _are_figures(cells[1:])


def _are_figures(cells: list[Any]) -> bool:
    texts = (str(cell) for cell in cells if is_filled(cell))
    return all(
        not any(map(str.isalpha, text)) or text.lower() in _MEASURES or decimal_marks(text) for text in texts
    )
