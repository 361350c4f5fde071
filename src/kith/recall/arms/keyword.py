"""The keyword arm: exact BM25 over the postings, and rare words in records' descriptions."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from math import log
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
    shelves: list[int]
    terms: list[str]
    # Each term's inverse document frequency, and by shelf the number of memories that contain it.
    rarities: list[float]
    holders: list[dict[int, int]]
    # BM25's k1 * b, divided by the corpus's mean length.
    per_length: float
    # Each term's share of the rarity of all that the question asks, whether the corpus holds it or not.
    # The names of records have none, unless the question has nothing else.
    shares: list[float]
    # The places of the terms that are names of records.
    names: set[int]

    def coverage(self, places: Iterable[int]) -> float:
        return sum([self.shares[place] for place in places])

    @property
    def params(self) -> dict[str, Any]:
        return {
            "words": self.terms,
            "rarities": self.rarities,
            "per_length": self.per_length,
        }


def on_shelves(shelves: Sequence[int]) -> str:
    """A condition with literals, so that the search of one shelf has a plan of its own."""
    return f"shelf IN ({', '.join(map(str, shelves))})"


def term_statistics(shelves: Sequence[int], terms: str) -> str:
    """A query of the terms that the shelves hold, with each one's `rarity` and how many `memories` contain it.

    `by_shelf` splits that number. Each row also has the shelves' `size` in memories and their `length`.
    """
    return f"""SELECT c.*, s.*, ln(1 + CAST(size - memories + 0.5 AS float8) / (memories + 0.5)) AS rarity
        FROM (SELECT sum(memories) AS size, CAST(sum(length) AS bigint) AS length FROM shelves
            WHERE scope_id = :scope AND {on_shelves(shelves)}) AS s,
        (SELECT term, sum(memories) AS memories, array_agg(ARRAY[shelf, memories]) AS by_shelf FROM term_counts
            WHERE scope_id = :scope AND {on_shelves(shelves)} AND term = ANY(CAST({terms} AS text[]))
            GROUP BY term) AS c"""


def look_up_terms(search: RecallSearch, corpus: int, names: Collection[str]) -> QueryTerms:
    shelves = search.shelves(corpus)
    rows: Sequence[Any] = ()
    if search.question.terms and search.uses("keyword"):
        rows = search.fetch(f"{term_statistics(shelves, ':terms')} ORDER BY memories, term")
    asked = set(search.question.terms).difference(names) or set(search.question.terms)
    rarities = [row.rarity * (row.term in asked) for row in rows]
    # A term that no text holds counts as much as one that a single text holds.
    absent = len(asked.difference(row.term for row in rows)) * log((rows[0].size + 1) / 1.5) if rows else 0
    return QueryTerms(
        names={place for place, row in enumerate(rows) if row.term in names},
        shares=[rarity / (sum(rarities) + absent) for rarity in rarities],
        corpus=corpus,
        shelves=shelves,
        terms=[row.term for row in rows],
        rarities=[row.rarity for row in rows],
        holders=[dict(row.by_shelf) for row in rows],
        per_length=_K1 * _B * rows[0].size / rows[0].length if rows else 0.0,
    )


def term_scores(query: QueryTerms, among: str) -> str:
    """A query of the postings of some memories: `memory_id`, the term's `place` from 1, and `score`.

    It takes the `params` of the question's terms.
    """
    return f"""SELECT memory_id, place,
        rarity * frequency / (frequency + CAST({_K1 * (1 - _B)} AS float8) + :per_length * length) AS score
        FROM unnest(CAST(:words AS text[]), CAST(:rarities AS float8[])) WITH ORDINALITY AS asked (term, rarity, place),
        LATERAL (SELECT memory_id, frequency, length FROM postings WHERE scope_id = :scope
            AND {on_shelves(query.shelves)} AND term = asked.term AND memory_id = ANY({among}) OFFSET 0) AS p"""


def memories(search: RecallSearch, query: QueryTerms) -> dict[int, float]:
    """The best by BM25 that pass the request's filters."""
    if not query.terms:
        return {}
    if (within := search.within(query.corpus)) is not None:
        scores = term_scores(query, "CAST(:within AS bigint[])")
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
    reader = search.reader
    lists = {}
    for shelf in query.shelves:
        counts = {
            term: held[shelf] for term, held in zip(query.terms, query.holders, strict=True) if shelf in held
        }
        lists[shelf] = posting_lists(reader.conn, reader.rt.caches.postings, reader.scope_id, shelf, counts)
    postings = np.concatenate(
        [lists[shelf][term] for term, held in zip(query.terms, query.holders, strict=True) for shelf in held]
    )
    frequency = postings["frequency"].astype(np.float64)
    scores = np.repeat(query.rarities, [sum(held.values()) for held in query.holders]) * frequency
    scores /= frequency + _K1 * (1 - _B) + query.per_length * postings["length"]
    # Each list is in order already, which a stable sort makes use of.
    order = np.argsort(postings["id"], kind="stable")
    ids = postings["id"][order]
    firsts = np.flatnonzero(np.diff(ids, prepend=0))
    return ids[firsts], np.add.reduceat(scores[order], firsts)


def records(search: RecallSearch) -> dict[str, float]:
    """Each with the share of the question that its description covers, where a common word counts for less."""
    # A description's terms are stored with its vector.
    described = any(space.shelf == RECORDS for space in search.contents.spaces)
    if not search.question.terms or (search.is_of_the_present and not described):
        return {}
    holders = _holders(search, "record_terms") if search.is_of_the_present else _holders_then(search)
    return search.best_records(
        f"""SELECT p.record_id AS id, sum(ln(1 + CAST({_COMMON} AS float8) / p.holders))
            / ln(1 + {_COMMON}) / cardinality(CAST(:terms AS text[])) AS score
        FROM unnest(CAST(:terms AS text[])) AS asked, LATERAL (
            SELECT record_id, count(*) OVER () AS holders FROM ({holders}) AS held) AS p
        GROUP BY p.record_id""",
        within=search.focus and search.focus.record_ids,
    )


def _holders(search: RecallSearch, table: str, condition: str = "TRUE") -> str:
    """A query of the records that have the term `asked`, in a row `t` of the table that meets the condition."""
    within = "AND record_id = ANY(CAST(:within AS text[]))" if search.focus else ""
    return f"""SELECT DISTINCT record_id FROM {table} t WHERE scope_id = :scope AND term = asked {within}
        AND {condition} ORDER BY record_id LIMIT {_COMMON}"""


def _holders_then(search: RecallSearch) -> str:
    """A term that `value_terms` lacks is from a name, or from values that all came at once."""
    held = f"SELECT FROM property_values p WHERE p.scope_id = :scope AND {search.moment.holds('p')}"
    unvaried = f"""EXISTS ({held} AND p.record_id = t.record_id OFFSET 0) AND NOT EXISTS (
        SELECT FROM value_terms WHERE scope_id = :scope AND term = asked AND record_id = t.record_id OFFSET 0)"""
    in_value = f"EXISTS ({held} AND p.id = t.value_id OFFSET 0)"
    return (
        f"({_holders(search, 'record_terms', unvaried)}) UNION ({_holders(search, 'value_terms', in_value)})"
    )
