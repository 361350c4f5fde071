"""Erases sources, and all that came only from them."""

from collections.abc import Collection

from kith.db import queue, replies
from kith.db.sql import execute, fetch
from kith.domain.identity import UNIQUE_KINDS
from kith.domain.ids import new_id
from kith.ledger import history, sources, stubs
from kith.ledger.book import Book
from kith.schemas.saves import Erased
from kith.search import forget, mentions

_OF_SOURCES = "scope_id = :scope AND source_id = ANY(CAST(:ids AS bigint[]))"

# A record goes back to the name that its remaining sources give, and is a stub again if none is its own.
_RESTATE = """
    UPDATE records r SET (name, named_at) = (
            SELECT i.value, CASE WHEN v.names THEN s.observed_at END FROM identities i
            JOIN identity_evidence v ON v.scope_id = :scope AND v.identity_id = i.id
            JOIN sources s ON s.scope_id = :scope AND s.id = v.source_id
            WHERE i.scope_id = :scope AND i.record_id = coalesce(r.canonical_id, r.id) AND i.kind = 'name'
                AND i.removed_at IS NULL AND (r.canonical_id IS NULL OR i.given_record_id = r.id)
            ORDER BY v.names DESC, CASE WHEN v.names THEN s.observed_at END DESC, i.id LIMIT 1),
        promoted_at = (
            SELECT min(recorded_at) FROM sources s
            WHERE s.scope_id = :scope AND s.record_id = coalesce(r.canonical_id, r.id)
                AND (r.canonical_id IS NULL OR s.given_record_id = r.id))
    WHERE scope_id = :scope AND id = ANY(
        CAST(:ids AS text[]) || ARRAY(SELECT id FROM records WHERE scope_id = :scope AND canonical_id = ANY(:ids)))
"""

_UNUSED = """
    SELECT id FROM records r
    WHERE scope_id = :scope AND id = ANY(CAST(:ids AS text[])) AND promoted_at IS NULL AND canonical_id IS NULL
        AND NOT EXISTS (SELECT FROM assertions WHERE scope_id = :scope AND subject_id = r.id OFFSET 0)
        AND NOT EXISTS (SELECT FROM assertions WHERE scope_id = :scope AND object_id = r.id OFFSET 0)
        AND NOT EXISTS (SELECT FROM links WHERE scope_id = :scope AND record_id = r.id OFFSET 0)
"""


def erase_sources(book: Book, source_ids: Collection[int]) -> Erased:
    """Give every version of a save or document. The caller wakes the embed queue."""
    conn, these = book.conn, {"scope": book.scope_id, "ids": list(source_ids)}
    sources.touch(book, source_ids)
    sources.loosen(book, source_ids)
    memories = fetch(conn, f"SELECT id FROM memories WHERE {_OF_SOURCES}", **these)
    forget.memories(conn, book.scope_id, [row.id for row in memories])
    identities = fetch(
        conn, f"DELETE FROM identity_evidence WHERE {_OF_SOURCES} RETURNING identity_id", **these
    )
    execute(conn, f"DELETE FROM job_steps WHERE {_OF_SOURCES}", **these)
    gone = fetch(
        conn,
        """DELETE FROM sources WHERE scope_id = :scope AND id = ANY(CAST(:ids AS bigint[]))
        RETURNING kind, public_id, record_id""",
        **these,
    )
    erased = {(row.kind, row.public_id) for row in gone}
    for kind, public_id in erased:
        book.changed(kind, public_id, "deleted")
    changed = {row.record_id for row in gone if row.record_id}
    changed |= _drop_identities(book, {row.identity_id for row in identities})
    changed |= _give_back(book, source_ids)
    result = finish(book, changed, [public_id for _, public_id in erased])
    result.memories = len(memories)
    result.saves = sum(kind == "save" for kind, _ in erased)
    result.documents = sum(kind == "document" for kind, _ in erased)
    return result


def finish(book: Book, record_ids: Collection[str], public_ids: Collection[str]) -> Erased:
    """Mends what was derived: the touched slots, these records, their indexes, and replies with these ids."""
    conn = book.conn
    described = {slot.subject for slot in book.touched if not slot.is_edge} | set(record_ids)
    lost = history.rewrite(book)
    execute(conn, _RESTATE, scope=book.scope_id, ids=list(record_ids))
    book.loose.update(record_ids)
    unused = [row.id for row in fetch(conn, _UNUSED, scope=book.scope_id, ids=list(book.loose))]
    family = "scope_id = :scope AND (id = ANY(CAST(:ids AS text[])) OR canonical_id = ANY(:ids))"
    merged = fetch(
        conn, f"SELECT id FROM records WHERE {family}", scope=book.scope_id, ids=[*described, *unused]
    )
    forget.records(conn, book.scope_id, [row.id for row in merged])
    execute(conn, f"DELETE FROM records WHERE {family}", scope=book.scope_id, ids=unused)
    for record_id in unused:
        book.changed("record", record_id, "deleted")
    described.difference_update(unused)
    for record_id in described:
        book.changed("record", record_id)
    stubs.remove_loose(book)
    replies.forget(conn, book.scope_id, [*public_ids, *unused])
    if described:
        book.add("job_steps", **queue.step(new_id("job"), "embed", None, None, described, book.stamp))
    book.flush()
    return Erased(edges=lost.edges, properties=lost.properties, records=len(unused))


def _drop_identities(book: Book, identity_ids: Collection[int]) -> set[str]:
    """Deletes those that no source gives any more. Returns the records that held them."""
    rows = fetch(
        book.conn,
        """WITH dropped AS (
            DELETE FROM identities i WHERE scope_id = :scope AND id = ANY(CAST(:ids AS bigint[])) AND NOT EXISTS (
                SELECT FROM identity_evidence WHERE scope_id = :scope AND identity_id = i.id OFFSET 0)
            RETURNING record_id, key, short_key)
        SELECT * FROM dropped""",
        scope=book.scope_id,
        ids=list(identity_ids),
    )
    mentions.follow(book.conn, book.scope_id, (), {key for row in rows for key in row[1:] if key})
    return {row.record_id for row in rows}


def _give_back(book: Book, source_ids: Collection[int]) -> set[str]:
    """Restores the identities that these sources took, unless a record of the type holds the unique key now."""
    rows = fetch(
        book.conn,
        """UPDATE identities i SET removed_at = NULL, removed_by = NULL FROM records r
        WHERE i.scope_id = :scope AND i.removed_by = ANY(CAST(:ids AS bigint[]))
            AND r.scope_id = :scope AND r.id = i.record_id AND NOT EXISTS (
                SELECT FROM identities other JOIN records holder ON holder.scope_id = :scope
                    AND holder.id = other.record_id AND holder.type = r.type
                WHERE other.scope_id = :scope AND other.key = i.key AND other.kind = i.kind
                    AND other.removed_at IS NULL AND (i.kind = ANY(:unique) OR holder.id = r.id))
        RETURNING i.record_id, i.id, r.type, i.key, i.short_key, i.value""",
        scope=book.scope_id,
        ids=list(source_ids),
        unique=list(UNIQUE_KINDS),
    )
    mentions.follow(book.conn, book.scope_id, [mentions.Gained(*row[1:]) for row in rows], ())
    return {row.record_id for row in rows}
