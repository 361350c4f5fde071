"""Loads the ranked memories and document passages of a reply, and drops those that repeat each other."""

from dataclasses import dataclass
from typing import Any

from kith.db.sql import Row
from kith.domain.language.terms import analyse
from kith.recall.fusion import Fused
from kith.recall.search import Search
from kith.records.memories import columns, superseded
from kith.schemas.recall import FoundDocument, FoundMemory

# The share of its score that a superseded memory keeps.
_SUPERSEDED_SHARE = 0.5


@dataclass(slots=True)
class _Hit:
    row: Row
    score: float
    ranks: dict[str, int] | None

    def fields(self) -> dict[str, Any]:
        return {**self.row._asdict(), "score": self.score, "ranks": self.ranks}


def choose(
    search: Search, memories: list[Fused[int]], sections: list[Fused[int]]
) -> tuple[list[FoundMemory], list[FoundDocument]]:
    limit = search.request.limit
    memories, sections = memories[: search.depth], sections[:limit]
    rows = _load(search, [result.key for result in memories[:limit] + sections])
    # Lower ranks are loaded only if one of the first may be demoted or dropped.
    if any(row.superseded or row.passage_id or row.has_facts for row in rows.values()):
        rows |= _load(search, [result.key for result in memories[limit:]])
    else:
        memories = memories[:limit]
    explain = search.request.explain
    passages, ranked = (
        [_Hit(rows[result.key], result.score, result.ranks if explain else None) for result in results]
        for results in (sections, memories)
    )
    ranked = _facts_first(ranked, set(search.question.terms))
    if not search.question.about_the_past:
        ranked = _current_first(ranked)
    distinct = _without_overlap(ranked, {hit.row.id for hit in passages})
    return (
        [FoundMemory.model_validate(hit.fields()) for hit in distinct[:limit]],
        [FoundDocument.model_validate(hit.fields()) for hit in passages],
    )


def _load(search: Search, ids: list[int]) -> dict[int, Row]:
    if not ids:
        return {}
    rows = search.fetch(
        f"""SELECT m.id, m.passage_id, m.heading, s.name, s.type, {columns("m", "s")},
            m.kind <> 'section' AND {superseded("m", search.moment)} AS superseded,
            EXISTS (SELECT FROM memories fact WHERE fact.scope_id = :scope AND fact.source_id = m.source_id
                AND fact.passage_id = m.id OFFSET 0) AS has_facts
        FROM memories m, LATERAL (SELECT * FROM sources WHERE scope_id = :scope AND id = m.source_id LIMIT 1) AS s
        WHERE m.scope_id = :scope AND m.id = ANY(CAST(:ids AS bigint[]))""",
        ids=ids,
    )
    return {row.id: row for row in rows}


def _facts_first(hits: list[_Hit], asked: set[str]) -> list[_Hit]:
    """A passage gives its place to its facts, unless it has words of the question that they lack."""
    facts: dict[int, list[_Hit]] = {}
    for hit in hits:
        facts.setdefault(hit.row.passage_id, []).append(hit)
    kept = []
    for hit in hits:
        if extracted := facts.get(hit.row.id):
            covered = analyse("\n".join(fact.row.text for fact in extracted)).counts
            if all(term in covered for term in analyse(hit.row.text).counts.keys() & asked):
                extracted[0].score = max(extracted[0].score, hit.score)
                continue
        kept.append(hit)
    return sorted(kept, key=lambda hit: -hit.score)


def _current_first(hits: list[_Hit]) -> list[_Hit]:
    """However well it matches, a superseded memory comes after the best current one of its record."""
    best = {hit.row.record_id: hit.score for hit in reversed(hits) if not hit.row.superseded}
    for hit in hits:
        if hit.row.superseded:
            hit.score = min(hit.score * _SUPERSEDED_SHARE, best.get(hit.row.record_id, hit.score))
    return sorted(hits, key=lambda hit: (-hit.score, hit.row.superseded))


def _without_overlap(hits: list[_Hit], shown: set[int]) -> list[_Hit]:
    """Of a fact and the passage that it came from, keeps the better."""
    kept = []
    passages_of_kept = set()
    for hit in hits:
        if hit.row.passage_id not in shown and hit.row.id not in passages_of_kept:
            kept.append(hit)
            shown.add(hit.row.id)
            passages_of_kept.add(hit.row.passage_id)
    return kept
