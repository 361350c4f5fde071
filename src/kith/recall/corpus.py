"""Ranks the text of one corpus. The arms find candidates and measure signals, which `scoring` weighs."""

from collections.abc import Sequence
from dataclasses import replace
from math import exp

from kith.recall import scoring, selection, subjects
from kith.recall.arms import conversation, entity, hops, keyword, time, vector
from kith.recall.candidates import Candidate, Candidates
from kith.recall.fusion import Fused
from kith.recall.search import RecallSearch
from kith.recall.subjects import Named, Subjects
from kith.records import mentions

# A record with this many texts among the candidates is not searched for more.
_WELL_FOUND = 10
# How many of the best candidates have their neighbouring turns read, and how many are searched on from.
_TURNS = 15
_SEEDS = 5
# A question that names a record gets that record's text, however little else it shares with it.
_NAMED_BEARING = 0.6
_SUBJECTS = {"related", "asked_end", *selection.TIMELY}

# The signals that `explain` reports under each arm's name.
_ARMS = {
    "entity": ("named", "speaker", "related"),
    "graph": ("path_end", "asked_end"),
    "conversation": ("reply", "follows", "precedes"),
    "time": ("in_period", "tells_of_period", "gives_time", "newest"),
    "mention": ("mention",),
    "followup": ("followup", "complement"),
}


