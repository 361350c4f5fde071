"""Runs the arms in order, each on what the earlier ones found, and fuses their rankings for each source."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import islice

from kith.index.spaces import DOCUMENTS, MEMORIES
from kith.recall.arms import entity, graph, keyword, vector
from kith.recall.corpus import CorpusRanking
from kith.recall.fusion import Fused, fuse
from kith.recall.search import RecallSearch
from kith.records.related import Trail

# With `about` and no question, the record's own text comes before that of its company.
_DIGEST_WEIGHTS = {"entity": 1.0, "company": 0.4}
# A record that the question names outranks one that leads all the other arms.
_RECORD_WEIGHTS = {"entity": 5.0, "keyword": 1.0, "vector": 0.7, "graph": 2.0, "text": 0.4, "company": 0.1}
_SEEDS = 5
# How many of the best texts boost their records, and how many of the best paths boost their ends' texts.
_SHARED = 10
# Less than a step costs, so that it only orders paths of one length.
_RELEVANCE = 0.2
# A search gives its nearest records however far off they are, so only its first few go into `context`.
_CONTEXT_RANKS = 3


@dataclass(frozen=True)
class Rankings:
    records: list[Fused[str]]
    memories: list[Fused[int]]
    sections: list[Fused[int]]
    paths: list[Fused[Trail]]


def rank(search: RecallSearch) -> Rankings:
    request, focus, timings = search.request, search.focus, search.timings
    # With `about` alone there is one record, and nothing to rank.
    rank_records = focus is None or len(focus.record_ids) > 1
    # What needs no vector goes first, while the question is being embedded.
    records: dict[str, Sequence[str]] = {}
    with timings.of("entity"):
        by_name = rank_records and search.uses("entity")
        named = entity.named(search) if by_name else {}
    with timings.of("keyword"):
        records["keyword"] = keyword.records(search) if rank_records and search.uses("keyword") else []
    corpora = {corpus: CorpusRanking(search, corpus) for corpus in _corpora(search) if search.question.text}
    with timings.of("vector"):
        records["vector"] = vector.records(search) if rank_records and search.uses("vector") else []

    with timings.of("entity"):
        if focus:
            named = _named_in_focus(search, focus.record_ids[0], named)
        records["entity"] = list(named)
        if rank_records and MEMORIES in corpora:
            records["text"] = _inside(search, corpora[MEMORIES].owners(_SHARED))
        # The keyword and vector arms have applied the filters already.
        allowed = {*records["keyword"], *records["vector"]}
        allowed |= _filtered(search, {*records["entity"], *records.get("text", ())} - allowed)
        for arm in records.keys() & {"entity", "text"}:
            records[arm] = [record_id for record_id in records[arm] if record_id in allowed]

    with timings.of("graph"):
        likely = fuse(records, _RECORD_WEIGHTS)
        relevance = {record.key: _RELEVANCE * record.score / likely[0].score for record in likely}
        named = dict(islice(named.items(), _SEEDS))
        seeds = {focus.record_ids[0]: 1.0} if focus else named
        seeds = seeds or {record.key: relevance[record.key] for record in likely[:2]}
        paths = graph.find_paths(search, seeds, relevance) if search.uses("graph") else []
        trails = [path.trail for path in paths]
        # Paths from a guessed start boost no records, or they would outvote the match that led to the guess.
        ends = _inside(search, (path.trail.record_id for path in paths if named or path.asked))
        records["graph"] = ends[: search.depth]
        if focus and rank_records:
            allowed = _filtered(search, focus.record_ids)
            records["company"] = [id_ for id_ in focus.record_ids if id_ in allowed][: search.depth]

    asked = {path.trail.record_id for path in paths if path.asked}
    path_ends = {record_id: record_id in asked for record_id in ends[:_SHARED]}
    texts = {corpus: ranking.rank(named, path_ends) for corpus, ranking in corpora.items()}
    if focus and not search.question.text:
        with timings.of("entity"):
            for corpus in _corpora(search):
                own = entity.newest(search, corpus, focus.record_ids[:1], focus.mentions)
                others = entity.newest(search, corpus, focus.record_ids[1:])
                texts[corpus] = fuse({"entity": own, "company": others}, _DIGEST_WEIGHTS)
    return Rankings(
        records=fuse(records, _RECORD_WEIGHTS) if "records" in request.sources else [],
        memories=texts.get(MEMORIES, []),
        sections=texts.get(DOCUMENTS, []),
        paths=fuse({"graph": trails[: request.limit]}, {"graph": 1}) if "graph" in request.sources else [],
    )


def is_relevant(record: Fused[str]) -> bool:
    """Whether a record bears enough on the question to take room in `context`."""
    return any(arm not in ("vector", "text") or rank <= _CONTEXT_RANKS for arm, rank in record.ranks.items())


def _named_in_focus(search: RecallSearch, subject: str, named: dict[str, float]) -> dict[str, float]:
    """A name that fits the record in `about` means that record, and not its namesakes."""
    others = [record_id for record_id in _inside(search, named) if named[record_id] > named.get(subject, 0)]
    return {subject: 1.0} | {record_id: named[record_id] for record_id in others}


def _corpora(search: RecallSearch) -> list[int]:
    """The corpora that were asked for and hold anything."""
    sources = {MEMORIES: "memories", DOCUMENTS: "documents"}
    asked = [corpus for corpus, source in sources.items() if source in search.request.sources]
    return [corpus for corpus in asked if search.shelves(corpus) and search.within(corpus) != []]


def _inside(search: RecallSearch, record_ids: Iterable[str]) -> list[str]:
    if search.focus is None:
        return list(record_ids)
    inside = set(search.focus.record_ids)
    return [record_id for record_id in record_ids if record_id in inside]


def _filtered(search: RecallSearch, record_ids: Collection[str]) -> set[str]:
    """Those of these records that pass the request's filters."""
    if not record_ids:
        return set()
    sql = f"""SELECT id FROM records r WHERE r.scope_id = :scope AND r.id = ANY(CAST(:ids AS text[]))
        AND {search.record_filter("r")}"""
    return {row.id for row in search.fetch(sql, ids=list(record_ids))}
