"""Fits recall's weights on all the sets together: python -m benchmarks.fit DATA

It asks every question, keeps the signals of all candidates, and writes `weights.json`. Which neighbours and
hops are read depends on the weights, so run it twice after a large change.
"""

import json
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import numpy as np

from benchmarks.loaded import arguments, loaded
from benchmarks.quality import score
from benchmarks.recall_sets import FITTED
from kith.index.spaces import MEMORIES
from kith.recall import scoring
from kith.recall.corpus import CorpusRanking
from kith.schemas.recall import Recall

FILE = Path(scoring.__file__).with_name("weights.json")
FLOOR = Recall.model_fields["min_relevance"].default
# Where each weight starts, and stays if the sets say little about it.
PRIOR = {
    "words": 1,
    "coverage": 1,
    "meaning": 1,
    "crowded_meaning": 0,
    "crowded_words": 0,
    "closeness": 1,
    "nearby_words": 1,
    "topic": 1,
    "machine": -2,
    "machine_asked": 0,
    "has_name": 0,
    "short": 0,
    "asks": 0,
    "reply": 0.5,
    "continues": 0,
    "precedes": 0,
    "named": 2,
    "named_few": 1,
    "speaker": 2,
    "related": 3,
    "centre": 0.5,
    "repeats_name": -2,
    "outsider": -3,
    "asked_end": 3,
    "in_period": 3,
    "tells_of_period": 4,
    "gives_time": 1,
    "newest": 4,
    "mention": 2,
    "followup": 2,
    "complement": 1,
    "origin": 1,
    "later": 1,
}
ANSWER_PRIOR = {"bias": -4, "closeness": 4, "coverage": 4, "fewness": 2, "matched": 0, "strangers": -4}
PULL = 0.002
# The floor lets through these shares of each set's answerable questions, and of the evidence among the first ten.
QUESTIONS_KEPT = 0.97
EVIDENCE_KEPT = 0.99
ROOM = 1.6
# Each conversation is also asked some questions about the people of the next, which it cannot answer.
STRANGERS = 20


@dataclass
class Asked:
    # A row for each candidate, and a column for each weight.
    signals: np.ndarray
    sources: np.ndarray
    # For each save that is evidence, which candidates are from it.
    evidence: list[np.ndarray]
    best_signals: dict[str, float]
    # Whether it names a record that has text, or only strangers, so that the chance of an answer does not decide.
    named: bool
    answerable: bool
    size: int


def ask(api, case, answerable):
    seen, rank = [], CorpusRanking.rank

    def keeping(ranking, about):
        results = rank(ranking, about)
        if ranking.keywords.corpus == MEMORIES and (found := ranking.found.rows):
            sql = "SELECT id, external_id FROM sources WHERE scope_id = :scope AND id = ANY(:ids)"
            external = dict(map(tuple, ranking.search.fetch(sql, ids=[one.source_id for one in found])))
            sources = np.array([one.source_id for one in found])
            right = np.array(
                [answerable and case.is_evidence(external[one.source_id], one.text) for one in found]
            )
            seen.append(
                Asked(
                    np.array([ranking.signals.get(name, 0 * sources) for name in PRIOR], float).T,
                    sources,
                    [right & (sources == source) for source in set(sources[right])],
                    ranking.best_signals,
                    ranking.has_subject(about) or (answerable and ranking.signals["outsider"].all()),
                    answerable,
                    max(ranking.keywords.size, scoring.FEWEST),
                )
            )
        return results

    with mock.patch.object(CorpusRanking, "rank", keeping):
        api.recall(**case.request, maxTokens=0, minRelevance=1)
    return seen


def gather(name, scopes):
    asked = [one for scope, api in scopes for case in scope.cases for one in ask(api, case, case.answerable)]
    if name == "locomo":
        for (_, api), (other, _) in zip(scopes, scopes[1:] + scopes[:1], strict=True):
            asked += [one for case in other.cases[::5][:STRANGERS] for one in ask(api, case, False)]
    return asked


