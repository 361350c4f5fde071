"""Results as Markdown for a prompt. Users' text appears only inside quotes, on the line that cites it."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import datetime
from functools import partial
from itertools import zip_longest
from typing import Any

from kith.index.passages import estimate_tokens
from kith.schemas.recall import FoundDocument, FoundMemory, FoundPath, FoundRecord
from kith.schemas.records import Conflict, Edge, Record, RecordSummary

# Writes one line, given the most characters that each quoted text in it may take.
Renderer = Callable[[int], str]

_WHOLE = 2000
_SHORTER = (400, 160, 60)
_MAX_NAME = 120
_MAX_CONFLICTS = 5
_PLAIN = re.compile(r"[A-Za-z0-9][A-Za-z0-9_#.:@-]{0,199}")
# What could close a quote, or open a citation, a tag or code.
_MARKUP = re.compile(r'[\\"\[\]<`]')
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def write(
    records: Sequence[FoundRecord],
    memories: Sequence[FoundMemory],
    documents: Sequence[FoundDocument],
    paths: Sequence[FoundPath],
    known: Mapping[str, Record],
    max_tokens: int,
) -> str:
    """`known` has the records that the memories were saved on, and those on the paths."""
    edges = {edge.edge_id: edge for path in paths for edge in path.path}
    distinct: dict[tuple[object, ...], FoundMemory] = {}
    for memory in memories:
        distinct.setdefault((memory.text, memory.record_id, memory.speaker, _day(memory.timestamp)), memory)
    sections: dict[str, list[Renderer]] = {
        "## Memories": [
            partial(_memory, memory, known.get(memory.record_id or "")) for memory in distinct.values()
        ],
        "## Records": [partial(_record, record) for record in records],
        "## Documents": [partial(_document, document) for document in documents],
        "## Relationships": [partial(_edge, edge, known) for edge in edges.values()],
    }
    return _pack(sections, max_tokens)


def _pack(sections: dict[str, list[Renderer]], budget: int) -> str:
    """Sources take turns, so each gets its best results in. Only the first of each is shortened to fit."""
    lines: dict[str, list[str]] = {title: [] for title in sections}
    for rank, renderers in enumerate(zip_longest(*sections.values())):
        for title, render in zip(sections, renderers, strict=True):
            if render is None:
                continue
            heading = 0 if lines[title] else _cost(f"{title}\n")
            for size in (_WHOLE,) if rank else (_WHOLE, *_SHORTER):
                line = render(size)
                if (cost := heading + _cost(line)) <= budget:
                    lines[title].append(line)
                    budget -= cost
                    break
    return "\n\n".join("\n".join([title, *found]) for title, found in lines.items() if found)


def _cost(line: str) -> int:
    """The reader's tokenizer is unknown, so this is the higher of two estimates, plus the line's end."""
    return max(estimate_tokens(line), len(line) // 4 + 1) + 1


def _quote(text: str, size: int = _MAX_NAME) -> str:
    flat = " ".join(_CONTROL.sub(" ", text[:size]).split()) + ("…" if len(text) > size else "")
    return '"' + _MARKUP.sub(r"\\\g<0>", flat) + '"'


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


def _memory(memory: FoundMemory, owner: Record | None, size: int) -> str:
    notes = [_day(memory.timestamp)]
    if owner:
        notes.append(f"on {_who(owner)}")
    if memory.speaker:
        notes.append(f"said by {_quote(memory.speaker)}")
    if memory.role:
        notes.append(f"role {_quote(memory.role)}")
    if memory.superseded:
        notes.append("superseded")
    return f"- {', '.join(notes)}: {_quote(memory.text, size)} [{memory.memory_id}]"


def _document(document: FoundDocument, size: int) -> str:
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
    for identity in record.identities:
        if identity.kind not in ("name", "recordId"):
            former = "" if identity.current else "former "
            yield f"{former}{_word(identity.name or identity.kind)} {_quote(identity.value)}"
    for name, value in record.properties.items():
        yield f"{_word(name)} {_value(value, size)}"
    if record.description:
        yield f"described as {_quote(record.description, size)}"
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
