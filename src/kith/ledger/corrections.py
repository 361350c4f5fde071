"""What a caller says about an edge itself: that it has ended, or that it was never true."""

from datetime import datetime

from kith.db.sql import Row, fetch
from kith.domain.claims import Stance
from kith.domain.ids import new_id
from kith.ledger import sources
from kith.ledger.facts import settle
from kith.ledger.transaction import Transaction

# The other intervals between the same two records, on either side of an edge.
_AROUND = """
    SELECT max(valid_to) FILTER (WHERE valid_to <= :valid_from) AS since,
        min(valid_from) FILTER (WHERE valid_from >= :valid_to) AS until
    FROM edges WHERE scope_id = :scope AND from_id = :from_id AND relation_type = :relation_type AND to_id = :to_id
        AND recorded_to IS NULL
"""
_ENDS = """
    SELECT DISTINCT subject_id, given_subject_id, object_id, given_object_id FROM assertions
    WHERE scope_id = :scope AND id = ANY(CAST(:evidence_ids AS bigint[]))
"""


def end(tx: Transaction, edge: Row, at: datetime) -> None:
    """It also overrules what Kith was told before now about the time after `at`."""
    _correct(tx, edge, "ended", at, edge.valid_to)


def reject(tx: Transaction, edge: Row) -> None:
    """It covers all time up to the neighbouring intervals, so that no backfill brings the edge back."""
    (around,) = fetch(tx.conn, _AROUND, scope=tx.scope_id, **edge._asdict())
    _correct(tx, edge, "rejected", around.since, around.until)


def _correct(
    tx: Transaction, edge: Row, stance: Stance, valid_from: datetime | None, valid_to: datetime | None
) -> None:
    source = sources.SourceVersion(tx.number(), new_id("fix"), tx.stamp)
    sources.add(tx, source, "correction", "", tx.stamp)
    # One for each pair of records that the evidence was given, so that it stays with them through an unmerge.
    for ends in fetch(tx.conn, _ENDS, scope=tx.scope_id, evidence_ids=edge.evidence_ids):
        tx.add(
            "assertions",
            **ends._asdict(),
            id=tx.number(),
            source_id=source.id,
            is_edge=True,
            predicate=edge.relation_type,
            stance=stance,
            channel="declared",
            stated=True,
            confidence=1,
            valid_from=valid_from,
            valid_to=valid_to,
            recorded_at=tx.stamp,
        )
    tx.touch(edge.from_id, edge.relation_type, True, edge.to_id)
    tx.flush()
    settle(tx)
    tx.flush()
