"""Loads the ranked memories and document passages of a reply, and drops those that repeat each other."""

from datetime import datetime
from typing import Any, NamedTuple

from kith.domain.language.terms import analyse, plain_terms
from kith.recall.fusion import Fused
from kith.recall.search import RecallSearch
from kith.records.memories import columns, retired, superseded

# The share of its score that a superseded memory keeps.
_SUPERSEDED_SHARE = 0.5


class StoredText(NamedTuple):
    """A memory or a document's section. It has the fields of both kinds of result, and is cheaper to make."""

    memory_id: str
    kind: str
    text: str
    record_id: str | None
    save_id: str | None
    document_id: str | None
    external_id: str | None
    speaker: str | None
    role: str | None
    conversation_id: str | None
    tags: list[str]
    timestamp: datetime
    metadata: dict[str, Any]
    pinned: bool
    superseded: bool
    heading: str | None
    name: str
    type: str | None
    # The ids of its own row and, for a fact, of the passage that it came from.
    id: int
    passage_id: int | None
    has_facts: bool


Hit = tuple[StoredText, Fused[int]]
_ById = dict[int, StoredText]


class Texts(NamedTuple):
    """Best first."""

    memories: list[Hit]
    documents: list[Hit]
    # The memories as `context` gives them.
    in_own_words: list[Hit]


def choose(search: RecallSearch, memories: list[Fused[int]], sections: list[Fused[int]]) -> Texts:
    sections = list(filter(search.admits, sections))[: search.depth]
    relevant = list(filter(search.admits, memories))[: search.depth]
    rows = load(search, [result.key for result in relevant + sections])
    # The others are loaded only if a fact among them may take its passage's place.
    if any(row.has_facts for row in rows.values()):
        rows |= load(search, [result.key for result in memories[: search.depth] if result.key not in rows])
    ranked = _facts_first([hit for hit in memories if hit.key in rows], rows, set(search.question.terms))
    ranked = list(filter(search.admits, ranked))
    if not search.question.about_the_past:
        ranked = _current_first(ranked, rows)
    sections = [hit for hit in sections if not rows[hit.key].superseded]
    distinct = [(rows[hit.key], hit) for hit in _without_overlap(ranked, rows, {hit.key for hit in sections})]
    rows |= load(search, list({row.passage_id for row, _ in distinct if row.passage_id} - rows.keys()))
    return Texts(distinct, [(rows[hit.key], hit) for hit in sections], _in_own_words(distinct, rows))


def _in_own_words(memories: list[Hit], rows: _ById) -> list[Hit]:
    """A model's fact may leave things out, so a current passage stands for its facts.

    A fact follows it only if it has a name or a number that the passage lacks, such as the date of "next Friday".
    """
    shown: dict[int, Hit] = {}
    for memory, hit in memories:
        passage = rows.get(memory.passage_id or 0)
        if passage and not passage.superseded:
            whole = memory._replace(memory_id=passage.memory_id, kind=passage.kind, text=passage.text)
            shown.setdefault(passage.id, (whole, hit))
            specifics = " ".join(word for word in memory.text.split() if not word.islower())
            if set(plain_terms(specifics)) <= set(
                plain_terms(f"{passage.text} {passage.name} {passage.speaker}")
            ):
                continue
        shown[memory.id] = (memory, hit)
    return list(shown.values())


def load(search: RecallSearch, ids: list[int]) -> _ById:
    """A passage counts as superseded if any of its facts is, because it would show that one as current."""
    if not ids:
        return {}
    rows = search.reader.fetch_as(
        StoredText,
        f"""SELECT {columns("m", "s", search.moment)},
            CASE WHEN m.kind = 'section' THEN {retired("m", search.moment)}
            ELSE {superseded("m", search.moment, by_any_fact=True)} END AS superseded,
            m.heading, s.name, s.type, m.id, m.passage_id,
            EXISTS (SELECT FROM memories fact WHERE fact.scope_id = :scope AND fact.source_id = m.source_id
                AND fact.passage_id = m.id OFFSET 0) AS has_facts
        FROM memories m, LATERAL (SELECT * FROM sources WHERE scope_id = :scope AND id = m.source_id LIMIT 1) AS s
        WHERE m.scope_id = :scope AND m.id = ANY(CAST(:ids AS bigint[]))""",
        ids=ids,
    )
    return {row.id: row for row in rows}


def _facts_first(hits: list[Fused[int]], rows: _ById, asked: set[str]) -> list[Fused[int]]:
    """A passage gives its place to its facts, unless it is current and has words of the question that they lack."""
    facts: dict[int | None, list[Fused[int]]] = {}
    for hit in hits:
        facts.setdefault(rows[hit.key].passage_id, []).append(hit)
    kept = []
    for hit in hits:
        if extracted := facts.get(hit.key):
            covered = analyse("\n".join(rows[fact.key].text for fact in extracted)).counts
            own = analyse(rows[hit.key].text).counts.keys() & asked
            if rows[hit.key].superseded or all(term in covered for term in own):
                for fact in extracted if rows[hit.key].superseded else extracted[:1]:
                    fact.relevance = max(fact.relevance, hit.relevance)
                extracted[0].score = max(extracted[0].score, hit.score)
                continue
        kept.append(hit)
    return sorted(kept, key=lambda hit: -hit.score)


def _current_first(hits: list[Fused[int]], rows: _ById) -> list[Fused[int]]:
    """However well it matches, a superseded memory comes after the best current one of its record."""
    best = {rows[hit.key].record_id: hit.score for hit in reversed(hits) if not rows[hit.key].superseded}
    for hit in hits:
        if rows[hit.key].superseded:
            hit.score = min(hit.score * _SUPERSEDED_SHARE, best.get(rows[hit.key].record_id, hit.score))
    return sorted(hits, key=lambda hit: (-hit.score, rows[hit.key].superseded))


def _without_overlap(hits: list[Fused[int]], rows: _ById, shown: set[int]) -> list[Fused[int]]:
    """Of a fact and the passage that it came from, keeps the better."""
    kept = []
    passages_of_kept: set[int | None] = set()
    for hit in hits:
        if rows[hit.key].passage_id not in shown and hit.key not in passages_of_kept:
            kept.append(hit)
            shown.add(hit.key)
            passages_of_kept.add(rows[hit.key].passage_id)
    return kept
