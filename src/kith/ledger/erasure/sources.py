"""Erases sources, and all that came only from them."""

from collections.abc import Collection

from kith.db import idempotency
from kith.db.engine import lift_timeouts
from kith.domain.identity.employers import EMPLOYMENT
from kith.domain.identity.keys import UNIQUE_KINDS
from kith.errors import NotFound
from kith.index import blocks, mentions, removal
from kith.ledger import merges, sources, stubs
from kith.ledger.erasure import chosen_ids, copies, history
from kith.ledger.transaction import BY_IDS, OF_SOURCES, Transaction
from kith.schemas.erasures import Erased

# A source that is left, and that gives keys of both a merged stub and its record.
_ALSO_SHOWN_BY = """
    SELECT min(v.source_id) AS id FROM identities i
    JOIN identity_evidence v ON v.scope_id = :scope AND v.identity_id = i.id
    WHERE i.scope_id = :scope AND i.given_record_id = :stub
        AND i.record_id = (SELECT canonical_id FROM records WHERE scope_id = :scope AND id = :stub)
        AND EXISTS (
            SELECT FROM identity_evidence other
            JOIN identities whole ON whole.scope_id = :scope AND whole.id = other.identity_id
            WHERE other.scope_id = :scope AND other.source_id = v.source_id AND whole.record_id = i.record_id
                AND whole.given_record_id <> :stub)
"""

_UNUSED = """
    SELECT id FROM records r
    WHERE scope_id = :scope AND id = ANY(CAST(:ids AS text[])) AND promoted_at IS NULL AND canonical_id IS NULL
        AND NOT EXISTS (SELECT FROM assertions WHERE scope_id = :scope AND subject_id = r.id OFFSET 0)
        AND NOT EXISTS (SELECT FROM assertions WHERE scope_id = :scope AND object_id = r.id OFFSET 0)
        AND NOT EXISTS (SELECT FROM links WHERE scope_id = :scope AND record_id = r.id OFFSET 0)
"""
_FAMILIES = "scope_id = :scope AND (id = ANY(CAST(:ids AS text[])) OR canonical_id = ANY(:ids))"
_RESTART = f"""
    UPDATE job_steps SET result = result - 'dropped', lease = NULL,
        error = CASE WHEN error IS NOT NULL THEN 'The reason was erased with the text.' END,
        due_at = CASE status WHEN 'running' THEN now() ELSE due_at END,
        status = CASE status WHEN 'running' THEN 'queued' ELSE status END
    WHERE scope_id = :scope AND source_id = ANY(ARRAY(
        SELECT id FROM sources WHERE scope_id = :scope AND public_id = ANY(ARRAY(
            SELECT public_id FROM sources WHERE {BY_IDS}))))
"""
_DROP_IDENTITIES = f"""
    DELETE FROM identities i WHERE {BY_IDS}
        AND NOT EXISTS (SELECT FROM identity_evidence WHERE scope_id = :scope AND identity_id = i.id OFFSET 0)
    RETURNING record_id, key, short_key
"""
_TYPE_OF = "(SELECT type FROM records WHERE scope_id = :scope AND id = {}.record_id)"
_RESTORE_KEYS = f"""
    UPDATE identities i SET removed_at = NULL, removed_by = NULL
    WHERE i.scope_id = :scope AND i.removed_by = ANY(CAST(:ids AS bigint[])) AND NOT EXISTS (
        SELECT FROM identities other
        WHERE other.scope_id = :scope AND other.key = i.key AND other.kind = i.kind AND other.removed_at IS NULL
            AND (i.kind = ANY(:unique) OR other.record_id = i.record_id)
            AND {_TYPE_OF.format("other")} = {_TYPE_OF.format("i")} OFFSET 0)
    RETURNING i.record_id, i.id, {_TYPE_OF.format("i")} AS type, i.key, i.short_key, i.value
"""


def erase_source(tx: Transaction, kind: str, public_id: str) -> Erased:
    """Erases every version of a save or a document."""
    sql = "SELECT id FROM sources WHERE scope_id = :scope AND public_id = :id AND kind = :kind"
    if not (versions := tx.fetch(sql, id=public_id, kind=kind)):
        raise NotFound(f"unknown_{kind}", f"No {kind} has the id {public_id[:100]!r}.")
    return erase_sources(tx, [row.id for row in versions])


