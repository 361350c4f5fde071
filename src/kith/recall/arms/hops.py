"""Text that is one step from the best matches, for a question that no single text answers.

The `mention` arm goes to the text of the records that a match names. The `followup` arm searches again, for
the rare names in a match, whether or not they are records.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from heapq import nlargest
from math import exp

import regex

from kith.domain.language.terms import analyse
from kith.recall.arms import keyword
from kith.recall.candidates import Candidate, Candidates
from kith.recall.search import RecallSearch
from kith.records import mentions
from kith.records.memories import has_text

_LEAST_SEED_WEIGHT = 0.1
_TEXTS_OF_RECORD = 8
_FOLLOWED = 3
_NAMES_OF_TEXT = 30
# A name in more texts than this is too common to follow.
_RARE = 30
_KEPT = 40
# Capitalised, and not at the start of a sentence.
_NAME = regex.compile(r"(?<=[^.!?\s]\s{1,3}[(\"“]?)\p{Lu}\w+")


@dataclass(frozen=True, slots=True)
class Seed:
    """A good match that further text is searched from."""

    candidate: Candidate
    # From 0 to 1. It is highest for the best match, where that lacks many of the question's words.
    weight: float


def follow(
    search: RecallSearch, terms: keyword.QueryTerms, candidates: Candidates, best: Sequence[Candidate]
) -> None:
    if not (seeds := _seeds(best)):
        return
    steps = {
        "mention": _mentioned(search, seeds) if search.uses("mention") else {},
        "followup": _sharing_names(search, terms, seeds[:_FOLLOWED]) if search.uses("followup") else {},
    }
    candidates.add(id_ for gains in steps.values() for id_ in nlargest(_KEPT, gains, key=gains.__getitem__))
    for arm, gains in steps.items():
        for memory_id in gains.keys() & candidates.keys():
            candidates[memory_id].note(arm, gains[memory_id])
    if search.uses("followup"):
        for candidate in candidates.values():
            if candidate.terms:
                candidate.note("complement", max(_complement(candidate, seed) for seed in seeds))
    if seeds[0].candidate is best[0]:
        # What was reached from the best match makes sense only beside it.
        best[0].note("origin", 1)


def _seeds(best: Sequence[Candidate]) -> list[Seed]:
    """The matches to hop from. Turns use their conversation instead, and a full match needs no hop."""
    seeds = [
        Seed(one, min(1, 4 * (1 - one.signals["coverage"])) * exp((one.points - best[0].points) / 2))
        for one in best
        if one.conversation_id is None
    ]
    return [seed for seed in seeds if seed.weight >= _LEAST_SEED_WEIGHT]


def _complement(candidate: Candidate, seed: Seed) -> float:
    has = seed.candidate.terms
    return seed.weight * sum(max(score - has.get(term, 0), 0) for term, score in candidate.terms.items())


def _mentioned(search: RecallSearch, seeds: Sequence[Seed]) -> dict[int, float]:
    by_id = {seed.candidate.id: seed for seed in seeds}
    rows = search.fetch(
        f"""SELECT first.id, named.record_id, ARRAY(
            SELECT m.id FROM (SELECT id FROM sources s WHERE scope_id = :scope AND record_id = named.record_id
                AND kind = 'save' AND {has_text("s", search.moment)}
                ORDER BY observed_at DESC LIMIT {4 * _TEXTS_OF_RECORD}) AS s,
            LATERAL (SELECT id FROM memories WHERE scope_id = :scope AND source_id = s.id ORDER BY id + 0
                LIMIT {_TEXTS_OF_RECORD}) AS m LIMIT {_TEXTS_OF_RECORD}) AS texts
        FROM unnest(CAST(:ids AS bigint[]), CAST(:sources AS bigint[])) AS first (id, source_id),
        LATERAL ({mentions.named_in("first.id", "first.source_id", search.moment)}) AS named""",
        ids=list(by_id),
        sources=[seed.candidate.source_id for seed in seeds],
    )
    gains: dict[int, float] = {}
    for row in rows:
        seed = by_id[row.id]
        if row.record_id not in seed.candidate.record_ids:
            for place, memory_id in enumerate(row.texts, 1):
                gain = seed.weight / (place * len(row.texts) ** 0.5) ** 0.5
                gains[memory_id] = max(gain, gains.get(memory_id, 0))
    return gains


def _sharing_names(
    search: RecallSearch, terms: keyword.QueryTerms, seeds: Sequence[Seed]
) -> dict[int, float]:
    holders: dict[str, list[Seed]] = {}
    for seed in seeds:
        names = analyse(" ".join(_NAME.findall(seed.candidate.text))).counts
        for term in [term for term in names if term not in search.question.terms][:_NAMES_OF_TEXT]:
            holders.setdefault(term, []).append(seed)
    if not holders:
        return {}
    rows = search.fetch(
        f"""SELECT c.term, c.rarity / ln(c.size + 1) AS rarity, p.memory_id, p.frequency
        FROM ({keyword.term_statistics(terms.shelves, ":names")}) AS c,
        LATERAL (SELECT memory_id, frequency FROM postings
            WHERE scope_id = :scope AND {keyword.on_shelves(terms.shelves)} AND term = c.term OFFSET 0) AS p
        WHERE c.memories BETWEEN 2 AND {_RARE}""",
        names=list(holders),
    )
    gains: dict[int, float] = {}
    for row in rows:
        for seed in holders[row.term]:
            if row.memory_id != seed.candidate.id:
                gain = seed.weight * row.rarity * row.frequency / (row.frequency + 1)
                gains[row.memory_id] = max(gain, gains.get(row.memory_id, 0))
    return gains
