"""Which spelling a record shows while only references have named it: that with the earliest timestamp."""

from collections.abc import Collection
from typing import NamedTuple

from kith.db.sql import as_json, fetch
from kith.ledger.transaction import Transaction

# The shown spelling was the earliest so far, so only the new ones need comparing with it.
_RESPELL = """
    UPDATE records r SET name = first.name FROM (
        SELECT DISTINCT ON (record_id) record_id, name, s.observed_at
        FROM json_to_recordset(CAST(:given AS json)) AS given (record_id text, name text, source_id bigint),
        LATERAL (SELECT observed_at FROM sources WHERE scope_id = :scope AND id = source_id OFFSET 0) s
        ORDER BY record_id, s.observed_at, source_id) first
    WHERE r.scope_id = :scope AND r.id = ANY(CAST(:ids AS text[])) AND r.id = first.record_id
        AND r.named_at IS NULL AND NOT EXISTS (
            SELECT FROM identities i, LATERAL (
                SELECT source_id FROM identity_evidence WHERE scope_id = :scope AND identity_id = i.id OFFSET 0) v
            WHERE i.scope_id = :scope AND i.record_id = r.id AND i.kind = 'name' AND i.value = r.name
                AND (SELECT observed_at FROM sources WHERE scope_id = :scope AND id = v.source_id)
                    <= first.observed_at
            OFFSET 0)
    RETURNING r.id
"""


class Spelt(NamedTuple):
    """A source's spelling of a name that the record shows in another."""

    record_id: str
    name: str
    source_id: int


def show_earliest(tx: Transaction, spellings: Collection[Spelt]) -> None:
    """The sources and their identities must have been flushed."""
    if spellings:
        given, ids = as_json([one._asdict() for one in spellings]), list({one.record_id for one in spellings})
        for row in fetch(tx.conn, _RESPELL, scope=tx.scope_id, given=given, ids=ids):
            tx.changed("record", row.id)
            tx.described.add(row.id)
