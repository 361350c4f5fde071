"""A read of one scope: the connection, scope and moment that all of its queries share."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from operator import attrgetter
from typing import Any, TypeVar

from sqlalchemy import Connection

from kith.db import paging
from kith.db.engine import snapshot
from kith.db.sql import Row, fetch, fetch_as
from kith.domain.registry import Registry, RelationType
from kith.errors import Invalid
from kith.records import refs
from kith.records.moment import NOW, Moment
from kith.runtime import Caller, Runtime
from kith.schemas.base import Paging, When
from kith.schemas.records import Identity

T = TypeVar("T")


class ScopeReader:
    """Its queries may use `:scope` and the parameters of the moment's conditions."""

    def __init__(self, rt: Runtime, caller: Caller, conn: Connection, moment: Moment) -> None:
        self.rt, self._caller = rt, caller
        self.conn, self.scope_id, self.moment = conn, caller.scope_id, moment

    @property
    def registry(self) -> Registry:
        return self.rt.registry(self.conn, self._caller)

    def relation_type(self, name: str) -> RelationType:
        if relation := self.registry.relation_types.get(name):
            return relation
        raise Invalid("unknown_relation_type", f"There is no relation type {name!r}.")

    def find(self, ref: str | Identity) -> str:
        return refs.find(self.conn, self.scope_id, ref, self.registry, self.moment)

    def find_holder(self, ref: str) -> refs.Holder | None:
        return refs.find_holder(self.conn, self.scope_id, ref, self.registry, self.moment)

    def fetch(self, sql: str, /, **params: Any) -> Sequence[Row]:
        return fetch(self.conn, sql, scope=self.scope_id, **self.moment.params, **params)

    def fetch_as(self, row_type: Callable[..., T], sql: str, /, **params: Any) -> list[T]:
        return fetch_as(row_type, self.conn, sql, scope=self.scope_id, **self.moment.params, **params)

    def page(self, sql: str, query: Paging, key: str, /, **params: Any) -> tuple[Sequence[Row], str | None]:
        """A page's rows and the next cursor. `sql` sorts by the text column `key`, and uses `:after` and `:limit`."""
        rows = self.fetch(sql, after=paging.after(query.cursor), limit=query.limit + 1, **params)
        return paging.cut(rows, query.limit, attrgetter(key))


def time_key(time: str, row_id: str) -> str:
    """SQL for a key for `ScopeReader.page` that sorts by time and then by id, for any year from 1 on."""
    return f"to_char({time}, 'YYYYMMDDHH24MISSUS') || lpad({row_id}::text, 19, '0') COLLATE \"C\""


@contextmanager
def read_scope(rt: Runtime, caller: Caller, when: When | Moment = NOW) -> Iterator[ScopeReader]:
    """All of the reader's queries see the same data."""
    with snapshot(rt.engine) as conn:
        yield ScopeReader(rt, caller, conn, Moment(when.as_of, when.known_at))
