"""Cuts a surveyed file into parts, each of which one transaction stores."""

import zlib
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import orjson
from sqlalchemy import Connection

from kith.db.sql import execute
from kith.imports.cells import ids_of, is_deleted
from kith.imports.row_ids import FileRow, file_rows
from kith.imports.survey import Survey
from kith.schemas.imports import Mapping

QUEUE = "import"
# Parts are small, because the scope's other writers wait for each. A row's weight follows its cells and length.
_PART_WEIGHT = 8_000
_ROW_WEIGHT = 8
_CHARACTERS_A_CELL = 500


class ImportPart(NamedTuple):
    """What one transaction does. It has only one of `rows`, `ids`, `finds_absent` and `absent`."""

    rows: Sequence[FileRow] = ()
    # An index into the mapping's relations, and ids in that column to check, each with the first row that has it.
    relation: int = 0
    ids: Sequence[tuple[str, int]] = ()
    # Whether to look for the rows that a complete file lacks. They become further parts, with their externalIds.
    finds_absent: bool = False
    absent: Sequence[str] = ()

    def pack(self) -> bytes:
        return zlib.compress(orjson.dumps(self._asdict(), default=tuple), 1)

    @classmethod
    def unpack(cls, packed: bytes) -> "ImportPart":
        content = orjson.loads(zlib.decompress(packed))
        return cls(**content | {"rows": [FileRow(*row) for row in content.get("rows", ())]})


def cut(survey: Survey, mapping: Mapping) -> Iterator[ImportPart]:
    """First the rows, and then the ids that they point at, to be checked once all rows are stored."""
    yield from of_rows(survey, mapping)
    for place, relation in enumerate(mapping.relations):
        if relation.kind == "customKey":
            found = survey.first_rows(
                (value, number)
                for number, cells in survey.records()
                if not is_deleted(mapping, cells)
                for value in ids_of(relation, cells)
            )
            for ids in _in_parts((target, _ROW_WEIGHT) for target in found):
                yield ImportPart(relation=place, ids=ids)


def of_rows(survey: Survey, mapping: Mapping) -> Iterator[ImportPart]:
    return map(ImportPart, _in_parts((row, _weight(row)) for row in file_rows(survey, mapping)))


def of_absent(external_ids: Iterable[str]) -> Iterator[ImportPart]:
    return (ImportPart(absent=ids) for ids in _in_parts((id_, 2 * _ROW_WEIGHT) for id_ in external_ids))


def store(
    conn: Connection, scope_id: int, import_id: str, parts: Iterable[ImportPart], *, first: int = 0
) -> None:
    sql = "INSERT INTO import_parts (scope_id, import_id, number, content) VALUES (:scope, :id, :number, :content)"
    for number, part in enumerate(parts, first):
        execute(conn, sql, scope=scope_id, id=import_id, number=number, content=part.pack())


def _weight(row: FileRow) -> int:
    filled = [cell for cell in row.cells if cell not in (None, "")]
    return _ROW_WEIGHT + len(filled) + len(str(filled)) // _CHARACTERS_A_CELL


def _in_parts(weighed: Iterable[tuple[Any, int]]) -> Iterator[list[Any]]:
    batch, total = [], 0
    for item, weight in weighed:
        batch.append(item)
        total += weight
        if total >= _PART_WEIGHT:
            yield batch
            batch, total = [], 0
    if batch:
        yield batch
