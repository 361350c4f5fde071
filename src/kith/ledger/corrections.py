"""What a caller says about a fact itself: that it has ended, that it was never true, or that a conflict is settled.

A property and the edge that a rule drew from it are one fact, so each correction reaches both. A correction is a
source of its own. Undoing it withdraws that source, and history keeps what Kith believed meanwhile.
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any

from kith.db.sql import Row
from kith.domain.claims import Stance
from kith.domain.ids import new_id
from kith.errors import Conflict, Invalid, NotFound
from kith.ledger import archiving, facts, slots
from kith.ledger.assertion_rows import AssertionRow, load_assertions
from kith.ledger.assertions import AssertionWriter
from kith.ledger.sources import (
    CORRECTION_PREFIX,
    SourceVersion,
    SourceWriter,
    mark_slots_dirty,
    mark_targets_maybe_unused,
)
from kith.ledger.transaction import Transaction

_LAST_ROW = (
    "SELECT * FROM edges WHERE scope_id = :scope AND edge_id = :id ORDER BY recorded_from DESC LIMIT 1"
)
# When the edge before this one between the same records ended, when the next one starts, and when the next edge
# of this type to any record starts.
_NEIGHBOURS = """
    SELECT max(valid_to) FILTER (WHERE to_id = :to_id AND valid_to <= :valid_from) AS since,
        min(valid_from) FILTER (WHERE to_id = :to_id AND valid_from >= :valid_to) AS until,
        min(valid_from) FILTER (WHERE valid_from >= :valid_to) AS successor
    FROM edges WHERE scope_id = :scope AND from_id = :from_id AND relation_type = :relation_type
        AND recorded_to IS NULL
"""
# The ends and rejections in force between the records of an edge. An accepted conflict has a `type`.
_CORRECTIONS = """
    SELECT DISTINCT c.source_id, c.stance, c.valid_from, c.recorded_at FROM (
        SELECT DISTINCT subject_id, predicate, object_id FROM assertions
        WHERE scope_id = :scope AND id = ANY(CAST(:ids AS bigint[]))) ends,
    LATERAL (SELECT * FROM assertions WHERE scope_id = :scope AND subject_id = ends.subject_id
        AND predicate = ends.predicate AND object_id = ends.object_id AND stance <> 'holds' OFFSET 0) c
    WHERE (SELECT kind = 'correction' AND type IS NULL AND withdrawn_at IS NULL FROM sources
        WHERE scope_id = :scope AND id = c.source_id)
"""
# The evidence of the edges that these declared assertions have ended, by an end date or by taking their place.
_DISPLACED = """
    SELECT d.source_id, e.valid_to, e.evidence_ids FROM assertions d, LATERAL (
        SELECT valid_to, evidence_ids FROM edges
        WHERE scope_id = :scope AND from_id = d.subject_id AND relation_type = d.predicate AND recorded_to IS NULL
            AND valid_to = CASE WHEN to_id = d.object_id THEN d.valid_to
                WHEN d.predicate = ANY(CAST(:single_valued AS text[])) THEN coalesce(
                    d.valid_from, (SELECT observed_at FROM sources WHERE scope_id = :scope AND id = d.source_id)) END
        OFFSET 0) e
    WHERE d.scope_id = :scope AND d.id = ANY(CAST(:ids AS bigint[]))
