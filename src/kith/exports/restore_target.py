"""Makes room for a restore: locks the org, sees that the target is empty, and settles whose registry holds."""

from dataclasses import dataclass

from sqlalchemy import Connection

from kith.db.registries import lock_whole_org, org_row
from kith.db.sql import execute, fetch, fetch_one
from kith.db.tables import metadata
from kith.domain.registry import Registry, RelationType
from kith.errors import Conflict
from kith.ledger.restore import delete_empty_scopes
from kith.orgs.registry import RegistryChange
from kith.runtime import Caller

# Replies do not count, because the scope `default` keeps those to requests about the whole org.
_HOLDS_DATA = " OR ".join(
    f"EXISTS (SELECT FROM {table.name} WHERE scope_id = scopes.id OFFSET 0)"
    for table in metadata.sorted_tables
    if "scope_id" in table.columns and table.name != "replies"
)
_NAMES_SHOWN = 10


@dataclass(frozen=True)
class TargetRegistry:
    """The org's registry as it stands after the restore."""

    registry: Registry
    version: int
    replaced: bool


def clear(conn: Connection, caller: Caller, scope: str | None, given: Registry) -> TargetRegistry:
    """Removes the empty scope, or all of them. An org that holds no data takes the export's registry."""
    org_id = caller.org_id
    org = org_row(conn, org_id, "registry, registry_version")
    own = Registry.model_validate(org.registry)
    _require_empty(conn, org_id, scope)
    replace = own != given and not caller.bound and not _scope_with_data(conn, org_id, None)
    locked = None if replace else scope
    if locked is None:
        lock_whole_org(conn, org_id)
    else:
        execute(conn, f"SELECT FROM scopes WHERE {_within(locked)} FOR UPDATE", org=org_id, name=locked)
    # A write may have ended while this waited for the lock.
    _require_empty(conn, org_id, locked)
    delete_empty_scopes(conn, org_id, scope)
    change = RegistryChange(conn, org_id, own, org.registry_version)
    if replace:
        change.store(**dict(given))
        # A writer that waits for one of the locked scopes sees the new version on its row.
        sql = "UPDATE scopes SET registry_version = :version WHERE org_id = :org"
        execute(conn, sql, version=change.version, org=org_id)
    return TargetRegistry(change.registry, change.version, replace)


def not_empty(scope: str) -> Conflict:
    return Conflict(
        "not_empty", f"The scope {scope!r} holds data or history. Delete it, or restore somewhere empty."
    )


def require_same_relations(conn: Connection, scope_id: int, own: Registry, given: Registry) -> None:
    """The scope's edges were folded for the file's relation types, so the org's must fold alike."""
    differing = [
        name
        for name, relation in given.relation_types.items()
        if _shape(relation) != _shape(own.relation_types.get(name))
    ]
    sql = """SELECT DISTINCT predicate FROM assertions
        WHERE scope_id = :scope AND is_edge AND predicate = ANY(CAST(:names AS text[])) ORDER BY 1"""
    if differing and (used := [row.predicate for row in fetch(conn, sql, scope=scope_id, names=differing)]):
        raise Conflict(
            "registry_conflict",
            f"The export has edges of {_listed(used)}, which this org lacks, or defines with another "
            "singleValued or symmetric. Define them as the file's first line does, or restore into a new org.",
            relationTypes=used,
        )


def differences(own: Registry, given: Registry) -> list[str]:
    """A warning about what the file defines and the org does not, or not alike."""
    held = _entries(own)
    if names := [name for name, entry in _entries(given).items() if held.get(name) != entry]:
        return [f"The org's registry was kept. It differs from the export's in {_listed(names)}."]
    return []


def _entries(registry: Registry) -> dict[str, object]:
    return {
        **{f"relation type {name}": entry for name, entry in registry.relation_types.items()},
        **{
            f"property {record_type}.{name}": entry
            for record_type, properties in registry.properties.items()
            for name, entry in properties.items()
        },
        **{f"rule {name}": entry for name, entry in registry.rules.items()},
        "the settings": registry.settings,
    }


def _listed(names: list[str]) -> str:
    return ", ".join(names[:_NAMES_SHOWN]) + (
        f" and {len(names) - _NAMES_SHOWN} more" if len(names) > _NAMES_SHOWN else ""
    )


def _shape(relation: RelationType | None) -> tuple[bool, bool] | None:
    return (relation.single_valued, relation.symmetric) if relation else None


def _require_empty(conn: Connection, org_id: int, scope: str | None) -> None:
    if name := _scope_with_data(conn, org_id, scope):
        raise not_empty(name)


def _scope_with_data(conn: Connection, org_id: int, scope: str | None) -> str | None:
    sql = f"SELECT name FROM scopes WHERE {_within(scope)} AND ({_HOLDS_DATA}) LIMIT 1"
    found = fetch_one(conn, sql, org=org_id, name=scope)
    return found.name if found else None


def _within(scope: str | None) -> str:
    return "org_id = :org AND name = :name" if scope else "org_id = :org"