class CorpusRanking:
    def __init__(self, search: RecallSearch, corpus: int, named: Named) -> None:
        """Finds what matches the question directly."""
        self.search, timings = search, search.timings
        with timings.of("keyword"):
            self.terms = keyword.look_up_terms(search, corpus, named.terms)
            matched = keyword.memories(search, self.terms)
        with timings.of("time"):
            dated = time.memories(search, self.terms) if search.uses("time") else []
        with timings.of("vector"):
            near = vector.memories(search, corpus) if search.uses("vector") else {}
        with timings.of("measure"):
            self.found = Candidates(search, self.terms, matched, near)
            self.found.add([*matched, *near, *dated])
        # An assistant writes far more than its user, and must not fill the depth of the searches.
        if 2 * sum(one.by_machine for one in self.found.values()) > max(len(self.found), search.depth):
            with timings.of("vector"):
                people = replace(search, people_only=True)
                nearest = vector.memories(people, corpus) if near else {}
                self.found.add([*keyword.memories(people, self.terms), *nearest])
        self._direct = {"keyword": list(matched), "vector": list(near)}
        # By record, for those that have been looked up.
        self._nearness: dict[str, float] = {}

    def owners(self, count: int) -> list[str]:
        """The records of the best matches so far."""
        return [id_ for candidate in self.found.ranked()[:count] for id_ in candidate.record_ids[:count]]

    def rank(self, about: Subjects) -> list[Fused[int]]:
        search, found, timings = self.search, self.found, self.search.timings
        named = about.named.records
        with timings.of("entity"):
            counts = found.by_record()
            few = [id_ for id_ in dict.fromkeys([*named, *about.ends]) if counts[id_] < _WELL_FOUND]
            found.add(entity.memories(search, self.terms.corpus, few))
            self._nearness = subjects.nearness(search, about.named, found.by_record())
        with timings.of("graph"):
            self._add_mentions(
                [id_ for id_, asked in about.ends.items() if asked and id_ not in named][:_SEEDS]
            )
        with timings.of("measure"):
            self._measure_subjects(about)
            if search.uses("time"):
                time.measure(search, found)
            best, measured = found.ranked()[:_TURNS], len(found)
        if search.uses("conversation"):
            with timings.of("conversation"):
                conversation.measure(search, found, best)
        with timings.of("hops"):
            hops.follow(search, self.terms, found, best[:_SEEDS])
        with timings.of("measure"):
            if len(found) > measured:
                self._measure_subjects(about)
                if search.uses("time"):
                    time.measure(search, found)
            self._mark_outsiders()
            self._measure_later_words(best[:_SEEDS])
            signals = self.bearing_signals()
            bearing = max(scoring.bearing(signals), _NAMED_BEARING * self.has_subject(about))
            bearing *= not about.are_strangers
            results = selection.arrange(search, found.ranked(), bearing, signals)
            return self._explained(results) if search.request.explain else results

    def bearing_signals(self) -> dict[str, float]:
        own = [one.signals for one in self.found.values() if "outsider" not in one.signals]
        best = {
            name: max((signals[name] for signals in own), default=0) for name in ("closeness", "coverage")
        }
        return best | {"fewness": self.found.fewness}

    def has_subject(self, about: Subjects) -> bool:
        """Whether the question names or asks for a record or a time that has text, and has no unknown name."""
        return not about.unknown_names and any(
            about.named.surely.intersection(one.record_ids) or one.signals.keys() & _SUBJECTS
            for one in self.found.values()
        )

    def _add_mentions(self, record_ids: Sequence[str]) -> None:
        """A record that was extracted from text has no saves of its own, so add the texts that name it."""
        search, found = self.search, self.found
        if record_ids and search.uses("mention"):
            naming = mentions.of_records(search.reader, record_ids, limit=search.depth)
            found.add(mention.memory_id for mention in naming)
            for mention in naming:
                if candidate := found.get(mention.memory_id):
                    candidate.note("asked_end", 1 / (record_ids.index(mention.record_id) + 1))

    def _measure_subjects(self, about: Subjects) -> None:
        named, counts = about.named.records, self.found.by_record()
        places = {id_: place for place, id_ in enumerate(about.ends, 1) if id_ not in named}
        has_circle = max(self._nearness.values(), default=0) > 0
        for candidate in self.found.values():
            for id_ in candidate.record_ids:
                if id_ not in named:
                    candidate.note("related", self._nearness.get(id_, 0))
                    if id_ in places:
                        candidate.note("asked_end" if about.ends[id_] else "path_end", 1 / places[id_])
                    continue
                # Squared, so that a doubtful name counts for little.
                sure = named[id_] ** 2
                if has_circle and id_ in about.named.surely:
                    candidate.note("related", 1)
                    candidate.note("centre", 1)
                elif candidate.conversation_id is not None:
                    candidate.note("speaker", sure)
                else:
                    candidate.note("named", sure)
                    candidate.note("named_few", sure * counts[id_] ** -0.5)
            # Among an account's own texts, one that repeats its name is no better for that.
            candidate.note("repeats_name", "related" in candidate.signals and candidate.has_name)

    def _mark_outsiders(self) -> None:
        """Text on another account, unless it or the rest of its thread has to do with the named records."""
        if subjects.ELSEWHERE not in self._nearness.values():
            return
        inside = {
            one.thread
            for one in self.found.values()
            if {self._nearness.get(id_) for id_ in one.record_ids} != {subjects.ELSEWHERE}
            or "asked_end" in one.signals
            or one.has_name
        }
        for candidate in self.found.values():
            candidate.note("outsider", candidate.thread not in inside)

    def _measure_later_words(self, best: Sequence[Candidate]) -> None:
        if self.search.question.about_the_past:
            return
        for earlier in best:
            weight = exp((earlier.points - best[0].points) / 2)
            for later in self.found.values():
                later.note(
                    "later", weight * min(selection.closeness_to_earlier(self.search, earlier, later), 1)
                )

    def _explained(self, results: list[Fused[int]]) -> list[Fused[int]]:
        rankings = dict(self._direct)
        for arm, names in _ARMS.items():
            gains = {id_: sum(one.signals.get(name, 0) for name in names) for id_, one in self.found.items()}
            rankings[arm] = sorted(filter(gains.get, gains), key=gains.__getitem__, reverse=True)
        by_id = {result.key: result for result in results}
        for arm, ranking in rankings.items():
            for rank, memory_id in enumerate(ranking, 1):
                by_id[memory_id].ranks[arm] = rank
        for result in results:
            result.signals = self.found[result.key].signals
        return results
