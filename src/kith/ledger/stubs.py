"""Removes stubs that nothing refers to any more."""

from kith.ledger.transaction import Transaction


def _in_use(end: str, edge_end: str) -> str:
    """An edge, or a claim that still stands though it is no edge, such as one in conflict."""
    return f"""
        EXISTS (SELECT FROM edges e WHERE e.scope_id = :scope AND e.{edge_end} = r.id AND e.recorded_to IS NULL
            OFFSET 0)
        OR EXISTS (
            SELECT FROM assertions a,
                LATERAL (SELECT * FROM sources WHERE scope_id = :scope AND id = a.source_id LIMIT 1) s
            WHERE a.scope_id = :scope AND a.{end} = r.id AND a.stance = 'holds' AND a.dismissed_at IS NULL
                AND (s.withdrawn_at IS NULL OR (a.stated AND s.kind = 'save'))
                AND NOT EXISTS (
                    SELECT FROM assertions x WHERE x.scope_id = :scope AND x.stance = 'rejected'
                        AND x.subject_id = a.subject_id AND x.predicate = a.predicate AND x.object_id = a.object_id
                        AND (SELECT withdrawn_at FROM sources WHERE scope_id = :scope AND id = x.source_id) IS NULL
                    OFFSET 0)
            OFFSET 0)
    """


_REMOVE = f"""
    UPDATE records r SET removed_at = :now
    WHERE scope_id = :scope AND id = ANY(:ids) AND promoted_at IS NULL AND removed_at IS NULL AND canonical_id IS NULL
        AND NOT ({_in_use("object_id", "to_id")} OR {_in_use("subject_id", "from_id")} OR EXISTS (
            SELECT FROM links l, LATERAL (SELECT * FROM sources WHERE scope_id = :scope AND id = l.source_id LIMIT 1) s
            WHERE l.scope_id = :scope AND l.record_id = r.id AND s.withdrawn_at IS NULL OFFSET 0))
    RETURNING id
"""


def remove_unused(tx: Transaction) -> None:
    """The row stays, marked, for reads with knownAt."""
    if tx.maybe_unused:
        tx.flush()
        for row in tx.fetch(_REMOVE, ids=list(tx.maybe_unused), now=tx.now):
            tx.announce("record", row.id, "deleted")
        tx.maybe_unused.clear()
