"""Joins two records, and separates them again. Rows keep the id that they were given, so nothing is lost."""

from collections.abc import Collection
from datetime import datetime
from typing import NamedTuple

from kith.db.engine import lift_timeouts
from kith.index import blocks, removal
from kith.ledger import addresses, facts
from kith.ledger.transaction import OF_SOURCES, SLOT_COLUMNS, Transaction

# The tables whose `record_id` follows a merge, and the columns of `assertions` that do.
_TABLES = ("identities", "sources", "links")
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
# A name from a row that its CRM has merged away has no time, so that any name of the record's own replaces it.
# It is a stub again if none of them is its own. A save with a type is only attached to it.
_RECOMPUTE = """
    UPDATE records r SET (name, named_at) = (
            SELECT i.value, CASE WHEN v.names AND NOT EXISTS (
                SELECT FROM sources WHERE scope_id = :scope AND public_id = s.public_id AND import_mark ? 'is_retired'
                OFFSET 0
            ) THEN s.observed_at END FROM identities i,
                LATERAL (SELECT * FROM identity_evidence WHERE scope_id = :scope AND identity_id = i.id OFFSET 0) v,
                LATERAL (SELECT * FROM sources WHERE scope_id = :scope AND id = v.source_id LIMIT 1) s
            WHERE i.scope_id = :scope AND i.record_id = coalesce(r.canonical_id, r.id) AND i.kind = 'name'
                AND i.removed_at IS NULL AND (r.canonical_id IS NULL OR i.given_record_id = r.id)
            ORDER BY v.names DESC, i.given_record_id = r.id DESC, CASE WHEN v.names THEN s.observed_at END DESC,
                s.observed_at, i.id LIMIT 1),
        promoted_at = (
            SELECT min(recorded_at) FROM sources s
            WHERE s.scope_id = :scope AND s.record_id = coalesce(r.canonical_id, r.id) AND s.type IS NULL
                AND (r.canonical_id IS NULL OR s.given_record_id = r.id))
    WHERE scope_id = :scope AND id = ANY(
        CAST(:ids AS text[]) || ARRAY(SELECT id FROM records WHERE scope_id = :scope AND canonical_id = ANY(:ids)))
    RETURNING id, name IS DISTINCT FROM (SELECT name FROM records WHERE scope_id = :scope AND id = r.id) AS renamed
"""


class MergeRow(NamedTuple):
    id: int
    record_id: str
    into_id: str
    merged_at: datetime
    undone_at: datetime | None


MERGE_COLUMNS = ", ".join(MergeRow._fields)


def merge_by_request(tx: Transaction, record_id: str, into: str, source_id: int | None = None) -> None:
    """Like `merge`, and the survivor also takes the other's name if it has none, and stops being a stub."""
    sql = (
        "SELECT id, name, promoted_at FROM records WHERE scope_id = :scope AND id = ANY(CAST(:ids AS text[]))"
    )
    rows = {row.id: row for row in tx.fetch(sql, ids=[record_id, into])}
    merge(tx, record_id, into, source_id)
    if rows[into].name is None:
        tx.update("records", into, name=rows[record_id].name)
    if rows[record_id].promoted_at and not rows[into].promoted_at:
        tx.update("records", into, promoted_at=tx.now)
    tx.embed_again([into])


def merge_from_source(tx: Transaction, source_id: int, record_id: str, into: str) -> bool:
    """Either record may have been merged already. It gives False if they are one."""
    sql = "SELECT id, coalesce(canonical_id, id) FROM records WHERE scope_id = :scope AND id = ANY(:ids)"
    canonical: dict[str, str] = dict(tx.fetch(sql, ids=[record_id, into]))
    if are_two := canonical[record_id] != canonical[into]:
        merge_by_request(tx, canonical[record_id], canonical[into], source_id)
    return are_two


