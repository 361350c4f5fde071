"""The keyword arm: exact BM25 over the postings, and rare words in records' descriptions."""

from kith.recall.search import Search

# Gentler on repeats and on length than the textbook's 1.2 and 0.75, because passages are short.
_K1 = 0.9
_B = 0.4
# A word in more descriptions than this tells none of them apart.
_COMMON = 2000


def memories(search: Search, shelf: int) -> list[int]:
    if not search.question.terms:
        return []
    within = "AND memory_id = ANY(CAST(:within AS bigint[]))" if search.focus else ""
    return search.best_memories(
        f"""WITH asked AS MATERIALIZED (
            SELECT term, ln(1 + CAST(s.memories - c.memories + 0.5 AS float8) / (c.memories + 0.5)) AS rarity,
                CAST({_K1 * _B} AS float8) * s.memories / s.length AS per_length
            FROM shelves s, term_counts c
            WHERE s.scope_id = :scope AND s.shelf = :shelf
            AND c.scope_id = :scope AND c.shelf = :shelf AND c.term = ANY(CAST(:terms AS text[])))
        SELECT p.memory_id AS id, sum(
            rarity * p.frequency / (p.frequency + CAST({_K1 * (1 - _B)} AS float8) + per_length * p.length)
        ) AS score
        FROM asked, LATERAL (SELECT memory_id, frequency, length FROM postings
            WHERE scope_id = :scope AND shelf = :shelf AND term = asked.term {within} OFFSET 0) AS p
        GROUP BY p.memory_id""",
        shelf=shelf,
        within=search.focus and search.focus.memory_ids[shelf],
    )


def records(search: Search) -> list[str]:
    if not search.question.terms:
        return []
    within = "AND record_id = ANY(CAST(:within AS text[]))" if search.focus else ""
    return search.best_records(
        f"""SELECT p.record_id AS id, sum(ln(1 + CAST({_COMMON} AS float8) / p.holders)) AS score
        FROM unnest(CAST(:terms AS text[])) AS asked, LATERAL (
            SELECT record_id, count(*) OVER () AS holders FROM (
                SELECT record_id FROM record_terms WHERE scope_id = :scope AND term = asked {within}
                ORDER BY record_id LIMIT {_COMMON}) AS held) AS p
        GROUP BY p.record_id""",
        within=search.focus and search.focus.record_ids,
    )
