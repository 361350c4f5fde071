"""Reads CSV, TSV, XLSX and JSON Lines as headers and a stream of rows."""

import csv
import io
import re
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from itertools import chain, islice
from typing import IO, Any, NamedTuple
from xml.etree.ElementTree import ParseError

import chardet
import orjson

from kith.errors import Invalid, TooLarge
from kith.schemas.base import MAX_BODY_BYTES, MAX_TEXT
from kith.schemas.imports import MAX_COLUMNS, MAX_IMPORT_BYTES, Mapping
from kith.transfer.imports.headers import is_known
from kith.transfer.imports.spellings import EMPTY, as_text

csv.field_size_limit(MAX_TEXT)

_DELIMITERS = ",;\t|"
# The header is looked for among this many rows.
_TOP = 50
_SAMPLE_BYTES = 64 * 1024
# A few accented names are too little to tell code pages apart, so only the commonest is a candidate.
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
_MAX_DEPTH = 32
_LONGEST_FOOTER = 20
_TOTAL = re.compile(r"(grand )?totals?( \(.*\))?:?", re.IGNORECASE)
_UNREADABLE_WORKBOOK = (
    zipfile.BadZipFile,
    zlib.error,
    ParseError,
    LookupError,
    ValueError,
    TypeError,
    OSError,
)

FOOTER = "footer"


class Line(NamedTuple):
    number: int
    # None stands for a blank cell.
    cells: list[Any]
    # Why it cannot be a record, or FOOTER.
    fault: str | None = None


@dataclass
class Table:
    # JSON Lines add to them as they are read.
    headers: list[str]
    lines: Iterator[Line]
    warnings: list[str]
    delimiter: str | None = None


def read(file: IO[bytes], given: Mapping) -> Table:
    warnings: list[str] = []
    start = file.read(8)
    file.seek(0)
    if start.startswith(b"PK\x03\x04"):
        return Table(*_below_header(_workbook(file, given, warnings), given), warnings)
    if start.startswith(b"\xd0\xcf\x11\xe0"):
        raise _unreadable("This is an old or a locked Excel file. Save it as XLSX or CSV, with no password.")
    lines = _text(file, given.encoding, warnings)
    top = list(islice(lines, _TOP + (given.header_row or 0)))
    first = next((line.strip() for line in top if line.strip()), "")
    if re.match(r"\[\s*(\{|$)", first):
        raise _unreadable("This is a JSON array. Write it as JSON Lines: one object on each line.")
    if first.startswith("{"):
        headers: list[str] = []
        return Table(headers, _objects(chain(top, lines), headers), warnings)
    delimiter = given.delimiter or max(_DELIMITERS, key=lambda one: _fit(top, one, given))
    return Table(*_below_header(_separated(chain(top, lines), delimiter), given), warnings, delimiter)


def _unreadable(detail: str) -> Invalid:
    return Invalid("unreadable_file", detail)


def _text(file: IO[bytes], encoding: str | None, warnings: list[str]) -> Iterator[str]:
    if encoding is None:
        # A stretch of plain ASCII says nothing about the rest.
        blocks = iter(lambda: file.read(_SAMPLE_BYTES) + file.readline(_SAMPLE_BYTES), b"")
        sample = next((block for block in blocks if not block.isascii() or b"\0" in block), None)
        encoding = chardet.detect(sample, include_encodings=_ENCODINGS)["encoding"] if sample else "utf-8"
        if encoding and not encoding.lower().startswith("utf"):
            warnings.append(
                f"The file is read as {encoding}. If letters look wrong, give `encoding` in the mapping."
            )
        file.seek(0)
    if encoding is None:
        raise _unreadable(
            "This is not CSV, TSV, XLSX or JSON Lines. If it is, give `encoding` in the mapping."
        )
    try:
        text = io.TextIOWrapper(file, encoding, newline="")
        while line := text.readline(MAX_BODY_BYTES):
            if len(line) == MAX_BODY_BYTES:
                raise TooLarge("row_too_large", f"A row may be at most {MAX_BODY_BYTES >> 20} MB.")
            yield line.replace("\0", "").removeprefix("\ufeff")
        text.detach()
    except (UnicodeError, LookupError):
        raise _unreadable(
            f"The file cannot be read as {encoding}. Give its `encoding` in the mapping."
        ) from None


def _separated(lines: Iterable[str], delimiter: str, *, strict: bool = True) -> Iterator[Line]:
    number = 0
    try:
        rows = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)
        for number, cells in enumerate(rows, 1):
            yield Line(number, [None if (text := cell.strip()) in EMPTY else text for cell in cells])
    except csv.Error as error:
        raise _unreadable(
            f"Row {number + 1} cannot be read ({error}). Look for a quote that is not closed or not doubled, "
            f"or a cell of more than {MAX_TEXT:,} characters."
        ) from None


def _fit(top: list[str], delimiter: str, given: Mapping) -> tuple[int, int]:
    """How well a delimiter does: the headers that it reveals, and then the cells."""
    lines = list(_separated((line[:10_000] for line in top), delimiter, strict=False))
    header = _header(lines, given)
    return (_known(header, given), _filled(header)) if header else (0, 0)


def _filled(line: Line) -> int:
    return len(line.cells) - line.cells.count(None)


def _known(line: Line, given: Mapping) -> int:
    named = given.columns()
    return sum(isinstance(cell, str) and (cell in named or is_known(cell[:200])) for cell in line.cells)


