"""A file's rows on disk, and what can only be known from all of them."""

import json
import re
import sqlite3
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain, groupby, islice
from operator import itemgetter
from typing import Any

import orjson

from kith.domain.identity.keys import is_filler
from kith.imports.amounts import decimal_marks
from kith.imports.cells import Cells, by_header
from kith.imports.spellings import as_text, date_orders
from kith.imports.tables import FileLine, Table, is_filled
from kith.precedence import give_way
from kith.schemas.imports import CellType, DateOrder, Decimal, SampleColumn

MAX_EXAMPLES = 20
# A column with no number or date among this many cells is text.
_SAMPLED_ROWS = 100
_SAMPLE_VALUES = 3
_SAMPLE_LENGTH = 80
_CELLS_TO_TRY = 500
# Each call to SQLite lets another thread take the interpreter, so rows go in and out many at a time.
_BLOCK_BYTES = 2**16
_PAIRS_AT_ONCE = 100
# Leading zeros, too many digits, or a code such as 12E4 or PHP7.
_LABEL = re.compile(r"[0+]\d|\d{16,}$|\d+[eE]\d+$|[A-Z]{3}\d+$")


@dataclass
class ColumnStats:
    filled: int = 0
    examples: list[str] = field(default_factory=list)
    kinds: Counter[CellType] = field(default_factory=Counter)
    # For each decimal mark and date order, the number of cells that can only be read with it.
    marks: Counter[Decimal] = field(default_factory=Counter)
    orders: Counter[DateOrder] = field(default_factory=Counter)
    # The first row whose number or date can be read in two ways.
    doubts: dict[CellType, int] = field(default_factory=dict)
    # Whether digits here would not survive as a number.
    labels: bool = False
    # Whether JSON gave it lists.
    nested: bool = False
    # Whether so many cells were plain text that further ones need not be added.
    is_text: bool = False

    def add(self, cell: Any, row: int) -> None:
        if not isinstance(cell, str):
            self.filled += 1
            self.nested |= isinstance(cell, list | dict)
            self.kinds["boolean" if isinstance(cell, bool) else "number"] += 1
        elif not is_filler(cell):
            self.filled += 1
            if len(self.examples) < MAX_EXAMPLES:
                self.examples.append(cell[:200])
            self._add_text(cell, row)
        self.is_text = self.filled >= _CELLS_TO_TRY and not self.kinds

    def _add_text(self, text: str, row: int) -> None:
        if marks := decimal_marks(text):
            self.kinds["number"] += 1
            self.labels |= bool(_LABEL.match(text))
            if len(marks) == 1:
                self.marks[marks[0]] += 1
            elif "." in text or "," in text:
                self.doubts.setdefault("number", row)
        elif (orders := date_orders(text)) is not None:
            self.kinds["date"] += 1
            if len(orders) == 1:
                self.orders[orders[0]] += 1
            elif orders:
                self.doubts.setdefault("date", row)
        elif text.lower() in ("true", "false"):
            self.kinds["boolean"] += 1

    @property
    def likely_type(self) -> CellType:
        """The type of most cells. The others are stored as they are written."""
        for kind, count in self.kinds.most_common(1):
            if 2 * count > self.filled and not self.labels:
                return kind
        return "text"


def _nestings(headers: list[str]) -> list[tuple[int, int]]:
    """The places of each two columns of which the second is a field within the first."""
    places = {header: place for place, header in enumerate(headers)}
    return [
        (places[header[: dot.start()]], place)
        for header, place in places.items()
        for dot in re.finditer(r"\.", header)
        if header[: dot.start()] in places
    ]


def _blocks(lines: Iterable[bytes]) -> Iterator[tuple[bytes]]:
    block = bytearray()
    for line in lines:
        block += line + b"\n"
        if len(block) >= _BLOCK_BYTES:
            yield (bytes(block),)
            block.clear()
    yield (bytes(block),)


