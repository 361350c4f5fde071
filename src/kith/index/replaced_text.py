"""Moves replaced text out of the way of reads of the present. Reads with knownAt, and erasure, still reach it."""

from collections.abc import Collection

from sqlalchemy import Connection

from kith.db.sql import fetch
from kith.domain.language.terms import Terms
from kith.index import keywords, removal
from kith.index.spaces import REPLACED

_SOURCES_AT_ONCE = 100

# It gives the keywords that have yet to move. A new arrival keeps a vector out of its new shelf's HNSW index.
_MOVE = f"""
    WITH texts AS (
        SELECT m.* FROM unnest(CAST(:sources AS bigint[])) AS wanted,
        LATERAL (SELECT id, kind FROM memories WHERE scope_id = :scope AND source_id = wanted OFFSET 0) AS m
    ), mentioning AS (
        UPDATE mentions SET replaced = TRUE
        WHERE scope_id = :scope AND memory_id = ANY(ARRAY(SELECT id FROM texts)) AND replaced IS DISTINCT FROM TRUE
    ), embedded AS (
        UPDATE memory_vectors SET shelf = shelf + {REPLACED}, arrival = DEFAULT
        WHERE scope_id = :scope AND memory_id = ANY(ARRAY(SELECT id FROM texts)) AND shelf + 0 < {REPLACED}
    )
    SELECT texts.id, texts.kind, t.length, (
        SELECT json_object_agg(held.term, (SELECT frequency FROM postings
            WHERE scope_id = :scope AND shelf = t.shelf AND term = held.term AND memory_id = texts.id))
        FROM unnest(t.terms) AS held (term)) AS counts
    FROM texts, LATERAL (SELECT * FROM memory_terms WHERE scope_id = :scope AND memory_id = texts.id LIMIT 1) AS t
    WHERE t.shelf < {REPLACED}
"""


def set_aside(conn: Connection, scope_id: int, source_ids: Collection[int]) -> None:
    """Give sources that are stored as withdrawn. Nobody else may be writing to the scope or to its vectors."""
    ids = sorted(source_ids)
    for start in range(0, len(ids), _SOURCES_AT_ONCE):
        if rows := fetch(conn, _MOVE, scope=scope_id, sources=ids[start : start + _SOURCES_AT_ONCE]):
            removal.remove_keywords(conn, scope_id, [row.id for row in rows])
            keywords.add(
                conn, scope_id, [(row.id, row.kind, Terms(row.counts or {}, row.length)) for row in rows]
            )
