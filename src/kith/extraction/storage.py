"""Stores what was extracted from texts, and the edges that the rules draw."""

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from kith.db.sql import Row, fetch
from kith.domain.claims import Channel
from kith.domain.identity.keys import Party
from kith.extraction.contract import Extraction
from kith.extraction.texts import SourceText
from kith.ledger import contradictions
from kith.ledger.assertions import Asserter, Outcome
from kith.ledger.directory import Directory, Referent
from kith.ledger.facts import settle
from kith.ledger.inference import run_rules
from kith.ledger.linking import link
from kith.ledger.sources import AnalysedText, Memories, piece
from kith.ledger.transaction import Transaction
from kith.queue.jobs import BUILT_IN
from kith.queue.steps import NewStep, Step
from kith.saves.work import RULES

_MAX_DROPPED = 200


@dataclass(frozen=True)
class Read:
    text: SourceText
    extraction: Extraction
    extractor: str
    facts: list[AnalysedText]
    # For each claim, where its quote starts in the text.
    places: list[int]


@dataclass
class _Tally(Outcome):
    memories: int = 0
    contradictions: list[tuple[int, int]] = field(default_factory=list)
    links: list[tuple[int, Referent, Channel]] = field(default_factory=list)


def prepare(text: SourceText, extraction: Extraction, extractor: str) -> Read:
    """The slow part, which needs no lock. Facts are stored only by the step that was asked to extract."""
    wanted = extraction.facts if text.reading.extract and not text.fact_ids else []
    facts = [piece(fact.text, fact.start, fact.end) for fact in wanted]
    content, places, last = text.reading.text, [], 0
    for claim in extraction.claims:
        # Claims come mostly in the text's order, so searching on from the last keeps this linear.
        found = content.find(claim.quote or "", last)
        last = found if found >= 0 else max(content.find(claim.quote or ""), 0)
        places.append(last)
    return Read(text, extraction, extractor, facts, places)


def store(
    tx: Transaction, steps: Sequence[Step], read: Mapping[str, Read]
) -> tuple[dict[str, Any], list[NewStep]]:
    """Gives each job's result, and the embed steps that are now needed."""
    directory, memories = Directory(tx), Memories(tx)
    asserter = Asserter(directory)
    sources = _sources(tx, steps)
    read = {
        step.job_id: one
        for step in steps
        if (one := read.get(step.job_id)) and not sources[one.text.source_id].withdrawn
    }
    ruled = {source_id for source_id, source in sources.items() if RULES in source.switches}
    asserter.recall(ruled | {one.text.source_id for one in read.values() if one.extraction.claims})
    about = {
        job_id: [Party(record_id=record_id) for record_id in one.text.about] for job_id, one in read.items()
    }
    directory.prepare(
        [
            party
            for job_id, one in read.items()
            if _says_anything(one)
            for party in (*about[job_id], *one.extraction.found)
        ],
        [
            (next(iter(about[job_id]), None), claim)
            for job_id, one in read.items()
            for claim in one.extraction.claims
        ],
        inferred=True,
    )
    tallies = {step.job_id: _Tally() for step in steps}
    for job_id, one in read.items():
        _store_reading(asserter, memories, one, tallies[job_id])
    run_rules(
        asserter,
        {
            source_id: tallies[step.job_id]
            for step in steps
            for source_id in (step.source_id, step.text_source_id)
            if source_id and source_id in ruled
        },
    )
    directory.flush()
    link(directory, [one for tally in tallies.values() for one in tally.links])
    memories.index()
    contradictions.add(tx, [pair for tally in tallies.values() for pair in tally.contradictions])
    settle(tx)
    tx.flush()
    results = {job_id: _result(tally, read.get(job_id)) for job_id, tally in tallies.items()}
    return results, _embed_steps(tx, asserter, steps, tallies)


def _sources(tx: Transaction, steps: Sequence[Step]) -> dict[int, Row]:
    rows = fetch(
        tx.conn,
        """SELECT id, switches, withdrawn_at IS NOT NULL AS withdrawn FROM sources
        WHERE scope_id = :scope AND id = ANY(CAST(:ids AS bigint[]))""",
        scope=tx.scope_id,
        ids=list(
            {source_id for step in steps for source_id in (step.source_id, step.text_source_id) if source_id}
        ),
    )
    return {row.id: row for row in rows}


def _says_anything(one: Read) -> bool:
    return bool(one.extraction.claims or one.extraction.found)


def _store_reading(asserter: Asserter, memories: Memories, one: Read, tally: _Tally) -> None:
    directory, text = asserter.directory, one.text
    starts = [start for start, _, _ in text.passages]

    def passage_at(place: int) -> int:
        return text.passages[max(bisect_right(starts, place) - 1, 0)][2]

    fact_ids = [memories.add(text.source_id, "fact", fact, passage_at(fact.start)) for fact in one.facts]
    tally.memories = len(fact_ids)
    tally.contradictions += [
        (fact_id, text.known_ids[index])
        for fact_id, fact in zip(fact_ids, one.extraction.facts, strict=False)
        for index in fact.contradicts
    ]
    fact_ids = fact_ids or text.fact_ids
    tally.dropped += one.extraction.dropped
    claims = [
        replace(
            claim,
            memory_id=fact_ids[claim.fact] if fact_ids and claim.fact is not None else passage_at(place),
        )
        for claim, place in zip(one.extraction.claims, one.places, strict=True)
    ]
    ends = [Referent(known, record_id) for record_id in text.about if (known := directory.by_id(record_id))]
    channel: Channel = "pattern_inference" if one.extractor == BUILT_IN else "llm_inference"
    # Edges first: a relation says most about who a name is.
    asserter.write(text.source_id, ends, sorted(claims, key=lambda claim: not claim.is_edge), tally)
    found = (asserter.find(text.source_id, ends, party, tally) for party in one.extraction.found)
    tally.links += [(text.source_id, end, channel) for end in found if end]


def _result(tally: _Tally, read: Read | None) -> dict[str, Any]:
    wrote = {name: getattr(tally, name) for name in ("memories", "properties", "edges", "stubs")}
    return {
        "wrote": wrote | {"links": len(tally.links)},
        "dropped": [asdict(drop) for drop in tally.dropped[:_MAX_DROPPED]],
        "extractor": read and read.extractor,
    }


def _embed_steps(
    tx: Transaction, asserter: Asserter, steps: Sequence[Step], tallies: Mapping[str, _Tally]
) -> list[NewStep]:
    more = []
    for step in steps:
        tally = tallies[step.job_id]
        held = asserter.held(step.text_source_id) if tx.described and step.text_source_id else []
        described = tx.described.intersection(row["subject_id"] for row in held if not row["is_edge"])
        if described or tally.memories:
            more.append(
                NewStep(
                    job_id=step.job_id,
                    queue="embed",
                    source_id=step.source_id,
                    text_source_id=step.text_source_id,
                    work=described,
                    due_at=tx.stamp,
                )
            )
    return more
