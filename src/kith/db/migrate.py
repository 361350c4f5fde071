"""Bringing a database up to the current schema."""

from pathlib import Path

from alembic import command
from alembic.config import Config
from sqlalchemy import Engine

import kith
from kith.db.estimates import discount_scopes
from kith.db.sql import execute

_LOCK = int.from_bytes(b"kith")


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
        execute(conn, "SELECT pg_advisory_xact_lock(:key)", key=_LOCK)
        config.attributes["connection"] = conn
        command.upgrade(config, "head")
        discount_scopes(conn)
