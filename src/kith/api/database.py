"""A request's first word with the database."""

from collections.abc import Callable
from typing import TypeVar

from sqlalchemy import Connection, Engine
from sqlalchemy.exc import DBAPIError

from kith.db.engine import autocommit
from kith.db.sql import fetch

T = TypeVar("T")


def read_first(engine: Engine, read: Callable[[Connection], T]) -> T:
    """Runs a lone read, which doubles as the pool's ping.

    After Postgres restarts, the first dead connection empties the pool, and a second try gets a new one.
    """
    try:
        with autocommit(engine) as conn:
            return read(conn)
    except DBAPIError as error:
        if not error.connection_invalidated:
            raise
    with autocommit(engine) as conn:
        return read(conn)


def ping(engine: Engine) -> None:
    read_first(engine, lambda conn: fetch(conn, "SELECT 1"))
