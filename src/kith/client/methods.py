"""Decorators that make one definition a plain method on `Client` and an awaitable one on `AsyncClient`."""

from collections.abc import Callable, Coroutine
from functools import wraps
from types import MethodType
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar, overload

from kith.client.calls import Steps
from kith.client.lists import AsyncItems, Items, Listing, P, T
from kith.client.transport import Awaiting, Blocking

A = ParamSpec("A")
R = TypeVar("R")


class operation(Generic[A, R]):
    def __init__(self, steps: Callable[Concatenate[Any, A], Steps[R]]) -> None:
        @wraps(steps)
        def blocking(client: Blocking, /, *args: A.args, **kwargs: A.kwargs) -> R:
            return client.run(steps(client, *args, **kwargs))

        @wraps(steps)
        async def awaiting(client: Awaiting, /, *args: A.args, **kwargs: A.kwargs) -> R:
            return await client.run(steps(client, *args, **kwargs))

        self._blocking, self._awaiting = blocking, awaiting

    @overload
    def __get__(self, client: Blocking, owner: type) -> Callable[A, R]: ...
    @overload
    def __get__(self, client: Awaiting, owner: type) -> Callable[A, Coroutine[Any, Any, R]]: ...
    def __get__(self, client: object, owner: type) -> Callable[..., Any]:
        return _bound(self._awaiting if issubclass(owner, Awaiting) else self._blocking, client)


class paged(Generic[A, T, P]):
    def __init__(self, listing: Callable[Concatenate[Any, A], Listing[T, P]]) -> None:
        @wraps(listing)
        def items(client: Blocking | Awaiting, /, *args: A.args, **kwargs: A.kwargs) -> object:
            listed = listing(client, *args, **kwargs)
            return AsyncItems(client, listed) if isinstance(client, Awaiting) else Items(client, listed)

        self._items = items

    @overload
    def __get__(self, client: Blocking, owner: type) -> Callable[A, Items[T, P]]: ...
    @overload
    def __get__(self, client: Awaiting, owner: type) -> Callable[A, AsyncItems[T, P]]: ...
    def __get__(self, client: object, owner: type) -> Callable[..., Any]:
        return _bound(self._items, client)


def _bound(function: Callable[..., Any], client: object) -> Callable[..., Any]:
    return function if client is None else MethodType(function, client)
