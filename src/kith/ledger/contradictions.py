"""Records which memories cannot both be true. Reading decides which is the later, so erasure needs no undoing."""

from collections.abc import Collection

from kith.db.sql import execute
from kith.ledger.transaction import Transaction

# Passes over a memory that was erased while a model read it.
_ADD = """
    INSERT INTO contradictions (scope_id, memory_id, other_id, recorded_at)
    SELECT :scope, one, other, :stamp
    FROM unnest(CAST(:ones AS bigint[]), CAST(:others AS bigint[])) AS pair (one, other)
    WHERE (SELECT count(*) FROM memories WHERE scope_id = :scope AND id = ANY(ARRAY[one, other])) = 2
    ON CONFLICT DO NOTHING
"""


def add(tx: Transaction, pairs: Collection[tuple[int, int]]) -> None:
    """The memories must have been flushed."""
    if pairs:
        ones, others = ([pair[side] for pair in pairs] for side in (0, 1))
        execute(tx.conn, _ADD, scope=tx.scope_id, stamp=tx.stamp, ones=ones + others, others=others + ones)
