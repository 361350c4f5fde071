"""Runs the arms in order, each on what the earlier ones found, and gives each source's relevant results."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice

from kith.db.together import together
from kith.index.spaces import DOCUMENTS, MEMORIES
from kith.recall import relevance, subjects
from kith.recall.arms import entity, graph, keyword, vector
from kith.recall.arms.graph import ScoredPath
from kith.recall.corpus import CorpusRanking
from kith.recall.focus import Focus
from kith.recall.fusion import Fused, fuse
from kith.recall.search import RecallSearch
from kith.recall.subjects import Named, Subjects
from kith.records.related import Trail

# With `about` and no question, the record's own text comes before that of its company.
_DIGEST_WEIGHTS = {"entity": 1.0, "company": 0.4}
# A record that the question names outranks one that leads all the other arms.
_RECORD_WEIGHTS = {"entity": 5.0, "keyword": 1.0, "vector": 0.7, "graph": 2.0, "text": 0.4, "company": 0.1}
_SEEDS = 5
# How many of the best texts boost their records, and how many of the best paths boost their ends' texts.
_BOOSTING = 10
# Less than a step costs, so that it only orders paths of one length.
_TIE_BREAK = 0.2

# By arm, the ids of the records that it found, best first.
_RecordsByArm = dict[str, list[str]]


@dataclass(frozen=True)
class Rankings:
    """Records and paths are the relevant ones. Texts are all, because a fact may take a passage's place."""

    records: list[Fused[str]]
    memories: list[Fused[int]]
    sections: list[Fused[int]]
    paths: list[Fused[Trail]]
    # The records at the ends of the paths that answer the question.
    answers: Collection[str]
    # The records that the relevant results are, belong to or pass through.
    record_ids: Collection[str]


def rank(search: RecallSearch, named: Named) -> Rankings:
    timings, named = search.timings, _inside_focus(search, named)
    wanted = _corpora(search) if search.question.text else []
    first_named = dict(islice(named.records.items(), _SEEDS))
    seeds = {search.subject: 1.0} if search.subject else first_named
    # Each starts with what needs no vector, while the question is being embedded.
    rankings, (covered, near), walk = together(
        lambda: together(*(partial(CorpusRanking, search, corpus, named) for corpus in wanted)),
        lambda: _matching_records(search),
        timings.timed("graph", lambda: graph.walk(search.at_time_asked(), seeds) if seeds else None),
    )
    corpora = dict(zip(wanted, rankings, strict=True))

    with timings.of("entity"):
        records = {"keyword": list(covered), "vector": list(near), "entity": list(named.records)}
        if MEMORIES in corpora:
            records["text"] = _inside(search, corpora[MEMORIES].owners(_BOOSTING))
        in_texts = {term for ranking in rankings for term in ranking.keywords.terms}
        unknown = subjects.unknown_names(search, named, in_texts)

    with timings.of("graph"):
        paths = _paths(search, walk, records)
        # Paths from a guessed start boost no records, or they would outvote the match that led to the guess.
        ends = _inside(search, (path.trail.record_id for path in paths if named.records or path.asked))
    asked = {path.trail.record_id: path.answers for path in paths if path.asked}
    about = Subjects(
        replace(named, records=first_named), {id_: id_ in asked for id_ in ends[:_BOOSTING]}, unknown
    )

    found, ranked = together(
        lambda: _fused_records(search, records, ends),
        lambda: together(*(partial(ranking.rank, about) for ranking in rankings)),
    )
    texts = dict(zip(wanted, ranked, strict=True))
    trails = fuse({"graph": [path.trail for path in paths[: search.depth]]}, {"graph": 1})
    if search.question.text:
        rated = relevance.of_records(search, about, covered, near)
        relevance.credit_owners(search, rated, _owners_of_best(corpora, texts))
        coverage = max((ranking.best_signals["coverage"] for ranking in rankings), default=0)
        relevance.rate_paths(trails, asked, rated, coverage=coverage)
        for record in found:
            record.relevance = rated.get(record.key, 0)
    elif search.focus:
        with timings.of("entity"):
            texts = {corpus: _digest(search, search.focus, corpus) for corpus in _corpora(search)}

    found = [hit for hit in found if search.admits(hit) or hit.key == search.subject][: search.depth]
    found = found if search.wants("records") else []
    trails = list(filter(search.admits, trails)) if search.wants("graph") else []
    record_ids = {hit.key for hit in found}.union(*(hit.key.record_ids() for hit in trails))
    if MEMORIES in corpora:
        candidates, relevant = corpora[MEMORIES].found, filter(search.admits, texts[MEMORIES][: search.depth])
        record_ids.update(id_ for hit in relevant for id_ in candidates.row(hit.key).record_ids[:1])
    return Rankings(
        records=found,
        memories=texts.get(MEMORIES, []),
        sections=texts.get(DOCUMENTS, []),
        paths=trails,
        answers={end for end, answers in asked.items() if answers},
        record_ids=record_ids,
    )


