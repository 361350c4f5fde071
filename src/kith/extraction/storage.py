"""Stores what was extracted from texts, and the edges that the rules draw."""

from bisect import bisect_right
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

from kith.db.sql import Row, fetch
from kith.domain.claims import Channel, Claim
from kith.domain.identity.keys import Party
from kith.extraction.contract import Extraction, Fact
from kith.extraction.texts import SourceText
from kith.ledger.assertions import Outcome
from kith.ledger.directory import Referent
from kith.ledger.memories import AnalysedText, analyse_memory
from kith.ledger.writer import Ledger
from kith.queue.jobs import BUILT_IN
from kith.queue.steps import LeasedStep, NewStep
from kith.saves.work import RULES

_MAX_DROPPED = 200


@dataclass(frozen=True)
class ExtractedText:
    text: SourceText
    extraction: Extraction
    extractor: str
    facts: list[AnalysedText]
    # For each claim, where its quote starts in the text.
    quote_starts: list[int]


@dataclass
class _JobOutcome(Outcome):
    memories: int = 0
    links: int = 0


def prepare(text: SourceText, extraction: Extraction, extractor: str) -> ExtractedText:
    """The slow part, which needs no lock. Facts are stored only by the step that was asked to extract."""
    wanted = extraction.facts if text.request.extract and not text.fact_ids else []
    facts = [analyse_memory(fact.text, fact.start, fact.end) for fact in wanted]
    content, quote_starts, last = text.request.text, [], 0
    for claim in extraction.claims:
        # Claims come mostly in the text's order, so searching on from the last keeps this linear.
        found = content.find(claim.quote or "", last)
        last = found if found >= 0 else max(content.find(claim.quote or ""), 0)
        quote_starts.append(last)
    return ExtractedText(text, extraction, extractor, facts, quote_starts)


def store(
    ledger: Ledger, steps: Sequence[LeasedStep], by_job: Mapping[str, ExtractedText]
) -> tuple[dict[str, Any], list[NewStep]]:
    """Gives each job's result, and the embed steps that are now needed."""
    sources = _sources(ledger, steps)
    by_job = {
        step.job_id: extracted
        for step in steps
        if (extracted := by_job.get(step.job_id)) and not sources[extracted.text.source_id].withdrawn
    }
    with_rules = {source_id for source_id, source in sources.items() if RULES in source.switches}
    with_claims = {extracted.text.source_id for extracted in by_job.values() if extracted.extraction.claims}
    ledger.assertions.load(with_rules | with_claims)
    _prepare_records(ledger, by_job.values())
    outcomes = {step.job_id: _JobOutcome() for step in steps}
    fact_ids: dict[Fact, int] = {}
    for job_id, extracted in by_job.items():
        fact_ids |= _store_text(ledger, extracted, outcomes[job_id])
    for fact, other in (
        pair for extracted in by_job.values() for pair in extracted.extraction.contradictions
    ):
        if other_id := fact_ids.get(other) if isinstance(other, Fact) else other.memory_id:
            ledger.memories.contradict(fact_ids[fact], other_id)
    ledger.assertions.run_rules(
        {
            source_id: outcomes[step.job_id]
            for step in steps
            for source_id in (step.source_id, step.text_source_id)
            if source_id and source_id in with_rules
        },
    )
    results = {job_id: _result(outcome, by_job.get(job_id)) for job_id, outcome in outcomes.items()}
    return results, _embed_steps(ledger, steps, outcomes)


def _sources(ledger: Ledger, steps: Sequence[LeasedStep]) -> dict[int, Row]:
    ids = {source_id for step in steps for source_id in (step.source_id, step.text_source_id) if source_id}
    sql = """SELECT id, switches, withdrawn_at IS NOT NULL AS withdrawn FROM sources
        WHERE scope_id = :scope AND id = ANY(CAST(:ids AS bigint[]))"""
    return {row.id: row for row in fetch(ledger.conn, sql, scope=ledger.scope_id, ids=list(ids))}


def _prepare_records(ledger: Ledger, texts: Iterable[ExtractedText]) -> None:
    """Looks up the records of all the texts at once."""
    parties: list[Party] = []
    claims: list[tuple[Party | None, Claim]] = []
    for extracted in texts:
        extraction = extracted.extraction
        if extraction.claims or extraction.found:
            about = [Party(record_id=record_id) for record_id in extracted.text.about]
            parties += about + extraction.found
            claims += [(next(iter(about), None), claim) for claim in extraction.claims]
    ledger.records.prepare(parties, claims, inferred=True)


def _store_text(ledger: Ledger, extracted: ExtractedText, outcome: _JobOutcome) -> dict[Fact, int]:
    """Gives the memory ids of its new facts."""
    text = extracted.text

    def passage_at(offset: int) -> int:
        following = bisect_right(text.passages, offset, key=lambda passage: passage.start)
        return text.passages[max(following - 1, 0)].memory_id

    new_ids = {
        fact: ledger.memories.add(
            text.source_id, "fact", indexed, passage_at(fact.start), pinned=fact.standing
        )
        for fact, indexed in zip(extracted.extraction.facts, extracted.facts, strict=False)
    }
    outcome.memories = len(new_ids)
    fact_ids = list(new_ids.values()) or text.fact_ids
    outcome.dropped += extracted.extraction.dropped
    claims = [
        replace(
            claim,
            memory_id=fact_ids[claim.fact] if fact_ids and claim.fact is not None else passage_at(offset),
        )
        for claim, offset in zip(extracted.extraction.claims, extracted.quote_starts, strict=True)
    ]
    subjects = [
        Referent(known, record_id) for record_id in text.about if (known := ledger.records.by_id(record_id))
    ]
    channel: Channel = "pattern_inference" if extracted.extractor == BUILT_IN else "llm_inference"
    # Edges first: a relation says most about who a name is.
    ledger.assertions.add(
        text.source_id, subjects, sorted(claims, key=lambda claim: not claim.is_edge), outcome
    )
    found = (
        ledger.assertions.resolve_mention(text.source_id, subjects, party, outcome)
        for party in extracted.extraction.found
    )
    for referent in filter(None, found):
        ledger.sources.link(text.source_id, referent, channel)
        outcome.links += 1
    return new_ids


def _result(outcome: _JobOutcome, extracted: ExtractedText | None) -> dict[str, Any]:
    wrote = {name: getattr(outcome, name) for name in ("memories", "properties", "edges", "stubs", "links")}
    return {
        "wrote": wrote,
        "dropped": [asdict(drop) for drop in outcome.dropped[:_MAX_DROPPED]],
        "extractor": extracted and extracted.extractor,
    }


def _embed_steps(
    ledger: Ledger, steps: Sequence[LeasedStep], outcomes: Mapping[str, _JobOutcome]
) -> list[NewStep]:
    embed_steps, changed = [], ledger.changed_records()
    for step in steps:
        assertions = (
            ledger.assertions.of_source(step.text_source_id) if changed and step.text_source_id else []
        )
        described = changed.intersection(row.subject_id for row in assertions if not row.is_edge)
        if described or outcomes[step.job_id].memories:
            embed_steps.append(
                NewStep(
                    job_id=step.job_id,
                    queue="embed",
                    source_id=step.source_id,
                    text_source_id=step.text_source_id,
                    work=described,
                    due_at=ledger.now,
                )
            )
    return embed_steps