def erase_sources(tx: Transaction, source_ids: Collection[int], also: Collection[str] = ()) -> Erased:
    """Give every version of a save or document. `also` are further records that have lost something."""
    ids = list(source_ids)
    lift_timeouts(tx.conn)
    sources.mark_slots_dirty(tx, source_ids)
    sources.mark_targets_maybe_unused(tx, source_ids)
    memories = tx.fetch(f"SELECT id FROM memories WHERE {OF_SOURCES}", ids=ids)
    removal.remove_memories(tx.conn, tx.scope_id, [row.id for row in memories])
    identities = tx.fetch(f"DELETE FROM identity_evidence WHERE {OF_SOURCES} RETURNING identity_id", ids=ids)
    tx.execute(f"DELETE FROM job_steps WHERE {OF_SOURCES}", ids=ids)
    if read_together := _drop_answers(tx, source_ids):
        restart_jobs(tx, read_together)
    gone = tx.fetch(f"DELETE FROM sources WHERE {BY_IDS} RETURNING kind, public_id, record_id", ids=ids)
    erased = {(row.kind, row.public_id) for row in gone}
    for kind, public_id in erased:
        tx.announce(kind, public_id, "deleted")
    changed = {row.record_id for row in gone if row.record_id}
    changed |= {*also, *_undo_merges(tx, source_ids)}
    changed |= drop_identities(tx, {row.identity_id for row in identities})
    changed |= _restore_taken_keys(tx, source_ids)
    result = rebuild_derived(tx, changed, [public_id for _, public_id in erased])
    result.memories = len(memories)
    result.saves = sum(kind == "save" for kind, _ in erased)
    result.documents = sum(kind == "document" for kind, _ in erased)
    return result


def rebuild_derived(tx: Transaction, record_ids: Collection[str], public_ids: Collection[str]) -> Erased:
    """Rebuilds what was derived: the dirty slots, these records, their indexes, and replies with these ids."""
    conn = tx.conn
    copies.erase_orphans(tx)
    changed = {*record_ids, *(end for slot in tx.dirty_slots for end in (slot.subject, slot.object) if end)}
    # The records whose descriptions, and so their vectors, are out of date.
    described = {slot.subject for slot in tx.dirty_slots if not slot.is_edge} | set(record_ids)
    blocks.forget(
        conn, tx.scope_id, {slot.subject for slot in tx.dirty_slots if slot.predicate in EMPLOYMENT}
    )
    lost = history.rewrite(tx)
    renamed = merges.recompute_records(tx, record_ids)
    tx.maybe_unused.update(record_ids)
    unused = {row.id for row in tx.fetch(_UNUSED, ids=list(tx.maybe_unused))}
    sql = f"SELECT id, coalesce(canonical_id, id) AS canonical FROM records WHERE {_FAMILIES}"
    members = tx.fetch(sql, ids=[*described, *unused])
    removal.remove_records(conn, tx.scope_id, [row.id for row in members])
    tx.execute(f"DELETE FROM records WHERE {_FAMILIES}", ids=list(unused))
    for record_id in sorted(unused):
        tx.announce("record", record_id, "deleted")
    described -= unused
    for record_id in described:
        tx.announce("record", record_id)
    stubs.remove_unused(tx)
    gone = [row.id for row in members if row.canonical in unused]
    blocks.forget(conn, tx.scope_id, gone)
    idempotency.forget(conn, tx.scope_id, [*public_ids, *gone, *renamed], changed)
    if described:
        tx.embed_again(described)
    tx.flush()
    chosen_ids.hide(tx, gone)
    return Erased(edges=lost.edges, properties=lost.properties, records=len(unused))


def restart_jobs(tx: Transaction, source_ids: Collection[int]) -> None:
    """Drops what models and jobs kept of these sources. A step that has read them must read them again."""
    tx.execute(_RESTART, ids=[*source_ids, *_drop_answers(tx, source_ids)])


def _drop_answers(tx: Transaction, source_ids: Collection[int]) -> set[int]:
    """Gives the other sources that a model read in the same calls, whose jobs may quote these."""
    sql = f"""DELETE FROM model_answers WHERE scope_id = :scope
        AND digest = ANY(ARRAY(SELECT digest FROM model_answers WHERE {OF_SOURCES})) RETURNING source_id"""
    return {row.source_id for row in tx.fetch(sql, ids=list(source_ids))} - set(source_ids)


def _undo_merges(tx: Transaction, source_ids: Collection[int]) -> set[str]:
    """Undoes the merges that only these sources were the reason for, and gives the records on both sides."""
    unmerged = set()
    for merge in merges.caused_by(tx, source_ids):
        (other,) = tx.fetch(_ALSO_SHOWN_BY, stub=merge.record_id)
        if other.id:
            tx.update("merges", merge.id, source_id=other.id)
        else:
            unmerged |= {merge.record_id, merges.unmerge(tx, merge, as_if_never=True)}
    tx.flush()
    return unmerged


def drop_identities(tx: Transaction, identity_ids: Collection[int]) -> set[str]:
    """Deletes those that no source gives any more. Gives the records that held them."""
    rows = tx.fetch(_DROP_IDENTITIES, ids=list(identity_ids))
    mentions.rescan(
        tx.conn, tx.scope_id, (), {key for row in rows for key in (row.key, row.short_key) if key}
    )
    holders = {row.record_id for row in rows}
    blocks.forget(tx.conn, tx.scope_id, holders)
    return holders


def _restore_taken_keys(tx: Transaction, source_ids: Collection[int]) -> set[str]:
    """Restores the identities that these sources took, unless a record of the type holds the unique key now."""
    rows = tx.fetch(_RESTORE_KEYS, ids=list(source_ids), unique=list(UNIQUE_KINDS))
    mentions.rescan(tx.conn, tx.scope_id, [mentions.NewIdentity(*row[1:]) for row in rows], ())
    return {row.record_id for row in rows}
