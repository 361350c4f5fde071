"""Results as Markdown for a prompt. Users' text appears only inside quotes, on the line that cites it."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import datetime
from functools import partial
from itertools import accumulate
from typing import Any, NamedTuple

from kith.domain.roles import is_machine
from kith.index.passages import estimate_tokens
from kith.recall.texts import StoredText
from kith.schemas.memories import Memory
from kith.schemas.records import Conflict, Edge, Record, RecordSummary

# Writes one line, given the most characters that each quoted text in it may take.
Renderer = Callable[[int], str]

_NOTHING = "Nothing is known that bears on this question."
_CUT = "- … and {} more"
_CUT_TOKENS = 7
# A list ends once this many of its lines did not fit.
_MISSES = 5
_WHOLE = 2000
_SHORTER = (400, 160, 60)
_MAX_NAME = 120
_MAX_CONFLICTS = 5
_PLAIN = re.compile(r"[A-Za-z0-9][A-Za-z0-9_#.:@-]{0,199}")
# What could close a quote, or open a citation, a tag or code.
_MARKUP = re.compile(r'[\\"\[\]<`]')
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


class Results(NamedTuple):
    """Best first, and each with its relevance."""

    profile: Sequence[StoredText]
    records: Sequence[tuple[Record, float]]
    memories: Sequence[tuple[StoredText, float]]
    documents: Sequence[tuple[StoredText, float]]
    edges: Sequence[tuple[Edge, float]]


class _Line(NamedTuple):
    relevance: float
    render: Renderer


def write(results: Results, known: Mapping[str, Record], max_tokens: int, *, found: bool) -> str:
    """`known` has the records that the memories were saved on, and those on the paths."""

    def of_memory(memory: StoredText, relevance: float) -> _Line:
        return _Line(relevance, partial(_memory, memory, known.get(memory.record_id or "")))

    records = [_Line(relevance, partial(_record, record)) for record, relevance in results.records]
    pinned = [of_memory(memory, 1) for memory in results.profile] + ([] if found else records)
    profile = _pack({"## Profile": pinned}, max_tokens // 4)
    budget = max_tokens - sum(map(_cost, profile.splitlines()))
    if not found:
        return "\n\n".join(filter(None, [profile, _NOTHING * (_cost(_NOTHING) <= budget)]))
    memories: dict[tuple[object, ...], _Line] = {}
    for memory, relevance in results.memories:
        if f"[{memory.memory_id}]" not in profile:
            memories.setdefault((memory.text, memory.record_id, memory.speaker), of_memory(memory, relevance))
    edges: dict[str, _Line] = {}
    for edge, relevance in results.edges:
        edges.setdefault(edge.edge_id, _Line(relevance, partial(_edge, edge, known)))
    sections = {
        "## Memories": list(memories.values()),
        "## Records": records,
        "## Documents": [_Line(relevance, partial(_document, text)) for text, relevance in results.documents],
        "## Relationships": list(edges.values()),
    }
    return "\n\n".join(filter(None, [profile, _pack(sections, budget)]))


def section(title: str, items: Sequence[Record | Memory | Edge], known: Mapping[str, Record]) -> str:
    """One list, whole and in the order given. Without items, it is empty."""

    def line(item: Record | Memory | Edge) -> str:
        if isinstance(item, Memory):
            return _memory(item, known.get(item.record_id or ""), _WHOLE)
        return _edge(item, known, _WHOLE) if isinstance(item, Edge) else _record(item, _WHOLE)

    return "\n".join([f"## {title}", *map(line, items)]) if items else ""


def literal(value: Any) -> str:
    """A stored value, as a line may show it."""
    return _value(value, _MAX_NAME)


def term(name: str) -> str:
    """A stored name, such as that of a property, as a line may show it."""
    return _word(name)


def _pack(sections: Mapping[str, Sequence[_Line]], budget: int) -> str:
    """The most relevant lines get in first, and the list with the best one leads. Each list keeps its own order."""
    turns = [
        (-worth, place, title)
        for title, lines in sections.items()
        for place, worth in enumerate(accumulate((line.relevance for line in lines), min))
    ]
    kept: dict[str, list[str]] = {}
    misses = dict.fromkeys(sections, 0)
    for _, place, title in sorted(turns, key=lambda turn: turn[:2]):
        if misses[title] == _MISSES:
            continue
        # A list's first line pays for its heading, and for the line that may have to say that it was cut.
        extra = 0 if title in kept else _cost(f"{title}\n") + _CUT_TOKENS * (len(sections[title]) > 1)
        for size in (_WHOLE,) if place else (_WHOLE, *_SHORTER):
            line = sections[title][place].render(size)
            if (cost := extra + _cost(line)) <= budget:
                kept.setdefault(title, []).append(line)
                budget -= cost
                break
        else:
            misses[title] += 1
    for title, lines in kept.items():
        if left := len(sections[title]) - len(lines):
            lines.append(_CUT.format(left))
    return "\n\n".join("\n".join([title, *lines]) for title, lines in kept.items())


def _cost(line: str) -> int:
    """The reader's tokenizer is unknown, so this is the higher of two estimates, plus the line's end."""
    return max(estimate_tokens(line), len(line) // 4 + 1) + 1


def _quote(text: str, size: int = _MAX_NAME) -> str:
    flat = text[:size]
    flat = " ".join((flat if flat.isprintable() else _CONTROL.sub(" ", flat)).split())
    return f'"{_MARKUP.sub(_escaped, flat)}{"…" if len(text) > size else ""}"'


def _escaped(markup: re.Match[str]) -> str:
    return f"\\{markup[0]}"


def _word(text: str) -> str:
    return text if _PLAIN.fullmatch(text) else _quote(text, 200)


def _value(value: Any, size: int) -> str:
    if isinstance(value, bool | int | float):
        return str(value).lower()
    return _quote(", ".join(map(str, value)) if isinstance(value, list) else str(value), size)


def _day(time: datetime) -> str:
    return time.date().isoformat()


def _who(record: RecordSummary) -> str:
    if record.name:
        return _quote(record.name)
    if isinstance(record, Record) and record.identities:
        return _quote(record.identities[0].value)
    return f"[{_word(record.record_id)}]"


def _memory(memory: Memory | StoredText, owner: Record | None, size: int) -> str:
    notes = [_day(memory.timestamp)]
    if owner and (memory.speaker is None or owner.name != memory.speaker):
        notes.append(f"on {_who(owner)}")
    if memory.speaker:
        notes.append(f"said by {_quote(memory.speaker)}")
    if memory.role and (is_machine(memory.role) or not memory.speaker):
        notes.append(f"role {_quote(memory.role)}")
    if memory.superseded:
        notes.append("superseded")
    return f"- {', '.join(notes)}: {_quote(memory.text, size)} [{memory.memory_id}]"


def _document(document: StoredText, size: int) -> str:
    place = _quote(document.name) + (f" under {_quote(document.heading)}" if document.heading else "")
    return f"- {_day(document.timestamp)}, {place}: {_quote(document.text, size)} [{document.document_id}]"


def _record(record: Record, size: int) -> str:
    parts = []
    for part in _details(record, min(size, _SHORTER[0])):
        size -= len(part)
        parts.append(part if size >= 0 else "…")
        if size < 0:
            break
    head = f"{_quote(record.name)} " if record.name else ""
    details = f": {'; '.join(parts)}" if parts else ""
    return (
        f"- {head}({_word(record.type)}){details}{_conflicts(record.conflicts)} [{_word(record.record_id)}]"
    )


def _details(record: Record, size: int) -> Iterator[str]:
    if record.is_archived:
        yield "archived"
    for identity in record.identities:
        if identity.kind not in ("name", "recordId"):
            former = "" if identity.current else "former "
            yield f"{former}{_word(identity.name or identity.kind)} {_quote(identity.value)}"
    for name, value in record.properties.items():
        yield f"{_word(name)} {_value(value, size)}"
    for alias in record.aliases:
        yield f"also called {_quote(alias)}"


def _edge(edge: Edge, known: Mapping[str, Record], size: int) -> str:
    start, end = (_who(known.get(side.record_id, side)) for side in (edge.from_, edge.to))
    label = f" ({_quote(edge.label, size)})" if edge.label else ""
    since = f", from {_day(edge.valid_from)}" if edge.valid_from else ""
    until = f", until {_day(edge.valid_to)}" if edge.valid_to else ""
    claim = f"{start} {edge.relation_type}{label} {end}"
    return f"- {claim}{since}{until}{_conflicts(edge.conflicts)} [{edge.edge_id}]"


def _conflicts(conflicts: Sequence[Conflict]) -> str:
    notes = []
    for conflict in sorted(conflicts, key=lambda conflict: conflict.timestamp)[-_MAX_CONFLICTS:]:
        claim = [_word(conflict.property)] if conflict.property else []
        if conflict.to:
            claim.append(_who(conflict.to))
        elif conflict.value is not None:
            claim.append(_value(conflict.value, _MAX_NAME))
        if conflict.stance == "ended":
            claim.append("has ended")
        origin = conflict.save_id or conflict.document_id
        notes.append(f" (conflict: text of {_day(conflict.timestamp)} says {' '.join(claim)} [{origin}])")
    return "".join(notes)
