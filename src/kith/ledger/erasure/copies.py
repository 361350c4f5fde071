"""Erases what corrections copied from assertions that are gone."""

from kith.db.sql import as_json
from kith.ledger.sources import CORRECTION_PREFIX
from kith.ledger.transaction import BY_IDS, OF_SOURCES, SLOT_COLUMNS, Transaction


def _is_copy(row: str) -> str:
    """SQL for whether an assertion is a correction's, or ends a property because a save's relation did."""
    return f"""({row}.stated AND (({row}.channel = 'property_inference' AND NOT {row}.is_edge)
        OR (SELECT kind FROM sources WHERE scope_id = :scope AND id = {row}.source_id) = 'correction'))"""


def _has_original(condition: str) -> str:
    return f"""EXISTS (SELECT FROM assertions o
        WHERE o.scope_id = :scope AND o.subject_id = c.subject_id AND o.predicate = c.predicate
            AND o.is_edge = c.is_edge AND o.stance = 'holds' AND {condition} AND NOT {_is_copy("o")} OFFSET 0)"""


_COPIES = f"""
    SELECT c.id, c.source_id, s.kind, s.public_id, s.type = 'acceptance' AS accepts,
        {_has_original("CASE WHEN c.is_edge THEN o.object_id = c.object_id ELSE o.value @> c.value END")}
            AS has_original,
        c.via IS NULL OR {_has_original("o.value = c.value")} AS has_rule_input
    FROM json_to_recordset(CAST(:slots AS json)) AS slot (subject text, predicate text), LATERAL (
        SELECT * FROM assertions c WHERE scope_id = :scope AND subject_id = slot.subject
            AND predicate = slot.predicate AND {_is_copy("c")} OFFSET 0) c,
    LATERAL (SELECT * FROM sources WHERE scope_id = :scope AND id = c.source_id LIMIT 1) s
"""
_DELETE_EMPTY = f"""
    DELETE FROM sources s WHERE {BY_IDS}
        AND NOT EXISTS (SELECT FROM assertions WHERE scope_id = :scope AND source_id = s.id OFFSET 0)
"""


def erase_orphans(tx: Transaction) -> None:
    """Looks in the dirty slots. An acceptance goes whole with its claim, as nothing could reopen it."""
    ends = {(end, slot.predicate) for slot in tx.dirty_slots for end in (slot.subject, slot.object) if end}
    slots = as_json([{"subject": end, "predicate": predicate} for end, predicate in ends])
    if not (copies := tx.fetch(_COPIES, slots=slots)):
        return
    accepted = {
        row.source_id: int(row.public_id.removeprefix(f"{CORRECTION_PREFIX}_"))
        for row in copies
        if row.accepts
    }
    sql = f"SELECT id FROM assertions WHERE {BY_IDS}"
    remaining = {row.id for row in tx.fetch(sql, ids=list(accepted.values()))}
    for copy in copies:
        if copy.has_original and not copy.has_rule_input:
            tx.update("assertions", copy.id, value=None, via=None, rule=None, channel="declared")
    tx.flush()
    for where, ids in (
        (BY_IDS, [copy.id for copy in copies if not copy.has_original]),
        (OF_SOURCES, [source_id for source_id, claim in accepted.items() if claim not in remaining]),
    ):
        tx.assertions_changed(
            tx.fetch(f"DELETE FROM assertions WHERE {where} RETURNING {SLOT_COLUMNS}", ids=ids)
        )
    corrections = {row.source_id for row in copies if row.kind == "correction"}
    tx.execute(_DELETE_EMPTY, ids=list(corrections))
