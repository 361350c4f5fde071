"""Tells the formats of a file apart, and reads each as a table."""

import codecs
import csv
import io
import re
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from itertools import islice
from tempfile import TemporaryFile
from typing import IO
from zipfile import ZipFile

import chardet

from kith.imports import archives, json_lines
from kith.imports.spellings import as_cell
from kith.imports.tables import (
    CUT_OFF,
    MAX_ROW_CHARACTERS,
    UNENDED,
    FileLine,
    Table,
    below_header,
    check_length,
    find_header,
    in_columns,
    top_rows,
    unreadable,
)
from kith.schemas.base import MAX_TEXT
from kith.schemas.imports import MAX_COLUMNS, MAX_IMPORT_BYTES, Mapping

_DELIMITERS = ",;\t|"
_LINE_ENDS = ("\n", "\r")
_SAMPLE_CHARACTERS = 10_000
# A few accented names are too little to tell code pages apart, so only the commonest is a candidate.
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
# Stands for the character that a file was cut off in. Unicode keeps it out of all texts.
_HALF_CHARACTER = "\uffff"
_OLD_EXCEL = b"\xd0\xcf\x11\xe0"


def _mark_cut(error: UnicodeError) -> tuple[str, int]:
    if isinstance(error, UnicodeDecodeError) and error.reason in ("unexpected end of data", "truncated data"):
        return _HALF_CHARACTER, error.end
    raise error


codecs.register_error("kith.mark_cut", _mark_cut)
csv.field_size_limit(MAX_TEXT)


def read(file: IO[bytes], given: Mapping, disk: sqlite3.Connection) -> Table:
    """`disk` takes what must be looked up and may not fit in memory."""
    with ExitStack() as cleanup:
        start = _start(file)
        if start.startswith(archives.GZIP):
            packed, file = file, cleanup.enter_context(TemporaryFile())
            archives.gunzip(packed, file)
        elif start == archives.ZIP and "_rels/.rels" not in (archive := archives.open_zip(file)).namelist():
            file = cleanup.enter_context(TemporaryFile())
            archives.unzip(archive, given.sheet, file)
        start = _start(file)
        if start == _OLD_EXCEL:
            raise unreadable(
                "This is an old or a locked Excel file. Save it as XLSX or CSV, with no password."
            )
        table = (
            _workbook(archives.open_zip(file), given, disk) if start == archives.ZIP else _text(file, given)
        )
        table.lines = _closing(table.lines, cleanup.pop_all())
        return table


def _start(file: IO[bytes]) -> bytes:
    file.seek(0)
    start = file.read(4)
    file.seek(0)
    return start


def _closing(lines: Iterator[FileLine], cleanup: ExitStack) -> Iterator[FileLine]:
    with cleanup:
        yield from lines


def _text(file: IO[bytes], given: Mapping) -> Table:
    encoding, warnings = _encoding(file, given)
    top = [line[:_SAMPLE_CHARACTERS] for line in islice(_decoded_lines(file, encoding), top_rows(given))]
    first = next((line.strip() for line in top if line.strip()), "")
    if re.match(r"\[\s*(\{|$)", first):
        raise unreadable("This is a JSON array. Write it as JSON Lines: one object on each line.")
    headers: list[str] = []
    if first.startswith("{"):
        records = json_lines.read(_decoded_lines(file, encoding))
        return Table(headers, _bounded(in_columns(records, headers)), warnings, nested=True)
    if first.upper() == "BEGIN:VCARD":
        # Like openpyxl below, vobject is slow to import, and few servers ever need it.
        from kith.imports import vcards

        cards = vcards.read(_decoded_lines(file, encoding))
        return Table(headers, _bounded(in_columns(cards, headers)), warnings)
    delimiter = given.delimiter or max(_DELIMITERS, key=lambda mark: _fit(top, mark, given))
    headers, lines = below_header(lambda: _csv_lines(_decoded_lines(file, encoding), delimiter), given)
    return Table(headers, lines, warnings, delimiter)


def _encoding(file: IO[bytes], given: Mapping) -> tuple[str, list[str]]:
    """With a warning if it is only a guess."""
    if given.encoding:
        return given.encoding, []
    found = chardet.detect(file.read(), include_encodings=_ENCODINGS, max_bytes=MAX_IMPORT_BYTES)["encoding"]
    if found is None:
        raise unreadable(
            "This is not CSV, TSV, XLSX, JSON Lines or vCard. If it is, give `encoding` in the mapping."
        )
    if found.lower().startswith(("utf", "ascii")):
        return found, []
    return found, [f"The file is read as {found}. If letters look wrong, give `encoding` in the mapping."]


