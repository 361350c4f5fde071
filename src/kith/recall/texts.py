"""From ranked memory ids to the memories and document passages of a reply."""

from dataclasses import dataclass

from kith.browse.moment import Moment
from kith.db.sql import Row
from kith.domain.fusion import Fused
from kith.recall.search import Search
from kith.schemas.recall import FoundDocument, FoundMemory

_SUPERSEDED_SHARE = 0.5


@dataclass(slots=True)
class Text:
    row: Row
    score: float
    ranks: dict[str, int] | None


def superseded(moment: Moment) -> str:
    """Whether memory `m` has claims, itself or through its facts, and none holds or lies ahead."""
    at = ":as_of" if moment.as_of or moment.known_at else "statement_timestamp()"
    known = "AND a.recorded_at <= :known_at" if moment.known_at else ""

    def lives(table: str, slot: str) -> str:
        return f"""EXISTS (SELECT FROM {table} f WHERE f.scope_id = :scope AND {slot} AND {moment.known("f")}
            AND (f.valid_to IS NULL OR f.valid_to > {at})
            AND (a.id = ANY(f.evidence_ids) OR a.id = ANY(f.conflict_ids)) OFFSET 0)"""

    return f"""coalesce((SELECT NOT bool_or(CASE WHEN a.is_edge
            THEN {lives("edges", "f.from_id = a.subject_id AND f.relation_type = a.predicate")}
                OR {lives("edges", "f.to_id = a.subject_id AND f.relation_type = a.predicate")}
            ELSE {lives("property_values", "f.record_id = a.subject_id AND f.name = a.predicate")} END)
        FROM assertions a WHERE a.scope_id = :scope AND a.source_id = m.source_id AND a.stance = 'holds'
        {known} AND a.memory_id = ANY(m.id || ARRAY(SELECT fact.id FROM memories fact
            WHERE fact.scope_id = :scope AND fact.source_id = m.source_id
            AND fact.passage_id = m.id))), false)"""


def choose(
    search: Search, memories: list[Fused[int]], sections: list[Fused[int]]
) -> tuple[list[FoundMemory], list[FoundDocument]]:
    limit = search.request.limit
    memories, sections = memories[: search.depth], sections[:limit]
    rows = _load(search, [result.key for result in memories + sections])
    explain = search.request.explain
    passages, ranked = (
        [Text(rows[result.key], result.score, result.ranks if explain else None) for result in results]
        for results in (sections, memories)
    )
    if not search.question.about_the_past:
        ranked = _current_first(ranked)
    distinct = _without_overlap(ranked, {text.row.id for text in passages})
    return [_memory(text) for text in distinct[:limit]], [_document(text) for text in passages]


def _load(search: Search, ids: list[int]) -> dict[int, Row]:
    if not ids:
        return {}
    rows = search.fetch(
        f"""SELECT m.id, m.public_id, m.kind, m.passage_id, m.heading, m.text, s.*,
            m.kind <> 'section' AND {superseded(search.moment)} AS superseded
        FROM memories m, LATERAL (
            SELECT public_id AS origin_id, kind AS origin, record_id, external_id, name, type, speaker, role,
                conversation_id, tags, observed_at
            FROM sources WHERE scope_id = :scope AND id = m.source_id LIMIT 1) AS s
        WHERE m.scope_id = :scope AND m.id = ANY(CAST(:ids AS bigint[]))""",
        ids=ids,
    )
    return {row.id: row for row in rows}


def _current_first(texts: list[Text]) -> list[Text]:
    """However well it matches, a superseded memory comes after the best current one of its record."""
    best = {text.row.record_id: text.score for text in reversed(texts) if not text.row.superseded}
    for text in texts:
        if text.row.superseded:
            text.score = min(text.score * _SUPERSEDED_SHARE, best.get(text.row.record_id, text.score))
    return sorted(texts, key=lambda text: (-text.score, text.row.superseded))


def _without_overlap(texts: list[Text], shown: set[int]) -> list[Text]:
    """Of a fact and the passage that it came from, keeps the better."""
    kept = []
    drawn_from = set()
    for text in texts:
        if text.row.passage_id not in shown and text.row.id not in drawn_from:
            kept.append(text)
            shown.add(text.row.id)
            drawn_from.add(text.row.passage_id)
    return kept


def _memory(text: Text) -> FoundMemory:
    row = text.row
    from_document = row.origin == "document"
    return FoundMemory(
        memory_id=row.public_id,
        kind=row.kind,
        text=row.text,
        record_id=row.record_id,
        save_id=None if from_document else row.origin_id,
        document_id=row.origin_id if from_document else None,
        external_id=row.external_id,
        speaker=row.speaker,
        role=row.role,
        conversation_id=row.conversation_id,
        tags=row.tags,
        timestamp=row.observed_at,
        superseded=row.superseded,
        score=text.score,
        ranks=text.ranks,
    )


def _document(text: Text) -> FoundDocument:
    row = text.row
    return FoundDocument(
        document_id=row.origin_id,
        name=row.name,
        type=row.type,
        heading=row.heading,
        text=row.text,
        tags=row.tags,
        timestamp=row.observed_at,
        score=text.score,
        ranks=text.ranks,
    )
