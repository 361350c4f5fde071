"""Tells CSV, TSV, XLSX and JSON Lines apart, and reads each as a table."""

import re
import sqlite3
from collections.abc import Iterator
from itertools import islice
from typing import IO

from kith.errors import TooLarge
from kith.imports.tables import Line, Table, below_header, find_header, top_rows, unreadable
from kith.imports.text_files import decoded, likely_encoding, objects, separated
from kith.schemas.imports import MAX_IMPORT_BYTES, Mapping

_DELIMITERS = ",;\t|"
_SAMPLE_CHARACTERS = 10_000


def read(file: IO[bytes], given: Mapping, disk: sqlite3.Connection) -> Table:
    """`disk` takes what must be looked up and may not fit in memory."""
    start = file.read(8)
    file.seek(0)
    if start.startswith(b"PK\x03\x04"):
        return _workbook(file, given, disk)
    if start.startswith(b"\xd0\xcf\x11\xe0"):
        raise unreadable("This is an old or a locked Excel file. Save it as XLSX or CSV, with no password.")
    return _text(file, given)


def _text(file: IO[bytes], given: Mapping) -> Table:
    encoding, warnings = given.encoding or likely_encoding(file), []
    if not (given.encoding or encoding.lower().startswith("utf")):
        warnings.append(
            f"The file is read as {encoding}. If letters look wrong, give `encoding` in the mapping."
        )
    top = [line[:_SAMPLE_CHARACTERS] for line in islice(decoded(file, encoding), top_rows(given))]
    first = next((line.strip() for line in top if line.strip()), "")
    if re.match(r"\[\s*(\{|$)", first):
        raise unreadable("This is a JSON array. Write it as JSON Lines: one object on each line.")
    if first.startswith("{"):
        headers: list[str] = []
        return Table(headers, _bounded(objects(decoded(file, encoding), headers)), warnings)
    delimiter = given.delimiter or max(_DELIMITERS, key=lambda one: _fit(top, one, given))
    return Table(
        *below_header(lambda: separated(decoded(file, encoding), delimiter), given), warnings, delimiter
    )


def _fit(top: list[str], delimiter: str, given: Mapping) -> tuple[int, int]:
    """How well a delimiter does: the headers that it reveals, and then the cells."""
    header = find_header(separated(top, delimiter, strict=False), given)
    return (header.known, header.filled) if header else (0, 0)


def _workbook(file: IO[bytes], given: Mapping, disk: sqlite3.Connection) -> Table:
    # openpyxl takes a tenth of a second to import, and few servers ever need it.
    from kith.imports.workbooks import Workbook

    book = Workbook(file, disk)
    found = {
        sheet: header
        for sheet, title in book.sheets.items()
        if given.sheet in (None, title) and (header := find_header(book.lines(sheet), given))
    }
    if not found:
        titles = ", ".join(book.sheets.values())[:2000]
        raise unreadable(f"The sheet is empty or does not exist. The workbook has: {titles}.")
    chosen, warnings = max(found, key=lambda sheet: min(found[sheet].known, 2)), []
    if len(found) > 1:
        title = book.sheets[chosen][:100]
        warnings.append(f"Only the sheet {title!r} is read. `sheet` in the mapping picks another.")
    return Table(*below_header(lambda: _bounded(book.lines(chosen)), given), warnings)


def _bounded(lines: Iterator[Line]) -> Iterator[Line]:
    """For the formats that write a repeated text once, and a run of blank cells not at all."""
    size = 0
    for line in lines:
        size += len(line.cells) + sum(len(cell) for cell in filter(None, line.cells) if isinstance(cell, str))
        if size > MAX_IMPORT_BYTES:
            raise TooLarge(
                "import_too_large",
                f"Written as CSV, an import may be at most {MAX_IMPORT_BYTES >> 20} MB. Split the file.",
            )
        yield line
