"""The graph arm: a beam search from the records in question, steered by the relations that it words."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache

from kith.browse import adjacency
from kith.browse.paths import Trail
from kith.db.sql import Row
from kith.domain.registry import Registry, RelationType
from kith.recall.search import Search
from kith.search.terms import analyse

# How many paths go on from each hop, and the most edges of one type that are read at a record on the way.
_BEAM = 12
_FAN_OUT = 25

# A step earns what it explains of the question, and pays for being a step.
_STEP_COST = 0.3
_AS_WORDED = 1.0
_REVERSED = 0.7
_DESCRIBED = 0.5
# Breaks ties: a record has few edges out and may have very many in, which say less about it.
_INWARD_COST = 0.05
_UNREGISTERED = RelationType()


@dataclass(frozen=True, slots=True)
class Lead:
    trail: Trail
    score: float
    # The question's terms that no step has explained.
    unexplained: frozenset[str]


def leads(
    search: Search, registry: Registry, seeds: Mapping[str, float], relevance: Mapping[str, float]
) -> list[Lead]:
    """The best path to each record near the seeds, best first. `relevance` favours some ends."""
    request, focus = search.request, search.focus
    inside = set(focus.record_ids) if focus else None
    terms = frozenset(search.question.terms)
    beam = [Lead(Trail(record_id), weight, terms) for record_id, weight in seeds.items()]
    best: dict[str, Lead] = {}
    for hop in range(request.hops):
        if not beam:
            break
        each = max(_FAN_OUT, request.limit) if hop == 0 else _FAN_OUT
        starts = dict.fromkeys(lead.trail.record_id for lead in beam)
        steps = defaultdict(list)
        for row in adjacency.sample(search.conn, search.scope_id, starts, search.moment, each=each):
            steps[row.near].append(row)
        reached: dict[str, Lead] = {}
        for lead in beam:
            passed = set(lead.trail.record_ids())
            for row in steps[lead.trail.record_id]:
                # Under `about`, only the record's own edges may end outside the focus.
                if row.far in passed or (hop and inside is not None and row.far not in inside):
                    continue
                longer = _extend(
                    lead, row, registry.relation_types.get(row.relation_type), search.question.turned
                )
                if inside is None or row.far in inside:
                    _keep(reached, longer)
                if not request.types or row.far_type in request.types:
                    _keep(best, longer)
        beam = _ranked(reached, relevance)[:_BEAM]
    return _ranked(best, relevance)


def _keep(best: dict[str, Lead], lead: Lead) -> None:
    known = best.get(lead.trail.record_id)
    if known is None or lead.score > known.score:
        best[lead.trail.record_id] = lead


def _ranked(best: dict[str, Lead], relevance: Mapping[str, float]) -> list[Lead]:
    return sorted(best.values(), key=lambda lead: -lead.score - relevance.get(lead.trail.record_id, 0))


def _extend(lead: Lead, row: Row, relation: RelationType | None, turned: frozenset[str]) -> Lead:
    relation = relation or _UNREGISTERED
    outward = row.direction == "out" or relation.symmetric
    phrases = (row.label or row.relation_type, relation.inverse or "", relation.description)
    along, against = _cues(*phrases, outward), _cues(*phrases, relation.symmetric or not outward)
    gain, term = max(
        (((against if term in turned else along)[term], term) for term in along.keys() & lead.unexplained),
        default=(0, ""),
    )
    score = lead.score + gain - _STEP_COST - (0 if outward else _INWARD_COST)
    return Lead(lead.trail.extend(row.edge_row, row.far), score, lead.unexplained - {term})


@lru_cache(maxsize=4096)
def _cues(name: str, inverse: str, description: str, outward: bool) -> dict[str, float]:
    """The terms that ask for a step along this relation, and how strongly."""
    worded, opposite = (name, inverse) if outward else (inverse, name)
    return {
        term: weight
        for phrase, weight in ((description, _DESCRIBED), (opposite, _REVERSED), (worded, _AS_WORDED))
        for term in analyse(phrase.replace("_", " ")).counts
    }
