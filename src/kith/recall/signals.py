"""The signals of a text's own words and meaning, of whom it is about, and of what it may replace."""

from collections.abc import Mapping

import numpy as np

from kith.recall.arms.keyword import Keywords
from kith.recall.candidates import Candidates, Column, Signals
from kith.recall.question import Question
from kith.recall.subjects import ELSEWHERE, Subjects

# Closeness is scaled by its range among the nearest texts. This floor keeps small differences from looking large.
_LEAST_SPREAD = 0.6
# A text shorter than this, in characters, is more often small talk.
_SUBSTANTIAL = 200
# Among fewer texts than this, it is less likely that one is close by chance.
_MANY = 50
# A model words each fact as an answer, which brings it this much closer to any question.
_WORDED_AS_ANSWER = 0.25
# The closeness that a name alone gives to two texts.
SHARED_NAME = 0.6


def of_match(question: Question, found: Candidates, keywords: Keywords, terms: Column, depth: int) -> Signals:
    """`terms` has each text's keyword score for each term of the question."""
    words, coverage = terms.sum(1), ((terms > 0) * keywords.shares).sum(1)
    # A text that has no vector yet is taken to be as close as its words make it.
    closeness, meaning, crowding = coverage, np.zeros_like(words), 0.0
    if found.is_embedded.any() and question.embedding.array is not None:
        measured = question.embedding.closeness(np.vecdot(found.vectors, question.embedding.array))
        nearest = np.sort(measured[found.is_embedded])[-depth:]
        spread = max(nearest[-1] - nearest[0], _LEAST_SPREAD)
        closeness = np.where(found.is_embedded, measured, coverage)
        meaning = np.maximum(1 - (nearest[-1] - measured) / spread, -1) * found.is_embedded
        # It is high where the embedder finds many texts close, as in a language that it does not know.
        crowding = min(max(nearest[0], 0), 1) * len(nearest) / depth
    return {
        "words": words,
        "coverage": coverage,
        "meaning": meaning,
        "crowded_meaning": meaning * crowding,
        "crowded_words": words * crowding,
        "closeness": closeness,
        "has_name": (terms[:, keywords.is_name] > 0).any(1),
        "machine_asked" if question.asks_what_was_said else "machine": found.by_machine,
        "short": found.is_turn * np.maximum(1 - found.lengths / _SUBSTANTIAL, 0),
        "asks": found.is_turn & found.is_question,
    }


def match(signals: Signals) -> Column:
    """How well each text matches the question by itself."""
    return np.add(signals["words"], np.maximum(signals["meaning"], 0))


def of_subjects(
    found: Candidates, about: Subjects, nearness: Mapping[str, float], asked_for: Column, has_name: Column
) -> Signals:
    """`asked_for` is how far each text names a record that the question's path ends on."""
    centres = dict.fromkeys(about.named.surely if max(nearness.values(), default=0) > 0 else (), 1)
    # Squared, so that a doubtful name counts for little.
    named = {id_: sure**2 for id_, sure in about.named.records.items() if id_ not in centres}
    few = {
        id_: sure / len(found.by_record[id_]) ** 0.5 for id_, sure in named.items() if id_ in found.by_record
    }
    ends = {id_: 1 / place for place, id_ in enumerate(about.ends, 1) if id_ not in about.named.records}
    asked_end = np.maximum(asked_for, found.of_records({id_: ends[id_] for id_ in ends if about.ends[id_]}))
    related, own = found.of_records({**nearness, **centres}), found.of_records(named)
    elsewhere = found.belongs_only_to({id_ for id_, near in nearness.items() if near == ELSEWHERE})
    if about.are_strangers:
        outsider = elsewhere | found.is_turn | np.array([not row.record_ids for row in found.rows], bool)
    else:
        # Text on another account stays in if it, or the rest of its thread, has to do with the named records.
        outsider = found.best_in_thread(~elsewhere | has_name | (asked_end > 0)) == 0
    return {
        "named": own * ~found.is_turn,
        "named_few": found.of_records(few) * ~found.is_turn,
        "speaker": own * found.is_turn,
        "related": related,
        "centre": found.of_records(centres),
        # Among an account's own texts, one that repeats its name is no better for that.
        "repeats_name": (related > 0) & has_name,
        "asked_end": asked_end,
        "outsider": outsider,
    }


def of_question(found: Candidates, signals: Signals, terms: Column, about: Subjects) -> dict[str, float]:
    """The signals that tell whether anything bears on the question. Most are those of its best texts."""
    is_fact = np.array([row.is_fact for row in found.rows])
    own = {
        "closeness": signals["closeness"] - _WORDED_AS_ANSWER * is_fact,
        "coverage": signals["coverage"],
        "matched": np.log1p((terms > 0).sum(1)),
    }
    best = {name: column.max(initial=0, where=~signals["outsider"]) for name, column in own.items()}
    embedded = found.is_embedded.sum()
    return best | {
        "fewness": max(1 - embedded / _MANY, 0) if embedded else 0,
        "strangers": about.are_strangers,
    }


def is_insider(signals: Signals) -> Column:
    """Whether each text belongs to a record that the question names, or to one that is near it."""
    return np.asarray(signals["named"] + signals["speaker"] + signals["related"] > 0)


def closeness_of_later(found: Candidates, signals: Signals, earlier: Column) -> Column:
    """A row for each earlier text, with the closeness of every text that could replace it, and otherwise 0."""

    def both(column: Column) -> Column:
        return np.logical_and.outer(column[earlier], column)

    could_replace = (
        np.less.outer(found.times[earlier], found.times)
        & both(found.is_embedded & ~found.by_machine)
        & (np.equal.outer(found.owners[earlier], found.owners) | both(is_insider(signals)))
    )
    return np.where(could_replace, found.closeness(earlier) - SHARED_NAME * both(signals["has_name"]), 0)
