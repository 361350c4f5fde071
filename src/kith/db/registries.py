"""Each org's registry, read again only when its version has moved."""

from sqlalchemy import Connection, Engine

from kith.caches import Cache
from kith.db.sql import Row, execute, fetch_one
from kith.domain.registry import Registry
from kith.errors import Unauthorized

# A default registry takes about 100 KB.
_CACHED_ORGS = 1_000


def org_row(conn: Connection, org_id: int, columns: str, *, lock: str = "") -> Row:
    if row := fetch_one(conn, f"SELECT {columns} FROM orgs WHERE id = :org {lock}", org=org_id):
        return row
    raise Unauthorized("unauthorized", "The key's org has just been deleted.")


def lock_whole_org(conn: Connection, org_id: int) -> None:
    """Waits for the org's writers, and keeps new scopes out.

    The strongest lock on the org comes last, because a writer that holds its scope may still check that key.
    Until then a writer can add a scope, so the scopes are locked a second time.
    """
    for lock in ("FOR NO KEY UPDATE", "FOR UPDATE"):
        org_row(conn, org_id, "id", lock=lock)
        execute(conn, "SELECT FROM scopes WHERE org_id = :org ORDER BY id FOR UPDATE", org=org_id)


class Registries:
    def __init__(self) -> None:
        self._known: Cache[int, tuple[int, Registry]] = Cache(_CACHED_ORGS)

    def get(self, conn: Connection, org_id: int, version: int) -> Registry:
        """The org's registry, at this version or a later one."""
        known = self._known.get(org_id)
        if known is None or known[0] < version:
            row = org_row(conn, org_id, "registry, registry_version")
            known = (row.registry_version, Registry.model_validate(row.registry))
            self._known.put(org_id, known)
        return known[1]

    def fresh(self, engine: Engine, org_id: int, version: int) -> Registry:
        """The same, for a caller that holds no connection."""
        known = self._known.get(org_id)
        if known and known[0] >= version:
            return known[1]
        with engine.begin() as conn:
            return self.get(conn, org_id, version)
