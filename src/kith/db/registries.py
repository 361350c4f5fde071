"""Each org's registry, read again only when its version has moved."""

from sqlalchemy import Connection, Engine

from kith.db.sql import fetch
from kith.domain.registry import Registry


class Registries:
    def __init__(self) -> None:
        self._known: dict[int, tuple[int, Registry]] = {}

    def get(self, conn: Connection, org_id: int, version: int) -> Registry:
        """The org's registry, at this version or a later one."""
        known = self._known.get(org_id)
        if known is None or known[0] < version:
            (row,) = fetch(conn, "SELECT registry, registry_version FROM orgs WHERE id = :org", org=org_id)
            known = self._known[org_id] = (row.registry_version, Registry.model_validate(row.registry))
        return known[1]

    def fresh(self, engine: Engine, org_id: int, version: int) -> Registry:
        """The same, for a caller that holds no connection."""
        known = self._known.get(org_id)
        if known and known[0] >= version:
            return known[1]
        with engine.begin() as conn:
            return self.get(conn, org_id, version)
