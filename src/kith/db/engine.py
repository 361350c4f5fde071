"""Connections to Postgres."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import orjson
import psycopg
from psycopg import IsolationLevel
from sqlalchemy import Connection, Engine, create_engine, event, make_url

from kith.db.sql import driver_of

# Every query is a look-up within one scope. Planned for its actual values, a scope that the statistics
# have not seen counts as one row, and any index that starts with scope_id then looks as good as the right
# one. Generic plans avoid that, and the planning time. A plan made while a table was small is kept as it
# grows, so it must not be a sequential scan.
_SESSION = """
    SET plan_cache_mode = force_generic_plan; SET enable_seqscan = off; SET jit = off; SET timezone = 'UTC'
"""
_PREPARED_STATEMENTS = 500


def connect(url: str, *, pool_size: int = 10) -> Engine:
    engine = create_engine(
        make_url(url).set(drivername="postgresql+psycopg"),
        pool_size=pool_size,
        max_overflow=pool_size,
        # The connection used last has its statements prepared.
        pool_use_lifo=True,
        json_deserializer=orjson.loads,
        # Errors reach logs, and parameters hold users' text.
        hide_parameters=True,
        connect_args={"prepare_threshold": 1, "connect_timeout": 5, "client_encoding": "utf8"},
    )
    event.listen(engine, "connect", _prepare)
    return engine


def _prepare(connection: psycopg.Connection[Any], _record: object) -> None:
    connection.prepared_max = _PREPARED_STATEMENTS
    connection.execute(_SESSION, prepare=False)
    connection.commit()


@contextmanager
def snapshot(engine: Engine) -> Iterator[Connection]:
    """A read-only transaction in which every query sees the same data."""
    # It ends in a commit, because psycopg forgets its prepared statements on a rollback.
    with engine.connect() as conn, _set(conn, isolation_level=IsolationLevel.REPEATABLE_READ, read_only=True):
        yield conn


@contextmanager
def autocommit(engine: Engine) -> Iterator[Connection]:
    """A connection for lone statements, which saves the round trips of BEGIN and COMMIT."""
    with engine.connect() as conn, _set(conn, autocommit=True):
        yield conn


@contextmanager
def _set(conn: Connection, **options: Any) -> Iterator[None]:
    """Runs one transaction with these of the driver's options, which cost no statement."""
    driver = driver_of(conn)
    before = {name: getattr(driver, name) for name in options}
    try:
        for name, value in options.items():
            setattr(driver, name, value)
        with conn.begin() as transaction:
            yield
            if conn.invalidated:
                transaction.rollback()
    finally:
        for name, value in () if driver.closed else before.items():
            setattr(driver, name, value)