def newton(prior, slopes, pull):
    """Minimises a loss whose gradient and curvature `slopes` gives, with a pull towards the prior."""
    weights = start = np.array(list(prior.values()), float)
    for _ in range(8):
        gradient, curvature = slopes(weights)
        step = np.linalg.solve(curvature + pull * np.eye(len(start)), gradient + pull * (weights - start))
        weights = weights - step / max(1, np.abs(step).max())
    return weights


def softmax(points):
    odds = np.exp(points - points.max())
    return odds / odds.sum()


def fit_rank(sets):
    """Each piece of evidence should beat all that is not evidence. Every set counts the same."""
    usable = [[one for one in asked if one.evidence] for asked in sets.values()]

    def slopes(weights):
        gradient, curvature = np.zeros(len(weights)), np.zeros((len(weights), len(weights)))
        for asked in usable:
            for one in asked:
                points, wrong = one.signals @ weights, ~np.any(one.evidence, axis=0)
                share = 1 / len(usable) / len(asked) / len(one.evidence)
                for right in one.evidence:
                    rivals, chances = one.signals[right | wrong], softmax(points[right | wrong])
                    mean = chances @ rivals
                    gradient += share * (mean - softmax(points[right]) @ one.signals[right])
                    curvature += share * ((rivals.T * chances) @ rivals - np.outer(mean, mean))
        return gradient, curvature

    return newton(PRIOR, slopes, PULL)


def fit_answer(sets):
    """A logistic regression in which the two kinds of question count the same. The floor then sets its bias."""
    every = [one for asked in sets.values() for one in asked if not one.named]
    rows = np.array([answer_row(one) for one in every])
    labels = np.array([one.answerable for one in every])
    sizes = np.array([len(asked) for asked in sets.values() for one in asked if not one.named])
    shares = 1 / sizes / np.where(labels, np.sum(labels / sizes), np.sum(~labels / sizes))

    def slopes(weights):
        chances = 1 / (1 + np.exp(-rows @ weights))
        return rows.T @ (shares * (chances - labels)), (rows.T * (shares * chances * (1 - chances))) @ rows

    def line(asked):
        odds = [np.inf if one.named else answer_row(one) @ weights for one in asked if one.evidence]
        return np.quantile(odds, 1 - QUESTIONS_KEPT, method="lower")

    weights = newton(ANSWER_PRIOR, slopes, PULL)
    # The evidence of a weak question is seldom its first result, so it needs room above the floor.
    weights[0] += np.log(ROOM * FLOOR / (1 - ROOM * FLOOR)) - min(map(line, sets.values()))
    return weights


def answer_row(one):
    return np.array([(one.best_signals | {"bias": 1})[name] for name in ANSWER_PRIOR])


def places(one, weights):
    """For each piece of evidence, how many other saves stand above it, and how far it is behind the best."""
    points = one.signals @ np.where([name == "origin" for name in PRIOR], 0, weights)
    best = [points[right].max() for right in one.evidence]
    return [(len(set(one.sources[points > own])), (points.max() - own) / np.log(one.size)) for own in best]


def fit_scale(sets, weights):
    behind = [
        np.quantile(
            [gap for one in asked for place, gap in places(one, weights) if place < 10], EVIDENCE_KEPT
        )
        for asked in sets.values()
    ]
    return float(np.mean(behind) / -np.log(FLOOR))


def fit(sets):
    rank = fit_rank(sets)
    return scoring.Weights(
        rank=dict(zip(PRIOR, rank.round(2), strict=True)),
        answer=dict(zip(ANSWER_PRIOR, fit_answer(sets).round(2), strict=True)),
        scale=round(fit_scale(sets, rank), 2),
    )


def main():
    parser = arguments(__doc__)
    parser.add_argument(
        "--leave-out", action="store_true", help="also score each set with a fit on the others"
    )
    args = parser.parse_args()
    args.sets = [name for name in args.sets if name in FITTED]
    with loaded(args) as scopes:
        sets = {name: gather(name, scopes[name]) for name in scopes}
        FILE.write_text(json.dumps(fit(sets).model_dump(), indent=2) + "\n")
        for name in sets if args.leave_out else ():
            with mock.patch.object(
                scoring, "WEIGHTS", fit({other: sets[other] for other in sets if other != name})
            ):
                print(f"{name}, left out: {score(scopes[name])}", flush=True)


if __name__ == "__main__":
    main()
