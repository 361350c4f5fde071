"""Reads the lines of CSV, TSV and JSON Lines."""

import csv
import io
from collections.abc import Iterable, Iterator
from typing import IO, Any

import chardet
import orjson

from kith.domain.json_values import has_more_values
from kith.imports.spellings import EMPTY
from kith.imports.tables import (
    MAX_HEADER_LENGTH,
    MAX_ROW_CHARACTERS,
    Line,
    check_length,
    check_width,
    unreadable,
)
from kith.schemas.base import MAX_TEXT, MAX_VALUES
from kith.schemas.imports import MAX_COLUMNS

csv.field_size_limit(MAX_TEXT)

_SAMPLE_BYTES = 64 * 1024
# A few accented names are too little to tell code pages apart, so only the commonest is a candidate.
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
_MAX_DEPTH = 32


def likely_encoding(file: IO[bytes]) -> str:
    # A stretch of plain ASCII says nothing about the rest.
    blocks = iter(lambda: file.read(_SAMPLE_BYTES) + file.readline(_SAMPLE_BYTES), b"")
    sample = next((block for block in blocks if not block.isascii() or b"\0" in block), None)
    encoding = chardet.detect(sample, include_encodings=_ENCODINGS)["encoding"] if sample else "utf-8"
    if encoding is None:
        raise unreadable(
            "This is not CSV, TSV, XLSX or JSON Lines. If it is, give `encoding` in the mapping."
        )
    return encoding


def decoded(file: IO[bytes], encoding: str) -> Iterator[str]:
    """The file's lines of text, from its start."""
    file.seek(0)
    try:
        text = io.TextIOWrapper(file, encoding, newline="")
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


def separated(lines: Iterable[str], delimiter: str, *, strict: bool = True) -> Iterator[Line]:
    number = length = 0

    def counted() -> Iterator[str]:
        """Within quotes, a row goes on over many lines."""
        nonlocal length
        for line in lines:
            length += len(line)
            check_length(length)
            yield line

    try:
        rows = csv.reader(counted(), delimiter=delimiter, skipinitialspace=True, strict=strict)
        for number, cells in enumerate(rows, 1):
            length = 0
            # One cell past the limit shows that the row is too wide.
            cells[MAX_COLUMNS:] = filter(None, ["".join(cells[MAX_COLUMNS:]).strip()])
            yield Line(number, [None if (text := cell.strip()) in EMPTY else text for cell in cells])
    except csv.Error as error:
        raise unreadable(
            f"Row {number + 1} cannot be read ({error}). Look for a quote that is not closed or not doubled, "
            f"or a cell of more than {MAX_TEXT:,} characters."
        ) from None


def objects(lines: Iterable[str], headers: list[str]) -> Iterator[Line]:
    """Adds each new key to `headers`."""
    seen: set[str] = set()
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            found = _object(line.encode())
        except ValueError:
            limits = f"of at most {MAX_VALUES:,} values, nested at most {_MAX_DEPTH} levels deep"
            yield Line(number, [], f"It is not one JSON object {limits}.")
            continue
        headers += [key for key in found if key not in seen]
        seen.update(found)
        check_width(len(headers))
        yield Line(number, [found.get(key) for key in headers])


def _object(line: bytes) -> dict[str, Any]:
    if has_more_values(line, MAX_VALUES) or not isinstance(found := orjson.loads(line), dict):
        raise ValueError
    return {key.replace("\0", "")[:MAX_HEADER_LENGTH]: _cleaned(value) for key, value in found.items()}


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
