"""Takes erased text out of the indexes. Callers hold the scope's lock, and delete the rows afterwards."""

from collections.abc import Collection

from sqlalchemy import Connection

from kith.db.sql import execute
from kith.index.locks import lock_vectors

_REMOVE_KEYWORDS = """
    WITH gone AS (
        DELETE FROM memory_terms WHERE scope_id = :scope AND memory_id = ANY(CAST(:ids AS bigint[]))
        RETURNING memory_id, shelf, length, terms
    ), held AS (
        SELECT memory_id, shelf, term COLLATE "C" AS term FROM gone, unnest(terms) AS term
    ), unposted AS (
        DELETE FROM postings WHERE ctid = ANY(ARRAY(
            SELECT (SELECT p.ctid FROM postings p WHERE p.scope_id = :scope AND p.shelf = held.shelf
                AND p.term = held.term AND p.memory_id = held.memory_id)
            FROM held))
    ), remaining AS (
        SELECT lost.shelf, lost.term, c.ctid AS place, c.memories - lost.memories AS memories
        FROM (SELECT shelf, term, count(*) AS memories FROM held GROUP BY shelf, term) AS lost,
        LATERAL (SELECT ctid, memories FROM term_counts
            WHERE scope_id = :scope AND shelf = lost.shelf AND term = lost.term LIMIT 1) AS c
    ), uncounted AS (
        DELETE FROM term_counts WHERE ctid = ANY(ARRAY(SELECT place FROM remaining WHERE memories = 0))
    ), recounted AS (
        INSERT INTO term_counts (scope_id, shelf, term, memories)
        SELECT :scope, shelf, term, memories FROM remaining WHERE memories > 0
        ON CONFLICT (scope_id, shelf, term) DO UPDATE SET memories = excluded.memories
    )
    UPDATE shelves SET memories = shelves.memories - lost.memories, length = shelves.length - lost.length
    FROM (SELECT shelf, count(*) AS memories, sum(length) AS length FROM gone GROUP BY shelf) AS lost
    WHERE shelves.scope_id = :scope AND shelves.shelf = lost.shelf
"""


def remove_memories(conn: Connection, scope_id: int, memory_ids: Collection[int]) -> None:
    if memory_ids:
        lock_vectors(conn, scope_id)
        for table in ("memory_vectors", "memory_periods"):
            sql = f"DELETE FROM {table} WHERE scope_id = :scope AND memory_id = ANY(CAST(:ids AS bigint[]))"
            execute(conn, sql, scope=scope_id, ids=list(memory_ids))
        remove_keywords(conn, scope_id, memory_ids)


def remove_keywords(conn: Connection, scope_id: int, memory_ids: Collection[int]) -> None:
    execute(conn, _REMOVE_KEYWORDS, scope=scope_id, ids=list(memory_ids))


def remove_records(conn: Connection, scope_id: int, record_ids: Collection[str]) -> None:
    """Drops all that is indexed of the records. One that lives on is described again by its next embed job."""
    if record_ids:
        lock_vectors(conn, scope_id)
        for table in ("record_vectors", "value_terms", "description_expiries"):
            sql = f"DELETE FROM {table} WHERE scope_id = :scope AND record_id = ANY(CAST(:ids AS text[]))"
            execute(conn, sql, scope=scope_id, ids=list(record_ids))
