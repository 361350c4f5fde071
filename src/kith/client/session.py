"""The two clients."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Self

import httpx

from kith.client.calls import M, reply_in
from kith.client.duplicates import Duplicates
from kith.client.errors import Unreachable
from kith.client.jobs import Jobs
from kith.client.org import Org
from kith.client.reads import Reads
from kith.client.transport import Awaiting, Blocking
from kith.client.writes import Writes

if TYPE_CHECKING:
    from kith.config import Settings


class Operations(Writes, Reads, Duplicates, Jobs, Org):
    """Every route of the API."""


class Client(Blocking, Operations):
    """With no URL and key, it takes KITH_URL and KITH_API_KEY, or else finds the local server."""

    # The three below serve `kith mcp`, which posts to /mcp by itself.

    @classmethod
    def find(cls, settings: "Settings", scope: str | None = None) -> Self:
        return cls(settings.url, settings.api_key, scope=scope)

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        self._http.headers.update(self._headers)
        try:
            yield
        except httpx.RequestError as error:
            raise Unreachable("unreachable", f"No answer from {self.url}: {error}") from error

    def _read(self, response: httpx.Response, reply: type[M]) -> M:
        return reply_in(response, reply)


class AsyncClient(Awaiting, Operations):
    """`Client`, for asyncio: await its methods, and read its lists with `async for`."""
