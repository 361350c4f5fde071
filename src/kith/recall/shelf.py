"""Ranking one shelf's text. Arms put candidates forward, and each adds points to those that it favours."""

from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import datetime
from math import exp

from kith.recall.arms import conversation, entity, hops, keyword, time, vector
from kith.recall.candidates import Candidate, Candidates
from kith.recall.fusion import Fused
from kith.recall.search import Search
from kith.recall.timings import Timings
from kith.records import mentions

# Points for the text of a record in question, and as much again shared by its texts where they are few.
_OWN = 2.0
# For the text at the end of a path. Where the question asks for that path, more than its words alone can earn.
_PATH_END = 1.0
_ASKED_END = 6.0
# With this many of a record's texts among the matches, more need not be looked for.
_WELL_FOUND = 10
# How many of the best have their surroundings read, and how many are stepped from.
_TURNS = 15
_STARTS = 5
_LEAST_START = 0.1
# A score falls to 1/e of the best over this many points.
_SCALE = 4.0


class Shelf:
    def __init__(self, search: Search, shelf: int, timings: Timings) -> None:
        """Finds what matches the question directly."""
        self._search, self._timings = search, timings
        with timings.of("keyword"):
            self._asked = keyword.asked(search, shelf)
            matched = keyword.memories(search, self._asked)
        with timings.of("time"):
            dated = time.memories(search, self._asked) if search.uses("time") else []
        with timings.of("vector"):
            near = vector.memories(search, shelf) if search.uses("vector") else {}
        with timings.of("measure"):
            self._found = Candidates(search, self._asked, matched, near)
            self._found.admit([*matched, *near, *dated])
        self._direct = {"keyword": list(matched), "vector": list(near)}

    def owners(self, count: int) -> list[str]:
        """The records of the best matches so far."""
        return [record_id for one in self._best(count) for record_id in one.record_ids[:count]]

    def rank(self, named: Mapping[str, float], ends: Mapping[str, bool]) -> list[Fused[int]]:
        """`named` has the records in question, by how surely.

        `ends` has those that the best paths end on, and whether the question asks for each.
        """
        search, found, timings = self._search, self._found, self._timings
        with timings.of("entity"):
            held = Counter(record_id for one in found.values() for record_id in one.record_ids)
            few = [record_id for record_id in dict.fromkeys([*named, *ends]) if held[record_id] < _WELL_FOUND]
            found.admit(entity.memories(search, self._asked.shelf, few))
        with timings.of("graph"):
            self._admit_naming([id_ for id_, asked in ends.items() if asked and id_ not in named][:_STARTS])
        with timings.of("measure"):
            self._weigh(named, ends)
            best = self._best(_TURNS)
            starts = self._starts(best)
        if search.uses("conversation"):
            with timings.of("conversation"):
                runs = conversation.surroundings(
                    search, [one for one in best if one.conversation_id is not None]
                )
                found.admit(memory_id for run in runs for memory_id in run)
                conversation.lend(found, runs)
        with timings.of("hops"):
            hops.follow(search, self._asked, found, starts)
        with timings.of("measure"):
            self._weigh(named, ends)
            return self._results(starts[0].candidate if starts and starts[0].candidate is best[0] else None)

    def _admit_naming(self, record_ids: Sequence[str]) -> None:
        """What is known of a record that came from text stands in text that is saved on others."""
        search, found = self._search, self._found
        if record_ids and search.uses("mention"):
            rows = mentions.of_records(
                search.conn, search.scope_id, record_ids, search.moment, limit=search.depth
            )
            found.admit(row.memory_id for row in rows)
            for row in rows:
                if one := found.get(row.memory_id):
                    points = _ASKED_END / (record_ids.index(row.record_id) + 1)
                    one.gains["graph"] = max(points, one.gains.get("graph", 0))

    def _weigh(self, named: Mapping[str, float], ends: Mapping[str, bool]) -> None:
        search, found = self._search, self._found
        held = Counter(record_id for one in found.values() for record_id in one.record_ids)
        worth = {
            # Squared, so that a doubtful name counts for little.
            "entity": {
                id_: _OWN * sure**2 * (1 + held[id_] ** -0.5) for id_, sure in named.items() if held[id_]
            },
            "graph": {
                id_: (_ASKED_END if ends[id_] else _PATH_END) / place
                for place, id_ in enumerate(ends, 1)
                if id_ not in named
            },
        }
        worth = {arm: points for arm, points in worth.items() if points}
        timed = search.uses("time") and (search.question.periods or search.question.asks_when)
        for one in found.values():
            for arm, points in worth.items():
                for record_id in one.record_ids:
                    if record_id in points:
                        one.gains[arm] = max(points[record_id], one.gains.get(arm, 0))
            if timed and "time" not in one.gains:
                one.gains["time"] = time.gain(search, one)

    def _best(self, count: int) -> list[Candidate]:
        return [one for *_, one in self._scored()[:count]]

    def _scored(self) -> list[tuple[float, datetime, int, Candidate]]:
        return sorted(
            ((one.points, one.observed_at, one.id, one) for one in self._found.values()), reverse=True
        )

    def _starts(self, best: Sequence[Candidate]) -> list[hops.Start]:
        """The matches to step from. A turn has its conversation instead, and a full answer needs no step."""
        rarities = self._asked.rarities
        # A word that no text holds is open too: the answer may put it another way.
        rarities = rarities + rarities[:1] * (len(self._search.question.terms) - len(rarities))
        starts = []
        for one in best[:_STARTS]:
            missing = sum(rarity for term, rarity in enumerate(rarities) if term not in one.terms)
            open_ = min(1, 4 * missing / sum(rarities)) if rarities else 1
            weight = open_ * exp((one.points - best[0].points) / 2)
            if one.conversation_id is None and weight >= _LEAST_START:
                starts.append(hops.Start(one, weight))
        return starts

    def _results(self, first: Candidate | None) -> list[Fused[int]]:
        """`first` is the best match where steps were taken from it. What they reach never passes it."""
        scored = self._scored()
        ranked = [one for *_, one in scored]
        results = {id_: Fused(id_, exp((points - scored[0][0]) / _SCALE)) for points, _, id_, _ in scored}
        if first:
            results = {first.id: results[first.id]} | results
            results[first.id].score = 1.0
        if self._search.request.explain:
            rankings = dict(self._direct)
            for arm in sorted({arm for one in ranked for arm in one.gains}):
                gains = {one.id: one.gains[arm] for one in ranked if one.gains.get(arm, 0) > 0}
                rankings[arm] = sorted(gains, key=gains.__getitem__, reverse=True)
            for arm, ranking in rankings.items():
                for rank, memory_id in enumerate(ranking, 1):
                    results[memory_id].ranks[arm] = rank
        return list(results.values())
