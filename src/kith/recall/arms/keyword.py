"""The keyword arm: exact BM25 over the postings, and rare words in records' descriptions."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kith.index.keywords import posting_lists
from kith.index.spaces import RECORDS
from kith.recall.search import RecallSearch

# Gentler on repeats and on length than the textbook's 1.2 and 0.75, because passages are short.
_K1 = 0.9
_B = 0.4
# A word in more descriptions than this tells none of them apart.
_COMMON = 2000
# How many more candidates than needed are checked against the filters, at first and on each further try.
_SPARE = 10
_WIDENING = 16


@dataclass(frozen=True)
class QueryTerms:
    """The question's terms that a corpus holds, rarest first."""

    corpus: int
    terms: list[str]
    # Each term's inverse document frequency, and the number of memories that contain it.
    rarities: list[float]
    holders: list[int]
    # BM25's k1 * b, divided by the corpus's mean length.
    per_length: float

    @property
    def params(self) -> dict[str, Any]:
        return {
            "corpus": self.corpus,
            "words": self.terms,
            "rarities": self.rarities,
            "per_length": self.per_length,
        }


def idf(memories: str, holders: str) -> str:
    """SQL for the inverse document frequency of a term that `holders` of a corpus's `memories` contain."""
    return f"ln(1 + CAST({memories} - {holders} + 0.5 AS float8) / ({holders} + 0.5))"


def look_up_terms(search: RecallSearch, corpus: int) -> QueryTerms:
    rows: Sequence[Any] = ()
    if search.question.terms and search.uses("keyword"):
        rows = search.fetch(
            f"""SELECT term, {idf("s.memories", "c.memories")} AS rarity, c.memories,
                CAST({_K1 * _B} AS float8) * s.memories / s.length AS per_length
            FROM shelves s, term_counts c WHERE s.scope_id = :scope AND s.shelf = :corpus
            AND c.scope_id = :scope AND c.shelf = :corpus AND c.term = ANY(CAST(:terms AS text[]))
            ORDER BY c.memories, term""",
            corpus=corpus,
        )
    return QueryTerms(
        corpus=corpus,
        terms=[row.term for row in rows],
        rarities=[row.rarity for row in rows],
        holders=[row.memories for row in rows],
        per_length=rows[0].per_length if rows else 0.0,
    )


def term_scores(among: str) -> str:
    """A query of the postings of some memories: `memory_id`, the term's `place` from 1, and `score`.

    It takes the `params` of the question's terms.
    """
    return f"""SELECT memory_id, place,
        rarity * frequency / (frequency + CAST({_K1 * (1 - _B)} AS float8) + :per_length * length) AS score
        FROM unnest(CAST(:words AS text[]), CAST(:rarities AS float8[])) WITH ORDINALITY AS asked (term, rarity, place),
        LATERAL (SELECT memory_id, frequency, length FROM postings WHERE scope_id = :scope AND shelf = :corpus
            AND term = asked.term AND memory_id = ANY({among}) OFFSET 0) AS p"""


def memories(search: RecallSearch, query: QueryTerms) -> dict[int, float]:
    """The best by BM25 that pass the request's filters."""
    if not query.terms:
        return {}
    if (within := search.within(query.corpus)) is not None:
        scores = term_scores("CAST(:within AS bigint[])")
        summed = f"SELECT memory_id AS id, sum(score) AS score FROM ({scores}) AS scores GROUP BY memory_id"
        return search.best_memories(summed, within=within, **query.params)
    ids, totals = _all_scores(search, query)
    count = search.depth + _SPARE
    while True:
        # Ties at the cut all go in, so that the result does not depend on where it falls.
        best = totals >= np.partition(totals, -min(count, len(totals)))[-min(count, len(totals))]
        found = search.best_memories(
            "SELECT * FROM unnest(CAST(:ids AS bigint[]), CAST(:scores AS float8[])) AS given (id, score)",
            ids=ids[best].tolist(),
            scores=totals[best].tolist(),
        )
        if len(found) == search.depth or best.all():
            return found
        count *= _WIDENING


def _all_scores(search: RecallSearch, query: QueryTerms) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
    counts = dict(zip(query.terms, query.holders, strict=True))
    reader = search.reader
    lists = posting_lists(reader.conn, reader.rt.caches.postings, reader.scope_id, query.corpus, counts)
    postings = np.concatenate([lists[term] for term in query.terms])
    frequency = postings["frequency"].astype(np.float64)
    scores = np.repeat(query.rarities, query.holders) * frequency
    scores /= frequency + _K1 * (1 - _B) + query.per_length * postings["length"]
    # Each list is in order already, which a stable sort makes use of.
    order = np.argsort(postings["id"], kind="stable")
    ids = postings["id"][order]
    firsts = np.flatnonzero(np.diff(ids, prepend=0))
    return ids[firsts], np.add.reduceat(scores[order], firsts)


def records(search: RecallSearch) -> list[str]:
    # A description's terms are stored with its vector.
    described = any(space.shelf == RECORDS for space in search.contents.spaces)
    if not (described and search.question.terms):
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
