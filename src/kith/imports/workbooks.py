"""Reads the lines of an XLSX workbook with openpyxl's parsers.

They are given one row or string at a time. `load_workbook` would hold every string and style in memory,
and refuse a workbook over a flaw in its fonts or print settings.
"""

import math
import posixpath
import re
import sqlite3
from collections import defaultdict
from collections.abc import Iterator
from datetime import date, datetime, time, timedelta
from functools import lru_cache
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element
from zipfile import ZipFile

from openpyxl.styles.numbers import BUILTIN_FORMATS, is_date_format, is_timedelta_format
from openpyxl.utils.cell import coordinate_to_tuple
from openpyxl.utils.datetime import MAC_EPOCH, WINDOWS_EPOCH, from_excel
from openpyxl.worksheet._reader import FORMULA_TAG, INLINE_STRING, ROW_TAG, VALUE_TAG, WorkSheetParser
from openpyxl.xml.constants import SHEET_MAIN_NS

from kith.imports.amounts import currency_of
from kith.imports.archives import BLOCK_BYTES, refusing_damage, too_large, xml_items
from kith.imports.spellings import as_cell
from kith.imports.tables import FileLine, check_length, is_filled
from kith.schemas.imports import MAX_COLUMNS, MAX_IMPORT_BYTES

# Real workbooks unpack to about ten times their size. A small one may unpack to any multiple.
_MAX_INFLATION = 100
_SMALL_BYTES = 10 * 2**20
# Of the parts that are kept in memory: the lists of sheets, of links and of styles.
_MAX_LIST_BYTES = 20 * 2**20
_MAX_MERGES = 500_000
_LONGEST_FORMAT = 255
_MAX_ROW_NUMBER = 2**31
_RUN, _TEXT = f"{{{SHEET_MAIN_NS}}}r", f"{{{SHEET_MAIN_NS}}}t"
# How a workbook writes a control character, or an underscore that looks like the start of one.
_ESCAPE = re.compile(r"_x(00[01][0-9A-F]|005F)_")
_MERGE = re.compile(rb"""mergeCell ref=["']([A-Z]{1,3}\d{1,7}):[A-Z]{1,3}(\d{1,7})["']""")
# In a number format, "[$€-407]" is a currency with a locale, and "[$-407]" a locale alone.
_LOCALE = re.compile(r"\[\$([^\]-]*)[^\]]*\]")


class Sheet(NamedTuple):
    title: str
    path: str
    hidden: bool


def _text(string: Element) -> str:
    """Its runs joined, without their fonts and phonetic hints, which openpyxl is strict about."""
    runs = [string, *string.findall(_RUN)]
    return "".join(run.findtext(_TEXT) or "" for run in runs)


class _SharedStrings:
    """On disk, because a large workbook has millions."""

    def __init__(self, items: Iterator[Element], disk: sqlite3.Connection) -> None:
        self._disk = disk
        disk.execute("CREATE TABLE strings (number INTEGER PRIMARY KEY, text)")
        disk.executemany("INSERT INTO strings VALUES (?, ?)", enumerate(map(_text, items)))

    def __getitem__(self, number: int) -> Any:
        return self._disk.execute("SELECT text FROM strings WHERE number = ?", [number]).fetchall()[0][0]


