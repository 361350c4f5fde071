"""A streamed reply whose source is closed however the reply ends."""

from collections.abc import Generator
from itertools import chain

import anyio
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse
from starlette.types import Message, Receive, Scope, Send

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
