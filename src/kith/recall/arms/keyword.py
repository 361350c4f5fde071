"""The keyword arm: exact BM25 over the postings, and rare words in records' descriptions."""

from bisect import bisect
from collections.abc import Collection
from dataclasses import dataclass
from itertools import accumulate
from math import log

import numpy as np

from kith.index.keywords import Postings, posting_lists
from kith.index.spaces import RECORDS
from kith.recall.candidates import Candidates, Column
from kith.recall.search import RecallSearch

# Gentler on repeats and on length than the textbook's 1.2 and 0.75, because passages are short.
_K1 = 0.9
_B = 0.4
# A word in more descriptions than this tells none of them apart.
_COMMON = 2000
# How many times as many candidates are checked against the filters on each further try.
_WIDENING = 16
# How many postings of the rarest terms are ranked first, to learn what score a memory needs.
_FIRST_POSTINGS = 5000


@dataclass(frozen=True, slots=True)
class _TermList:
    """One term's postings on one shelf."""

    # The term's place among those of the question.
    place: int
    # Every score is below it.
    rarity: float
    mean_length: float
    postings: Postings

    def scores(self, counts: Column) -> Column:
        frequency, length = counts.T
        norm = _K1 * (1 - _B) + _K1 * _B / self.mean_length * length
        return np.asarray(self.rarity * frequency / (frequency + norm))

    def scores_of(self, ids: Column) -> Column:
        held = self.postings.at(np.minimum(self.postings.ids.searchsorted(ids), len(self.postings) - 1))
        return np.asarray(self.scores(held.counts) * (held.ids == ids))


@dataclass(frozen=True)
class Keywords:
    """The question's terms that a corpus holds, and the BM25 scores of the memories that have them."""

    corpus: int
    shelves: list[int]
    # How many memories the shelves hold.
    size: int
    terms: list[str]
    # Each term's share of the rarity of all that the question asks, whether the corpus holds it or not.
    # The names of records have none, unless the question has nothing else.
    shares: Column
    is_name: Column
    # The rarest term's first.
    lists: list[_TermList]

    def best(self, count: int) -> dict[int, float]:
        """The best memories by id, whatever the request's filters. Of two that tie, the later comes first.

        Only the rarer terms' lists are merged, as long as the other terms alone cannot put a memory among the best.
        """
        if not self.lists:
            return {}
        merged = max(1, bisect(list(accumulate(len(term.postings) for term in self.lists)), _FIRST_POSTINGS))
        while True:
            ids, totals = _merge(self.lists[:merged])
            for other in self.lists[merged:]:
                totals += other.scores_of(ids)
            least = np.partition(totals, -count)[-count] if len(ids) >= count else 0
            if sum(other.rarity for other in self.lists[merged:]) <= least:
                break
            while sum(other.rarity for other in self.lists[merged:]) > least:
                merged += 1
        top = np.flatnonzero(totals >= least)
        top = top[np.argsort(totals[top], kind="stable")[::-1][:count]]
        return dict(zip(ids[top].tolist(), totals[top].tolist(), strict=True))

    def scores_of(self, ids: Column) -> Column:
        """A row for each of these memories, with its score for each term."""
        table = np.zeros((len(ids), len(self.terms)))
        for term in self.lists:
            table[:, term.place] += term.scores_of(ids)
        return table


def _merge(lists: list[_TermList]) -> tuple[Column, Column]:
    """The ids that are in any of the lists, and the sum of each one's scores."""
    ids = np.concatenate([term.postings.ids for term in lists])
    scores = np.concatenate([term.scores(term.postings.counts) for term in lists])
    # Each list is in order already, which a stable sort makes use of.
    order = np.argsort(ids, kind="stable")
    ids = ids[order]
    firsts = np.flatnonzero(np.concatenate([[True], ids[1:] != ids[:-1]]))
    return ids[firsts], np.add.reduceat(scores[order], firsts)


def rarity(holders: int, size: int) -> float:
    """BM25's weight for a term that so many of a corpus's memories hold."""
    return log(1 + (size - holders + 0.5) / (holders + 0.5))


def look_up(search: RecallSearch, corpus: int, names: Collection[str]) -> Keywords:
    shelves, terms, reader = search.shelves(corpus), search.question.terms, search.reader
    size = sum(search.contents.shelves[shelf] for shelf in shelves)
    length = sum(search.contents.lengths[shelf] for shelf in shelves)
    held = [
        posting_lists(reader.conn, reader.rt.caches.postings, reader.scope_id, shelf, terms)
        for shelf in (shelves if terms and search.uses("keyword") else ())
    ]
    holders = {term: sum(len(of_shelf[term]) for of_shelf in held) for term in terms}
    rarities = {
        term: rarity(holders[term], size)
        for term in sorted(terms, key=lambda term: (holders[term], term))
        if holders[term]
    }
    lists = [
        _TermList(place, weight, length / size, postings)
        for place, (term, weight) in enumerate(rarities.items())
        for of_shelf in held
        if len(postings := _within(search, corpus, of_shelf[term]))
    ]
    asked = set(terms).difference(names) or set(terms)
    shares = np.array([weight * (term in asked) for term, weight in rarities.items()])
    # A term that no text holds counts as much as one that a single text holds.
    absent = len(asked - rarities.keys()) * rarity(1, size)
    return Keywords(
        corpus=corpus,
        shelves=shelves,
        size=size,
        terms=list(rarities),
        shares=shares / (shares.sum() + absent),
        is_name=np.array([term in names for term in rarities], bool),
        lists=lists,
    )


def _within(search: RecallSearch, corpus: int, postings: Postings) -> Postings:
    within = search.within(corpus)
    return postings if within is None else postings.at(np.flatnonzero(np.isin(postings.ids, within)))


def memories(search: RecallSearch, keywords: Keywords, found: Candidates) -> dict[int, float]:
    """Adds the best by BM25 that pass the search's filters, and gives their scores."""
    count = 2 * search.depth
    while best := keywords.best(count):
        passed = found.add_best(
            search,
            "SELECT * FROM unnest(CAST(:ids AS bigint[]), CAST(:scores AS float8[])) AS given (id, score)",
            ids=list(best),
            scores=list(best.values()),
        )
        if len(passed) == search.depth or len(best) < count:
            return passed
        count *= _WIDENING
    return {}


def records(search: RecallSearch) -> dict[str, float]:
    """Each with the share of the question that its description covers, where a common word counts for less."""
    # A description's terms are stored with its vector.
    described = any(space.shelf == RECORDS for space in search.contents.spaces)
    if not (search.question.terms and search.uses("keyword")) or (search.is_of_the_present and not described):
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
