"""API keys: making, listing and revoking them, and finding the caller behind one."""

import hashlib
import secrets
from typing import get_args

from sqlalchemy import Connection, Engine

from kith.db.registries import org_row
from kith.db.sql import execute, fetch, fetch_one
from kith.domain.ids import new_id
from kith.errors import Forbidden, Invalid, NotFound, Unauthorized
from kith.orgs.scopes import DEFAULT_SCOPE, check_scope_name
from kith.runtime import NO_SCOPE, Caller, Role
from kith.schemas.accounts import ApiKey, Me

# Each role may do all that those before it may.
ROLES: tuple[Role, ...] = get_args(Role)


def create_key(
    engine: Engine, org_name: str, role: str, scope: str | None = None, label: str | None = None
) -> str:
    if role not in ROLES:
        raise Invalid("invalid_role", f"A key's role is one of: {', '.join(ROLES)}.")
    if scope is not None:
        check_scope_name(scope)
    if label and not label.isprintable():
        raise Invalid("invalid_label", "A key's label holds only printable characters.")
    with engine.begin() as conn:
        return add_key(conn, org_id_of(conn, org_name), role, scope, label)


def add_key(
    conn: Connection, org_id: int, role: str, scope: str | None = None, label: str | None = None
) -> str:
    key = f"kith_{secrets.token_hex(24)}"
    execute(
        conn,
        """INSERT INTO api_keys (id, org_id, digest, role, scope, label)
        VALUES (:id, :org, :digest, :role, :scope, :label)""",
        id=new_id("key"),
        org=org_id,
        digest=_digest(key),
        role=role,
        scope=scope,
        label=label,
    )
    return key


def list_keys(engine: Engine, org_name: str) -> list[ApiKey]:
    with engine.begin() as conn:
        rows = fetch(
            conn,
            """SELECT id AS key_id, role, scope, label, created_at, revoked_at
            FROM api_keys WHERE org_id = :org ORDER BY id""",
            org=org_id_of(conn, org_name),
        )
    return [ApiKey.model_validate(row, from_attributes=True) for row in rows]


def revoke_key(engine: Engine, org_name: str, key_id: str) -> None:
    with engine.begin() as conn:
        if not execute(
            conn,
            "UPDATE api_keys SET revoked_at = coalesce(revoked_at, now()) WHERE org_id = :org AND id = :id",
            org=org_id_of(conn, org_name),
            id=key_id,
        ):
            raise NotFound("unknown_key", f"The org {org_name!r} has no key with that id.")


def find_caller(conn: Connection, key: str, scope: str | None, role: Role) -> Caller:
    """Who holds the key, if it has the role and reaches the scope. Uncached, so revoking is instant."""
    row = fetch_one(
        conn,
        """SELECT k.id, k.org_id, k.role, k.scope, o.registry_version, s.id AS scope_id
        FROM api_keys k JOIN orgs o ON o.id = k.org_id
        LEFT JOIN scopes s ON s.org_id = k.org_id AND s.name = coalesce(k.scope, :scope)
        WHERE k.digest = :digest AND k.revoked_at IS NULL""",
        digest=_digest(key),
        scope=scope or DEFAULT_SCOPE,
    )
    if row is None:
        raise Unauthorized("unauthorized", "The API key is unknown or has been revoked.")
    if ROLES.index(row.role) < ROLES.index(role):
        raise Forbidden(
            "forbidden", f"This needs a key with the role {role}; this one has the role {row.role}."
        )
    if row.scope and scope not in (None, row.scope):
        raise Forbidden("forbidden", f"This key reaches only the scope {row.scope!r}.")
    return Caller(
        key_id=row.id,
        org_id=row.org_id,
        role=row.role,
        scope=row.scope or scope or DEFAULT_SCOPE,
        scope_id=row.scope_id or NO_SCOPE,
        registry_version=row.registry_version,
        bound=row.scope is not None,
    )


def describe_caller(engine: Engine, caller: Caller) -> Me:
    with engine.begin() as conn:
        org = org_row(conn, caller.org_id, "name")
    return Me(org=org.name, role=caller.role, scope=caller.scope, bound=caller.bound)


def require_whole_org(caller: Caller) -> None:
    if caller.bound:
        raise Forbidden(
            "forbidden", f"This concerns the whole org, and the key is bound to {caller.scope!r}."
        )


def _digest(key: str) -> str:
    # A key is 192 random bits, so a slow or salted hash would add nothing.
    return hashlib.sha256(key.encode()).hexdigest()


def org_id_of(conn: Connection, name: str) -> int:
    org = fetch_one(conn, "SELECT id FROM orgs WHERE name = :name", name=name)
    if org is None:
        raise NotFound("unknown_org", f"There is no org named {name!r}.")
    return int(org.id)
