"""Folds a relation again after its definition has changed."""

from sqlalchemy import Connection

from kith.db.engine import lift_timeouts
from kith.db.registries import Registries
from kith.db.sql import execute, fetch
from kith.domain.registry import Registry
from kith.ledger.facts import fold_dirty_slots
from kith.ledger.transaction import lock_scope

_SLOTS_AT_ONCE = 5_000


def announce_version(conn: Connection, org_id: int, version: int) -> None:
    """Waits for the org's writes in progress, and makes those that follow read this registry."""
    sql = "UPDATE scopes SET registry_version = :version WHERE org_id = :org"
    execute(conn, sql, org=org_id, version=version)


def refold_relation(
    conn: Connection, org_id: int, relation_type: str, registry: Registry, version: int
) -> None:
    # A writer that waited for one of these locks sees the new version on its scope's row.
    scopes = fetch(
        conn, "SELECT id FROM scopes WHERE org_id = :org ORDER BY id FOR NO KEY UPDATE", org=org_id
    )
    announce_version(conn, org_id, version)
    lift_timeouts(conn)
    # Not the process's own cache, which must not learn of a version that may yet be rolled back.
    registries = Registries()
    for scope in scopes:
        pairs = fetch(
            conn,
            """SELECT DISTINCT subject_id, object_id FROM assertions
            WHERE scope_id = :scope AND predicate = :relation AND is_edge AND object_id IS NOT NULL""",
            scope=scope.id,
            relation=relation_type,
        )
        if pairs and (tx := lock_scope(conn, registries, scope.id)):
            tx.registry = registry
            slots = list({tx.slot(subject, relation_type, True, target) for subject, target in pairs})
            for start in range(0, len(slots), _SLOTS_AT_ONCE):
                tx.dirty_slots |= dict.fromkeys(slots[start : start + _SLOTS_AT_ONCE])
                fold_dirty_slots(tx)
                tx.flush()
