"""Requests that go past a limit, or that are small to send and costly to read."""

import gzip
import io
import random
import zipfile
from collections.abc import Callable
from typing import NamedTuple

import orjson

from tests.harness.workbooks import NAME_ROW, workbook

MB = 2**20
SAVE, BATCH, DOCUMENT = "/v1/memory/save", "/v1/memory/save/batch", "/v1/context/save"
IMPORT, RESTORE = "/v1/imports", "/v1/restore"
INES = {"email": "ines@larkfield.example"}
RELATION = {"relationType": "colleague_of", "toIdentity": {"kind": "email", "value": "oda@larkfield.example"}}

_FORM = {"Content-Type": "multipart/form-data; boundary=cut"}
_FILE = b'--cut\r\nContent-Disposition: form-data; name="file"; filename="data"\r\n\r\n'
_EXPORT = b'{"format":"kith-export","version":1}\n'


class Oversized(NamedTuple):
    path: str
    # Gives the arguments of the POST.
    build: Callable[[], dict]
    status: int
    # What the refusal must say.
    names: str


def body(value):
    return {"content": value if isinstance(value, bytes) else orjson.dumps(value)}


def upload(content, **data):
    return {"files": {"file": ("data", content)}, "data": data}


def listed(item, count, frame=b'{"items":[%b]}'):
    return body(frame % ((item + b",") * (count - 1) + item))


def fields(count, prefix="f"):
    return {f"{prefix}{number}": 0 for number in range(count)}


def _blocks(count, start=b"", headers=None, *, declared):
    length = {"Content-Length": str(len(start) + count * MB)} if declared else {}
    return {"content": iter([start, *[b" " * MB] * count]), "headers": (headers or {}) | length}


def _padded(**parts):
    """Its ballast does not pack, so that the workbook as a whole inflates no more than a real one."""
    return upload(workbook(**parts, ballast=random.Random(0).randbytes(MB)))


def _many_parts():
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for number in range(10_100):
            archive.writestr(str(number), "")
    return upload(packed.getvalue())


