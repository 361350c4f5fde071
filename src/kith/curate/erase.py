"""Erases saves and documents."""

from kith.db.sql import fetch
from kith.errors import NotFound
from kith.ledger import erasing
from kith.ledger.book import open_existing
from kith.runtime import Caller, Runtime
from kith.schemas.saves import Erased


def erase_source(rt: Runtime, caller: Caller, kind: str, public_id: str) -> Erased:
    """Erases every version of a `save` or a `document`."""
    with rt.engine.begin() as conn:
        book = open_existing(conn, rt.registries, caller.scope_id)
        versions = fetch(
            conn,
            "SELECT id FROM sources WHERE scope_id = :scope AND public_id = :id AND kind = :kind",
            scope=caller.scope_id,
            id=public_id,
            kind=kind,
        )
        if not book or not versions:
            raise NotFound(f"unknown_{kind}", f"No {kind} has the id {public_id[:100]!r}.")
        erased = erasing.erase_sources(book, [row.id for row in versions])
    rt.wake(["embed"])
    return erased
