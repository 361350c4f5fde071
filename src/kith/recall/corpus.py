"""Ranks the text of one corpus. The arms find candidates, each gets its signals, and `scoring` weighs them."""

from dataclasses import replace

import numpy as np

from kith.db.together import together
from kith.recall import scoring, selection, signals, subjects
from kith.recall.arms import conversation, entity, hops, keyword, time, vector
from kith.recall.candidates import Candidates, Column, Signals
from kith.recall.fusion import Fused
from kith.recall.search import RecallSearch
from kith.recall.subjects import Named, Subjects

# A record with this many texts among the candidates is not searched for more.
_WELL_FOUND = 10
# How many of the best candidates have their neighbouring turns read, and how many are searched on from.
_TURNS = 15
_SEEDS = 5
# A question that names a record gets that record's text, however little else it shares with it.
_CHANCE_IF_NAMED = 0.6

# The signals that `explain` reports under each arm's name.
_ARMS = {
    "entity": ("named", "speaker", "related"),
    "graph": ("asked_end",),
    "conversation": ("reply", "continues", "precedes"),
    "time": ("in_period", "tells_of_period", "gives_time", "newest"),
    "mention": ("mention",),
    "followup": ("followup", "complement"),
}


class CorpusRanking:
    def __init__(self, search: RecallSearch, corpus: int, named: Named) -> None:
        """Finds what matches the question directly."""
        self.search, timings = search, search.timings
        self.found = found = Candidates(search, corpus)
        with timings.of("keyword"):
            self.keywords = keyword.look_up(search, corpus, named.terms)
        matched, _, near = together(
            timings.timed("keyword", keyword.memories, search, self.keywords, found),
            timings.timed("time", time.memories, search, self.keywords, found),
            timings.timed("vector", vector.memories, search, corpus, found),
        )
        # An assistant writes far more than its user, and must not fill the depth of the searches.
        if 2 * found.by_machine.sum() > max(len(found.rows), search.depth):
            people = replace(search, people_only=True)
            together(
                timings.timed("keyword", keyword.memories, people, self.keywords, found),
                timings.timed("vector", vector.memories, people, corpus, found),
            )
        self._direct = {"keyword": list(matched), "vector": list(near)}
        self._best_words = max(matched.values(), default=1)
        self._nearness: dict[str, float] = {}
        self._asked_for: dict[int, float] = {}
        self._terms = np.zeros((0, 0))
        self.signals: Signals = {}
        # Those that tell whether anything answers the question.
        self.best_signals = {"coverage": 0.0}

    def owners(self, count: int) -> list[str]:
        """The records of the best matches so far."""
        self._measure_match()
        best = self.found.ordered(scoring.points(self.signals))[:count]
        return [id_ for place in best for id_ in self.found.rows[place].record_ids[:count]]

    def rank(self, about: Subjects) -> list[Fused[int]]:
        search, found, timings = self.search, self.found, self.search.timings
        with timings.of("entity"):
            wanted = dict.fromkeys([*about.named.records, *about.ends])
            few = [id_ for id_ in wanted if len(found.by_record.get(id_, ())) < _WELL_FOUND]
            _, self._asked_for = together(
                lambda: entity.memories(search, self.keywords.corpus, few, found),
                lambda: entity.naming(search, about.asked[:_SEEDS]),
            )
            found.add(self._asked_for)
            self._nearness = subjects.nearness(search, about, found.by_record)
        if not found.rows:
            return []
        with timings.of("measure"):
            points = self._measure(about)
            ranked = found.ordered(points)
            best = ranked[~self.signals["outsider"][ranked]][:_TURNS]
            # How far each of the first few leads the search for further text.
            seeds, weights = best[:_SEEDS], scoring.weight(points[best[:1]] - points[best[:_SEEDS]])
            # Around a named account, the graph has shown what belongs to it.
            reach = {} if self.signals["centre"].any() else hops.reach(found, self.signals, seeds, weights)
        turns = [found.rows[place] for place in best]
        runs, steps = together(
            timings.timed("conversation", conversation.neighbours, search, turns, found),
            timings.timed("hops", hops.follow, search, self.keywords, found, reach),
        )
        with timings.of("measure"):
            if len(found.rows) > len(points):
                self._measure(about)
            self.signals |= conversation.signals(found, runs, self._terms, signals.match(self.signals))
            self.signals |= hops.signals(found, self._terms, reach, steps, ranked[0])
            # The text of somebody whom the subject's own text mentions is no outsider's.
            self.signals["outsider"] &= self.signals["mention"] == 0
            if not search.question.asks_for_earlier:
                later = signals.closeness_of_later(found, self.signals, seeds).clip(0, 1)
                self.signals["later"] = (later * weights[:, None]).max(0, initial=0)
            self.best_signals = signals.of_question(found, self.signals, self._terms, about)
            chance = max(
                scoring.chance_of_answer(self.best_signals), _CHANCE_IF_NAMED * self.has_subject(about)
            )
            results = selection.arrange(
                search, found, self.signals, chance=chance, best=self.best_signals, size=self.keywords.size
            )
            return self._explained(results) if search.request.explain else results

    def has_subject(self, about: Subjects) -> bool:
        """Whether the question names or asks for a record or a time that has text, and has no unknown name."""
        subjects = [self.signals[name] for name in ("related", "asked_end", *selection.TIMELY)]
        named = not about.named.surely.isdisjoint(self.found.by_record)
        return not about.unknown_names and (named or bool(np.any(subjects)))

    def _measure_match(self) -> None:
        search, found = self.search, self.found
        if not self.signals or len(self._terms) < len(found.rows):
            self._terms = self.keywords.scores_of(found.ids) / self._best_words
            self.signals = signals.of_match(search.question, found, self.keywords, self._terms, search.depth)

    def _measure(self, about: Subjects) -> Column:
        """Gives every candidate the signals that depend on no other's rank, and returns their points."""
        search, found = self.search, self.found
        self._measure_match()
        asked_for = found.of_memories(self._asked_for)
        self.signals |= signals.of_subjects(found, about, self._nearness, asked_for, self.signals["has_name"])
        self.signals |= time.signals(search, found, self.signals)
        alone = {"nearby_words": self.signals["words"], "topic": signals.match(self.signals)}
        return scoring.points(self.signals | alone)

    def _explained(self, results: list[Fused[int]]) -> list[Fused[int]]:
        found, rankings = self.found, dict(self._direct)
        for arm, names in _ARMS.items():
            gains = np.sum([self.signals[name] for name in names], axis=0)
            rankings[arm] = found.ids[found.ordered(gains)[: np.count_nonzero(gains)]].tolist()
        by_id = {result.key: result for result in results}
        for arm, ranking in rankings.items():
            for rank, memory_id in enumerate(ranking, 1):
                by_id[memory_id].ranks[arm] = rank
        for result in results:
            own = {name: float(column[found.places[result.key]]) for name, column in self.signals.items()}
            result.signals = {name: value for name, value in own.items() if value}
        return results
