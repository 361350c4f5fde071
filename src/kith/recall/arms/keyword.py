"""The keyword arm: exact BM25 over the postings, and rare words in records' descriptions."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

from kith.recall.search import Search
from kith.search.shelves import RECORDS

# Gentler on repeats and on length than the textbook's 1.2 and 0.75, because passages are short.
_K1 = 0.9
_B = 0.4
# A word in more descriptions than this tells none of them apart.
_COMMON = 2000
# Up to this many postings, reading them all is quicker than working out which can be skipped.
FEW_POSTINGS = 4000
# Sums of the same scores differ by less than this.
_ROUNDING = 1e-9

# A term's inverse document frequency, from its row `c` of term_counts and the row `s` of shelves.
RARITY = "ln(1 + CAST(s.memories - c.memories + 0.5 AS float8) / (c.memories + 0.5))"
_SCORE = f"rarity * frequency / (frequency + CAST({_K1 * (1 - _B)} AS float8) + :per_length * length)"
_POSTINGS = "postings WHERE scope_id = :scope AND shelf = :shelf AND term = asked.term"


@dataclass(frozen=True)
class Asked:
    """The question's terms that a shelf holds, rarest first. No term adds more to a score than its rarity."""

    shelf: int
    terms: list[str]
    rarities: list[float]
    holders: list[int]
    per_length: float

    @property
    def params(self) -> dict[str, Any]:
        return {
            "shelf": self.shelf,
            "words": self.terms,
            "rarities": self.rarities,
            "per_length": self.per_length,
        }


def asked(search: Search, shelf: int) -> Asked:
    rows: Sequence[Any] = ()
    if search.question.terms and search.uses("keyword"):
        rows = search.fetch(
            f"""SELECT term, {RARITY} AS rarity, c.memories,
                CAST({_K1 * _B} AS float8) * s.memories / s.length AS per_length
            FROM shelves s, term_counts c WHERE s.scope_id = :scope AND s.shelf = :shelf
            AND c.scope_id = :scope AND c.shelf = :shelf AND c.term = ANY(CAST(:terms AS text[]))
            ORDER BY c.memories, term""",
            shelf=shelf,
        )
    return Asked(
        shelf,
        [row.term for row in rows],
        [row.rarity for row in rows],
        [row.memories for row in rows],
        rows[0].per_length if rows else 0.0,
    )


def _terms(part: str = "") -> str:
    return f"""unnest((CAST(:words AS text[])){part}, (CAST(:rarities AS float8[])){part})
        WITH ORDINALITY AS asked (term, rarity, place)"""


def term_scores(among: str | None, part: str = "") -> str:
    """A query of each posting's `memory_id`, its term's `place` from 1, and `score`. It takes `Asked.params`."""
    only = f"AND memory_id = ANY({among})" if among else ""
    return f"""SELECT memory_id, place, {_SCORE} AS score FROM {_terms(part)},
        LATERAL (SELECT memory_id, frequency, length FROM {_POSTINGS} {only} OFFSET 0) AS p"""


def _summed(scores: str) -> str:
    return f"SELECT memory_id AS id, sum(score) AS score FROM ({scores}) AS scores GROUP BY memory_id"


def memories(search: Search, asked: Asked) -> dict[int, float]:
    """The best by BM25. Common terms are read only for memories that they could lift among the best."""
    if not asked.terms:
        return {}
    if (within := search.within(asked.shelf)) is not None:
        return search.best_memories(
            _summed(term_scores("CAST(:within AS bigint[])")), within=within, **asked.params
        )
    count = len(asked.terms)
    rare = max(1, sum(total <= FEW_POSTINGS for total in accumulate(asked.holders)))
    if rare < count:
        # Any full list of results sets a floor that the true best must reach.
        trial = _led_by(search, asked, rare, f"ORDER BY score DESC LIMIT {2 * search.depth}")
        floor = min(trial.values()) - _ROUNDING if len(trial) == search.depth else 0
        bounds = [bound for bound in accumulate(reversed(asked.rarities)) if bound < floor]
        if bounds:
            cut = "HAVING sum(score) >= :needed"
            return _led_by(search, asked, count - len(bounds), cut, needed=floor - bounds[-1])
    return search.best_memories(_summed(term_scores(None)), **asked.params)


def _led_by(search: Search, asked: Asked, leading: int, cut: str, **params: Any) -> dict[int, float]:
    """Full scores of the memories that hold one of the `leading` rarest terms and pass the `cut`."""
    rest = term_scores("ARRAY(SELECT id FROM led)", "[CAST(:leading AS integer) + 1 :]")
    return search.best_memories(
        f"""WITH led AS MATERIALIZED ({_summed(term_scores(None, "[1 : CAST(:leading AS integer)]"))} {cut})
        {_summed(f"SELECT id AS memory_id, score FROM led UNION ALL SELECT memory_id, score FROM ({rest}) AS rest")}""",
        leading=leading,
        **asked.params,
        **params,
    )


def records(search: Search) -> list[str]:
    # A description's terms are stored with its vector.
    described = any(space.shelf == RECORDS for space in search.stock.spaces)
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
