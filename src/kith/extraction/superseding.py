"""Finds the memories that a new text may supersede: for a model to judge, or by a narrow rule without one."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from kith.db.engine import snapshot
from kith.db.sql import Row, fetch
from kith.domain.language.terms import analyse
from kith.extraction.texts import SourceText
from kith.index.spaces import IN_SPACE
from kith.index.vectors import vector_literal
from kith.runtime import Runtime

# How many memories a model is shown. A longer text speaks of more things, so it gets more.
_MIN_SHOWN, _MAX_SHOWN = 12, 40
_CHARACTERS_PER_MEMORY = 300
# How many of a record's newest saves are searched.
_SAVES_WITH_MODEL = 5_000
_SAVES_WITHOUT_MODEL = 200
_MAX_NOTE_LENGTH = 160

_CHANGE = re.compile(r"\b(?:now|instead|these days|from now on)\b", re.IGNORECASE)
_STOP = re.compile(r"\b(?:no longer|any ?more)\b", re.IGNORECASE)
_NEGATION = re.compile(r"\b(?:no|not|never)\b|n['’]t\b", re.IGNORECASE)
# An addition, a doubt or a second sentence is beyond this rule.
_UNCLEAR = re.compile(
    r"\b(?:also|too|as well|another|both|and|or|but|if|might|may|maybe|could)\b|\?|[.!;\n]\s+\S",
    re.IGNORECASE,
)

_NEWEST_SAVES = """(
    SELECT id, observed_at, speaker FROM sources s
    WHERE scope_id = :scope AND kind = 'save' AND withdrawn_at IS NULL AND 'extract' = ANY(switches)
        AND record_id = (SELECT coalesce(canonical_id, id) FROM records WHERE scope_id = :scope AND id = {record})
    ORDER BY observed_at DESC LIMIT {limit})"""

# Facts, and short passages of saves without facts. A memory with no vector yet was just saved, so it comes first.
_NEAREST = f"""
    SELECT m.id, m.text FROM {_NEWEST_SAVES.format(record=":record", limit=_SAVES_WITH_MODEL)} s, LATERAL (
        SELECT id, text FROM memories m WHERE scope_id = :scope AND source_id = s.id AND (kind = 'fact' OR (
            length(text) <= {_MAX_NOTE_LENGTH} AND s.id < :source AND NOT EXISTS (
                SELECT FROM memories WHERE scope_id = :scope AND source_id = s.id AND kind = 'fact')))
        OFFSET 0) m
    WHERE s.id <> :source
    ORDER BY (
        SELECT vector <#> (SELECT CAST(:vector AS halfvec)) FROM (
            SELECT * FROM memory_vectors WHERE scope_id = :scope AND memory_id = m.id LIMIT 1) v WHERE {IN_SPACE}
    ) NULLS FIRST, m.id DESC LIMIT :limit
"""

_SHORT_NOTES = f"""
    SELECT asked AS record_id, m.id, m.text, s.observed_at, s.speaker FROM unnest(CAST(:records AS text[])) AS asked,
    LATERAL {_NEWEST_SAVES.format(record="asked", limit=_SAVES_WITHOUT_MODEL)} s, LATERAL (
        SELECT id, text FROM memories WHERE scope_id = :scope AND source_id = s.id AND kind = 'passage'
            AND span_start < {_MAX_NOTE_LENGTH} AND length(text) <= {_MAX_NOTE_LENGTH} OFFSET 0) m
"""


class Note(NamedTuple):
    terms: tuple[str, ...]
    changes: bool
    stops: bool
    denies: bool


def with_known_memories(rt: Runtime, scope_id: int, text: SourceText) -> SourceText:
    """Adds the subject's memories that are nearest to the text, retired ones too, for the model to compare."""
    request = text.request
    if not (request.subject and request.extract):
        return text
    (vector,) = rt.embedder.embed([request.text[:2000]])
    with snapshot(rt.engine) as conn:
        rows = fetch(
            conn,
            _NEAREST,
            scope=scope_id,
            record=text.about[0],
            source=text.source_id,
            vector=vector_literal(vector),
            embedder=rt.embedder.name,
            dimensions=len(vector),
            limit=min(_MIN_SHOWN + len(request.text) // _CHARACTERS_PER_MEMORY, _MAX_SHOWN),
        )
    # In a fixed order, so that a retry asks what was asked before and gets the stored answer.
    rows = sorted(rows)
    request = replace(request, known=tuple(row.text for row in rows))
    return replace(text, request=request, known_ids=[row.id for row in rows])


def find_revisions(rt: Runtime, scope_id: int, texts: Sequence[SourceText]) -> Iterator[tuple[int, int]]:
    """With no model: the pairs of memories in which one of these texts revises a note, or is revised by one."""
    # Only a dated text can arrive after the note that revises it.
    notes = [
        (text, name, note)
        for text in texts
        if (request := text.request).subject
        and request.extract
        and (text.dated or may_revise(request.text))
        and (note := read_note(request.text, name := request.subject.name or ""))
    ]
    if not notes:
        return
    names = {text.about[0]: name for text, name, _ in notes}
    with snapshot(rt.engine) as conn:
        rows = fetch(conn, _SHORT_NOTES, scope=scope_id, records=list(names))
    by_record: dict[str, list[tuple[Row, Note]]] = {}
    for row in rows:
        if other := read_note(row.text, names[row.record_id]):
            by_record.setdefault(row.record_id, []).append((row, other))
    for text, _, note in notes:
        memory_id = text.passages[0].memory_id
        for row, other in by_record.get(text.about[0], ()):
            newer = (text.request.observed_at, memory_id) > (row.observed_at, row.id)
            if row.speaker == text.request.speaker and revises(*((note, other) if newer else (other, note))):
                yield memory_id, row.id


def read_note(text: str, subject_name: str) -> Note | None:
    if len(text) > _MAX_NOTE_LENGTH or _UNCLEAR.search(text.strip()):
        return None
    own = analyse(subject_name).counts
    terms = tuple(term for term in analyse(_STOP.sub("", _CHANGE.sub("", text))).counts if term not in own)
    return Note(
        terms=terms,
        changes=bool(_CHANGE.search(text)),
        stops=bool(_STOP.search(text)),
        denies=bool(_NEGATION.search(text)),
    )


def may_revise(text: str) -> bool:
    return len(text) <= _MAX_NOTE_LENGTH and bool(_CHANGE.search(text) or _STOP.search(text))


def revises(newer: Note, older: Note) -> bool:
    """The same words with "no longer", or with "now" and one qualifier changed, as from monthly to yearly.

    Another subject or another object is not a revision: someone who now speaks German may still speak French.
    """
    if newer.stops:
        return not older.denies and len(newer.terms) > 1 and newer.terms == older.terms
    if not newer.changes or newer.denies != older.denies or len(newer.terms) != len(older.terms):
        return False
    differing = [place for place, term in enumerate(newer.terms) if term != older.terms[place]]
    return len(differing) == 1 and 0 < differing[0] < len(newer.terms) - 1
