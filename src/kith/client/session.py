"""The two clients."""

from kith.client.duplicates import Duplicates
from kith.client.jobs import Jobs
from kith.client.org import Org
from kith.client.reads import Reads
from kith.client.transport import Awaiting, Blocking
from kith.client.writes import Writes


class Operations(Writes, Reads, Duplicates, Jobs, Org):
    """Every route of the API."""


class Client(Blocking, Operations):
    """With no URL and key, it takes KITH_URL and KITH_API_KEY, or else finds the local server."""


class AsyncClient(Awaiting, Operations):
    """`Client`, for asyncio: await its methods, and read its lists with `async for`."""
