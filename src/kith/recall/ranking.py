"""Running the arms in order, each on what the earlier ones found, and fusing them for each source."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice

from kith.browse.paths import Trail
from kith.domain.fusion import Fused, fuse
from kith.domain.registry import Registry
from kith.recall.arms import entity, graph, keyword, vector
from kith.recall.search import Search
from kith.recall.timings import Timings
from kith.search.shelves import DOCUMENTS, MEMORIES

# Text saved on a record often does not name it, so the entity arm counts as much as keywords do.
_TEXT_WEIGHTS = {"keyword": 1.0, "vector": 0.9, "entity": 1.0, "graph": 0.4}
# A record that the question names outranks one that leads all the other arms.
_RECORD_WEIGHTS = {"entity": 5.0, "keyword": 1.0, "vector": 0.7, "graph": 2.0, "text": 0.4, "company": 0.1}
_SEEDS = 5
# How many of the best paths and texts lend their records to another ranking.
_LENDERS = 10
# Less than a step costs, so that it only orders paths of one length.
_RELEVANCE = 0.2


@dataclass(frozen=True)
class Rankings:
    records: list[Fused[str]]
    memories: list[Fused[int]]
    sections: list[Fused[int]]
    paths: list[Fused[Trail]]


def rank(search: Search, registry: Registry, timings: Timings) -> Rankings:
    request, focus = search.request, search.focus
    shelves = _shelves(search)
    # With `about` alone there is one record, and nothing to rank.
    rank_records = focus is None or len(focus.record_ids) > 1
    texts: dict[int, dict[str, Sequence[int]]] = {shelf: {} for shelf in shelves}
    records: dict[str, Sequence[str]] = {}
    for name, arm in (("keyword", keyword), ("vector", vector)):
        with timings.of(name):
            for shelf in shelves:
                texts[shelf][name] = arm.memories(search, shelf)
            records[name] = arm.records(search) if rank_records else []

    with timings.of("entity"):
        named = entity.named(search, registry.settings.phone_region) if rank_records else {}
        if focus:
            named = _named_in_focus(search, focus.record_ids[0], named)
        seeds = dict(islice(named.items(), _SEEDS))
        for shelf in shelves:
            texts[shelf]["entity"] = entity.memories(
                search, shelf, list(seeds), texts[shelf], focus.mentions if focus else ()
            )
        records["entity"] = _admitted(search, named)
        if rank_records:
            best = fuse(texts.get(MEMORIES, {}), _TEXT_WEIGHTS)[:_LENDERS]
            records["text"] = _admitted(search, _inside(search, _owners(search, [text.key for text in best])))

    with timings.of("graph"):
        likely = fuse(records, _RECORD_WEIGHTS)
        relevance = {record.key: _RELEVANCE * record.score / likely[0].score for record in likely}
        if focus:
            seeds = {focus.record_ids[0]: 1.0}
        seeds = seeds or {record.key: relevance[record.key] for record in likely[:2]}
        trails = [lead.trail for lead in graph.leads(search, registry, seeds, relevance)]
        # Paths from a guess rank nothing else, or they would outvote the match that led to the guess.
        ends = _inside(search, (trail.record_id for trail in trails)) if named else []
        records["graph"] = ends[: search.depth]
        # A digest of a company has no other arm that reaches all of its people.
        lenders = focus.record_ids[1:] if focus and not search.question.text else ends[:_LENDERS]
        for shelf in shelves:
            texts[shelf]["graph"] = entity.memories(search, shelf, lenders, texts[shelf])
        if focus and rank_records:
            records["company"] = _admitted(search, focus.record_ids)

    return Rankings(
        records=fuse(records, _RECORD_WEIGHTS) if "records" in request.sources else [],
        memories=fuse(texts.get(MEMORIES, {}), _TEXT_WEIGHTS),
        sections=fuse(texts.get(DOCUMENTS, {}), _TEXT_WEIGHTS),
        paths=fuse({"graph": trails[: request.limit]}, {"graph": 1}) if "graph" in request.sources else [],
    )


def _named_in_focus(search: Search, subject: str, named: dict[str, float]) -> dict[str, float]:
    """A name that fits the record in `about` means that record, and not its namesakes."""
    others = [record_id for record_id in _inside(search, named) if named[record_id] > named.get(subject, 0)]
    return {subject: 1.0} | {record_id: named[record_id] for record_id in others}


def _shelves(search: Search) -> list[int]:
    """The shelves that were asked for and hold anything."""
    asked = [
        shelf
        for shelf, source in ((MEMORIES, "memories"), (DOCUMENTS, "documents"))
        if source in search.request.sources
    ]
    if search.focus:
        return [shelf for shelf in asked if search.focus.memory_ids[shelf]]
    rows = search.fetch("SELECT shelf FROM shelves WHERE scope_id = :scope AND memories > 0")
    return [row.shelf for row in rows if row.shelf in asked]


def _inside(search: Search, record_ids: Iterable[str]) -> list[str]:
    if search.focus is None:
        return list(record_ids)
    inside = set(search.focus.record_ids)
    return [record_id for record_id in record_ids if record_id in inside]


def _admitted(search: Search, record_ids: Iterable[str]) -> list[str]:
    """The first of these records that pass the request's filters."""
    ids = list(dict.fromkeys(record_ids))
    if not ids:
        return []
    return search.best_records(
        "SELECT id, -place AS score FROM unnest(CAST(:ids AS text[])) WITH ORDINALITY AS given (id, place)",
        ids=ids,
    )


def _owners(search: Search, memory_ids: list[int]) -> list[str]:
    if not memory_ids:
        return []
    rows = search.fetch(
        """SELECT (SELECT record_id FROM sources WHERE scope_id = :scope AND id = (
            SELECT source_id FROM memories WHERE scope_id = :scope AND id = given.id)) AS record_id
        FROM unnest(CAST(:ids AS bigint[])) WITH ORDINALITY AS given (id, place) ORDER BY place""",
        ids=memory_ids,
    )
    return [row.record_id for row in rows if row.record_id]