def unmerge_by_request(tx: Transaction, record_id: str) -> str | None:
    sql = f"SELECT {MERGE_COLUMNS} FROM merges WHERE scope_id = :scope AND record_id = :id AND undone_at IS NULL"
    if not (found := tx.fetch_as(MergeRow, sql, id=record_id)):
        return None
    survivor = unmerge(tx, found[0])
    removal.remove_records(tx.conn, tx.scope_id, [survivor])
    facts.fold_dirty_slots(tx, reuse_edge_ids=True)
    tx.embed_again([record_id, survivor])
    return survivor


def caused_by(tx: Transaction, source_ids: Collection[int], condition: str = "TRUE") -> list[MergeRow]:
    """The merges in force that these sources led to, the latest first. `condition` is SQL on the merge `m`."""
    sql = f"""SELECT {MERGE_COLUMNS} FROM merges m
        WHERE {OF_SOURCES} AND undone_at IS NULL AND {condition} ORDER BY id DESC"""
    return tx.fetch_as(MergeRow, sql, ids=list(source_ids))


def merge(tx: Transaction, record_id: str, into: str, source_id: int | None = None) -> None:
    """Both records must be stored, and neither merged. `source_id` is what showed them to be one."""
    _move(tx, _family(tx, record_id), record_id, into)
    row = {"record_id": record_id, "into_id": into, "merged_at": tx.now, "source_id": source_id}
    tx.insert("merges", {"id": tx.next_id(), **row})
    tx.announce("record", record_id, "merged")
    tx.flush()


def unmerge(tx: Transaction, merge: MergeRow, *, as_if_never: bool = False) -> str:
    """Undoes a row of `merges` that is in force, and gives the id of the record that it was part of."""
    tx.update("merges", merge.id, undone_at=merge.merged_at if as_if_never else tx.now)
    tx.flush()
    sql = "SELECT canonical_id FROM records WHERE scope_id = :scope AND id = :id"
    survivor: str = tx.fetch(sql, id=merge.record_id)[0].canonical_id
    tx.announce("record", merge.record_id, "unmerged")
    # An erasure of the record that leaves would not find its names in the survivor's profile.
    blocks.forget(tx.conn, tx.scope_id, [survivor])
    _move(tx, _family(tx, merge.record_id), survivor, merge.record_id)
    recompute_records(tx, [survivor, merge.record_id])
    tx.maybe_unused.update((survivor, merge.record_id))
    return survivor


def recompute_records(tx: Transaction, record_ids: Collection[str]) -> list[str]:
    """Works out each record's name, current addresses and being a stub from its sources. Gives those renamed."""
    for record_id in addresses.settle_again(tx.conn, tx.scope_id, record_ids):
        tx.record_changed(record_id)
    return [row.id for row in tx.fetch(_RECOMPUTE, ids=list(record_ids)) if row.renamed]


def _family(tx: Transaction, record_id: str) -> list[str]:
    return [row.id for row in tx.fetch(_FAMILY, record=record_id)]


def _move(tx: Transaction, family: list[str], old: str, new: str) -> None:
    """Points the rows that were given these records at `new`, where they pointed at `old`."""
    lift_timeouts(tx.conn)
    tx.forget_new()
    params = {"family": family, "old": old, "new": new}
    sql = "UPDATE records SET canonical_id = nullif(:new, id) WHERE scope_id = :scope AND id = ANY(:family)"
    tx.execute(sql, **params)

    def repoint(table: str, column: str, given: str) -> str:
        return f"""UPDATE {table} SET {column} = :new
            WHERE scope_id = :scope AND {column} = :old AND {given} || '' = ANY(CAST(:family AS text[]))"""

    for table in _TABLES:
        tx.execute(repoint(table, "record_id", "given_record_id"), **params)
    for column, given in _ENDS:
        moved = tx.fetch(f"{repoint('assertions', column, given)} RETURNING {SLOT_COLUMNS}", **params)
        for row in set(moved):
            tx.mark_dirty(*row)
            tx.mark_dirty(*row._replace(**{column: old}))
    tx.announce("record", old if new in family else new)
    tx.changed_records.update((old, new))
