"""The graph arm: a beam search over patterns of relations, from the records that a question names.

Each hop first asks which types of edge lead on, and then reads a few edges of the types that fit best.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from kith.db.together import together
from kith.recall.paths import cues
from kith.recall.paths.english import Token, is_content, tokens
from kith.recall.paths.meaning import Meanings, lexicon
from kith.recall.paths.scores import Hop, PatternScore, score_pattern
from kith.recall.search import RecallSearch
from kith.records import edge_samples
from kith.records.edge_samples import EdgeGroup, SampledEdge
from kith.records.related import Trail
from kith.records.users import sole_user

# A question that asks for a path is short. The other arms read the rest of a long one.
_CHARACTERS = 600
# The beam keeps this many patterns, each with this many records. Edges are read for this many longer patterns,
# at the first hop and at each later one.
_BEAM = 4
_RECORDS = 12
_FIRST_PATTERNS = 24
_PATTERNS = 6
# Edges read for a pattern, unless `limit` is more. More are read where most may turn out to be unwanted.
_EDGES = 25
_FILTERED_EDGES = 200

# A seed that is less sure than this is a guess from what the other arms found.
_NAMED = 0.25
_KEYS = 30
# Surer than a lower-case word that happens to be a name, and less sure than a full name.
_SPEAKER = 0.7

# What a start is worth, in the units of a pattern's score.
_CONFIDENCE = 2.0
_NAME_WORD = 0.3
_LOWER_CASE = 1.0
_PART_OF_NAME = 0.4
_ONLY_A_DATE = 1.5
_FAR_BEHIND = 1.2


@dataclass(frozen=True, slots=True, eq=False)
class Start:
    record_id: str
    score: float
    parse: cues.Parse


class Pattern(NamedTuple):
    """The types and directions of edges from a start. Many trails may follow one pattern."""

    start: Start
    hops: tuple[Hop, ...] = ()


@dataclass(frozen=True, slots=True)
class ScoredPath:
    trail: Trail
    score: float
    # Whether the question's words ask for this end, from a record that it names. Others are only near one.
    asked: bool
    # Whether it is asked for, and also goes the way and the distance that the words say.
    answers: bool


# Gives the best path to each record, best first. It takes the relevance of records, which orders a pattern's ends.
Walk = Callable[[Mapping[str, float]], list[ScoredPath]]


def walk(search: RecallSearch, seeds: Mapping[str, float]) -> Walk:
    """Searches near the seeds, each of which has a confidence."""
    if not search.uses("graph") or not search.request.hops or not search.contents.has_edges:
        return lambda _: []
    question = tokens(search.question.text[:_CHARACTERS])
    seeds = {**seeds, **_speaker(search, question)}
    if not seeds:
        return lambda _: []
    groups, starts = together(
        lambda: edge_samples.edge_groups(search.reader, seeds), lambda: _starts(search, question, seeds)
    )
    if not groups:
        return lambda _: []
    guessed = max(seeds.values()) < _NAMED
    words = list(dict.fromkeys(cue.word for start in starts for cue in start.parse.cues))
    rt = search.reader.rt
    embedder = rt.embedder if search.question.embedding.embedder and not guessed else None
    known = lexicon(search.reader.registry, rt.caches.lexicons)
    meanings = Meanings(lexicon=known, embedder=embedder, vectors=rt.caches.word_vectors, words=words)
    beams = _BeamSearch(search, meanings)
    beam = {Pattern(start): [Trail(start.record_id)] for start in starts}
    for hop in range(1, search.request.hops + 1):
        beam = beams.step(beam, groups, _FIRST_PATTERNS if hop == 1 else _PATTERNS)
        if not beam or hop == search.request.hops or beams.is_done(hop, guessed):
            break
        ends = {trail.record_id for trails in beam.values() for trail in trails}
        groups = edge_samples.edge_groups(search.reader, ends)
    return partial(beams.paths, seeds)


@dataclass
class _BeamSearch:
    search: RecallSearch
    meanings: Meanings
    # The paths that may be results.
    found: dict[Pattern, list[Trail]] = field(default_factory=lambda: defaultdict(list))
    _scores: dict[Pattern, PatternScore] = field(default_factory=dict)

    def step(
        self, beam: Mapping[Pattern, list[Trail]], groups: Sequence[EdgeGroup], width: int
    ) -> dict[Pattern, list[Trail]]:
        """Takes the best next hops from these patterns, and gives the patterns to go on from."""
        request, focus = self.search.request, self.search.focus
        inside = set(focus.record_ids) if focus else None
        options = self._options(beam, groups)
        chosen = {pattern: options[pattern] for pattern in self._ranked(options)[:width]}
        sampled = self._read(chosen) if chosen else {}
        reached: dict[Pattern, list[Trail]] = defaultdict(list)
        for pattern, trails in chosen.items():
            *before, hop = pattern.hops
            for trail in trails:
                passed = set(trail.record_ids())
                for edge in sampled[EdgeGroup(trail.record_id, hop.relation, hop.outward)]:
                    # Under `about`, an edge must be the record's own, within the focus, or stated by its text.
                    own = not inside or not before or edge.stated or inside >= {trail.record_id, edge.far}
                    if edge.far in passed or not own:
                        continue
                    taken = hop._replace(label=edge.label, far_type=edge.far_type, ended=edge.ended)
                    longer = Pattern(pattern.start, (*before, taken))
                    path = trail.extend(edge.edge_row, edge.far)
                    reached[longer].append(path)
                    if not request.types or edge.far_type in request.types:
                        self.found[longer].append(path)
        return {pattern: _distinct(reached[pattern])[:_RECORDS] for pattern in self._ranked(reached)[:_BEAM]}

    def is_done(self, hops: int, guessed: bool) -> bool:
        """Whether there are results enough, and no words left that could ask for a longer pattern."""
        ends = {trail.record_id for trails in self.found.values() for trail in trails}
        if not ends:
            return False
        best = self._ranked(self.found)[0]
        fit, parse = self._score(best), best.start.parse
        if guessed:
            return not (fit.asked and fit.open_cues)
        spent = not fit.open_cues or hops > len(parse.cues) + parse.shared
        return spent and len(ends) >= self.search.request.limit

    def paths(self, seeds: Mapping[str, float], relevance: Mapping[str, float]) -> list[ScoredPath]:
        best: dict[str, ScoredPath] = {}
        for pattern in self._ranked(self.found):
            fit = self._score(pattern)
            # Only the best pattern answers the question.
            asked = not best and fit.asked and seeds[pattern.start.record_id] >= _NAMED
            trails = self.found[pattern]
            if not pattern.hops[-1].ended:
                trails = sorted(trails, key=lambda trail: -relevance.get(trail.record_id, 0))
            for trail in trails:
                if trail.record_id not in best:
                    best[trail.record_id] = ScoredPath(
                        trail, pattern.start.score + fit.score, asked, asked and not fit.strays
                    )
        return list(best.values())

    def _options(
        self, beam: Mapping[Pattern, list[Trail]], groups: Sequence[EdgeGroup]
    ) -> dict[Pattern, list[Trail]]:
        """Each pattern that is one hop longer, with the trails that could take that hop."""
        hops = defaultdict(list)
        for group in groups:
            hops[group.near].append(Hop(group.relation_type, group.outward))
        options = defaultdict(list)
        for pattern, trails in beam.items():
            for trail in trails:
                for hop in hops[trail.record_id]:
                    options[Pattern(pattern.start, (*pattern.hops, hop))].append(trail)
        return options

    def _read(self, chosen: Mapping[Pattern, list[Trail]]) -> dict[EdgeGroup, list[SampledEdge]]:
        search, request = self.search, self.search.request
        ended = any(cue.former for pattern in chosen for cue in pattern.start.parse.cues)
        onward = search.focus is not None and any(len(pattern.hops) > 1 for pattern in chosen)
        edges = max(_FILTERED_EDGES if ended or onward or request.types else _EDGES, request.limit)
        counts: dict[EdgeGroup, int] = {}
        for pattern, trails in chosen.items():
            for trail in trails:
                group = EdgeGroup(trail.record_id, pattern.hops[-1].relation, pattern.hops[-1].outward)
                # One more, for the edge that the trail came by.
                counts[group] = max(counts.get(group, 0), edges // len(trails) + 1)
        return edge_samples.sample(
            search.reader, counts, ended=ended, stated_by=search.subject if onward else None
        )

    def _ranked(self, patterns: Iterable[Pattern]) -> list[Pattern]:
        patterns = list(patterns)
        # A new kind of edge may fit a word better than the earlier ones, which changes their scores.
        if self.meanings.add((pattern.hops[-1].relation, pattern.hops[-1].label) for pattern in patterns):
            self._scores.clear()
        return sorted(patterns, key=lambda pattern: -pattern.start.score - self._score(pattern).score)

    def _score(self, pattern: Pattern) -> PatternScore:
        if pattern not in self._scores:
            self._scores[pattern] = score_pattern(pattern.hops, pattern.start.parse, self.meanings)
        return self._scores[pattern]


def _distinct(trails: list[Trail]) -> list[Trail]:
    return list({trail.record_id: trail for trail in trails}.values())


def _speaker(search: RecallSearch, question: list[Token]) -> dict[str, float]:
    if search.focus or cues.FIRST_PERSON.isdisjoint(token.word for token in question):
        return {}
    user = sole_user(search.reader)
    return {user: _SPEAKER} if user else {}


def _starts(search: RecallSearch, question: list[Token], seeds: Mapping[str, float]) -> list[Start]:
    """The seeds that are worth a walk, each with the question's cues as seen from that record."""
    rows = search.fetch(
        f"""SELECT r.id, r.type, ARRAY(
            SELECT key FROM identities i WHERE {search.moment.identifies("i", "r.id")} LIMIT {_KEYS}) AS spellings
        FROM records r WHERE scope_id = :scope AND id = ANY(CAST(:ids AS text[]))""",
        ids=list(seeds),
    )
    records = {row.id: row for row in rows}
    names = {row.id: cues.locate(question, [row.id, *row.spellings]) for row in rows}
    cased = any(token.capital for token in question[1:])
    scores = {}
    for record_id, name in names.items():
        spelled = question[name.start : name.stop]
        name_words = sum(token.capital or is_content(token.word) for token in spelled)
        score = _CONFIDENCE * seeds[record_id] + _NAME_WORD * min(3, name_words)
        if spelled and cased and seeds[record_id] < 1 and not any(token.capital for token in spelled):
            score -= _LOWER_CASE
        if not cased and " ".join(token.word for token in spelled) not in records[record_id].spellings:
            score -= _PART_OF_NAME
        # "Where did Ines work before Birch?" is not about Birch.
        if name.start and question[name.start - 1].word in ("before", "after"):
            score -= _ONLY_A_DATE
        scores[record_id] = score
    kept = [record_id for record_id in scores if scores[record_id] >= max(scores.values()) - _FAR_BEHIND]
    starts = []
    for record_id in kept:
        others = {at for other in kept if scores[other] >= scores[record_id] for at in names[other]}
        name = names[record_id] or cues.pronoun(question)
        parse = cues.parse(question, name, records[record_id].type, others)
        starts.append(Start(record_id, scores[record_id], parse))
    return starts
