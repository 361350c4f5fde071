"""The lock on a scope's vectors, and the one on all HNSW indexes."""

from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy import Connection, Engine

from kith.db.engine import autocommit, own_session
from kith.db.sql import execute, fetch

# Sets these advisory locks apart from any others.
_VECTORS = 0x4B697468
_INDEXES = _VECTORS + 1


def lock_vectors(conn: Connection, scope_id: int) -> None:
    """Holds until the transaction ends. A save takes it only if it replaces text, and nobody embeds meanwhile.

    The scope's row comes first, in a mode that only its deletion waits for. Otherwise that deletion and a
    writer of vectors could each hold a row that the other needs.
    """
    execute(
        conn,
        f"""SELECT pg_advisory_xact_lock({_VECTORS}, id)
        FROM (SELECT id FROM scopes WHERE id = :scope FOR KEY SHARE) AS scope""",
        scope=scope_id,
    )


@contextmanager
def try_lock_indexes(engine: Engine) -> Iterator[Connection | None]:
    """A session with the right to build and drop HNSW indexes in all scopes, or None if another has that right."""
    # A session is used up by each try, so a lone statement looks first.
    with autocommit(engine) as conn:
        (free,) = fetch(conn, f"SELECT pg_try_advisory_xact_lock({_INDEXES}, 0) AS taken")
    if not free.taken:
        yield None
        return
    with own_session(engine) as conn:
        (lock,) = fetch(conn, f"SELECT pg_try_advisory_lock({_INDEXES}, 0) AS taken")
        yield conn if lock.taken else None
