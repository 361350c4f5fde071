"""Erases what corrections copied from assertions that are gone."""

from kith.db.sql import as_json, execute, fetch
from kith.ledger.transaction import Transaction


def _is_copy(row: str) -> str:
    """A correction's, or a property's end that a save's relation brought about."""
    return f"""({row}.stated AND (({row}.channel = 'property_inference' AND NOT {row}.is_edge)
        OR (SELECT kind FROM sources WHERE scope_id = :scope AND id = {row}.source_id) = 'correction'))"""


def _has_original(condition: str) -> str:
    return f"""EXISTS (SELECT FROM assertions o
        WHERE o.scope_id = :scope AND o.subject_id = c.subject_id AND o.predicate = c.predicate
            AND o.is_edge = c.is_edge AND o.stance = 'holds' AND {condition} AND NOT {_is_copy("o")} OFFSET 0)"""


_COPIES = f"""
    SELECT c.id, c.source_id, s.kind, s.public_id, s.type = 'acceptance' AS accepts,
        {_has_original("CASE WHEN c.is_edge THEN o.object_id = c.object_id ELSE o.value @> c.value END")} AS stands,
        c.via IS NULL OR {_has_original("o.value = c.value")} AS was_read
    FROM json_to_recordset(CAST(:slots AS json)) AS slot (subject text, predicate text), LATERAL (
        SELECT * FROM assertions c WHERE scope_id = :scope AND subject_id = slot.subject
            AND predicate = slot.predicate AND {_is_copy("c")} OFFSET 0) c,
    LATERAL (SELECT * FROM sources WHERE scope_id = :scope AND id = c.source_id LIMIT 1) s
"""
_DELETE = """
    DELETE FROM assertions WHERE scope_id = :scope AND {} = ANY(CAST(:ids AS bigint[]))
    RETURNING subject_id, predicate, is_edge, object_id
"""
_DELETE_EMPTY = """
    DELETE FROM sources s WHERE scope_id = :scope AND id = ANY(CAST(:ids AS bigint[]))
        AND NOT EXISTS (SELECT FROM assertions WHERE scope_id = :scope AND source_id = s.id OFFSET 0)
"""


def erase_orphans(tx: Transaction) -> None:
    """Looks in the dirty slots. An acceptance goes whole with its claim, as nothing could reopen it."""
    conn = tx.conn
    ends = {(end, slot.predicate) for slot in tx.dirty_slots for end in (slot.subject, slot.object) if end}
    slots = as_json([{"subject": end, "predicate": predicate} for end, predicate in ends])
    if not (copies := fetch(conn, _COPIES, scope=tx.scope_id, slots=slots)):
        return
    claims = {row.source_id: int(row.public_id.removeprefix("fix_")) for row in copies if row.accepts}
    sql = "SELECT id FROM assertions WHERE scope_id = :scope AND id = ANY(CAST(:ids AS bigint[]))"
    standing = {row.id for row in fetch(conn, sql, scope=tx.scope_id, ids=list(claims.values()))}
    for copy in copies:
        if copy.stands and not copy.was_read:
            tx.update("assertions", copy.id, value=None, via=None, rule=None, channel="declared")
    tx.flush()
    for column, ids in (
        ("id", [copy.id for copy in copies if not copy.stands]),
        ("source_id", [source_id for source_id, claim in claims.items() if claim not in standing]),
    ):
        for row in fetch(conn, _DELETE.format(column), scope=tx.scope_id, ids=ids):
            tx.mark_dirty(*row)
            tx.maybe_unused.update(filter(None, (row.subject_id, row.object_id)))
    corrections = {row.source_id for row in copies if row.kind == "correction"}
    execute(conn, _DELETE_EMPTY, scope=tx.scope_id, ids=list(corrections))
