"""The graph arm: a beam search over routes of relations, from the records in question.

Each hop first asks which types of edge lead on, and then reads a few edges of the types that fit best.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from kith.domain.registry import Registry
from kith.recall.arms import starts
from kith.recall.arms.starts import Start
from kith.recall.focus import sources_of
from kith.recall.paths.english import tokens
from kith.recall.paths.meaning import Meanings
from kith.recall.paths.scoring import Hop, Verdict, judge
from kith.recall.paths.wording import lexicon
from kith.recall.search import Search
from kith.records import related
from kith.records.related import EdgeGroup, SampledEdge, Trail

# A question that asks for a route is short. The other arms read the rest of a long one.
_CHARACTERS = 600
# At each hop: the routes that go on, the records that each goes on from, and the longer routes that are read.
_BEAM = 4
_RECORDS = 12
_FIRST_ROUTES = 24
_ROUTES = 6
# Edges read for a route, unless `limit` is more. More are read where most may turn out to be unwanted.
_EDGES = 25
_SIFTED_EDGES = 200


class Route(NamedTuple):
    start: Start
    hops: tuple[Hop, ...] = ()


@dataclass(frozen=True, slots=True)
class Lead:
    trail: Trail
    score: float
    # Whether the question's words ask for this end, from a record that it names. Others are only near one.
    asked: bool


def leads(
    search: Search, registry: Registry, seeds: Mapping[str, float], relevance: Mapping[str, float]
) -> list[Lead]:
    """The best path to each record near the seeds, best first. `relevance` orders the ends of a route."""
    if not search.request.hops:
        return []
    question = tokens(search.question.text[:_CHARACTERS])
    seeds = {**seeds, **starts.speaker(search, question)}
    groups = related.edge_groups(search.conn, search.scope_id, seeds) if seeds else ()
    if not groups:
        return []
    placed = starts.place(search, question, seeds)
    guessed = max(seeds.values()) < starts.NAMED
    words = list(dict.fromkeys(cue.word for start in placed for cue in start.reading.cues))
    embedder = search.embedder if search.question.meaning.embedder and not guessed else None
    walk = _Walk(search, Meanings(lexicon(registry), embedder, words))
    beam = {Route(start): [Trail(start.record_id)] for start in placed}
    for hop in range(1, search.request.hops + 1):
        beam = walk.step(beam, groups, _FIRST_ROUTES if hop == 1 else _ROUTES)
        if not beam or hop == search.request.hops or walk.is_done(hop, guessed):
            break
        ends = {trail.record_id for trails in beam.values() for trail in trails}
        groups = related.edge_groups(search.conn, search.scope_id, ends)
    return walk.leads(seeds, relevance)


@dataclass
class _Walk:
    search: Search
    meanings: Meanings
    # The paths that may be results.
    found: dict[Route, list[Trail]] = field(default_factory=lambda: defaultdict(list))
    _verdicts: dict[Route, Verdict] = field(default_factory=dict)

    def step(
        self, beam: Mapping[Route, list[Trail]], groups: Sequence[EdgeGroup], width: int
    ) -> dict[Route, list[Trail]]:
        """Takes the best next hops from these routes, and gives the routes to go on from."""
        request, focus = self.search.request, self.search.focus
        inside = set(focus.record_ids) if focus else None
        options = self._options(beam, groups)
        chosen = {route: options[route] for route in self._ranked(options)[:width]}
        sampled = self._read(chosen)
        reached: dict[Route, list[Trail]] = defaultdict(list)
        for route, trails in chosen.items():
            *before, hop = route.hops
            for trail in trails:
                passed = set(trail.record_ids())
                for edge in sampled[EdgeGroup(trail.record_id, hop.relation, hop.outward)]:
                    # Under `about`, an edge is the record's own, within the focus, or stated by its text.
                    own = inside is None or not before or inside >= {edge.near, edge.far} or edge.stated
                    if edge.far in passed or not own:
                        continue
                    taken = Hop(hop.relation, hop.outward, edge.label, edge.far_type, edge.ended)
                    longer, path = Route(route.start, (*before, taken)), trail.extend(edge.edge_row, edge.far)
                    reached[longer].append(path)
                    if not request.types or edge.far_type in request.types:
                        self.found[longer].append(path)
        return {route: _distinct(reached[route])[:_RECORDS] for route in self._ranked(reached)[:_BEAM]}

    def is_done(self, hops: int, guessed: bool) -> bool:
        """Whether there are results enough, and no words left that could ask for a longer route."""
        ends = {trail.record_id for trails in self.found.values() for trail in trails}
        if not ends:
            return False
        best = self._ranked(self.found)[0]
        verdict, reading = self._judge(best), best.start.reading
        if guessed:
            return not (verdict.asked and verdict.open_cues)
        spent = not verdict.open_cues or hops > len(reading.cues) + reading.shared
        return spent and len(ends) >= self.search.request.limit

    def leads(self, seeds: Mapping[str, float], relevance: Mapping[str, float]) -> list[Lead]:
        best: dict[str, Lead] = {}
        for route in self._ranked(self.found):
            verdict = self._judge(route)
            # Only the best route answers the question.
            asked = not best and verdict.asked and seeds[route.start.record_id] >= starts.NAMED
            trails = self.found[route]
            if not route.hops[-1].ended:
                trails = sorted(trails, key=lambda trail: -relevance.get(trail.record_id, 0))
            for trail in trails:
                if trail.record_id not in best:
                    best[trail.record_id] = Lead(trail, route.start.score + verdict.score, asked)
        return list(best.values())

    def _options(
        self, beam: Mapping[Route, list[Trail]], groups: Sequence[EdgeGroup]
    ) -> dict[Route, list[Trail]]:
        """Each route that is one hop longer, with the trails that could take that hop."""
        hops = defaultdict(list)
        for group in groups:
            hops[group.near].append(Hop(group.relation_type, group.outward))
        options = defaultdict(list)
        for route, trails in beam.items():
            for trail in trails:
                for hop in hops[trail.record_id]:
                    options[Route(route.start, (*route.hops, hop))].append(trail)
        return options

    def _read(self, chosen: Mapping[Route, list[Trail]]) -> dict[EdgeGroup, list[SampledEdge]]:
        search, request = self.search, self.search.request
        ended = any(cue.former for route in chosen for cue in route.start.reading.cues)
        onward = search.focus is not None and any(len(route.hops) > 1 for route in chosen)
        edges = max(_SIFTED_EDGES if ended or onward or request.types else _EDGES, request.limit)
        counts: dict[EdgeGroup, int] = {}
        for route, trails in chosen.items():
            for trail in trails:
                group = EdgeGroup(trail.record_id, route.hops[-1].relation, route.hops[-1].outward)
                # One more, for the edge that the trail came by.
                counts[group] = max(counts.get(group, 0), edges // len(trails) + 1)
        sampled: dict[EdgeGroup, list[SampledEdge]] = defaultdict(list)
        if counts:
            sources = self._own_sources() if onward else None
            for edge in related.sample(
                search.conn, search.scope_id, counts, search.moment, ended=ended, stated_by=sources
            ):
                sampled[EdgeGroup(edge.near, edge.relation_type, edge.outward)].append(edge)
        return sampled

    def _own_sources(self) -> list[int]:
        search = self.search
        subject = search.focus.record_ids[0] if search.focus else None
        return [row.source_id for row in search.fetch(sources_of(":record", search.moment), record=subject)]

    def _ranked(self, routes: Iterable[Route]) -> list[Route]:
        routes = list(routes)
        # A newly met kind of edge may fit a word better than those that it was compared with.
        if self.meanings.meet((route.hops[-1].relation, route.hops[-1].label) for route in routes):
            self._verdicts.clear()
        return sorted(routes, key=lambda route: -route.start.score - self._judge(route).score)

    def _judge(self, route: Route) -> Verdict:
        if route not in self._verdicts:
            self._verdicts[route] = judge(route.hops, route.start.reading, self.meanings)
        return self._verdicts[route]


def _distinct(trails: list[Trail]) -> list[Trail]:
    return list({trail.record_id: trail for trail in trails}.values())
