"""A request's first word with the database."""

from collections.abc import Callable
from typing import TypeVar

import anyio
from sqlalchemy import Connection, Engine
from sqlalchemy.exc import DBAPIError

from kith.db.engine import autocommit
from kith.db.sql import execute
from kith.errors import Unavailable

T = TypeVar("T")

# A database that is frozen or cut off sends no error, so its silence is the sign.
SILENCE_SECONDS = 4


async def read_first(engine: Engine, read: Callable[[Connection], T]) -> T:
    """Runs a lone, quick read, which doubles as the pool's ping."""
    with anyio.move_on_after(SILENCE_SECONDS):
        return await anyio.to_thread.run_sync(_read, engine, read, abandon_on_cancel=True)
    raise Unavailable("database_unavailable", "The database is busy or does not answer. Try again.")


def _read(engine: Engine, read: Callable[[Connection], T]) -> T:
    """After Postgres restarts, the first dead connection empties the pool, and a second try gets a new one."""
    try:
        with autocommit(engine) as conn:
            return read(conn)
    except DBAPIError as error:
        if not error.connection_invalidated:
            raise
    with autocommit(engine) as conn:
        return read(conn)


def ping(conn: Connection) -> None:
    execute(conn, "SELECT 1")
