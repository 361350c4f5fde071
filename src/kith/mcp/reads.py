"""The tools that recall, look up and follow. All answer in the cited Markdown of recall's `context`."""

import orjson

from kith.domain.registry import COMPANY
from kith.errors import NotFound
from kith.graph.paths import between, traverse
from kith.mcp import arguments
from kith.mcp.markdown import Sections, markdown, next_page, paragraphs
from kith.recall import answer, briefs, context
from kith.records import edges, loose_refs, memories, records, vocabulary
from kith.records.moment import Moment
from kith.records.reader import read_scope
from kith.runtime import Caller, Runtime
from kith.schemas.graph import Between, Step, Traverse
from kith.schemas.memories import MemoriesQuery
from kith.schemas.recall import Recall
from kith.schemas.records import EdgesQuery, Record

_SHOWN_EDGES = 25
_SHOWN_MEMORIES = 10
_OLDER = "It has older memories: use recall with about."


def recall(rt: Runtime, caller: Caller, given: arguments.RecallArguments) -> str:
    about = _find(rt, caller, given.about, Moment(given.as_of)) if given.about else None
    request = Recall(
        **given.model_dump(exclude={"about"}),
        about=about.record_id if about else None,
        alias_expansion=about is not None and about.type == COMPANY,
    )
    reply = answer.recall(rt, caller, request)
    nothing = "What was found does not fit. Raise max_tokens." if reply.found else "Nothing found."
    warnings = [f"Warning: {orjson.dumps(warning).decode()}" for warning in reply.warnings]
    return paragraphs(reply.context or nothing, *warnings)


def look_up(rt: Runtime, caller: Caller, given: arguments.LookUp) -> str:
    moment = Moment(given.as_of)
    record = _find(rt, caller, given.record, moment)
    with read_scope(rt, caller, moment) as reader:
        pins = memories.pinned_ids(reader, record.record_id, _SHOWN_MEMORIES)
        pinned = memories.load(reader.conn, reader.scope_id, pins, moment)
        brief = briefs.of_company(reader, record) if record.type == COMPANY else None
    related = edges.page(
        rt, caller, EdgesQuery(record=record.record_id, as_of=given.as_of, limit=_SHOWN_EDGES)
    )
    if brief:
        notes, has_older = brief.notes, brief.has_older_notes
    else:
        query = MemoriesQuery(as_of=given.as_of, limit=_SHOWN_MEMORIES)
        page = memories.page(rt, caller, record.record_id, query)
        notes, has_older = page.items, page.next_cursor is not None
    shown = {memory.memory_id for memory in pinned}
    rest: Sections = {
        "Memories": [memory for memory in notes if memory.memory_id not in shown],
        "Relationships": related.items,
    }
    return paragraphs(
        markdown(rt, caller, moment, {"Records": [record], "Pinned": pinned}),
        _account(rt, caller, moment, brief) if brief else "",
        markdown(rt, caller, moment, rest),
        "It has more relationships: use follow." if related.next_cursor else "",
        _OLDER if has_older else "",
    )


def follow(rt: Runtime, caller: Caller, given: arguments.Follow) -> str:
    with read_scope(rt, caller) as reader:
        vocabulary.check_relations(reader, [given.relation] if given.relation else [])
    moment = Moment(given.as_of)
    start = _find(rt, caller, given.start, moment)
    paging = given.model_dump(include={"as_of", "limit", "cursor"})
    sections: Sections
    if given.to:
        end = _find(rt, caller, given.to, moment)
        if end.record_id == start.record_id:
            return "Both are the same record."
        page = between(rt, caller, Between(from_=start.record_id, to=end.record_id, **paging))
        sections = {f"Path {place}": path.path for place, path in enumerate(page.items, 1)}
        nothing = "No relationships connect them."
    else:
        direction = given.direction or ("out" if given.relation else "both")
        step = Step(relation_type=given.relation, direction=direction, repeat=given.repeat)
        page = traverse(rt, caller, Traverse(from_=start.record_id, steps=[step], **paging))
        # Each path's earlier edges end the paths of nearer records, on this page or one before.
        sections = {
            "Records": [path.record for path in page.items],
            "Relationships": [path.path[-1] for path in page.items],
        }
        nothing = "Nothing found." + ' Direction "both" also looks the other way.' * (direction != "both")
    return paragraphs(markdown(rt, caller, moment, sections) or nothing, next_page(page.next_cursor))


def _find(rt: Runtime, caller: Caller, ref: str, moment: Moment) -> Record:
    with read_scope(rt, caller, moment) as reader:
        try:
            record_id = loose_refs.find(reader, ref)
        except NotFound as error:
            hint = "To search all records, use recall with only a query."
            raise NotFound(error.code, f"{error.detail} {hint}", **error.extra) from None
        return records.load(reader.conn, reader.scope_id, [record_id], moment)[record_id]


def _account(rt: Runtime, caller: Caller, moment: Moment, brief: briefs.Brief) -> str:
    lists = {
        f"People ({brief.people_count})": brief.people,
        f"Open deals ({brief.open_count})": brief.open_deals,
    }
    is_cut = brief.people_count > len(brief.people) or brief.open_count > len(brief.open_deals)
    dates = [
        f"- {date.day}: {context.term(date.property)} of {context.literal(date.record.name or date.record.type)}"
        f" [{context.term(date.record.record_id)}]"
        for date in brief.dates
    ]
    plans = markdown(rt, caller, moment, {"Due": brief.plans}).splitlines()[1:]
    return paragraphs(
        markdown(rt, caller, moment, lists),
        f"Closed deals, not shown: {brief.closed_count}." if brief.closed_count else "",
        "For all its people or deals, use search with related_to." if is_cut else "",
        "\n".join(["## Due", *dates, *plans]) if dates or plans else "",
    )
