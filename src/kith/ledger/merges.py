"""Joins two records, and parts them again. Rows keep the id that they were given, so nothing is lost."""

from collections.abc import Collection

from kith.db.engine import lift_timeouts
from kith.db.sql import Row, execute, fetch
from kith.ledger.transaction import Transaction

_POINTERS = ("identities", "sources", "links")
_ENDS = (("subject_id", "given_subject_id"), ("object_id", "given_object_id"))

# A record and all that are merged into it.
_FAMILY = """
    WITH RECURSIVE family (id) AS (
        SELECT CAST(:record AS text) COLLATE "C"
        UNION SELECT step.record_id FROM family, LATERAL (
            SELECT record_id FROM merges WHERE scope_id = :scope AND into_id = family.id AND undone_at IS NULL OFFSET 0
        ) step)
    SELECT id FROM family
"""

# A record takes the name that its remaining sources give, its own before those of records merged into it.
# It is a stub again if none of them is its own.
_RESTATE = """
    UPDATE records r SET (name, named_at) = (
            SELECT i.value, CASE WHEN v.names THEN s.observed_at END FROM identities i
            JOIN identity_evidence v ON v.scope_id = :scope AND v.identity_id = i.id
            JOIN sources s ON s.scope_id = :scope AND s.id = v.source_id
            WHERE i.scope_id = :scope AND i.record_id = coalesce(r.canonical_id, r.id) AND i.kind = 'name'
                AND i.removed_at IS NULL AND (r.canonical_id IS NULL OR i.given_record_id = r.id)
            ORDER BY v.names DESC, i.given_record_id = r.id DESC, CASE WHEN v.names THEN s.observed_at END DESC,
                s.observed_at, i.id LIMIT 1),
        promoted_at = (
            SELECT min(recorded_at) FROM sources s
            WHERE s.scope_id = :scope AND s.record_id = coalesce(r.canonical_id, r.id)
                AND (r.canonical_id IS NULL OR s.given_record_id = r.id))
    WHERE scope_id = :scope AND id = ANY(
        CAST(:ids AS text[]) || ARRAY(SELECT id FROM records WHERE scope_id = :scope AND canonical_id = ANY(:ids)))
    RETURNING id, name IS DISTINCT FROM (SELECT name FROM records WHERE scope_id = :scope AND id = r.id) AS renamed
"""


def merge(tx: Transaction, record_id: str, into: str, source_id: int | None = None) -> None:
    """Both records must stand, and the tx must have been flushed. `source_id` is what showed them to be one."""
    _move(tx, _family(tx, record_id), record_id, into)
    tx.add(
        "merges",
        id=tx.number(),
        record_id=record_id,
        into_id=into,
        merged_at=tx.stamp,
        source_id=source_id,
    )
    tx.changed("record", record_id, "merged")
    tx.flush()


def unmerge(tx: Transaction, made: Row, *, as_if_never: bool = False) -> str:
    """Undoes a row of `merges` that is in force, and gives the id of the record that it was part of."""
    tx.edit("merges", made.id, undone_at=made.merged_at if as_if_never else tx.stamp)
    tx.flush()
    sql = "SELECT canonical_id FROM records WHERE scope_id = :scope AND id = :id"
    whole: str = fetch(tx.conn, sql, scope=tx.scope_id, id=made.record_id)[0].canonical_id
    tx.changed("record", made.record_id, "unmerged")
    _move(tx, _family(tx, made.record_id), whole, made.record_id)
    restate(tx, [whole, made.record_id])
    tx.loose.update((whole, made.record_id))
    return whole


def restate(tx: Transaction, record_ids: Collection[str]) -> list[str]:
    """Gives the records whose name has changed."""
    return [
        row.id for row in fetch(tx.conn, _RESTATE, scope=tx.scope_id, ids=list(record_ids)) if row.renamed
    ]


def _family(tx: Transaction, record_id: str) -> list[str]:
    return [row.id for row in fetch(tx.conn, _FAMILY, scope=tx.scope_id, record=record_id)]


def _move(tx: Transaction, family: list[str], old: str, new: str) -> None:
    """Points the rows that were given these records at `new`, where they pointed at `old`."""
    lift_timeouts(tx.conn)
    ends = {"scope": tx.scope_id, "family": family, "old": old, "new": new}
    sql = "UPDATE records SET canonical_id = nullif(:new, id) WHERE scope_id = :scope AND id = ANY(:family)"
    execute(tx.conn, sql, **ends)
    # The second condition is hidden from the planner, which must take the index of the first.
    where = "WHERE scope_id = :scope AND {} = :old AND {} || '' = ANY(CAST(:family AS text[]))"
    for table in _POINTERS:
        execute(
            tx.conn,
            f"UPDATE {table} SET record_id = :new {where.format('record_id', 'given_record_id')}",
            **ends,
        )
    for column, given in _ENDS:
        moved = fetch(
            tx.conn,
            f"""UPDATE assertions SET {column} = :new {where.format(column, given)}
            RETURNING subject_id, predicate, is_edge, object_id""",
            **ends,
        )
        for row in set(moved):
            tx.touch(*row)
            tx.touch(*row._replace(**{column: old}))
    tx.changed("record", old if new in family else new)
    tx.described.update((old, new))
