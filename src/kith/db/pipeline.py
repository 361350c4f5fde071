"""One connection's statements in libpq's pipeline mode, where each is sent without waiting for the one before.

psycopg's own pipeline waits for all replies at once, and after each BEGIN. This one waits only for the reply that
is needed, so Postgres works on the others meanwhile.
"""

from collections import OrderedDict, deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any, NamedTuple

import psycopg
from psycopg import errors, generators
from psycopg.abc import Buffer
from psycopg.adapt import PyFormat, Transformer
from psycopg.pq import ExecStatus, Format, TransactionStatus
from psycopg.pq.abc import PGresult
from psycopg.sql import quote

_MOST_PREPARED = 500

# A statement's SQL and the types of its parameters.
_Statement = tuple[bytes, tuple[int, ...] | None]


class Query(NamedTuple):
    """In the order in which libpq takes them."""

    sql: bytes
    values: Sequence[Buffer | None] | None = None
    types: tuple[int, ...] | None = None
    formats: Sequence[Format] | None = None


@dataclass(slots=True)
class PendingResult:
    """Its result is None until it has been read."""

    result: PGresult | None = None


def setting_statement(settings: Mapping[str, str], *, local: bool) -> bytes:
    """Local settings end with the transaction, and others with the session."""
    calls = (f"set_config({quote(name)}, {quote(value)}, {local})" for name, value in settings.items())
    return f"SELECT {', '.join(calls)}".encode()


class Pipeline:
    """While no reply is unread, the connection is out of pipeline mode, and psycopg can use it."""

    def __init__(self, driver: psycopg.Connection[Any], settings: Mapping[str, str]) -> None:
        self.driver, self._libpq = driver, driver.pgconn
        # The Postgres settings with which every transaction starts.
        self.settings = settings
        # What starts a transaction. It is sent together with the first statement.
        self.opening = b"BEGIN"
        # Without the connection, it gives times in UTC, whichever zone the session last reported.
        self._types = Transformer(driver.adapters)
        self._unread: deque[PendingResult] = deque()
        # The names of the prepared statements, the least recently used first.
        self._names: OrderedDict[_Statement, bytes] = OrderedDict()
        self._numbers = count()

    def send(self, sql: bytes, values: Sequence[Any]) -> PendingResult:
        dumped = self._types.dump_sequence(values, [PyFormat.AUTO] * len(values))
        return self._submit(Query(sql, dumped, self._types.types, self._types.formats))

    def pinned(self) -> "Pipeline":
        """A pipeline on this connection whose lone statements all run in one session."""
        return self

    def receive(self, reply: PendingResult) -> PGresult:
        """Waits for the reply, and raises its error."""
        while reply.result is None:
            self._read(self._unread.popleft())
        if reply.result.status == ExecStatus.FATAL_ERROR:
            raise errors.error_from_result(reply.result)
        return reply.result

    def rows(self, result: PGresult) -> list[tuple[Any, ...]]:
        self._types.set_pgresult(result)
        try:
            return self._types.load_rows(0, result.ntuples, tuple)
        finally:
            self._types.set_pgresult(None)

    def _submit(self, query: Query) -> PendingResult:
        name = self._prepared((query.sql, query.types))
        self._enter()
        self._libpq.send_query_prepared(name, query.values, query.formats, Format.BINARY)
        return self._flush()

    def _prepared(self, statement: _Statement) -> bytes:
        if statement not in self._names:
            name = b"kith_%d" % next(self._numbers)
            self._enter()
            if len(self._names) >= _MOST_PREPARED:
                self._libpq.send_close_prepared(self._names.popitem(last=False)[1])
            self._libpq.send_prepare(name, *statement)
            self.receive(self._flush())
            self._names[statement] = name
        self._names.move_to_end(statement)
        return self._names[statement]

    def _enter(self) -> None:
        if not self._unread:
            begins = self._libpq.transaction_status == TransactionStatus.IDLE and not self.driver.autocommit
            self._libpq.enter_pipeline_mode()
            if begins:
                self._libpq.send_query_params(self.opening, None)

    def _flush(self) -> PendingResult:
        self._libpq.pipeline_sync()
        self._unread.append(reply := PendingResult())
        self.driver.wait(generators.send(self._libpq))
        return reply

    def _read(self, reply: PendingResult) -> None:
        """The reply's result is the last before the sync, unless an error has cut the others short."""
        while results := self.driver.wait(generators.fetch_many(self._libpq)):
            if results[0].status == ExecStatus.PIPELINE_SYNC:
                if not self._unread:
                    self._libpq.exit_pipeline_mode()
                return
            if results[0].status != ExecStatus.PIPELINE_ABORTED:
                reply.result = results[0]
        raise psycopg.OperationalError("The connection to Postgres was lost.")
