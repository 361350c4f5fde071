"""Streamed bodies. An upload goes to disk first, so that a slow one holds no connection."""

import errno
from collections.abc import AsyncGenerator, AsyncIterator, Generator, Iterator
from contextlib import asynccontextmanager, contextmanager
from itertools import chain
from pathlib import PureWindowsPath
from tempfile import TemporaryFile
from typing import IO

import anyio
from fastapi import Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse
from pydantic import ValidationError
from starlette.datastructures import UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.types import Message, Receive, Scope, Send

from kith.domain.json_values import has_more_values
from kith.errors import Invalid, TooLarge
from kith.imports.uploads import Upload
from kith.schemas.base import MAX_VALUES
from kith.schemas.imports import MAX_IMPORT_BYTES, Mapping
from kith.schemas.problems import invalid_of
from kith.web.admission import no_room
from kith.web.bodies import body_chunks, too_many_values

_MAX_FILE_NAME = 200
_MAX_MAPPING_BYTES = 1024 * 1024
_EXPECTED = "Send multipart/form-data with a `file` and, if you like, a `mapping`: curl -F file=@contacts.csv"

_FORM_PARTS = {
    "file": {"type": "string", "format": "binary", "description": "CSV, TSV, XLSX or JSON Lines."},
    "mapping": {"type": "string", "description": "JSON, like the `mapping` of a report."},
}
_FORM_SCHEMA = {"type": "object", "required": ["file"], "properties": _FORM_PARTS}
IMPORT_BODY = {"required": True, "content": {"multipart/form-data": {"schema": _FORM_SCHEMA}}}


@contextmanager
def _upload_chunks(request: Request) -> Iterator[AsyncIterator[bytes]]:
    """The body counts against its org's share of the disk until the block ends."""
    with request.app.state.admission.holding_upload(request.state.caller) as hold:

        async def chunks() -> AsyncIterator[bytes]:
            async for chunk in body_chunks(request):
                hold(len(chunk))
                yield chunk

        try:
            yield chunks()
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT):
                raise
            raise no_room() from None


@asynccontextmanager
async def temporary_file(request: Request) -> AsyncIterator[IO[bytes]]:
    """A body of any size, written to disk."""
    with _upload_chunks(request) as chunks, TemporaryFile() as file:
        async for chunk in chunks:
            await run_in_threadpool(file.write, chunk)
        file.flush()
        yield file


@asynccontextmanager
async def import_form(request: Request) -> AsyncIterator[Upload]:
    """An import's file and mapping."""
    _check_size(int(request.headers.get("content-length", 0)) - _MAX_MAPPING_BYTES)
    if not request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
        raise Invalid("invalid_request", _EXPECTED)
    with _upload_chunks(request) as chunks:
        parser = MultiPartParser(
            request.headers, _bounded(chunks), max_files=2, max_fields=5, max_part_size=_MAX_MAPPING_BYTES
        )
        try:
            form = await parser.parse()
        except MultiPartException as error:
            raise Invalid("invalid_request", f"{error.message} {_EXPECTED}") from None
        try:
            if unknown := sorted(set(form) - {"file", "mapping"}):
                raise Invalid("invalid_request", f"{unknown[0][:100]}: unknown field. {_EXPECTED}")
            file = form.get("file")
            if not isinstance(file, UploadFile) or len(form.getlist("file")) > 1:
                raise Invalid("invalid_request", f"file: expected one file. {_EXPECTED}")
            _check_size(file.size or 0)
            name = PureWindowsPath((file.filename or "").replace("\0", "")).name[-_MAX_FILE_NAME:]
            yield Upload(file.file, name or None, await _mapping(form.get("mapping")))
        finally:
            await form.close()


async def _bounded(chunks: AsyncIterator[bytes]) -> AsyncGenerator[bytes, None]:
    size = 0
    async for chunk in chunks:
        size += len(chunk)
        _check_size(size - _MAX_MAPPING_BYTES)
        yield chunk


def _check_size(size: int) -> None:
    if size > MAX_IMPORT_BYTES:
        raise TooLarge(
            "import_too_large", f"An import may be at most {MAX_IMPORT_BYTES >> 20} MB. Split the file."
        )


async def _mapping(part: UploadFile | str | None) -> Mapping:
    text = await part.read(_MAX_MAPPING_BYTES + 1) if isinstance(part, UploadFile) else (part or "").encode()
    if len(text) > _MAX_MAPPING_BYTES:
        raise Invalid("invalid_mapping", f"A mapping may be at most {_MAX_MAPPING_BYTES >> 20} MB.")
    if has_more_values(text, MAX_VALUES):
        raise too_many_values()
    if rb"\u0000" in text:
        raise Invalid("invalid_mapping", "The mapping holds a NUL character.")
    try:
        return Mapping.model_validate_json(text.removeprefix(b"\xef\xbb\xbf") or "{}")
    except ValidationError as error:
        faults = error.errors(include_input=False)
        for fault in faults:
            fault["loc"] = ("mapping", *fault["loc"])
        raise invalid_of(faults) from None


# A client that stops reading would otherwise hold a connection and its snapshot for good.
STALL_SECONDS = 120


class Download(StreamingResponse):
    def __init__(self, chunks: Generator[bytes, None, None], media_type: str, filename: str) -> None:
        """Takes the first chunk now, so that a refusal is still an ordinary error."""
        headers = {"Content-Disposition": f'attachment; filename="{filename}"', "Cache-Control": "no-store"}
        super().__init__(chain([next(chunks)], chunks), headers=headers, media_type=media_type)
        self._chunks = chunks

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_in_time(message: Message) -> None:
            with anyio.fail_after(STALL_SECONDS):
                await send(message)

        try:
            await super().__call__(scope, receive, send_in_time)
        finally:
            # Starlette leaves a generator that it did not finish to the garbage collector.
            with anyio.CancelScope(shield=True):
                await run_in_threadpool(self._chunks.close)
