"""Bringing a database up to the current schema."""

from pathlib import Path

from alembic import command
from alembic.config import Config
from sqlalchemy import Connection, Engine

import kith
from kith.db.engine import lift_timeouts
from kith.db.sql import execute, fetch
from kith.errors import Unavailable

_UNTOLD = """
    SELECT c.relname AS name, current_setting('server_version_num')::int >= 180000 AS settable
    FROM pg_class c JOIN pg_attribute a ON a.attrelid = c.oid AND a.attname = 'scope_id'
    WHERE c.relkind = 'r' AND c.relnamespace = current_schema()::regnamespace AND a.attoptions IS NULL
"""
_SET_NOW = """
    SELECT pg_restore_attribute_stats('schemaname', current_schema()::text, 'relname', CAST(:table AS text),
        'attname', 'scope_id'::text, 'inherited', false, 'n_distinct', 1::real)
"""


def discount_scopes(conn: Connection) -> None:
    """Tells the planner that `scope_id` alone narrows nothing down.

    Most indexes start with it. Where the planner expects one row in a scope, as in a new table or among many small
    scopes, they all look equally good, and a look-up that gets the wrong one reads the whole scope.
    """
    for table in fetch(conn, _UNTOLD):
        # This holds from the first ANALYZE on. Before Postgres 18, nothing can be said for the time until then.
        execute(conn, f'ALTER TABLE "{table.name}" ALTER COLUMN scope_id SET (n_distinct = 1)')
        if table.settable:
            execute(conn, _SET_NOW, table=table.name)


_LOCK = int.from_bytes(b"kith")
_TABLE_WAIT_SECONDS = 10
_FIT = """
    SELECT current_setting('server_version_num')::int >= 160000 AS postgres,
        current_setting('server_encoding') = 'UTF8' AS encoding,
        coalesce((SELECT string_to_array(coalesce(installed_version, default_version), '.')::int[] >= '{0,8}'
            FROM pg_available_extensions WHERE name = 'vector'), false) AS pgvector
"""
_NEEDS = {
    "postgres": "Postgres 16 or later",
    "encoding": "a database with the encoding UTF8",
    "pgvector": "the extension pgvector, 0.8 or later",
}


def alembic_config() -> Config:
    # The wheel holds the folder inside the package; a checkout has it beside src/.
    package = Path(kith.__file__).parent
    folder = (
        package / "migrations" if (package / "migrations").is_dir() else package.parents[1] / "migrations"
    )
    config = Config()
    config.set_main_option("script_location", str(folder).replace("%", "%%"))
    return config


def migrate(engine: Engine) -> None:
    """Any number of processes may call this at once: one migrates while the others wait."""
    config = alembic_config()
    with engine.begin() as conn:
        lift_timeouts(conn)
        execute(conn, "SELECT pg_advisory_xact_lock(:key)", key=_LOCK)
        # A change that waits for a table makes the queries of running servers wait behind it.
        execute(conn, f"SET LOCAL lock_timeout = '{_TABLE_WAIT_SECONDS}s'")
        _require_fit(conn)
        config.attributes["connection"] = conn
        command.upgrade(config, "head")
        discount_scopes(conn)


def _require_fit(conn: Connection) -> None:
    (fit,) = fetch(conn, _FIT)
    if lacking := [need for name, need in _NEEDS.items() if not getattr(fit, name)]:
        raise Unavailable("database_unusable", f"Kith needs {', and '.join(lacking)}.")
