"""Bringing a database up to the current schema."""

from pathlib import Path

from alembic import command
from alembic.config import Config
from sqlalchemy import Connection, Engine

import kith
from kith.db.engine import lift_timeouts
from kith.db.estimates import discount_scopes
from kith.db.sql import execute, fetch
from kith.errors import Unavailable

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
