"""What a caller says about an edge itself: that it has ended, or that it was never true."""

from datetime import datetime

from kith.db.sql import Row, fetch, fetch_one
from kith.domain.claims import Stance
from kith.domain.ids import new_id
from kith.errors import Invalid, NotFound
from kith.ledger.assertions import AssertionRow
from kith.ledger.sources import SourceVersion, SourceWriter
from kith.ledger.transaction import Transaction

_EDGE = "SELECT * FROM edges WHERE scope_id = :scope AND edge_id = :id AND recorded_to IS NULL"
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


def end_edge(tx: Transaction, edge_id: str, at: datetime) -> None:
    """It overrules what Kith was told before about the time after `at`. An edge that has ended by then stays."""
    edge = _find(tx, edge_id)
    if edge.valid_from and at <= edge.valid_from:
        raise Invalid(
            "ends_before_start",
            f"The edge starts at {edge.valid_from.isoformat()}. End it later, or delete it if it was never true.",
        )
    if not edge.valid_to or at < edge.valid_to:
        _correct(tx, edge, "ended", at, edge.valid_to)


def reject_edge(tx: Transaction, edge_id: str) -> None:
    """It covers all time up to the neighbouring intervals, so that no backfill brings the edge back."""
    edge = _find(tx, edge_id)
    (around,) = fetch(tx.conn, _AROUND, scope=tx.scope_id, **edge._asdict())
    _correct(tx, edge, "rejected", around.since, around.until)


def _find(tx: Transaction, edge_id: str) -> Row:
    if not (edge := fetch_one(tx.conn, _EDGE, scope=tx.scope_id, id=edge_id)):
        raise NotFound("unknown_edge", f"No edge has the id {edge_id[:100]!r}.")
    return edge


def _correct(
    tx: Transaction, edge: Row, stance: Stance, valid_from: datetime | None, valid_to: datetime | None
) -> None:
    source = SourceVersion(tx.next_id(), new_id("fix"), tx.now)
    SourceWriter(tx).add(source, "correction", "", tx.now)
    # One for each pair of records that the evidence was given, so that it stays with them through an unmerge.
    for ends in fetch(tx.conn, _ENDS, scope=tx.scope_id, evidence_ids=edge.evidence_ids):
        AssertionRow(
            **ends._asdict(),
            source_id=source.id,
            predicate=edge.relation_type,
            is_edge=True,
            channel="declared",
            stated=True,
            stance=stance,
            valid_from=valid_from,
            valid_to=valid_to,
        ).insert(tx)
