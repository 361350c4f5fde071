"""Puts scored texts in the order in which they are shown: each thing once, and the later word on a matter first."""

from collections import Counter
from collections.abc import Iterator, Mapping

import numpy as np

from kith.recall import scoring
from kith.recall.candidates import Candidates, Column, Signals
from kith.recall.fusion import Fused
from kith.recall.search import RecallSearch
from kith.recall.signals import SHARED_NAME, closeness_of_later, is_insider

# The closeness from which two texts say the same in other words.
_RESTATED = 1.5
# The share of its score that a text keeps for each better one that it restates, or that is from its own save.
_ECHO = 0.4
# Among this many results, a later word on the same matter is put above the first few.
_RIVALS = 10
_LEADERS = 3
# Its closeness to the earlier text and to the question must add up to this. Where all results are close to the
# earlier text, as in a long chat on few topics, they must add up to `_CROWD` times that mean closeness.
_ONE_MATTER = 0.85
_CROWD = 2.5
# The share of relevance that a text keeps by a full claim of its own, however far a better one is ahead.
_LEAST_SHARE = 0.25

# The signals of a text that belongs to the time which is asked about.
TIMELY = ("in_period", "tells_of_period", "newest")


def arrange(
    search: RecallSearch,
    found: Candidates,
    signals: Signals,
    *,
    chance: float,
    best: Mapping[str, float],
    size: int,
) -> list[Fused[int]]:
    """`chance` is that of any answer, and `best` has the signals that it comes from. The corpus has `size` texts."""
    points = scoring.points(signals)
    ranked, behind = found.ordered(points), points.max() - points
    # Being the origin of hops lifts the best text above those that it leads to, and makes them no less relevant.
    lift = scoring.points({"origin": signals["origin"]})[ranked[0]]
    kept = np.maximum(
        scoring.share(np.maximum(behind - lift, 0), size), _LEAST_SHARE * _own_claim(found, signals, best)
    )
    score, relevance = scoring.weight(behind), chance * kept * ~signals["outsider"]
    distinct = _without_repeats(found, signals, ranked, score, relevance)[: search.depth]
    score[distinct] *= _ECHO ** _echoes(found, distinct)
    if not search.question.asks_for_earlier:
        first = distinct[relevance[distinct] > 0][:_RIVALS]
        for earlier, later in _later_words(search, found, signals, first):
            score[later] = np.maximum(score[later], score[earlier])
            relevance[later] = np.maximum(relevance[later], relevance[earlier])
    order = found.ordered(score)
    return list(map(Fused, found.ids[order].tolist(), score[order].tolist(), relevance[order].tolist()))


def _own_claim(found: Candidates, signals: Signals, best: Mapping[str, float]) -> Column:
    """From 0 to 1: it matches well, or the best match leads to it, or it is on the subject of an open question."""
    matches = (
        scoring.chance_of_answer({**best, "closeness": signals["closeness"], "coverage": signals["coverage"]})
        ** 2
    )
    reached = np.minimum(2 * np.maximum(signals["mention"], signals["followup"]), 1)
    on_subject = np.max([is_insider(signals) & ~found.is_turn, *(signals[name] for name in TIMELY)], axis=0)
    return np.where(
        found.by_machine, 0, np.max([matches, reached, on_subject * (1 - best["coverage"])], axis=0)
    )


def _without_repeats(
    found: Candidates, signals: Signals, ranked: Column, score: Column, relevance: Column
) -> Column:
    """The latest of those that say the very same takes the place of the best. The others have no relevance."""
    kept: dict[tuple[object, ...], int] = {}
    for place in ranked.tolist():
        row = found.rows[place]
        said = (row.text.casefold().strip(" .!"), row.speaker, found.by_machine[place], *row.record_ids)
        if (other := kept.setdefault(said, place)) != place:
            if found.times[place] > found.times[other] and not signals["in_period"][other]:
                score[place], relevance[place] = score[other], relevance[other]
                kept[said], place = place, other
            score[place] = relevance[place] = 0
    return np.array(list(kept.values()))


def _echoes(found: Candidates, best: Column) -> Column:
    """For each, how many better texts it restates, or how many better passages are from its own save."""
    owners = found.owners[best]
    restated = np.tril((found.closeness(best, best) >= _RESTATED) & np.equal.outer(owners, owners), -1).sum(1)
    passages: Counter[int] = Counter()
    before = []
    for row in (found.rows[place] for place in best):
        before.append(passages[row.source_id])
        passages[row.source_id] += not row.is_fact
    return np.asarray(np.maximum(restated, before))


def _later_words(
    search: RecallSearch, found: Candidates, signals: Signals, first: Column
) -> Iterator[tuple[int, Column]]:
    """The first few texts, each with those that may have replaced it. Nothing here tells a change from a look-alike."""
    to_question, coverage = (
        (signals["closeness"] - SHARED_NAME * signals["has_name"])[first],
        signals["coverage"],
    )
    leaders = first[:_LEADERS]
    crowds = (found.closeness(leaders, first) * np.not_equal.outer(leaders, first)).sum(1) / _RIVALS
    alikes = closeness_of_later(found, signals, leaders)[:, first]
    for earlier, alike, crowd in zip(leaders, alikes, crowds, strict=True):
        later = first[(alike != 0) & (alike + to_question >= max(_ONE_MATTER, _CROWD * crowd))]
        yield earlier, later[coverage[later] >= coverage[earlier] * search.question.is_lookup]
