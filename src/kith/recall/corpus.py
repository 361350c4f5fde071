"""Ranks the text of one corpus. The arms find candidates, and each adds points to those that it favours."""

from collections.abc import Mapping, Sequence
from math import exp

from kith.recall.arms import conversation, entity, hops, keyword, time, vector
from kith.recall.candidates import Candidate, Candidates
from kith.recall.fusion import Fused
from kith.recall.search import RecallSearch
from kith.records import mentions

# Points for the text of a record that the question names. A record with few texts gets up to twice as many.
_OWN = 2.0
# Points for the text of a record at the end of a path. If the question asks for that path,
# they are more than keywords alone can earn.
_PATH_END = 1.0
_ASKED_END = 6.0
# A record with this many texts among the candidates is not searched for more.
_WELL_FOUND = 10
# How many of the best candidates have their neighbouring turns read, and how many become seeds for hops.
_TURNS = 15
_SEEDS = 5
_LEAST_SEED_WEIGHT = 0.1
# A score falls to 1/e of the best over this many points.
_SCALE = 4.0


class CorpusRanking:
    def __init__(self, search: RecallSearch, corpus: int) -> None:
        """Finds what matches the question directly."""
        self._search, timings = search, search.timings
        with timings.of("keyword"):
            self._terms = keyword.look_up_terms(search, corpus)
            matched = keyword.memories(search, self._terms)
        with timings.of("time"):
            dated = time.memories(search, self._terms) if search.uses("time") else []
        with timings.of("vector"):
            near = vector.memories(search, corpus) if search.uses("vector") else {}
        with timings.of("measure"):
            self._found = Candidates(search, self._terms, matched, near)
            self._found.add([*matched, *near, *dated])
        self._direct = {"keyword": list(matched), "vector": list(near)}

    def owners(self, count: int) -> list[str]:
        """The records of the best matches so far."""
        return [
            record_id
            for candidate in self._found.ranked()[:count]
            for record_id in candidate.record_ids[:count]
        ]

    def rank(self, named: Mapping[str, float], ends: Mapping[str, bool]) -> list[Fused[int]]:
        """`named` has the records that the question names, each with a confidence.

        `ends` has the records that the best paths end on, and whether the question asks for each.
        """
        search, found, timings = self._search, self._found, self._search.timings
        with timings.of("entity"):
            counts = found.by_record()
            few = [id_ for id_ in dict.fromkeys([*named, *ends]) if counts[id_] < _WELL_FOUND]
            found.add(entity.memories(search, self._terms.corpus, few))
        with timings.of("graph"):
            self._add_mentions([id_ for id_, asked in ends.items() if asked and id_ not in named][:_SEEDS])
        with timings.of("measure"):
            self._add_gains(named, ends)
            best = found.ranked()[:_TURNS]
            seeds = self._seeds(best)
        if search.uses("conversation"):
            with timings.of("conversation"):
                runs = conversation.neighbours(
                    search, [hit for hit in best if hit.conversation_id is not None]
                )
                found.add(memory_id for run in runs for memory_id in run)
                conversation.add_gains(found, runs)
        with timings.of("hops"):
            hops.follow(search, self._terms, found, seeds)
        with timings.of("measure"):
            self._add_gains(named, ends)
            return self._results(seeds[0].candidate if seeds and seeds[0].candidate is best[0] else None)

    def _add_mentions(self, record_ids: Sequence[str]) -> None:
        """A record that was extracted from text has no saves of its own, so add the texts that name it."""
        search, found = self._search, self._found
        if record_ids and search.uses("mention"):
            naming = mentions.of_records(search.reader, record_ids, limit=search.depth)
            found.add(mention.memory_id for mention in naming)
            for mention in naming:
                if candidate := found.get(mention.memory_id):
                    points = _ASKED_END / (record_ids.index(mention.record_id) + 1)
                    candidate.gains["graph"] = max(points, candidate.gains.get("graph", 0))

    def _add_gains(self, named: Mapping[str, float], ends: Mapping[str, bool]) -> None:
        search, found = self._search, self._found
        counts = found.by_record()
        worth = {
            # Squared, so that a doubtful name counts for little.
            "entity": {
                id_: _OWN * confidence**2 * (1 + counts[id_] ** -0.5)
                for id_, confidence in named.items()
                if counts[id_]
            },
            "graph": {
                id_: (_ASKED_END if ends[id_] else _PATH_END) / place
                for place, id_ in enumerate(ends, 1)
                if id_ not in named
            },
        }
        worth = {arm: points for arm, points in worth.items() if points}
        timed = search.uses("time") and (search.question.periods or search.question.asks_when)
        for candidate in found.values():
            for arm, points in worth.items():
                for record_id in candidate.record_ids:
                    if record_id in points:
                        candidate.gains[arm] = max(points[record_id], candidate.gains.get(arm, 0))
            if timed and "time" not in candidate.gains:
                candidate.gains["time"] = time.gain(search, candidate)

    def _seeds(self, best: Sequence[Candidate]) -> list[hops.Seed]:
        """The matches to hop from. Turns use their conversation instead, and a full match needs no hop."""
        rarities = self._terms.rarities
        # A word that no text contains counts as missing too, because the answer may use another word.
        rarities = rarities + rarities[:1] * (len(self._search.question.terms) - len(rarities))
        seeds = []
        for candidate in best[:_SEEDS]:
            missing = sum(rarity for term, rarity in enumerate(rarities) if term not in candidate.terms)
            unanswered = min(1, 4 * missing / sum(rarities)) if rarities else 1
            weight = unanswered * exp((candidate.points - best[0].points) / 2)
            if candidate.conversation_id is None and weight >= _LEAST_SEED_WEIGHT:
                seeds.append(hops.Seed(candidate, weight))
        return seeds

    def _results(self, first: Candidate | None) -> list[Fused[int]]:
        """`first` is the best match, if it was a seed. It stays ahead of all that was reached from it."""
        ranked = self._found.ranked()
        top = ranked[0].points if ranked else 0
        results = {hit.id: Fused(hit.id, exp((hit.points - top) / _SCALE)) for hit in ranked}
        if first:
            results = {first.id: results[first.id]} | results
            results[first.id].score = 1.0
        if self._search.request.explain:
            rankings = dict(self._direct)
            for arm in sorted({arm for candidate in ranked for arm in candidate.gains}):
                gains = {hit.id: hit.gains[arm] for hit in ranked if hit.gains.get(arm, 0) > 0}
                rankings[arm] = sorted(gains, key=gains.__getitem__, reverse=True)
            for arm, ranking in rankings.items():
                for rank, memory_id in enumerate(ranking, 1):
                    results[memory_id].ranks[arm] = rank
        return list(results.values())
