"""From ranked memory ids to the memories and document passages of a reply."""

from dataclasses import dataclass

from kith.db.sql import Row
from kith.domain.language.terms import analyse
from kith.recall.fusion import Fused
from kith.recall.search import Search
from kith.records.memories import SOURCE_COLUMNS, fields, superseded
from kith.schemas.recall import FoundDocument, FoundMemory

_SUPERSEDED_SHARE = 0.5


@dataclass(slots=True)
class Text:
    row: Row
    score: float
    ranks: dict[str, int] | None


def choose(
    search: Search, memories: list[Fused[int]], sections: list[Fused[int]]
) -> tuple[list[FoundMemory], list[FoundDocument]]:
    limit = search.request.limit
    memories, sections = memories[: search.depth], sections[:limit]
    rows = _load(search, [result.key for result in memories[:limit] + sections])
    # Those further down matter only where one of the first may lose its place.
    if any(row.superseded or row.passage_id or row.has_facts for row in rows.values()):
        rows |= _load(search, [result.key for result in memories[limit:]])
    else:
        memories = memories[:limit]
    explain = search.request.explain
    passages, ranked = (
        [Text(rows[result.key], result.score, result.ranks if explain else None) for result in results]
        for results in (sections, memories)
    )
    ranked = _facts_first(ranked, set(search.question.terms))
    if not search.question.about_the_past:
        ranked = _current_first(ranked)
    distinct = _without_overlap(ranked, {text.row.id for text in passages})
    return [_memory(text) for text in distinct[:limit]], [_document(text) for text in passages]


def _load(search: Search, ids: list[int]) -> dict[int, Row]:
    if not ids:
        return {}
    rows = search.fetch(
        f"""SELECT m.id, m.public_id, m.kind, m.passage_id, m.heading, m.text, s.*,
            m.kind <> 'section' AND {superseded(search.moment)} AS superseded,
            EXISTS (SELECT FROM memories fact WHERE fact.scope_id = :scope AND fact.source_id = m.source_id
                AND fact.passage_id = m.id OFFSET 0) AS has_facts
        FROM memories m, LATERAL (
            SELECT {SOURCE_COLUMNS}, name, type
            FROM sources WHERE scope_id = :scope AND id = m.source_id LIMIT 1) AS s
        WHERE m.scope_id = :scope AND m.id = ANY(CAST(:ids AS bigint[]))""",
        ids=ids,
    )
    return {row.id: row for row in rows}


def _facts_first(texts: list[Text], asked: set[str]) -> list[Text]:
    """A passage gives its place to its facts, unless it has words of the question that they lack."""
    facts: dict[int, list[Text]] = {}
    for text in texts:
        facts.setdefault(text.row.passage_id, []).append(text)
    kept = []
    for text in texts:
        if drawn := facts.get(text.row.id):
            told = analyse("\n".join(fact.row.text for fact in drawn)).counts
            if all(term in told for term in analyse(text.row.text).counts.keys() & asked):
                drawn[0].score = max(drawn[0].score, text.score)
                continue
        kept.append(text)
    return sorted(kept, key=lambda text: -text.score)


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
    return FoundMemory(**fields(text.row), score=text.score, ranks=text.ranks)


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