def _gzipped(start, filler, megabytes):
    return body(gzip.compress(start) + gzip.compress(filler * (MB // len(filler))) * megabytes)


def _mcp(**arguments):
    call = {"name": "remember", "arguments": arguments}
    return body({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call})


_LONG = "x" * 1_000_001
_LONG_STRING = b"<si><t>%b</t></si>" % (b"x" * 900_000)
_SHARED = b'<c t="s"><v>0</v></c>'

REQUESTS = {
    "body, declared": (SAVE, lambda: _blocks(21, declared=True), 413, "20 MB"),
    "body, chunked": (SAVE, lambda: _blocks(21, declared=False), 413, "20 MB"),
    "MCP body, declared": ("/mcp", lambda: _blocks(21, declared=True), 413, "20 MB"),
    "MCP body, chunked": ("/mcp", lambda: _blocks(21, declared=False), 413, "20 MB"),
    "text of a save": (SAVE, lambda: body(INES | {"content": _LONG}), 422, "1000000"),
    "text of a document": (DOCUMENT, lambda: body({"name": "Plan", "value": _LONG}), 422, "1000000"),
    "text of a property": (SAVE, lambda: body(INES | {"properties": {"note": _LONG}}), 422, "1,000,000"),
    "batch": (BATCH, lambda: body({"items": [INES] * 1001}), 422, "1000"),
    "relations": (SAVE, lambda: body(INES | {"relations": [RELATION] * 1001}), 422, "1000"),
    "properties": (SAVE, lambda: body(INES | {"properties": fields(1001)}), 422, "1000"),
    "query": ("/v1/recall", lambda: body({"query": "x" * 10_001}), 422, "10000"),
    "20 MB of {}": (BATCH, lambda: listed(b"{}", 6_900_000), 413, "1,000,000"),
    "20 MB of []": ("/mcp", lambda: listed(b"[]", 6_900_000), 413, "1,000,000"),
    "20 MB of 0": (SAVE, lambda: listed(b"0", 10_000_000, b'{"tags":[%b]}'), 413, "1,000,000"),
    "a batch of 400,000": (BATCH, lambda: listed(b"{}", 400_000), 422, "1000"),
    "a time of 19 MB": (SAVE, lambda: body(INES | {"timestamp": "1" * 19 * MB}), 422, "timestamp"),
    "25,000 unknown fields": (SAVE, lambda: body(fields(25_000)), 422, "unknown field"),
    "900,000 unknown fields": (SAVE, lambda: body(fields(900_000)), 413, "30,000"),
    "unknown fields in relations": (SAVE, lambda: body({"relations": [fields(500)] * 1000}), 413, "30,000"),
    "unknown MCP arguments": ("/mcp", lambda: _mcp(**fields(300_000)), 413, "30,000"),
    "300,000 properties": (SAVE, lambda: body(INES | {"properties": fields(300_000, " ")}), 413, "30,000"),
    "300,000 aliases": (SAVE, lambda: body(INES | {"aliases": [""] * 300_000}), 413, "30,000"),
    "300,000 recordIds": (DOCUMENT, lambda: body({"recordIds": [0] * 300_000}), 413, "30,000"),
}
FILES = {
    "import, declared": (lambda: _blocks(202, _FILE, _FORM, declared=True), 413, "200 MB"),
    "import, chunked": (lambda: _blocks(202, _FILE, _FORM, declared=False), 413, "200 MB"),
    "endless header of a part": (
        lambda: _blocks(100, b"--cut\r\nX: x", _FORM, declared=False),
        422,
        "multipart",
    ),
    "mapping": (lambda: upload(b"Name\nInes", mapping=orjson.dumps(fields(50_000))), 413, "30,000"),
    "one giant line": (lambda: upload(b"Name\n" + b"," * 30 * MB), 413, "4,000,000"),
    "one row of many lines": (lambda: upload(b"Name\n" + b'"%b\n",' % (b"x" * 50) * MB), 413, "4,000,000"),
    "one giant cell": (lambda: upload(f"Name\n{_LONG}".encode()), 422, "1,000,000"),
    "wide rows": (lambda: upload((b"x," * MB + b"\n") * 12), 422, "1,000 columns"),
    "JSON Lines, one giant line": (lambda: upload(b'{"a":[%b]}' % (b"{}," * 6 * MB)), 413, "4,000,000"),
    "workbook, inflating sheet": (lambda: upload(workbook(rows=b"<row/>" * 4 * MB)), 413, "100 times"),
    "workbook, inflating strings": (lambda: upload(workbook(strings=b"<si/>" * 4 * MB)), 413, "100 times"),
    "workbook, inflating styles": (lambda: _padded(styles=b"<xf/>" * 5 * MB), 413, "20 MB"),
    "workbook, giant string": (lambda: _padded(strings=b"<si><t>" + b"x" * 20 * MB), 413, "4,000,000"),
    "workbook, giant tag": (lambda: _padded(rows=b'<row r="' + b"1" * 20 * MB), 422, "damaged"),
    "workbook, deep nesting": (lambda: _padded(rows=b"<a>" * 7 * MB), 422, "damaged"),
    "workbook, many parts": (_many_parts, 413, "10,000"),
    "workbook, one string across a row": (
        lambda: upload(workbook(rows=NAME_ROW + b"<row>%b</row>" % (_SHARED * 1000), strings=_LONG_STRING)),
        413,
        "4,000,000",
    ),
    "workbook, one string down a column": (
        lambda: upload(workbook(rows=NAME_ROW + b"<row>%b</row>" % _SHARED * 100_000, strings=_LONG_STRING)),
        413,
        "200 MB",
    ),
}
EXPORTS = {
    "restore, 1 GB of short lines": (lambda: _gzipped(_EXPORT, b"\n", 1000), 413, "100 times"),
    "restore, one giant line": (lambda: _gzipped(b"", b"x", 1000), 422, "64 MB"),
    "restore, a line of {}": (lambda: _gzipped(b"[", b"{},", 30), 422, "1,000,000"),
}
OVERSIZED = (
    {name: Oversized(*case) for name, case in REQUESTS.items()}
    | {name: Oversized(IMPORT, *case) for name, case in FILES.items()}
    | {name: Oversized(RESTORE, *case) for name, case in EXPORTS.items()}
)
