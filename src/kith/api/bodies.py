"""Request bodies: bounded, parsed, and free of what Postgres cannot store."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import orjson
from fastapi import Request

from kith.api.admission import seated
from kith.errors import Invalid, TooLarge
from kith.schemas.base import MAX_BODY_BYTES

MAX_DEPTH = 64
# A smaller body is parsed in less time than the hop to a thread takes.
_LARGE_BYTES = 64 * 1024


class ParsedRequest(Request):
    """A request whose body has been read. It is JSON whatever its Content-Type: `curl -d` calls it a form."""

    def __init__(self, request: Request, body: bytes, value: Any) -> None:
        headers = [header for header in request.scope["headers"] if header[0] != b"content-type"]
        request.scope["headers"] = [*headers, (b"content-type", b"application/json")]
        super().__init__(request.scope, request.receive)
        self._bytes = body
        self._parsed = value

    async def body(self) -> bytes:
        return self._bytes

    async def json(self) -> Any:
        return self._parsed


@asynccontextmanager
async def parsed(request: Request) -> AsyncIterator[ParsedRequest]:
    """The body counts against its org's share of memory until the block ends."""
    _check_size(int(request.headers.get("content-length", 0)))
    with request.app.state.admission.holding_body(request.state.caller) as hold:
        chunks, size = [], 0
        async for chunk in request.stream():
            size += len(chunk)
            _check_size(size)
            hold(len(chunk))
            chunks.append(chunk)
        body = b"".join(chunks)
        chunks.clear()
        yield ParsedRequest(
            request, body, await seated(_parse, body) if size > _LARGE_BYTES else _parse(body)
        )


def _check_size(size: int) -> None:
    if size > MAX_BODY_BYTES:
        raise TooLarge(
            "body_too_large", f"A body may be at most {MAX_BODY_BYTES >> 20} MB ({MAX_BODY_BYTES:,} bytes)."
        )


def _parse(body: bytes) -> Any:
    if not body:
        return None
    try:
        value = orjson.loads(body)
    except orjson.JSONDecodeError as error:
        raise Invalid("invalid_json", f"The body is not valid JSON: {error}.") from None
    if body.count(b"[") + body.count(b"{") > MAX_DEPTH:
        _check_depth(value)
    # JSON has no other way to write a NUL.
    return _without_nul(value) if rb"\u0000" in body else value


def _check_depth(value: Any) -> None:
    level = [value] if isinstance(value, dict | list) else []
    for _ in range(MAX_DEPTH):
        level = [
            child
            for parent in level
            for child in (parent.values() if type(parent) is dict else parent)
            if type(child) is dict or type(child) is list
        ]
    if level:
        raise Invalid("invalid_json", f"The body may be nested at most {MAX_DEPTH} levels deep.")


def _without_nul(value: Any) -> Any:
    if isinstance(value, str):
        return value.replace("\0", "")
    if isinstance(value, list):
        return [_without_nul(item) for item in value]
    if isinstance(value, dict):
        return {_without_nul(key): _without_nul(item) for key, item in value.items()}
    return value
