"""Text that is one step from the best matches, for a question that no single text answers.

The `mention` arm goes to the text of the records that a match names. The `followup` arm searches again, for
the rare names in a match, whether or not they are records.
"""

from heapq import nlargest
from math import log

import numpy as np
import regex

from kith.db.together import together
from kith.domain.language.terms import plain_terms
from kith.recall.arms import keyword
from kith.recall.candidates import Candidate, Candidates, Column, Signals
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

# By arm and memory id, how strongly the best matches lead to a text.
Steps = dict[str, dict[int, float]]
# The matches that further text is searched from, each with a weight from 0 to 1.
Seeds = list[tuple[Candidate, float]]


def reach(found: Candidates, known: Signals, best: Column, weights: Column) -> dict[int, float]:
    """The places to hop from, with their weights. Turns use their conversation, and a full match needs no hop."""
    weights = weights * np.minimum(4 * (1 - known["coverage"][best]), 1) * ~found.is_turn[best]
    return {
        place: weight for place, weight in zip(best, weights, strict=True) if weight >= _LEAST_SEED_WEIGHT
    }


def follow(
    search: RecallSearch, keywords: keyword.Keywords, found: Candidates, reach: dict[int, float]
) -> Steps:
    """Adds the texts that are reached best."""
    seeds = [(found.rows[place], weight) for place, weight in reach.items()]
    if not seeds:
        return {"mention": {}, "followup": {}}
    mentioned, sharing = together(
        lambda: _mentioned(search, seeds) if search.uses("mention") else {},
        lambda: _sharing_names(search, keywords, seeds[:_FOLLOWED]) if search.uses("followup") else {},
    )
    found.add(id_ for gains in (mentioned, sharing) for id_ in nlargest(_KEPT, gains, key=gains.__getitem__))
    return {"mention": mentioned, "followup": sharing}


def signals(found: Candidates, terms: Column, reach: dict[int, float], steps: Steps, first: int) -> Signals:
    lacking = [weight * np.maximum(terms - terms[place], 0).sum(1) for place, weight in reach.items()]
    return {arm: found.of_memories(gains) for arm, gains in steps.items()} | {
        "complement": np.max([*lacking, np.zeros(len(terms))], axis=0),
        # What was reached from the best match makes sense only beside it.
        "origin": (np.arange(len(terms)) == first) & (first in reach),
    }


def _mentioned(search: RecallSearch, seeds: Seeds) -> dict[int, float]:
    by_id = {seed.id: (seed, weight) for seed, weight in seeds}
    rows = search.fetch(
        f"""SELECT first.id, named.record_id, ARRAY(
            SELECT m.id FROM (SELECT id FROM sources s WHERE {search.moment.belongs_to("s", "named.record_id")}
                AND kind = 'save' AND {has_text("s", search.moment)}
                ORDER BY observed_at DESC LIMIT {4 * _TEXTS_OF_RECORD}) AS s,
            LATERAL (SELECT id FROM memories WHERE scope_id = :scope AND source_id = s.id ORDER BY id + 0
                LIMIT {_TEXTS_OF_RECORD}) AS m LIMIT {_TEXTS_OF_RECORD}) AS texts
        FROM unnest(CAST(:ids AS bigint[]), CAST(:sources AS bigint[])) AS first (id, source_id),
        LATERAL ({mentions.named_in("first.id", "first.source_id", search.moment)}) AS named""",
        ids=list(by_id),
        sources=[seed.source_id for seed, _ in seeds],
    )
    gains: dict[int, float] = {}
    for row in rows:
        seed, weight = by_id[row.id]
        if row.record_id not in seed.record_ids:
            for place, memory_id in enumerate(row.texts, 1):
                gain = weight / (place * len(row.texts) ** 0.5) ** 0.5
                gains[memory_id] = max(gain, gains.get(memory_id, 0))
    return gains


def _sharing_names(search: RecallSearch, keywords: keyword.Keywords, seeds: Seeds) -> dict[int, float]:
    holders: dict[str, Seeds] = {}
    for seed, weight in seeds:
        names = plain_terms(" ".join(_NAME.findall(seed.text)))
        for term in [term for term in names if term not in search.question.terms][:_NAMES_OF_TEXT]:
            holders.setdefault(term, []).append((seed, weight))
    if not holders:
        return {}
    # With literals, so that the search of one shelf has a plan of its own.
    shelves = f"shelf IN ({', '.join(map(str, keywords.shelves))})"
    rows = search.fetch(
        f"""SELECT c.term, c.memories, p.memory_id, p.frequency
        FROM (SELECT term, CAST(sum(memories) AS integer) AS memories FROM term_counts
            WHERE scope_id = :scope AND {shelves} AND term = ANY(CAST(:names AS text[])) GROUP BY term) AS c,
        LATERAL (SELECT memory_id, frequency FROM postings
            WHERE scope_id = :scope AND {shelves} AND term = c.term OFFSET 0) AS p
        WHERE c.memories BETWEEN 2 AND {_RARE}""",
        names=list(holders),
    )
    gains: dict[int, float] = {}
    for row in rows:
        rarity = keyword.rarity(row.memories, keywords.size) / log(keywords.size + 1)
        for seed, weight in holders[row.term]:
            if row.memory_id != seed.id:
                gain = weight * rarity * row.frequency / (row.frequency + 1)
                gains[row.memory_id] = max(gain, gains.get(row.memory_id, 0))
    return gains