"""


def end_edge(tx: Transaction, edge_id: str, at: datetime | None) -> None:
    """It overrules what Kith was told before about the time after `at`. With no time, an ended edge stays as it is."""
    edge = _current_edge(tx, edge_id)
    if at is None and edge.valid_to and edge.valid_to <= tx.now:
        return
    at = at or tx.now
    if edge.valid_from and at <= edge.valid_from:
        raise Invalid(
            "ends_before_start",
            f"The edge starts at {edge.valid_from.isoformat()}. End it later, or delete it if it was never true.",
        )
    if at == edge.valid_to:
        return
    restart = _neighbours(tx, edge).until
    _refuse_overlap(at, restart)
    edge = _undo_ends(tx, edge)
    evidence = with_properties(load_assertions(tx, edge.evidence_ids))
    rows = as_corrections(evidence, "ended", at, min(filter(None, (edge.valid_to, restart)), default=None))
    if edge.valid_to and at >= edge.valid_to:
        # Its own source ended it, so the correction also has to make it last.
        if tx.is_single_valued(edge.relation_type):
            _refuse_overlap(at, _neighbours(tx, edge).successor, may_touch=True)
        lasting = [row for row in evidence if row.is_edge or not _is_list_item(tx, row)]
        rows = as_corrections(evidence, "ended", at, restart)
        rows += as_corrections(lasting, "holds", edge.valid_to, None)
    store_correction(tx, rows)


def reject_edge(tx: Transaction, edge_id: str) -> None:
    """It covers all time up to the neighbouring intervals, so that no backfill brings the edge back."""
    edge = _current_edge(tx, edge_id)
    neighbours = _neighbours(tx, edge)
    evidence = with_properties(load_assertions(tx, edge.evidence_ids))
    rows = as_corrections(evidence, "rejected", neighbours.since, neighbours.until)
    ends = (edge.from_id, edge.to_id)
    periods = archiving.load(tx, ends).periods_of(ends)
    unarchived_at = {period.valid_to for period in periods if period.recorded_to is None}
    if neighbours.since and edge.valid_from in unarchived_at:
        # The edge resumed when a record was unarchived. Its assertions also support the part before, which stays.
        rows += as_corrections(evidence, "ended", edge.valid_from, neighbours.until)
    store_correction(tx, rows)


def restore_edge(tx: Transaction, edge_id: str) -> None:
    """Undoes the rejection of an edge, or else its end."""
    edge = _last_row(tx, edge_id)
    if edge.recorded_to is None:
        restored = _undo_ends(tx, edge)
    else:
        found = tx.fetch(_CORRECTIONS, ids=edge.evidence_ids)
        withdraw_corrections(tx, {row.source_id for row in found if row.recorded_at == edge.recorded_to})
        restored = _last_row(tx, edge_id)
    if restored == edge or restored.recorded_to:
        raise Conflict(
            "not_corrected",
            "No end or deletion of this edge can be undone. To change its dates, save it again.",
        )


def end_displaced_properties(tx: Transaction, writer: AssertionWriter, declared_ids: Collection[int]) -> None:
    """Where a save's relation has ended a rule's edge, the save also ends the properties that the rule read."""
    single_valued = [name for name, relation in tx.registry.relation_types.items() if relation.single_valued]
    for edge in tx.fetch(_DISPLACED, ids=list(declared_ids), single_valued=single_valued):
        stated = {row.predicate for row in writer.of_source(edge.source_id) if not row.is_edge}
        evidence = with_properties(load_assertions(tx, edge.evidence_ids))
        properties = [row for row in evidence if not row.is_edge and row.predicate not in stated]
        for row in as_corrections(properties, "ended", edge.valid_to, None):
            writer.insert(replace(row, source_id=edge.source_id, channel="property_inference"))


def _last_row(tx: Transaction, edge_id: str) -> Row:
    if not (edge := tx.fetch_one(_LAST_ROW, id=edge_id)):
        raise _unknown_edge(edge_id)
    return edge


def _current_edge(tx: Transaction, edge_id: str) -> Row:
    if (edge := _last_row(tx, edge_id)).recorded_to:
        raise _unknown_edge(edge_id)
    return edge


def _unknown_edge(edge_id: str) -> NotFound:
    return NotFound("unknown_edge", f"No edge has the id {edge_id[:100]!r}.")


def _neighbours(tx: Transaction, edge: Row) -> Row:
    return tx.fetch(_NEIGHBOURS, **edge._asdict())[0]


def _refuse_overlap(end: datetime, next_start: datetime | None, *, may_touch: bool = False) -> None:
    if next_start and (end > next_start if may_touch else end >= next_start):
        raise Invalid(
            "ends_after_next",
            f"The next edge of this type starts at {next_start.isoformat()}. End this one earlier, or delete that one.",
        )


def _undo_ends(tx: Transaction, edge: Row) -> Row:
    """Undoes the corrections that ended an edge, and gives it as it then is."""
    while edge.valid_to:
        found = tx.fetch(_CORRECTIONS, ids=edge.evidence_ids)
        ends = {row.source_id for row in found if (row.stance, row.valid_from) == ("ended", edge.valid_to)}
        if not ends:
            break
        withdraw_corrections(tx, ends)
        edge = _current_edge(tx, edge.edge_id)
    return edge


def with_properties(rows: Sequence[AssertionRow]) -> list[AssertionRow]:
    """Adds, for each edge that a rule drew, the property values that the rule read."""
    no_edge: dict[str, Any] = dict.fromkeys(("via", "rule", "object_id", "given_object_id"))
    properties = (
        replace(row, is_edge=False, predicate=name, value=value, **no_edge)
        for row in rows
        if row.via
        for name, value in row.value.items()
    )
    return [*rows, *properties]


def _is_list_item(tx: Transaction, row: AssertionRow) -> bool:
    slot = tx.slot(row.subject_id, row.predicate, False, None)
    return any(isinstance(version.value, list) for version in slots.versions(tx, [slot])[slot])


def as_corrections(
    rows: Iterable[AssertionRow], stance: Stance, valid_from: datetime | None, valid_to: datetime | None
) -> list[AssertionRow]:
    """One correction for each value and each pair of given records, so that an unmerge leaves each its own."""
    distinct = {}
    for row in rows:
        # An edge that is made to hold stays one fact with the properties that its rule read.
        via = row.via if stance == "holds" else None
        correction = AssertionRow(
            source_id=0,
            predicate=row.predicate,
            is_edge=row.is_edge,
            channel="property_inference" if via else "declared",
            stated=True,
            stance=stance,
            valid_from=valid_from,
            valid_to=valid_to,
            value=row.value if via or not row.is_edge else None,
            via=via,
            rule=via and row.rule,
            subject_id=row.subject_id,
            given_subject_id=row.given_subject_id,
            object_id=row.object_id,
            given_object_id=row.given_object_id,
        )
        distinct[row.given_subject_id, row.given_object_id, correction.statement] = correction
    return list(distinct.values())


def store_correction(tx: Transaction, rows: Iterable[AssertionRow], *, accepts: int | None = None) -> None:
    """`accepts` is the extracted assertion that the correction accepts. The correction's id is made from it."""
    public_id = f"{CORRECTION_PREFIX}_{accepts}" if accepts else new_id(CORRECTION_PREFIX)
    source = SourceVersion(tx.next_id(), public_id, tx.now)
    SourceWriter(tx).add(source, "correction", "", tx.now, type="acceptance" if accepts else None)
    for row in rows:
        replace(row, source_id=source.id).insert(tx)
    _refold(tx)


def withdraw_corrections(tx: Transaction, source_ids: Collection[int]) -> None:
    for source_id in source_ids:
        tx.update("sources", source_id, withdrawn_at=tx.now)
    mark_slots_dirty(tx, source_ids)
    mark_targets_maybe_unused(tx, source_ids)
    # A stub may have gone with the edge that now comes back. The fold removes those again that stay unused.
    sql = """UPDATE records SET removed_at = NULL
        WHERE scope_id = :scope AND id = ANY(CAST(:ids AS text[])) AND removed_at IS NOT NULL RETURNING id"""
    for row in tx.fetch(sql, ids=list(tx.maybe_unused)):
        tx.announce("record", row.id, "created")
    _refold(tx)


def _refold(tx: Transaction) -> None:
    facts.fold_dirty_slots(tx, reuse_edge_ids=True)
    if tx.changed_records:
        tx.embed_again(set(tx.changed_records))
    tx.flush()