def _header(top: list[Line], given: Mapping) -> Line | None:
    """Titles above the header are narrower than the table, and hold fewer of the usual words."""
    if given.header_row:
        return next((line for line in top if line.number == given.header_row and _filled(line)), None)
    widest = max(map(_filled, top), default=0)
    filled = [line for line in top if _filled(line)]
    return max(filled, key=lambda line: (_known(line, given), _filled(line) * 2 > widest), default=None)


def _below_header(lines: Iterator[Line], given: Mapping) -> tuple[list[str], Iterator[Line]]:
    top = list(islice(lines, _TOP + (given.header_row or 0)))
    if (header := _header(top, given)) is None:
        raise _unreadable("The file has no header row: it is empty, or `headerRow` names an empty row.")
    _check_width(len(header.cells))
    names: dict[str, None] = {}
    for place, cell in enumerate(header.cells, 1):
        name = f"Column {place}" if cell is None else " ".join(as_text(cell).split())[:200]
        names[f"{name} ({place})" if name in names else name] = None
    return list(names), _body(chain(top[header.number :], lines), header)


def _check_width(columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise Invalid("too_many_columns", f"A file may have at most {MAX_COLUMNS:,} columns.")


def _body(lines: Iterable[Line], header: Line) -> Iterator[Line]:
    """Reports end in totals and small print, which is known for that only when no record follows."""
    width, after_gap = len(header.cells), False
    held: list[Line] = []
    for line in lines:
        cells = line.cells
        if not _filled(line) or cells == header.cells:
            after_gap = True
            continue
        total = _TOTAL.fullmatch(str(cells[0])) and not any(
            map(str.isalpha, str(cells[1:]).replace("None", ""))
        )
        small_print = after_gap and len(cells) == 1 and width > 2
        if any(cell is not None for cell in cells[width:]):
            line = line._replace(fault="It has more cells than the header. A delimiter may lack its quotes.")
        held.append(line._replace(cells=cells[:width]))
        after_gap = bool(total or small_print)
        if not after_gap or len(held) > _LONGEST_FOOTER:
            yield from held
            held = []
    yield from (line._replace(fault=FOOTER) for line in held)


def _workbook(file: IO[bytes], given: Mapping, warnings: list[str]) -> Iterator[Line]:
    # It takes a tenth of a second to import, and few servers ever need it.
    import openpyxl

    try:
        # The reader stops at the size that an entry declares, so this sum cannot be evaded.
        if sum(entry.file_size for entry in zipfile.ZipFile(file).infolist()) > MAX_IMPORT_BYTES:
            raise TooLarge(
                "import_too_large",
                f"A workbook may unpack to at most {MAX_IMPORT_BYTES >> 20} MB. Save it as CSV, which is smaller.",
            )
        sheets = openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets
        for sheet in sheets:
            # Some programs declare a wrong size.
            sheet.reset_dimensions()
        tops = {
            sheet: list(islice(_sheet(sheet), _TOP)) for sheet in sheets if given.sheet in (None, sheet.title)
        }
        found = {sheet: header for sheet, top in tops.items() if (header := _header(top, given))}
        if not found:
            titles = ", ".join(sheet.title for sheet in sheets)
            raise _unreadable(f"The sheet is empty or does not exist. The workbook has: {titles}.")
        chosen = max(found, key=lambda sheet: min(_known(found[sheet], given), 2))
        if len(found) > 1:
            warnings.append(f"Only the sheet {chosen.title!r} is read. `sheet` in the mapping picks another.")
        yield from _sheet(chosen)
    except _UNREADABLE_WORKBOOK:
        raise _unreadable("The file is a damaged workbook, or an archive of something else.") from None


def _sheet(sheet: Any) -> Iterator[Line]:
    for number, row in enumerate(sheet.iter_rows(), 1):
        cells = [_shown(cell) for cell in row]
        while cells and cells[-1] is None:
            cells.pop()
        yield Line(number, cells)


def _shown(cell: Any) -> Any:
    value = cell.value
    if isinstance(value, datetime) and value.time() == time():
        value = value.date()
    if isinstance(value, date | time | timedelta):
        return str(value)
    if type(value) is int and (abs(value) >= 2**63 or re.fullmatch("00+", cell.number_format or "")):
        # A postcode, whose leading zeros are only in its format.
        return str(value).zfill(cell.number_format.count("0"))
    return None if cell.data_type == "e" else _cleaned(value)


def _cleaned(value: Any, depth: int = 0) -> Any:
    if depth > _MAX_DEPTH:
        raise ValueError
    if isinstance(value, str):
        text = value.replace("\0", "").strip()
        return None if text in EMPTY and not depth else text
    if isinstance(value, list):
        return [_cleaned(item, depth + 1) for item in value]
    if isinstance(value, dict):
        return {key.replace("\0", ""): _cleaned(item, depth + 1) for key, item in value.items()}
    return value


def _objects(lines: Iterable[str], headers: list[str]) -> Iterator[Line]:
    places: dict[str, int] = {}
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            found = {
                key.replace("\0", "")[:200]: _cleaned(value) for key, value in orjson.loads(line).items()
            }
        except (ValueError, AttributeError):
            yield Line(number, [], f"It is not one JSON object, nested at most {_MAX_DEPTH} levels deep.")
            continue
        for key in found:
            if key not in places:
                places[key] = len(headers)
                headers.append(key)
                _check_width(len(headers))
        yield Line(number, [found.get(key) for key in headers])
