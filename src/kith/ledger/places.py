"""The places that named an erased record, or still name it. Only row ids are stored, so no name is kept."""

from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import Connection

from kith.db.sql import as_json, fetch, fetch_as
from kith.domain.ids import new_id
from kith.ledger.transaction import Transaction
from kith.schemas.erasures import Naming, PlaceKind


class Place(NamedTuple):
    kind: PlaceKind
    # Of a memory, an assertion, an identity or a source. No two of a scope's rows have the same id.
    row_id: int


class KeptPlace(NamedTuple):
    id: int
    kind: PlaceKind
    row_id: int


_ROWS = """
    SELECT source_id, public_id AS memory_id, NULL AS record_id, NULL AS predicate FROM memories
    WHERE scope_id = :scope AND id = p.row_id
    UNION ALL SELECT source_id, NULL, subject_id, predicate FROM assertions WHERE scope_id = :scope AND id = p.row_id
    UNION ALL SELECT (SELECT min(source_id) FROM identity_evidence WHERE scope_id = :scope AND identity_id = i.id),
        NULL, record_id, NULL FROM identities i WHERE scope_id = :scope AND id = p.row_id
    UNION ALL SELECT id, NULL, NULL, NULL FROM sources WHERE scope_id = :scope AND id = p.row_id
"""
_DESCRIBED = f"""
    SELECT p.kind AS place, found.memory_id, coalesce(found.record_id, s.record_id) AS record_id,
        CASE WHEN s.kind = 'save' THEN s.public_id END AS save_id,
        CASE WHEN s.kind = 'document' THEN s.public_id END AS document_id,
        CASE WHEN p.kind = 'property' THEN found.predicate END AS property,
        CASE WHEN p.kind = 'label' THEN found.predicate END AS relation_type
    FROM ROWS FROM (json_to_recordset(CAST(:places AS json)) AS (kind text, row_id bigint))
        WITH ORDINALITY AS p (kind, row_id, position),
    LATERAL ({_ROWS}) found, LATERAL (SELECT * FROM sources WHERE scope_id = :scope AND id = found.source_id LIMIT 1) s
    ORDER BY p.position
"""
_KEPT = f"""
    SELECT id, kind, row_id FROM named_places p
    WHERE scope_id = :scope AND erasure_id = :erasure AND id > :after AND EXISTS ({_ROWS} OFFSET 0)
    ORDER BY id LIMIT :limit
"""


def describe(conn: Connection, scope_id: int, places: Sequence[Place | KeptPlace]) -> list[Naming]:
    """It leaves out the places whose rows are gone."""
    given = as_json([{"kind": place.kind, "row_id": place.row_id} for place in places])
    return [Naming(**row._asdict()) for row in fetch(conn, _DESCRIBED, scope=scope_id, places=given)]


def keep(tx: Transaction, places: Sequence[Place]) -> str:
    """Gives the id under which they can be paged."""
    erasure_id = new_id("era")
    for place in places:
        tx.insert("named_places", {"erasure_id": erasure_id, "id": tx.next_id(), **place._asdict()})
    tx.flush()
    return erasure_id


def kept(
    conn: Connection, scope_id: int, erasure_id: str, after: int = 0, limit: int | None = None
) -> list[KeptPlace]:
    """The places of an erasure whose rows have not been erased since."""
    return fetch_as(KeptPlace, conn, _KEPT, scope=scope_id, erasure=erasure_id, after=after, limit=limit)


def is_known(conn: Connection, scope_id: int, erasure_id: str) -> bool:
    sql = "SELECT FROM named_places WHERE scope_id = :scope AND erasure_id = :erasure LIMIT 1"
    return bool(fetch(conn, sql, scope=scope_id, erasure=erasure_id))
