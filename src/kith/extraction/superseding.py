"""The memories that a record already has, which a new text may contradict."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from kith.db.engine import snapshot
from kith.db.sql import Row, fetch
from kith.extraction.patterns import revisions
from kith.extraction.texts import SourceText
from kith.index.spaces import IN_SPACE
from kith.index.vectors import literal
from kith.runtime import Runtime

# How many a model is shown: more for a longer text, which speaks of more things.
_SHOWN = (12, 40)
_CHARACTERS_FOR_EACH = 300
# Of a record's newest saves, how many are looked through, with a model and without.
_SAVES = 5_000
_NOTES = 200

_OF_RECORD = """(
    SELECT id, observed_at, speaker FROM sources s
    WHERE scope_id = :scope AND kind = 'save' AND withdrawn_at IS NULL AND 'extract' = ANY(switches)
        AND record_id = (SELECT coalesce(canonical_id, id) FROM records WHERE scope_id = :scope AND id = {record})
    ORDER BY observed_at DESC LIMIT {limit})"""

# Facts, and short passages that have none. One with no vector yet is the newest of all.
_NEAREST = f"""
    SELECT m.id, m.text FROM {_OF_RECORD.format(record=":record", limit=_SAVES)} s, LATERAL (
        SELECT id, text FROM memories m WHERE scope_id = :scope AND source_id = s.id AND (kind = 'fact' OR (
            length(text) <= {revisions.LONGEST} AND s.id < :source AND NOT EXISTS (
                SELECT FROM memories WHERE scope_id = :scope AND source_id = s.id AND kind = 'fact' OFFSET 0)))
        OFFSET 0) m
    WHERE s.id <> :source
    ORDER BY (
        SELECT vector <#> (SELECT CAST(:vector AS halfvec)) FROM (
            SELECT * FROM memory_vectors WHERE scope_id = :scope AND memory_id = m.id LIMIT 1) v WHERE {IN_SPACE}
    ) NULLS FIRST, m.id DESC LIMIT :limit
"""

_SHORT = f"""
    SELECT asked AS record_id, m.id, m.text, s.observed_at, s.speaker FROM unnest(CAST(:records AS text[])) AS asked,
    LATERAL {_OF_RECORD.format(record="asked", limit=_NOTES)} s, LATERAL (
        SELECT id, text FROM memories WHERE scope_id = :scope AND source_id = s.id AND kind = 'passage'
            AND span_start < {revisions.LONGEST} AND length(text) <= {revisions.LONGEST} OFFSET 0) m
"""


def with_known(rt: Runtime, scope_id: int, text: SourceText) -> SourceText:
    """Adds to a model's reading the subject's memories that are nearest to the text, retired ones too."""
    reading = text.reading
    if not (reading.subject and reading.extract):
        return text
    (vector,) = rt.embedder.embed([reading.text[:2000]])
    with snapshot(rt.engine) as conn:
        rows = fetch(
            conn,
            _NEAREST,
            scope=scope_id,
            record=text.about[0],
            source=text.source_id,
            vector=literal(vector),
            embedder=rt.embedder.name,
            dimensions=len(vector),
            limit=min(_SHOWN[0] + len(reading.text) // _CHARACTERS_FOR_EACH, _SHOWN[1]),
        )
    # In a fixed order, so that a retry asks what was asked before and gets the kept answer.
    rows = sorted(rows)
    return replace(
        text,
        reading=replace(reading, known=tuple(row.text for row in rows)),
        known_ids=[row.id for row in rows],
    )


def revised(rt: Runtime, scope_id: int, texts: Sequence[SourceText]) -> Iterator[tuple[int, int]]:
    """With no model: the pairs of memories in which one of these texts revises a note, or is revised by one."""
    # Only a dated text can arrive after the note that revises it.
    notes = [
        (text, name, note)
        for text in texts
        if (reading := text.reading).subject
        and reading.extract
        and (text.dated or revisions.may_revise(reading.text))
        and (note := revisions.note(reading.text, name := reading.subject.name or ""))
    ]
    if not notes:
        return
    with snapshot(rt.engine) as conn:
        rows = fetch(conn, _SHORT, scope=scope_id, records=list({text.about[0] for text, _, _ in notes}))
    by_record: dict[str, list[tuple[Row, revisions.Note]]] = {}
    names = {text.about[0]: name for text, name, _ in notes}
    for row in rows:
        if other := revisions.note(row.text, names[row.record_id]):
            by_record.setdefault(row.record_id, []).append((row, other))
    for text, _, note in notes:
        memory_id = text.passages[0][2]
        for row, other in by_record.get(text.about[0], ()):
            newer = (text.reading.observed_at, memory_id) > (row.observed_at, row.id)
            if row.speaker == text.reading.speaker and revisions.revises(
                *((note, other) if newer else (other, note))
            ):
                yield memory_id, row.id
