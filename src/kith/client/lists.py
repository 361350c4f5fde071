"""Lists that fetch their pages as they are read."""

from collections.abc import AsyncIterator, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Generic, Literal, Self, TypeVar

from kith.client.calls import Steps, ask, get
from kith.client.transport import Awaiting, Blocking
from kith.schemas.base import Page

T = TypeVar("T")
P = TypeVar("P", bound=Page[Any])


@dataclass(frozen=True)
class Listing(Generic[T, P]):
    """A route whose pages are of type P, with items of type T."""

    page: type[P]
    path: str
    fields: Mapping[str, Any]
    method: Literal["GET", "POST"] = "GET"

    def after(self, page: P | None) -> Steps[P]:
        fields = {"limit" if name == "page_size" else name: value for name, value in self.fields.items()}
        if page:
            fields["cursor"] = page.next_cursor
        return (
            get(self.page, self.path, fields) if self.method == "GET" else ask(self.page, self.path, fields)
        )


class Items(Generic[T, P]):
    def __init__(self, client: Blocking, listing: Listing[T, P]) -> None:
        self._client = client
        self._listing = listing
        self._page: P | None = None
        self._unread: Iterator[T] = iter(())

    def pages(self) -> Iterator[P]:
        """Whole replies, from the first, with their cursors and totals."""
        page = None
        while page is None or page.next_cursor:
            yield (page := self._client.run(self._listing.after(page)))

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> T:
        # Not a generator, which an error would end: the next call asks for the same page again.
        while True:
            for item in self._unread:
                return item
            if self._page and not self._page.next_cursor:
                raise StopIteration
            self._page = self._client.run(self._listing.after(self._page))
            self._unread = iter(self._page.items)


class AsyncItems(Generic[T, P]):
    def __init__(self, client: Awaiting, listing: Listing[T, P]) -> None:
        self._client = client
        self._listing = listing
        self._page: P | None = None
        self._unread: Iterator[T] = iter(())

    async def pages(self) -> AsyncIterator[P]:
        """Whole replies, from the first, with their cursors and totals."""
        page = None
        while page is None or page.next_cursor:
            yield (page := await self._client.run(self._listing.after(page)))

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> T:
        while True:
            for item in self._unread:
                return item
            if self._page and not self._page.next_cursor:
                raise StopAsyncIteration
            self._page = await self._client.run(self._listing.after(self._page))
            self._unread = iter(self._page.items)
