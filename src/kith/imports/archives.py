"""Reads the XML parts of a workbook's ZIP archive, in little memory whatever they hold."""

import zipfile
from collections.abc import Iterator
from typing import IO, NamedTuple
from xml.parsers import expat

from kith.errors import TooLarge
from kith.imports.tables import check_length
from kith.schemas.imports import MAX_IMPORT_BYTES

_MAX_PARTS = 10_000
# Real workbooks unpack to about ten times their size. A small one may unpack to any multiple.
_MAX_INFLATION = 100
_SMALL_BYTES = 10 * 2**20
_BLOCK_BYTES = 64 * 1024
# The parser keeps every open element, and every name that it has met.
_MAX_DEPTH = 64
_MAX_NAMES = 10_000
_MAX_TAG_BYTES = 2**20
_DIRECTORY_ENTRY = b"PK\x01\x02"


class Element(NamedTuple):
    """Names are without their prefixes. `text` is what stands directly before the closing tag."""

    name: str
    parent: str
    attributes: dict[str, str]
    text: str


def too_large(limit: str) -> TooLarge:
    return TooLarge("import_too_large", f"{limit} Save the sheet as CSV.")


def open_archive(file: IO[bytes]) -> zipfile.ZipFile:
    # ZipFile loads its whole directory, so the entries are counted first.
    if (
        sum(block.count(_DIRECTORY_ENTRY) for block in iter(lambda: file.read(_BLOCK_BYTES), b""))
        > _MAX_PARTS
    ):
        raise too_large(f"A workbook may have at most {_MAX_PARTS:,} parts.")
    allowed = min(MAX_IMPORT_BYTES, max(_SMALL_BYTES, _MAX_INFLATION * file.tell()))
    archive = zipfile.ZipFile(file)
    # With these two methods alone, unpacking stops at the size that an entry declares.
    if any(one.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for one in archive.infolist()):
        raise zipfile.BadZipFile
    if sum(one.file_size for one in archive.infolist()) > allowed:
        raise too_large(
            f"A workbook may unpack to at most {MAX_IMPORT_BYTES >> 20} MB, and to {_MAX_INFLATION} times its size."
        )
    return archive


def elements(archive: zipfile.ZipFile, path: str) -> Iterator[Element]:
    """Each as it ends, so children come before their parent."""
    opened: list[tuple[str, dict[str, str]]] = [("", {})]
    ended: list[Element] = []
    text: list[str] = []

    def start(name: str, attributes: dict[str, str]) -> None:
        opened.append((name.rpartition(":")[2], attributes))
        text.clear()

    def end(_: str) -> None:
        name, attributes = opened.pop()
        ended.append(Element(name, opened[-1][0], attributes, "".join(text)))
        text.clear()

    names: dict[str, str] = {}
    parser = expat.ParserCreate(intern=names)
    parser.buffer_text = True
    parser.StartElementHandler, parser.EndElementHandler = start, end
    parser.CharacterDataHandler, parser.StartDoctypeDeclHandler = text.append, _refuse_doctype
    parsed = 0
    with archive.open(path) as part:
        while block := part.read(_BLOCK_BYTES):
            parser.Parse(block)
            check_length(sum(map(len, text)))
            # The index is -1 while the parser holds back the start of a long tag.
            parsed = max(parsed, parser.CurrentByteIndex)
            if len(opened) > _MAX_DEPTH or len(names) > _MAX_NAMES or part.tell() - parsed > _MAX_TAG_BYTES:
                raise ValueError("no spreadsheet writes such XML")
            yield from ended
            ended.clear()
    parser.Parse(b"", True)
    yield from ended


def _refuse_doctype(*_: object) -> None:
    raise ValueError("entities can expand without bound")