class Workbook:
    def __init__(self, archive: ZipFile, disk: sqlite3.Connection) -> None:
        _check_size(archive)
        self._archive = archive
        self._epoch = WINDOWS_EPOCH
        self.sheets: list[Sheet] = []
        # By a sheet's path, the first row in which a formula has no stored value.
        self.uncalculated: dict[str, int] = {}
        with refusing_damage():
            book = dict(self._links("").values())["officeDocument"]
            links = self._links(book)
            self._read_sheets(book, links)
            parts = dict(links.values())
            self._formats = self._read_formats(parts["styles"]) if "styles" in parts else {}
            shared = parts.get("sharedStrings")
            self._strings = _SharedStrings(xml_items(archive, shared, ["sst"]) if shared else iter(()), disk)

    def lines(self, sheet: Sheet) -> Iterator[FileLine]:
        """A merged cell's value stands in each of its rows."""
        with refusing_damage():
            merges = self._merges(sheet)
            # By column: the last row of a merged cell, and its value.
            spans: dict[int, tuple[int, Any]] = {}
            last = 0
            for number, cells in self._rows(sheet):
                number = max(last + 1, min(number, _MAX_ROW_NUMBER))
                if number > last + 1:
                    # One blank line stands for a run of rows that the sheet leaves out.
                    yield FileLine(number - 1, [])
                last = number
                if any(map(is_filled, cells.values())):
                    spans = {column: span for column, span in spans.items() if span[0] >= number}
                    cells |= {column: value for column, (_, value) in spans.items()}
                spans |= {column: (end, cells[column]) for column, end in merges[number] if column in cells}
                del merges[number]
                yield FileLine(number, [cells.get(place + 1, "") for place in range(max(cells, default=0))])

    def _rows(self, sheet: Sheet) -> Iterator[tuple[int, dict[int, Any]]]:
        """Each row's number, and by column its cells that are not blank."""
        parser: Any = WorkSheetParser(sheet.path, self._strings, data_only=True, epoch=self._epoch)
        for row in xml_items(self._archive, sheet.path, ["sheetData"]):
            if row.tag != ROW_TAG:
                raise ValueError("expected a row")
            # The parser is given the cells one by one, so that a row stops at its limit.
            number, _ = parser.parse_row(Element(row.tag, {"r": row.attrib["r"]} if row.get("r") else {}))
            cells, length = {}, 0
            for element in row:
                if (inline := element.find(INLINE_STRING)) is not None:
                    element.remove(inline)
                cell = parser.parse_cell(element)
                if cell["data_type"] == "inlineStr":
                    cell["value"] = element.findtext(VALUE_TAG) if inline is None else _text(inline)
                if cell["value"] is None and _is_uncalculated(element):
                    self.uncalculated.setdefault(sheet.path, number)
                    value = None
                else:
                    value = self._value(cell)
                if value != "":
                    length += len(str(value))
                    check_length(length)
                    # One cell past the limit shows that the row is too wide.
                    cells[min(cell["column"], MAX_COLUMNS + 1)] = value
            yield number, cells

    def _merges(self, sheet: Sheet) -> defaultdict[int, list[tuple[int, int]]]:
        """By first row, the column and last row of each. They follow the rows, so they are searched for."""
        merges, count = defaultdict(list), 0
        with self._archive.open(sheet.path) as part:
            while block := part.read(BLOCK_BYTES):
                while not block.endswith(b">") and len(block) < BLOCK_BYTES + 100 and (more := part.read(1)):
                    block += more
                for start, end in _MERGE.findall(block):
                    row, column = coordinate_to_tuple(start.decode())
                    if int(end) > row:
                        merges[row].append((column, int(end)))
                        count += 1
                if count > _MAX_MERGES:
                    raise too_large(f"A sheet may have at most {_MAX_MERGES:,} merged cells.")
        return merges

    def _list(self, path: str, *parents: str) -> Iterator[Element]:
        if self._archive.getinfo(path).file_size > _MAX_LIST_BYTES:
            raise too_large(
                f"A workbook's list of sheets or styles may be at most {_MAX_LIST_BYTES >> 20} MB. "
                "Save the sheet as CSV."
            )
        return xml_items(self._archive, path, parents)

    def _links(self, path: str) -> dict[str, tuple[str, str]]:
        """The kind and the path of each part that this one refers to, by the link's id."""
        folder, name = posixpath.split(path)
        # Some programs write a part's path in another case.
        paths = {found.lower(): found for found in self._archive.namelist()}
        links = {}
        for link in self._list(posixpath.join(folder, "_rels", f"{name}.rels"), "Relationships"):
            target = posixpath.normpath(posixpath.join(folder, link.get("Target", "")))
            if found := paths.get(target.lstrip("/").lower()):
                links[link.attrib["Id"]] = (link.attrib["Type"].rpartition("/")[2], found)
        return links

    def _read_sheets(self, book: str, links: dict[str, tuple[str, str]]) -> None:
        sheets: dict[str, Sheet] = {}
        for item in self._list(book, "workbook"):
            if item.get("date1904") in ("1", "true"):
                self._epoch = MAC_EPOCH
            for sheet in item.iterfind("{*}sheet"):
                link = next((value for name, value in sheet.items() if name.endswith("}id")), "")
                kind, path = links.get(link, ("", ""))
                if kind == "worksheet":
                    hidden = sheet.get("state", "visible") != "visible"
                    sheets.setdefault(path, Sheet(sheet.attrib["name"], path, hidden))
        self.sheets = list(sheets.values())
        if not sheets:
            raise ValueError("another kind of document")

    def _read_formats(self, path: str) -> dict[int, str]:
        """The number format of each style that has one."""
        # The currency of a built-in format is that of whoever opens the file.
        codes = {number: code for number, code in BUILTIN_FORMATS.items() if "$" not in code}
        for item in self._list(path, "numFmts"):
            codes[int(item.attrib["numFmtId"])] = item.attrib["formatCode"][:_LONGEST_FORMAT]
        used = (int(item.get("numFmtId", 0)) for item in self._list(path, "cellXfs"))
        return {style: codes[number] for style, number in enumerate(used) if number and number in codes}

    def _value(self, cell: dict[str, Any]) -> Any:
        """None for an error, which says nothing of the value."""
        value = cell["value"]
        if cell["data_type"] == "e":
            return None
        if value is None or isinstance(value, str):
            return as_cell(_ESCAPE.sub(lambda code: chr(int(code[1], 16)), value)) if value else ""
        if isinstance(value, date | time | timedelta):
            return _moment(value)
        if isinstance(value, bool):
            return value
        return self._number(value, self._formats.get(cell["style_id"], ""))

    def _number(self, number: float, code: str) -> Any:
        if isinstance(number, float) and not math.isfinite(number):
            return None
        if _shows_time(code):
            try:
                return _moment(from_excel(number, self._epoch, is_timedelta_format(code)))
            except (OverflowError, ValueError):
                # No date is that far away, so the format is a mistake.
                return str(number)
        if currency := _currency(code):
            # Exactly three decimals would read as thousands.
            return f"{number:.{2 if round(number, 2) == number else 6}f} {currency}"
        if isinstance(number, int) and (abs(number) >= 2**63 or (code and re.fullmatch("00+", code))):
            # A long id, or a postcode whose leading zeros are only in its format.
            return str(number).zfill(code.count("0"))
        return number


def _check_size(archive: ZipFile) -> None:
    packed = sum(entry.compress_size for entry in archive.infolist())
    allowed = min(MAX_IMPORT_BYTES, max(_SMALL_BYTES, _MAX_INFLATION * packed))
    if sum(entry.file_size for entry in archive.infolist()) > allowed:
        raise too_large(
            f"A workbook may unpack to at most {MAX_IMPORT_BYTES >> 20} MB, and to {_MAX_INFLATION} times "
            "its size. Save the sheet as CSV."
        )


def _is_uncalculated(cell: Element) -> bool:
    """A formula whose result is an empty text has a stored value."""
    return cell.find(FORMULA_TAG) is not None and (cell.get("t") != "str" or cell.find(VALUE_TAG) is None)


_shows_time = lru_cache(256)(is_date_format)


@lru_cache(256)
def _currency(code: str) -> str | None:
    return currency_of(_LOCALE.sub(r" \1 ", code.partition(";")[0]))


def _moment(value: Any) -> str:
    return str(value.date() if isinstance(value, datetime) and value.time() == time() else value)
