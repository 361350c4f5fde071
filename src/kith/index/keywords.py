"""The keyword index, which holds a posting list for each term."""

from collections.abc import Sequence

from sqlalchemy import Connection

from kith.db.sql import as_json, execute
from kith.domain.language.terms import Terms
from kith.index.spaces import corpus_of

_ADD = """
    WITH given AS (
        SELECT * FROM json_to_recordset(CAST(:rows AS json))
            AS given (memory_id bigint, shelf smallint, length smallint, terms text[], frequencies smallint[])
    ), listed AS (
        INSERT INTO memory_terms (scope_id, memory_id, shelf, length, terms)
        SELECT :scope, memory_id, shelf, length, terms FROM given
    ), posted AS (
        INSERT INTO postings (scope_id, shelf, term, memory_id, frequency, length)
        SELECT :scope, shelf, term, memory_id, frequency, length
        FROM given, unnest(terms, frequencies) AS held (term, frequency)
        RETURNING shelf, term
    ), counted AS (
        INSERT INTO term_counts (scope_id, shelf, term, memories)
        SELECT :scope, shelf, term, count(*) FROM posted GROUP BY shelf, term
        ON CONFLICT (scope_id, shelf, term) DO UPDATE SET memories = term_counts.memories + excluded.memories
    )
    INSERT INTO shelves (scope_id, shelf, memories, length)
    SELECT :scope, shelf, count(*), sum(length) FROM given GROUP BY shelf
    ON CONFLICT (scope_id, shelf) DO UPDATE
    SET memories = shelves.memories + excluded.memories, length = shelves.length + excluded.length
"""


def add(conn: Connection, scope_id: int, entries: Sequence[tuple[int, str, Terms]]) -> None:
    """Indexes new memories, each given as its id, kind and terms. The caller holds the scope's lock."""
    rows = [
        {
            "memory_id": memory_id,
            "shelf": corpus_of(kind),
            "length": terms.length,
            "terms": list(terms.counts),
            "frequencies": list(terms.counts.values()),
        }
        for memory_id, kind, terms in entries
    ]
    if rows:
        execute(conn, _ADD, scope=scope_id, rows=as_json(rows))
