"""An upgrade: rewrites the keyword terms of the memories and records that are analysed differently today."""

from sqlalchemy import Connection

from kith.db.sql import execute, fetch, insert
from kith.domain.language.terms import analyse
from kith.index import keywords, removal, vectors

_PAGE = 1_000

_MEMORIES = f"""
    SELECT id, kind, t.terms, t.length, concat_ws(chr(10), CASE WHEN kind = 'passage' THEN (
        SELECT name FROM sources WHERE scope_id = :scope AND id = m.source_id AND speaker IS NULL) END,
        heading, text) AS searched
    FROM memories m, LATERAL (SELECT * FROM memory_terms WHERE scope_id = :scope AND memory_id = m.id LIMIT 1) t
    WHERE m.scope_id = :scope AND id > CAST(:after AS bigint) ORDER BY id LIMIT {_PAGE}
"""
# A record with no vector has no terms yet. It gets both from its embed job.
_RECORDS = f"""
    SELECT record_id, ARRAY(SELECT term FROM record_terms WHERE scope_id = :scope AND record_id = v.record_id) AS terms
    FROM record_vectors v WHERE scope_id = :scope AND record_id > :after ORDER BY record_id LIMIT {_PAGE}
"""
_DROP_TERMS = "DELETE FROM record_terms WHERE scope_id = :scope AND record_id = ANY(CAST(:ids AS text[]))"


def rewrite(conn: Connection, scope_id: int) -> None:
    _rewrite_memories(conn, scope_id)
    _rewrite_records(conn, scope_id)


def _rewrite_memories(conn: Connection, scope_id: int) -> None:
    after = -1
    while rows := fetch(conn, _MEMORIES, scope=scope_id, after=after):
        changed = []
        for row in rows:
            terms = analyse(row.searched)
            if (set(terms.counts), terms.length) != (set(row.terms), row.length):
                changed.append((row.id, row.kind, terms))
        removal.remove_keywords(conn, scope_id, [memory_id for memory_id, _, _ in changed])
        keywords.add(conn, scope_id, changed)
        after = rows[-1].id


def _rewrite_records(conn: Connection, scope_id: int) -> None:
    after = ""
    while rows := fetch(conn, _RECORDS, scope=scope_id, after=after):
        stored = {row.record_id: set(row.terms) for row in rows}
        changed = {
            description.record_id: terms
            for description in vectors.descriptions(conn, scope_id, stored)
            if (terms := set(analyse(description.words).counts)) != stored[description.record_id]
        }
        execute(conn, _DROP_TERMS, scope=scope_id, ids=list(changed))
        added = [
            {"scope_id": scope_id, "term": term, "record_id": record_id}
            for record_id, terms in changed.items()
            for term in terms
        ]
        insert(conn, "record_terms", added)
        after = rows[-1].record_id
