"""Working behind a pooler in transaction mode, which lends a Postgres session for one transaction at a time.

Other programs use the same sessions, so Kith leaves no setting, lock or prepared statement in them.
"""

from collections.abc import Mapping
from typing import Any

import psycopg
from psycopg import generators
from psycopg.pq import ExecStatus, Format, PipelineStatus, TransactionStatus

from kith.db.pipeline import PendingResult, Pipeline, Query, setting_statement

# A pooler may hand out its sessions last in, first out, or in turn. One of the seven turns shows either. They are
# repeated because other clients' traffic can hide that by chance.
_TURNS = (0, 0, 1, 0, 1, 1, 0) * 5


def shares_sessions(first: psycopg.Connection[Any]) -> bool:
    """Whether the connection, which must be in autocommit, leads to such a pooler."""
    # A pooler of any kind makes up the process id that it tells its client.
    if _session(first) == first.info.backend_pid:
        return False
    try:
        with psycopg.connect(
            first.info.dsn, password=first.info.password, autocommit=True, prepare_threshold=None
        ) as second:
            seen = {(turn, _session((first, second)[turn])) for turn in _TURNS}
    except psycopg.OperationalError:
        # The pooler may be full. To assume that it shares is only slower, whereas the other mistake is unsafe.
        return True
    return len(seen) != 2 or len({session for _, session in seen}) != 2


def _session(driver: psycopg.Connection[Any]) -> int:
    ((process,),) = driver.execute("SELECT pg_backend_pid()")
    return int(process)


class SharedPipeline(Pipeline):
    """Sends the settings with each transaction or lone statement, and has each statement planned anew."""

    def __init__(self, driver: psycopg.Connection[Any], settings: Mapping[str, str]) -> None:
        super().__init__(driver, settings)
        self._local_settings = setting_statement(settings, local=True)

    def pinned(self) -> Pipeline:
        return _PinnedPipeline(self.driver, self.settings)

    def _submit(self, query: Query) -> PendingResult:
        if self.driver.autocommit:
            # The pooler may take the session away at a lone statement's reply, and the next one's with it.
            while self._unread:
                self._read(self._unread.popleft())
        is_first = not self._unread and self._libpq.transaction_status == TransactionStatus.IDLE
        self._enter()
        if is_first:
            self._libpq.send_query_params(self._local_settings, None)
        self._libpq.send_query_params(*query, Format.BINARY)
        return self._flush()


class _PinnedPipeline(Pipeline):
    """Keeps one of the pooler's sessions for lone statements, until the connection is closed.

    A pooler takes a session back when Postgres answers a sync, so this never sends one. When the connection
    closes, the session is still in the middle of an exchange, and the pooler ends it with its settings and locks.
    """

    def _submit(self, query: Query) -> PendingResult:
        if self._libpq.pipeline_status == PipelineStatus.OFF:
            self._libpq.enter_pipeline_mode()
            self.receive(self._submit(Query(setting_statement(self.settings, local=False))))
        self._libpq.send_query_params(*query, Format.BINARY)
        # These commit the statement, as a sync would. BEGIN comes after it, as some cannot run in a transaction.
        self._libpq.send_query_params(b"BEGIN", None)
        self._libpq.send_query_params(b"COMMIT", None)
        self._libpq.send_flush_request()
        self.driver.wait(generators.send(self._libpq))
        reply = PendingResult()
        for _ in range(3):
            results = self.driver.wait(generators.fetch_many(self._libpq))
            if not results or results[0].status == ExecStatus.PIPELINE_ABORTED:
                raise psycopg.OperationalError("The connection to Postgres was lost.")
            if results[0].status == ExecStatus.FATAL_ERROR:
                return PendingResult(results[0])
            reply.result = reply.result or results[0]
        return reply
