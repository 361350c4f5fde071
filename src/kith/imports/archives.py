"""Opens zip and gzip files, and the XML in them, within limits that keep a small file from filling the memory."""

import gzip
import io
import re
import zipfile
import zlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import PurePosixPath
from typing import IO, cast
from xml.etree.ElementTree import Element, ParseError, iterparse

from kith.errors import TooLarge
from kith.imports.tables import check_length, unreadable
from kith.schemas.imports import MAX_IMPORT_BYTES

ZIP = b"PK\x03\x04"
GZIP = b"\x1f\x8b"
BLOCK_BYTES = 64 * 1024

_MAX_PARTS = 10_000
_DIRECTORY_ENTRY = b"PK\x01\x02"
# The parser keeps every open element, and every name that it has met.
_MAX_DEPTH = 64
_MAX_NAMES = 10_000
_MAX_TAG_BYTES = 2**20
_MAX_ITEM_ELEMENTS = 200_000
_MAX_BYTES_A_CHARACTER = 4
_ROOT = re.compile(rb"(?>[^<]+|<\?.*?\?>|<!--.*?-->)*+<\w", re.DOTALL)
# Excel's strict format has the same elements under another name.
_STRICT = b"http://purl.oclc.org/ooxml/spreadsheetml/main"
_USUAL = b"http://schemas.openxmlformats.org/spreadsheetml/2006/main"
# zipfile raises RuntimeError for an entry that is encrypted, and openpyxl TypeError for a bad attribute.
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError),
    *(ParseError, LookupError, ValueError, OverflowError, TypeError),
)


@contextmanager
def refusing_damage() -> Iterator[None]:
    try:
        yield
    except _DAMAGE:
        raise unreadable("The workbook or archive is damaged, cut off, locked, or of another kind.") from None


def too_large(detail: str) -> TooLarge:
    return TooLarge("import_too_large", detail)


def open_zip(file: IO[bytes]) -> zipfile.ZipFile:
    # ZipFile loads its whole directory, so the entries are counted first.
    blocks = iter(lambda: file.read(BLOCK_BYTES), b"")
    if sum(block.count(_DIRECTORY_ENTRY) for block in blocks) > _MAX_PARTS:
        raise too_large(f"A workbook or an archive may have at most {_MAX_PARTS:,} parts.")
    with refusing_damage():
        archive = zipfile.ZipFile(file)
        # With these two methods alone, unpacking stops at the size that an entry declares.
        if {entry.compress_type for entry in archive.infolist()} - {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED}:
            raise zipfile.BadZipFile
    return archive


def unzip(archive: zipfile.ZipFile, wanted: str | None, target: IO[bytes]) -> None:
    """Unpacks the archive's one file, or the one that is `wanted`."""
    paths = [PurePosixPath(name) for name in archive.namelist() if not name.endswith("/")]
    # A Mac adds hidden files of its own.
    paths = [path for path in paths if not path.name.startswith(".")]
    chosen = [path for path in paths if len(paths) == 1 or wanted in (path.name, str(path))]
    if len(chosen) != 1:
        names = ", ".join(map(str, paths))[:2000] or "nothing"
        raise unreadable(f"An archive must hold one file, or `sheet` must name one. This one has: {names}.")
    with refusing_damage(), archive.open(str(chosen[0])) as source:
        _copy(source, target)


def gunzip(file: IO[bytes], target: IO[bytes]) -> None:
    with refusing_damage(), gzip.GzipFile(fileobj=file, mode="rb") as source:
        _copy(source, target)


def _copy(source: IO[bytes] | io.BufferedIOBase, target: IO[bytes]) -> None:
    while block := source.read(BLOCK_BYTES):
        target.write(block)
        if target.tell() > MAX_IMPORT_BYTES:
            raise too_large(f"A file may unpack to at most {MAX_IMPORT_BYTES >> 20} MB. Split the file.")
    target.seek(0)


def _checked_first_block(block: bytes) -> bytes:
    """A part must not have a DOCTYPE, whose entities could expand without bound."""
    if not _ROOT.match(block.replace(b"\0", b"")):
        raise ValueError("a DOCTYPE, or no root element")
    return block.replace(_STRICT, _USUAL)


class _MeteredPart:
    """Counts the bytes that the parser holds for one item, and for one tag."""

    def __init__(self, part: IO[bytes]) -> None:
        self._part = part
        self.held = self._in_tag = 0

    def read(self, size: int = BLOCK_BYTES) -> bytes:
        block = self._part.read(size)
        if self._part.tell() == len(block):
            block = _checked_first_block(block)
        self.held += len(block)
        check_length(self.held // _MAX_BYTES_A_CHARACTER)
        opened, closed = block.rfind(b"<"), block.rfind(b">")
        # They are equal only in a block with no bracket, which continues whatever was open.
        if opened != closed:
            self._in_tag = int(opened > closed)
        elif self._in_tag:
            self._in_tag += size
        if self._in_tag > _MAX_TAG_BYTES:
            raise ValueError("a tag is too long")
        return block


def xml_items(archive: zipfile.ZipFile, path: str, parents: Collection[str]) -> Iterator[Element]:
    """Each whole child of the elements named in `parents`. Nothing else of the part is kept."""
    opened: list[Element] = []
    names: set[str] = set()
    item, elements = None, 0
    with archive.open(path) as part:
        source = _MeteredPart(part)
        for event, element in iterparse(source, ("start", "end")):
            if event == "start":
                if item is None and opened and opened[-1].tag.rpartition("}")[2] in parents:
                    item = element
                opened.append(element)
                names.add(element.tag)
                names.update(element.keys())
                elements += 1
                if len(opened) > _MAX_DEPTH or len(names) > _MAX_NAMES or elements > _MAX_ITEM_ELEMENTS:
                    raise ValueError("too deep, or too many names or elements")
                continue
            opened.pop()
            if element is item:
                yield cast(Element, element)
                item = None
            if item is None and opened:
                opened[-1].remove(element)
                source.held = elements = 0