def _matching_records(search: RecallSearch) -> tuple[dict[str, float], dict[str, float]]:
    """The records whose descriptions have the question's words, and those that are near it in meaning."""
    with search.timings.of("keyword"):
        covered = keyword.records(search)
    with search.timings.of("vector"):
        return covered, vector.records(search)


def _paths(search: RecallSearch, walk: graph.Walk | None, records: _RecordsByArm) -> list[ScoredPath]:
    """The paths of the walk from the named records. Without one, those from the two best of the `records`."""
    likely = fuse(records, _RECORD_WEIGHTS)
    order = {record.key: _TIE_BREAK * record.score / likely[0].score for record in likely}
    walk = walk or graph.walk(search.at_time_asked(), dict(islice(order.items(), 2)))
    paths = walk(order)
    hidden = _hidden(search, (id_ for path in paths for id_ in path.trail.record_ids()))
    return [path for path in paths if hidden.isdisjoint(path.trail.record_ids())] if hidden else paths


def _fused_records(search: RecallSearch, records: _RecordsByArm, ends: list[str]) -> list[Fused[str]]:
    """One ranking of the arms' records, the `ends` of paths, and the records that `aliasExpansion` added."""
    company = search.focus.record_ids if search.focus and len(search.focus.record_ids) > 1 else []
    # These two arms have applied the filters already.
    allowed = {*records["keyword"], *records["vector"]}
    allowed |= _filtered(search, set(company).union(*records.values()) - allowed)
    records = {arm: [id_ for id_ in ids if id_ in allowed] for arm, ids in records.items()}
    records["graph"] = ends[: search.depth]
    records["company"] = [id_ for id_ in company if id_ in allowed][: search.depth]
    return fuse(records, _RECORD_WEIGHTS)


def _owners_of_best(
    corpora: Mapping[int, CorpusRanking], texts: Mapping[int, list[Fused[int]]]
) -> Iterator[tuple[str, float]]:
    """Each record of the best texts, with its text's relevance."""
    for corpus, ranking in corpora.items():
        for hit in texts[corpus][:_BOOSTING]:
            yield from ((id_, hit.relevance) for id_ in ranking.found.row(hit.key).record_ids)


def _digest(search: RecallSearch, focus: Focus, corpus: int) -> list[Fused[int]]:
    """With no question, the newest text."""
    own, others = together(
        lambda: entity.newest(search, corpus, focus.record_ids[:1], focus.mentions),
        lambda: entity.newest(search, corpus, focus.record_ids[1:]),
    )
    return fuse({"entity": own, "company": others}, _DIGEST_WEIGHTS)


def _inside_focus(search: RecallSearch, named: Named) -> Named:
    subject, found = search.subject, named.records
    if subject is None:
        return named
    # A name that fits the record in `about` means that record, and not its namesakes.
    others = {id_: found[id_] for id_ in _inside(search, found) if found[id_] > found.get(subject, 0)}
    return Named({subject: 1.0} | others, terms=named.terms)


def _corpora(search: RecallSearch) -> list[int]:
    """The corpora that were asked for and hold anything."""
    wanted = [MEMORIES] * search.wants("memories") + [DOCUMENTS] * search.wants("documents")
    return [corpus for corpus in wanted if search.shelves(corpus) and search.within(corpus) != []]


def _inside(search: RecallSearch, record_ids: Iterable[str]) -> list[str]:
    if search.focus is None:
        return list(record_ids)
    inside = set(search.focus.record_ids)
    return [record_id for record_id in record_ids if record_id in inside]


def _hidden(search: RecallSearch, record_ids: Iterable[str]) -> set[str]:
    """Those of these records that are left out as archived. A path may reach one by an edge that has ended."""
    if not search.hides_archived or not (ids := set(record_ids)):
        return set()
    sql = f"SELECT wanted FROM unnest(CAST(:ids AS text[])) AS wanted WHERE {search.is_hidden('wanted')}"
    return {row.wanted for row in search.fetch(sql, ids=list(ids))}


def _filtered(search: RecallSearch, record_ids: Collection[str]) -> set[str]:
    """Those of these records that pass the request's filters."""
    if not record_ids:
        return set()
    sql = f"""SELECT id FROM records r WHERE r.scope_id = :scope AND r.id = ANY(CAST(:ids AS text[]))
        AND {search.record_filter("r")}"""
    return {row.id for row in search.fetch(sql, ids=list(record_ids))}