class Survey:
    """SQLite's nameless database lives in a temporary file, so sorting a large import takes no memory."""

    def __init__(self, table: Table, disk: sqlite3.Connection) -> None:
        self._disk = disk
        self._tables = 0
        self._columns: list[ColumnStats] = []
        self.rows = 0
        disk.execute("CREATE TABLE blocks (lines)")
        disk.executemany("INSERT INTO blocks VALUES (?)", _blocks(map(self._add_line, table.lines)))
        self.table = table
        self._columns += [ColumnStats() for _ in table.headers[len(self._columns) :]]
        self._nestings = _nestings(table.headers) if table.nested else []
        # An object that is null in some rows is no column beside those of its fields.
        null_objects = {outer for outer, _ in self._nestings if not self._columns[outer].filled}
        self._places = [place for place in range(len(table.headers)) if place not in null_objects]
        self.columns = {table.headers[place]: self._columns[place] for place in self._places}
        self.headers = list(self.columns)

    def _add_line(self, line: FileLine) -> bytes:
        give_way()
        self.rows += 1
        while len(self._columns) < len(line.cells):
            self._columns.append(ColumnStats())
        for column, cell in zip(self._columns, () if line.fault else line.cells, strict=False):
            if not (column.is_text and isinstance(cell, str)) and is_filled(cell):
                column.add(cell, line.number)
        return orjson.dumps(tuple(line))

    def lines(self) -> Iterator[FileLine]:
        for (block,) in self._disk.execute("SELECT lines FROM blocks ORDER BY rowid"):
            for number, cells, fault in map(orjson.loads, block.splitlines()):
                give_way()
                yield FileLine(number, self._unnested(cells) if self._nestings else cells, fault)

    def _unnested(self, cells: list[Any]) -> list[Any]:
        cells += [None] * (len(self._columns) - len(cells))
        for outer, inner in self._nestings:
            if cells[outer] == "" and cells[inner] is None:
                cells[inner] = ""
        return [cells[place] for place in self._places]

    def sample_columns(self) -> list[SampleColumn]:
        seen: dict[str, dict[str, None]] = {header: {} for header in self.headers}
        for _, cells in islice(self.records(), _SAMPLED_ROWS):
            for header, cell in cells.items():
                text = (
                    json.dumps(cell, ensure_ascii=False) if isinstance(cell, list | dict) else as_text(cell)
                )
                seen[header][text[:_SAMPLE_LENGTH]] = None
        return [
            SampleColumn(name=name, values=list(values)[:_SAMPLE_VALUES]) for name, values in seen.items()
        ]

    def records(self) -> Iterator[tuple[int, Cells]]:
        """The number, and the filled cells by header, of each row that has no fault."""
        return ((line.number, by_header(self.headers, line.cells)) for line in self.lines() if not line.fault)

    def _store_pairs(self, entries: Iterable[tuple[str, Any]]) -> str:
        self._tables += 1
        name = f"pairs{self._tables}"
        self._disk.execute(f"CREATE TABLE {name} (key, value)")
        rest = iter(entries)
        while pairs := list(islice(rest, _PAIRS_AT_ONCE)):
            places = ", ".join(["(?, ?)"] * len(pairs))
            self._disk.execute(f"INSERT INTO {name} VALUES {places}", list(chain(*pairs)))
        return name

    def disagreeing(self, pairs: Iterable[tuple[str, str]]) -> Iterator[tuple[str, list[str]]]:
        """The keys that come with several values, and the first of those values."""
        name = self._store_pairs(pairs)
        rows = self._disk.execute(
            f"""SELECT DISTINCT key, value FROM {name} WHERE key IN (
                SELECT key FROM {name} GROUP BY key HAVING min(value) <> max(value)) ORDER BY key"""
        )
        for key, group in groupby(rows, itemgetter(0)):
            yield key, [value for _, value in islice(group, MAX_EXAMPLES)]

    def first_rows(self, pairs: Iterable[tuple[str, int]]) -> Iterator[tuple[str, int]]:
        """Each key once, with the first of its rows."""
        table = self._store_pairs(pairs)
        return self._disk.execute(f"SELECT key, min(value) FROM {table} GROUP BY key ORDER BY 2")

    def occurrences(self, pairs: Iterable[tuple[str, int]]) -> Iterator[tuple[str, int]]:
        """In the order of rows: each one's key, and which of that key's rows it is."""
        table = self._store_pairs(pairs)
        return self._disk.execute(
            f"SELECT key, row_number() OVER (PARTITION BY key ORDER BY value) FROM {table} ORDER BY value"
        )