def _fit(top: list[str], delimiter: str, given: Mapping) -> tuple[int, int]:
    """How well a delimiter does: the headers that it reveals, and then the cells."""
    header = find_header(_csv_lines(top, delimiter, strict=False), given)
    return (header.known, header.filled) if header else (0, 0)


def _workbook(archive: ZipFile, given: Mapping, disk: sqlite3.Connection) -> Table:
    # openpyxl takes a tenth of a second to import, and few servers ever need it.
    from kith.imports.workbooks import Workbook

    book = Workbook(archive, disk)
    found = {
        sheet: header
        for sheet in book.sheets
        if given.sheet in (None, sheet.title) and (header := find_header(book.lines(sheet), given))
    }
    if not found:
        titles = ", ".join(sheet.title for sheet in book.sheets)[:2000]
        raise unreadable(f"The sheet is empty or does not exist. The workbook has: {titles}.")
    chosen, warnings = max(found, key=lambda sheet: (not sheet.hidden, min(found[sheet].known, 2))), []
    if len(found) > 1:
        warnings.append(
            f"Only the sheet {chosen.title[:100]!r} is read. `sheet` in the mapping picks another."
        )
    headers, body = below_header(lambda: _bounded(book.lines(chosen)), given)

    def lines() -> Iterator[FileLine]:
        # A sheet leaves out the blanks at a row's end.
        yield from (
            line._replace(cells=line.cells + [""] * (len(headers) - len(line.cells))) for line in body
        )
        if row := book.uncalculated.get(chosen.path):
            warnings.append(
                f"A formula has no stored value, first in row {row}. Such cells change nothing. "
                "Open the workbook in a spreadsheet and save it, so that they are calculated."
            )

    return Table(headers, lines(), warnings)


def _bounded(lines: Iterator[FileLine]) -> Iterator[FileLine]:
    """Limits the size of a table, which may be far larger than its file in any format but CSV."""
    size = 0
    for line in lines:
        size += len(line.cells) + sum(len(cell) for cell in filter(None, line.cells) if isinstance(cell, str))
        if size > MAX_IMPORT_BYTES:
            raise archives.too_large(
                f"Written as CSV, an import may be at most {MAX_IMPORT_BYTES >> 20} MB. Split the file.",
            )
        yield line


def _decoded_lines(file: IO[bytes], encoding: str) -> Iterator[str]:
    """The file's lines of text, from its start."""
    file.seek(0)
    try:
        text = io.TextIOWrapper(file, encoding, "kith.mark_cut", newline="")
        try:
            while line := text.readline(MAX_ROW_CHARACTERS + 1):
                check_length(len(line))
                yield line.replace("\0", "").removeprefix("\ufeff")
        finally:
            # A wrapper closes its file when it is dropped.
            if not file.closed:
                text.detach()
    except (UnicodeError, LookupError):
        raise unreadable(
            f"The file cannot be read as {encoding}. Give its `encoding` in the mapping."
        ) from None


def _csv_lines(lines: Iterable[str], delimiter: str, *, strict: bool = True) -> Iterator[FileLine]:
    number = length = width = 0
    # Within quotes, a row goes on over many lines.
    written: list[str] = []
    at_end = False

    def counted() -> Iterator[str]:
        nonlocal length, at_end
        for line in lines:
            length += len(line)
            check_length(length)
            written.append(line)
            yield line
        at_end = True

    try:
        rows = csv.reader(counted(), delimiter=delimiter, skipinitialspace=True, strict=strict)
        for number, cells in enumerate(rows, 1):
            fault = None if written[-1].endswith(_LINE_ENDS) else UNENDED
            if written[-1].endswith(_HALF_CHARACTER):
                fault = CUT_OFF
            length, width = 0, len(cells)
            written.clear()
            # One cell past the limit shows that the row is too wide.
            cells[MAX_COLUMNS:] = filter(None, ["".join(cells[MAX_COLUMNS:]).strip()])
            yield FileLine(number, list(map(as_cell, cells)), fault)
    except csv.Error as error:
        # A stray quote also runs to the end of the file, but over lines that are whole rows.
        swallowed = written[1:] and all(line.count(delimiter) >= width - 1 for line in written[1:])
        if not at_end or swallowed or written[-1].endswith(_LINE_ENDS):
            raise unreadable(
                f"Row {number + 1} cannot be read ({error}). Look for a quote that is not closed or not "
                f"doubled, or a cell of more than {MAX_TEXT:,} characters."
            ) from None
        yield FileLine(number + 1, [], CUT_OFF)
