"""The relevance of records and paths. No set has labels for them, so it is set by rule."""

from collections.abc import Iterable, Mapping, Sequence
from math import log1p

from kith.recall import scoring
from kith.recall.fusion import Fused
from kith.recall.search import RecallSearch
from kith.recall.signals import SHARED_NAME
from kith.recall.subjects import Subjects
from kith.records.related import Trail

_ANSWER = 0.95
# A path that has the relation that was asked for, but goes the wrong way or stops short.
_NEAR_ANSWER = 0.45
_NAMED_RECORD = 0.5
# The share of relevance that is left after a path's first edge and each further one, and that a text
# gives to its record.
_FIRST_EDGE = 0.5
_NEIGHBOUR = 0.3
_OWNER = 0.15


def of_records(
    search: RecallSearch, about: Subjects, covered: Mapping[str, float], near: Mapping[str, float]
) -> dict[str, float]:
    """By their own descriptions, and by being named or of the type that was asked for.

    `covered` and `near` are the scores of the keyword arm and of the vector arm.
    """
    named, relevance = about.named, {}
    described, terms = {*covered, *near}, search.question.terms
    in_name = len(named.terms.intersection(terms)) / max(len(terms), 1)
    for id_ in described & named.records.keys() if named.surely or about.are_strangers else described:
        coverage = covered.get(id_, 0)
        closeness = search.question.embedding.closeness(near[id_]) if id_ in near else coverage
        if id_ in named.surely and 0 < in_name < 1:
            # It has its own name, whatever is asked about it.
            coverage, closeness = max(coverage - in_name, 0) / (1 - in_name), closeness - SHARED_NAME
        signals = {"closeness": closeness, "coverage": coverage, "matched": log1p(coverage > 0)}
        # A description is short, and shares a word with many questions, so half a match counts for little.
        relevance[id_] = scoring.chance_of_answer(signals) * min(max(coverage, closeness, 0), 1) ** 2
        if search.request.types and not about.unknown_names:
            relevance[id_] = max(relevance[id_], _NEIGHBOUR)
    for id_ in named.records.keys() - {search.subject}:
        least = _NAMED_RECORD if id_ in named.surely else _NAMED_RECORD * named.records[id_]
        relevance[id_] = max(least * (1 - about.unknown_names / 2), relevance.get(id_, 0))
    return relevance


def credit_owners(
    search: RecallSearch, records: dict[str, float], texts: Iterable[tuple[str, float]]
) -> None:
    """Raises the relevance of `records` by that of their `texts`, which are given with a record's id each."""
    for id_, relevance in texts:
        share = 1 if id_ == search.subject else _OWNER
        records[id_] = max(records.get(id_, 0), share * relevance)


def rate_paths(
    paths: Sequence[Fused[Trail]], asked: Mapping[str, bool], records: dict[str, float], *, coverage: float
) -> None:
    """A path has the relevance of its start, less for each edge, and passes a share on to the record at its end.

    `asked` has the ends that the question asks for, and whether each answers it. Any other end matters
    less, the better a text's `coverage` of the question is.
    """
    starts = dict(records)
    for place, hit in enumerate(paths):
        end, *_, start = hit.key.record_ids()
        if end in asked:
            hit.relevance, share = _ANSWER if asked[end] else _NEAR_ANSWER, _NAMED_RECORD
        else:
            # The first path fits the question's words best, however long it is.
            further = hit.key.hops - 1 if place else 0
            hit.relevance = starts.get(start, 0) * _FIRST_EDGE * _NEIGHBOUR**further
            share = (1 - coverage) ** 2
        records[end] = max(records.get(end, 0), hit.relevance * share)
