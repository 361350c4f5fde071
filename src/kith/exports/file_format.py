"""The frame of an export: JSON Lines between a header and a closing line with their counts and checksum."""

import gzip
import hashlib
import io
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import IO, Any

import orjson

from kith.domain.json_values import has_more_values
from kith.errors import Invalid, TooLarge
from kith.ledger.upgrades import DATA_VERSION
from kith.schemas.base import MAX_BODY_VALUES

FORMAT = "kith-export"
MEDIA_TYPE = "application/x-ndjson"
# More than the largest request, which is the most that one row holds.
MAX_LINE_BYTES = 64 * 1024 * 1024

_END = "end"
_CHUNK_BYTES = 256 * 1024
# More than any closing line takes.
_END_BYTES = 16 * 1024
# Real exports unpack to less than ten times their size. A small one may unpack to any multiple.
_MAX_INFLATION = 100
_SMALL_BYTES = 128 * 1024 * 1024
_GZIP = b"\x1f\x8b"


def framed(header: Mapping[str, Any], rows: Iterable[tuple[str, str]]) -> Iterator[bytes]:
    """The file in chunks, the header alone first. Each row is its kind and its JSON."""
    first = orjson.dumps({"format": FORMAT, **header}) + b"\n"
    digest, counts, chunk = hashlib.sha256(first), Counter[str](), bytearray()
    yield first
    for kind, row in rows:
        line = f'{{"kind":"{kind}","row":{row}}}\n'.encode()
        digest.update(line)
        counts[kind] += 1
        chunk += line
        if len(chunk) >= _CHUNK_BYTES:
            yield bytes(chunk)
            chunk.clear()
    yield bytes(chunk) + orjson.dumps({"kind": _END, "counts": counts, "sha256": digest.hexdigest()}) + b"\n"


def verify(file: IO[bytes]) -> tuple[dict[str, Any], dict[str, int]]:
    """Gives the header and the counts of a file that is whole and unaltered."""
    header = _header(next(_lines(file), b""))
    allowed = max(_SMALL_BYTES, _MAX_INFLATION * file.seek(0, io.SEEK_END))
    digest, tail = hashlib.sha256(), b""
    with _unpacked(file) as plain:
        while block := plain.read(_CHUNK_BYTES):
            if plain.tell() > allowed:
                raise TooLarge(
                    "export_too_packed",
                    f"A gzipped export may unpack to at most {_MAX_INFLATION} times its size. Send it unpacked.",
                )
            tail += block
            digest.update(tail[:-_END_BYTES])
            tail = tail[-_END_BYTES:]
    rest, newline, last = tail.removesuffix(b"\n").rpartition(b"\n")
    digest.update(rest + newline)
    end = _object(last)
    if end is None or end.get("kind") != _END:
        raise _truncated()
    if end.get("sha256") != digest.hexdigest() or not isinstance(end.get("counts"), dict):
        raise altered()
    return header, end["counts"]


def rows(file: IO[bytes]) -> Iterator[tuple[int, int, str, Any]]:
    """The number, size, kind and row of each line between the header and the closing line."""
    lines = _lines(file)
    next(lines)
    line = next(lines)
    for number, following in enumerate(lines, 2):
        parsed = _object(line)
        if parsed is None or parsed.keys() != {"kind", "row"} or not isinstance(parsed["kind"], str):
            raise malformed(f"line {number}", "expected a JSON object with a kind and a row")
        yield number, len(line), parsed["kind"], parsed["row"]
        line = following


def malformed(place: str, why: str) -> Invalid:
    return Invalid("export_malformed", f"The export is malformed at {place}: {why}.")


def altered() -> Invalid:
    return Invalid("export_altered", "The export was changed or damaged: it does not match its closing line.")


def _truncated() -> Invalid:
    return Invalid("export_truncated", "The export is cut off: it does not end in its closing line.")


def _header(line: bytes) -> dict[str, Any]:
    header = _object(line)
    if header is None or header.pop("format", None) != FORMAT:
        raise Invalid("not_an_export", "This is not a Kith export: its first line is not an export's header.")
    version = header.get("version")
    if type(version) is not int or version < 1:
        raise malformed("line 1", "expected a version")
    if version > DATA_VERSION:
        raise Invalid(
            "export_too_new",
            f"The export has version {version}; this Kith reads up to {DATA_VERSION}. Upgrade it.",
        )
    return header


def _object(line: bytes) -> dict[str, Any] | None:
    try:
        value = orjson.loads(line)
    except orjson.JSONDecodeError:
        return None
    return value if isinstance(value, dict) else None


def _lines(file: IO[bytes]) -> Iterator[bytes]:
    with _unpacked(file) as plain:
        while line := plain.readline(MAX_LINE_BYTES + 1):
            if len(line) > MAX_LINE_BYTES or has_more_values(line, MAX_BODY_VALUES):
                raise Invalid(
                    "export_malformed",
                    f"A line may be at most {MAX_LINE_BYTES >> 20} MB, and hold {MAX_BODY_VALUES:,} JSON values.",
                )
            yield line


@contextmanager
def _unpacked(file: IO[bytes]) -> Iterator[IO[bytes] | gzip.GzipFile]:
    file.seek(0)
    packed = file.read(len(_GZIP)) == _GZIP
    file.seek(0)
    try:
        yield gzip.GzipFile(fileobj=file, mode="rb") if packed else file
    except EOFError:
        raise _truncated() from None
    except (gzip.BadGzipFile, zlib.error) as error:
        raise Invalid("export_altered", f"The export's gzip data is damaged: {error}.") from None
