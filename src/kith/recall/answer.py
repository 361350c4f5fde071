"""Answers a question with ranked records, memories, documents and paths, and a context for a prompt."""

from datetime import UTC, datetime

from kith.graph import paths
from kith.index import spaces
from kith.recall import context, focus, question, ranking, texts
from kith.recall.search import RecallSearch, Timings
from kith.records import records
from kith.records.reader import read_scope
from kith.runtime import Caller, Runtime
from kith.schemas.recall import FoundPath, FoundRecord, Recall, RecallReply

_NOTHING_TO_WIDEN = "aliasExpansion has nothing to widen without about."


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
        search = RecallSearch(reader=reader, request=request, question=asked, focus=within, timings=timings)
        ranked = ranking.rank(search)
        stale = spaces.warnings(search.contents.spaces, rt.embedder) if asked.embedding.vector else []
        with timings.of("load"):
            memories, documents = texts.choose(search, ranked.memories, ranked.sections)
            best = ranked.records[: request.limit]
            trails = [result.key for result in ranked.paths]
            ids = {result.key for result in best} | {id_ for trail in trails for id_ in trail.record_ids()}
            ids.update(memory.record_id for memory in memories if memory.record_id)
            loaded = records.load(reader.conn, reader.scope_id, ids, reader.moment)
            if within:
                loaded = within.hide_outsiders(loaded)
            walked = paths.load(reader, trails, loaded)

    found = [FoundRecord(**vars(loaded[result.key]), **result.reported(request.explain)) for result in best]
    graph = [
        FoundPath(**vars(path), **result.reported(request.explain))
        for path, result in zip(walked, ranked.paths, strict=True)
    ]
    with timings.of("context"):
        relevant = [record for record, result in zip(found, best, strict=True) if ranking.is_relevant(result)]
        markdown = context.write(relevant, memories, documents, graph, loaded, request.max_tokens)
    unused = [_NOTHING_TO_WIDEN] if request.alias_expansion else []
    return RecallReply(
        records=found,
        memories=memories,
        documents=documents,
        graph=graph,
        context=markdown,
        warnings=[*asked.embedding.warnings, *stale, *(within.warnings if within else unused)],
        timings=timings.milliseconds() if request.explain else None,
    )
