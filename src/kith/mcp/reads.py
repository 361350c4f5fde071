"""The tools that read. All answer in the cited Markdown of recall's `context`."""

import sys
from collections.abc import Sequence

import orjson

from kith.db.engine import snapshot
from kith.errors import NotFound
from kith.graph.paths import traverse
from kith.mcp import arguments
from kith.mcp.arguments import USER, check_relations, expand_user_ref
from kith.recall import answer, context
from kith.records import edges, memories, records
from kith.records.moment import Moment
from kith.runtime import Caller, Runtime
from kith.schemas.graph import Step, Traverse
from kith.schemas.memories import MemoriesQuery, Memory
from kith.schemas.recall import FoundMemory, FoundPath, FoundRecord, Recall
from kith.schemas.records import Edge, EdgesQuery, Record

_SHOWN_EDGES = 25
_SHOWN_MEMORIES = 10


def recall(rt: Runtime, caller: Caller, given: arguments.RecallArguments) -> str:
    about = given.about and _find(rt, caller, given.about, Moment(given.as_of, None)).record_id
    reply = answer.recall(rt, caller, Recall(**given.model_dump(exclude={"about"}), about=about))
    nothing = "What was found does not fit. Raise max_tokens." if reply.found else "Nothing found."
    warnings = [f"Warning: {orjson.dumps(warning).decode()}" for warning in reply.warnings]
    return "\n\n".join([reply.context or nothing, *warnings])


def look_up(rt: Runtime, caller: Caller, given: arguments.LookUp) -> str:
    moment = Moment(given.as_of, None)
    record = _find(rt, caller, given.record, moment)
    related = edges.page(
        rt, caller, EdgesQuery(record=record.record_id, as_of=given.as_of, limit=_SHOWN_EDGES)
    )
    texts = memories.page(
        rt, caller, record.record_id, MemoriesQuery(as_of=given.as_of, limit=_SHOWN_MEMORIES)
    )
    parts = [_markdown(rt, caller, moment, [record], related.items, texts.items)]
    if related.next_cursor:
        parts.append("It has more relationships: use follow.")
    if texts.next_cursor:
        parts.append("It has older memories: use recall with about.")
    return "\n\n".join(parts)


def follow(rt: Runtime, caller: Caller, given: arguments.Follow) -> str:
    check_relations(rt, caller, [given.relation] if given.relation else [])
    moment = Moment(given.as_of, None)
    start = _find(rt, caller, given.start, moment)
    direction = given.direction or ("out" if given.relation else "both")
    step = Step(relation_type=given.relation, direction=direction, repeat=given.repeat)
    paging = given.model_dump(include={"as_of", "limit", "cursor"})
    page = traverse(rt, caller, Traverse(from_=start.record_id, steps=[step], **paging))
    if not page.items:
        hint = "" if direction == "both" else ' Direction "both" also looks the other way.'
        return f"Nothing found.{hint}"
    # Each path's earlier edges end the paths of nearer records, on this page or one before.
    last_edges = [path.path[-1] for path in page.items]
    text = _markdown(rt, caller, moment, [path.record for path in page.items], last_edges)
    more = f'\n\nThere are more: call again with cursor "{page.next_cursor}".'
    return text + more if page.next_cursor else text


def _find(rt: Runtime, caller: Caller, ref: str, moment: Moment) -> Record:
    ref = expand_user_ref(ref)
    try:
        return records.get(rt, caller, ref, moment)
    except NotFound as error:
        unknown = "Nothing is saved on the user yet." if ref == USER else error.detail
        raise NotFound(
            error.code, f"{unknown} To search all records, use recall with only a query."
        ) from None


def _markdown(
    rt: Runtime,
    caller: Caller,
    moment: Moment,
    shown: Sequence[Record],
    related: list[Edge],
    texts: Sequence[Memory] = (),
) -> str:
    named = {side.record_id for edge in related for side in (edge.from_, edge.to)}
    named |= {memory.record_id for memory in texts if memory.record_id}
    with snapshot(rt.engine) as conn:
        known = records.load(conn, caller.scope_id, named, moment)
    results = context.Results(
        records=[FoundRecord(**vars(record), score=0, relevance=1) for record in shown],
        memories=[FoundMemory(**vars(memory), score=0, relevance=1) for memory in texts],
        paths=[FoundPath(record=shown[0], hops=1, path=related, score=0, relevance=1)],
    )
    return context.write(
        results,
        known,
        # The page sizes bound the result, and a budget would drop lines without saying so.
        max_tokens=sys.maxsize,
    )
