"""Orgs: each has its own keys, registry and scopes."""

from sqlalchemy import Engine

from kith.accounts.keys import add_key
from kith.accounts.scopes import add_default_scope
from kith.db.sql import fetch_one
from kith.domain.defaults import default_registry
from kith.errors import Conflict, Invalid

_MAX_NAME = 200


def create_org(engine: Engine, name: str) -> str:
    """Returns the org's first key, which is an admin key."""
    if not (0 < len(name) <= _MAX_NAME and name.isprintable() and name == name.strip()):
        raise Invalid(
            "invalid_org",
            f"An org's name is 1 to {_MAX_NAME} printable characters, with no space at its ends.",
        )
    with engine.begin() as conn:
        org = fetch_one(
            conn,
            """INSERT INTO orgs (name, registry) VALUES (:name, CAST(:registry AS jsonb))
            ON CONFLICT (name) DO NOTHING RETURNING id""",
            name=name,
            registry=default_registry().model_dump_json(),
        )
        if org is None:
            raise Conflict("org_exists", f"The org {name!r} already exists.")
        add_default_scope(conn, org.id)
        return add_key(conn, org.id, "admin")
