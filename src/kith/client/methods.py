"""The decorators `operation` and `paged`, and the lists that `paged` methods return.

They make one definition a plain method on `Client` and an awaitable one on `AsyncClient`.
"""

from collections.abc import AsyncIterator, Callable, Coroutine, Iterator, Mapping
from dataclasses import dataclass
from functools import wraps
from types import MethodType
from typing import Any, Concatenate, Generic, Literal, ParamSpec, Self, TypeVar, overload

from kith.client.calls import Steps, get, post_query
from kith.client.transport import AsyncTransport, SyncTransport
from kith.schemas.base import Page

A = ParamSpec("A")
C = TypeVar("C")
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
        request = get if self.method == "GET" else post_query
        return request(self.page, self.path, fields)


# A listing whose pages hold nothing but items and a cursor.
ListOf = Listing[T, Page[T]]


class _Pager(Generic[C, T, P]):
    def __init__(self, client: C, listing: Listing[T, P]) -> None:
        self._client: C = client
        self._listing = listing
        self._page: P | None = None
        self._unread: Iterator[T] = iter(())


class Items(_Pager[SyncTransport, T, P]):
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


class AsyncItems(_Pager[AsyncTransport, T, P]):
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


class operation(Generic[A, T]):
    def __init__(self, steps: Callable[Concatenate[Any, A], Steps[T]]) -> None:
        @wraps(steps)
        def blocking(client: SyncTransport, /, *args: A.args, **kwargs: A.kwargs) -> T:
            return client.run(steps(client, *args, **kwargs))

        @wraps(steps)
        async def awaiting(client: AsyncTransport, /, *args: A.args, **kwargs: A.kwargs) -> T:
            return await client.run(steps(client, *args, **kwargs))

        self._blocking, self._awaiting = blocking, awaiting

    @overload
    def __get__(self, client: SyncTransport, owner: type) -> Callable[A, T]: ...
    @overload
    def __get__(self, client: AsyncTransport, owner: type) -> Callable[A, Coroutine[Any, Any, T]]: ...
    def __get__(self, client: object, owner: type) -> Callable[..., Any]:
        return _bound(self._awaiting if issubclass(owner, AsyncTransport) else self._blocking, client)


class paged(Generic[A, T, P]):
    def __init__(self, listing: Callable[Concatenate[Any, A], Listing[T, P]]) -> None:
        @wraps(listing)
        def items(client: SyncTransport | AsyncTransport, /, *args: A.args, **kwargs: A.kwargs) -> object:
            listed = listing(client, *args, **kwargs)
            return AsyncItems(client, listed) if isinstance(client, AsyncTransport) else Items(client, listed)

        self._items = items

    @overload
    def __get__(self, client: SyncTransport, owner: type) -> Callable[A, Items[T, P]]: ...
    @overload
    def __get__(self, client: AsyncTransport, owner: type) -> Callable[A, AsyncItems[T, P]]: ...
    def __get__(self, client: object, owner: type) -> Callable[..., Any]:
        return _bound(self._items, client)


def _bound(function: Callable[..., Any], client: object) -> Callable[..., Any]:
    return function if client is None else MethodType(function, client)
