"""Answers a question with ranked records, memories, documents and paths, and a context for a prompt."""

from datetime import UTC, datetime
from typing import NamedTuple

from kith.db.together import together
from kith.graph import paths
from kith.index import spaces
from kith.recall import context, focus, profile, question, ranking, texts
from kith.recall.arms import entity
from kith.recall.ranking import Rankings
from kith.recall.search import RecallSearch, Timings
from kith.recall.texts import StoredText, Texts
from kith.records import edges, records
from kith.records.reader import read_scope
from kith.runtime import Caller, Runtime
from kith.schemas.memories import Memory
from kith.schemas.recall import FoundDocument, FoundMemory, FoundPath, FoundRecord, Recall, RecallReply
from kith.schemas.records import Edge, Record

_NOTHING_TO_WIDEN = "aliasExpansion has nothing to widen without about."


class _Loaded(NamedTuple):
    """What the reply shows of the ranked results."""

    profile: list[StoredText]
    texts: Texts
    records: dict[str, Record]
    edges: dict[int, Edge]


def recall(rt: Runtime, caller: Caller, request: Recall) -> RecallReply:
    timings = Timings()
    topic = text = (request.query or "").strip()
    if "entity" in request.arms and request.about is None:
        with timings.of("entity"):
            topic = question.without_speakers(rt.engine, caller.scope_id, text)
    with timings.of("embed"):
        asked = question.read(
            text, topic, rt, caller.scope_id, request.as_of or request.known_at or datetime.now(UTC)
        )

    with read_scope(rt, caller, request) as reader:
        within = None
        if request.about is not None:
            with timings.of("about"):
                within = focus.find(reader, request.about, widen=request.alias_expansion)
        # With `about` alone there is one record, and nothing to tell apart.
        by_name = "entity" in request.arms and (within is None or len(within.record_ids) > 1)
        contents, named = together(
            lambda: spaces.index_contents(reader.conn, reader.scope_id),
            timings.timed("entity", entity.named, reader, text if by_name else ""),
        )
        search = RecallSearch(
            reader=reader, request=request, question=asked, focus=within, contents=contents, timings=timings
        )
        ranked = ranking.rank(search, named)
        with timings.of("load"):
            loaded = _load(search, ranked)
    return _reply(search, ranked, loaded)


def _load(search: RecallSearch, ranked: Rankings) -> _Loaded:
    conn, scope_id, moment = search.reader.conn, search.reader.scope_id, search.moment
    trails = [hit.key for hit in ranked.paths]
    # Paths beyond the limit appear only in the context, which shows no evidence.
    listed = paths.edge_rows(trails[: search.request.limit])
    unlisted = paths.edge_rows(trails) - listed
    pinned, chosen, (known, with_evidence, without) = together(
        lambda: profile.load(search),
        lambda: texts.choose(search, ranked.memories, ranked.sections),
        lambda: together(
            lambda: records.load(conn, scope_id, ranked.record_ids, moment),
            lambda: edges.load(conn, scope_id, listed, moment),
            lambda: edges.load(conn, scope_id, unlisted, moment, with_evidence=False),
        ),
    )
    shown = [*pinned, *(memory for memory, _ in chosen.memories)]
    owners = {memory.record_id for memory in shown if memory.record_id}
    known |= records.load(conn, scope_id, owners - known.keys(), moment)
    return _Loaded(
        profile=pinned,
        texts=chosen,
        records=search.focus.hide_outsiders(known) if search.focus else known,
        edges=with_evidence | without,
    )


def _reply(search: RecallSearch, ranked: Rankings, loaded: _Loaded) -> RecallReply:
    limit, explain, chosen = search.request.limit, search.request.explain, loaded.texts
    # The record in `about` is shown even if it does not bear on the question.
    found = bool(
        chosen.memories or chosen.documents or ranked.paths or any(map(search.admits, ranked.records))
    )
    with search.timings.of("context"):
        markdown = _context(ranked, loaded, search.request.max_tokens, found=found)
    return RecallReply(
        found=found,
        profile=[Memory(**memory._asdict()) for memory in loaded.profile],
        records=[
            FoundRecord(**vars(loaded.records[hit.key]), **hit.reported(explain))
            for hit in ranked.records[:limit]
        ],
        memories=[
            FoundMemory(**text._asdict(), **hit.reported(explain)) for text, hit in chosen.memories[:limit]
        ],
        documents=[
            FoundDocument(**text._asdict(), **hit.reported(explain)) for text, hit in chosen.documents[:limit]
        ],
        graph=[
            FoundPath(
                **vars(paths.as_path(hit.key, loaded.records, loaded.edges)),
                **hit.reported(explain),
                is_answer=hit.key.record_id in ranked.answers,
            )
            for hit in ranked.paths[:limit]
        ],
        context=markdown,
        warnings=_warnings(search),
        timings=search.timings.milliseconds() if explain else None,
    )


def _context(ranked: Rankings, loaded: _Loaded, max_tokens: int, *, found: bool) -> str:
    results = context.Results(
        profile=loaded.profile,
        records=[(loaded.records[hit.key], hit.relevance) for hit in ranked.records],
        memories=[(text, hit.relevance) for text, hit in loaded.texts.in_own_words],
        documents=[(text, hit.relevance) for text, hit in loaded.texts.documents],
        edges=[(loaded.edges[row], hit.relevance) for hit in ranked.paths for row in hit.key.edge_rows()],
    )
    return context.write(results, loaded.records, max_tokens, found=found)


def _warnings(search: RecallSearch) -> list[str]:
    embedding = search.question.embedding
    warnings = list(embedding.warnings)
    if embedding.vector:
        warnings += spaces.warnings(search.contents.spaces, search.reader.rt.embedder)
    if search.focus:
        warnings += search.focus.warnings
    elif search.request.alias_expansion:
        warnings.append(_NOTHING_TO_WIDEN)
    return warnings
