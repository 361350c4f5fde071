"""Puts scored texts in the order in which they are shown: each thing once, and the later word on a matter first."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from kith.recall import scoring
from kith.recall.candidates import Candidate
from kith.recall.fusion import Fused
from kith.recall.search import RecallSearch

# The closeness from which two texts say the same in other words.
_RESTATED = 1.5
# The points that a text gives up for each better one that it restates, or that is from its own save.
_ECHO = 2.0
# Among this many results, a later word is put above the first few. Its closeness to the earlier text and
# to the question must add up to `_ONE_MATTER`.
_RIVALS = 10
_LEADERS = 3
_ONE_MATTER = 1.0
# The share of relevance that a text keeps by a full claim of its own, however far a better one is ahead.
_LEAST_SHARE = 0.25
# The closeness that a name alone gives to two texts.
_SHARED_NAME = 0.6

# The signals of a text that belongs to the time which is asked about.
TIMELY = ("in_period", "tells_of_period", "newest")


def arrange(
    search: RecallSearch, ranked: Sequence[Candidate], bearing: float, best: Mapping[str, float]
) -> list[Fused[int]]:
    """`best` has the signals that `bearing` comes from."""
    if not ranked:
        return []
    top = ranked[0].points
    # Being the origin of hops lifts the best text above those that it leads to, and makes them no less relevant.
    lift = scoring.points({"origin": ranked[0].signals.get("origin", 0)})
    hits = {}
    for place, candidate in enumerate(ranked):
        behind = top - candidate.points
        kept = scoring.share(max(behind - lift, 0))
        if kept < _LEAST_SHARE and place < search.depth:
            kept = max(kept, _LEAST_SHARE * _own_claim(candidate, best))
        relevance = 0 if "outsider" in candidate.signals else bearing * kept
        hits[candidate] = Fused(candidate.id, scoring.share(behind), relevance)
    distinct = _without_repeats(ranked, hits)
    _demote_echoes(search, distinct[: search.depth], hits)
    if not search.question.about_the_past:
        _raise_later_words(search, distinct[: search.depth], hits)
    order = sorted(hits, key=lambda one: (hits[one].score, one.observed_at, one.id), reverse=True)
    return [hits[candidate] for candidate in order]


def closeness_to_earlier(search: RecallSearch, earlier: Candidate, later: Candidate) -> float:
    """How close two statements are, if the second could replace the first, and otherwise 0."""
    if later.observed_at <= earlier.observed_at or later.by_machine or earlier.by_machine:
        return 0
    about_one = later.record_ids == earlier.record_ids or (is_insider(later) and is_insider(earlier))
    if not about_one or later.vector is None or earlier.vector is None:
        return 0
    closeness = search.question.embedding.closeness(float(later.vector @ earlier.vector))
    return closeness - _SHARED_NAME * (earlier.has_name and later.has_name)


def is_insider(candidate: Candidate) -> bool:
    """Whether it belongs to a record that the question names, or to one that is near it."""
    return not candidate.signals.keys().isdisjoint(("named", "speaker", "related"))


def _own_claim(candidate: Candidate, best: Mapping[str, float]) -> float:
    """From 0 to 1: it matches well, or the best match leads to it, or it is on the subject of an open question."""
    signals = candidate.signals
    if candidate.by_machine:
        return 0
    matches = (
        scoring.bearing({**best, "closeness": signals["closeness"], "coverage": signals["coverage"]}) ** 2
    )
    reached = min(1, 2 * max(signals.get("mention", 0), signals.get("followup", 0)))
    on_subject = candidate.conversation_id is None and is_insider(candidate)
    timely = max(signals.get(name, 0) for name in TIMELY)
    return max(matches, reached, max(on_subject, timely) * (1 - best["coverage"]))


def _without_repeats(ranked: Sequence[Candidate], hits: dict[Candidate, Fused[int]]) -> list[Candidate]:
    """The latest of those that say the very same takes the place of the best. The others have no relevance."""
    kept: dict[tuple[object, ...], Candidate] = {}
    for candidate in ranked:
        said = (candidate.text.casefold().strip(" .!"), candidate.speaker, *candidate.record_ids)
        if (other := kept.setdefault(said, candidate)) is not candidate:
            if candidate.observed_at > other.observed_at and "in_period" not in other.signals:
                hits[candidate].score, hits[candidate].relevance = hits[other].score, hits[other].relevance
                kept[said], candidate = candidate, other
            hits[candidate].score = hits[candidate].relevance = 0
    return list(kept.values())


def _demote_echoes(
    search: RecallSearch, best: Sequence[Candidate], hits: dict[Candidate, Fused[int]]
) -> None:
    echoes: Counter[Candidate] = Counter()
    if embedded := [candidate for candidate in best if candidate.vector is not None]:
        vectors = np.array([candidate.vector for candidate in embedded])
        # A matrix product would wake the threads of BLAS, which then spin.
        alike = np.tril(
            np.einsum("ad,bd->ab", vectors, vectors) >= search.question.embedding.cosine(_RESTATED), -1
        )
        for worse, better in zip(*alike.nonzero(), strict=True):
            echoes[embedded[worse]] += embedded[worse].record_ids == embedded[better].record_ids
    passages: Counter[int] = Counter()
    for candidate in best:
        hits[candidate].score *= scoring.share(_ECHO * max(echoes[candidate], passages[candidate.source_id]))
        passages[candidate.source_id] += not candidate.is_fact


def _raise_later_words(
    search: RecallSearch, best: Sequence[Candidate], hits: dict[Candidate, Fused[int]]
) -> None:
    """Nothing here can tell a change from a look-alike, so both are shown, and the reader sees their dates."""
    first = [candidate for candidate in best if hits[candidate].relevance][:_RIVALS]
    for earlier in first[:_LEADERS]:
        for later in first:
            if search.question.is_lookup and later.signals["coverage"] < earlier.signals["coverage"]:
                continue
            alike = closeness_to_earlier(search, earlier, later)
            if alike and alike + later.signals["closeness"] - _SHARED_NAME * later.has_name >= _ONE_MATTER:
                hits[later].score = max(hits[later].score, hits[earlier].score)
                hits[later].relevance = max(hits[later].relevance, hits[earlier].relevance)
