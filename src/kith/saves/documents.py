"""Stores documents: their text, their links to records and their declared relations."""

from collections.abc import Sequence
from dataclasses import dataclass

from kith.db.sql import fetch
from kith.domain.claims import Claim, Drop
from kith.domain.identity.keys import Party
from kith.domain.ids import digest, new_id
from kith.domain.registry import Registry
from kith.errors import KithError
from kith.ledger.assertions import Outcome
from kith.ledger.directory import Referent
from kith.ledger.memories import AnalysedText, split_and_analyse
from kith.ledger.sources import VERSION_COLUMNS, SourceVersion
from kith.ledger.writer import Ledger
from kith.records import documents, refs
from kith.saves import work
from kith.saves.batches import BatchKind, declared_edges
from kith.saves.declared import claims_of, switches_on
from kith.schemas.base import Dropped
from kith.schemas.documents import DocumentReply, DocumentSave

_CURRENT = f"""
    SELECT octet_length(content) AS text_bytes, {VERSION_COLUMNS} FROM sources
    WHERE scope_id = :scope AND name = ANY(CAST(:names AS text[])) AND kind = 'document' AND withdrawn_at IS NULL
"""


@dataclass(kw_only=True)
class _DocumentDraft:
    document: DocumentSave
    relations: list[Claim]
    sections: list[AnalysedText]
    switches: set[str]
    digest: str
    outcome: Outcome


def _make_draft(document: DocumentSave, registry: Registry, has_model: bool) -> _DocumentDraft:
    on = switches_on(
        registry,
        has_model=has_model,
        extract_entities=document.extract_entities,
        entity_graph=document.entity_graph,
    )
    relations, dropped = claims_of(document.relations, registry.settings.phone_region)
    # Absent metadata is no part of the digest, as in the digests that earlier releases stored.
    unstated = {"extract_entities", "entity_graph", *(() if document.metadata else ["metadata"])}
    return _DocumentDraft(
        document=document,
        relations=relations,
        sections=split_and_analyse(document.value, markdown=True),
        switches={"smart_graph" if name == "extract_entities" else name for name in on},
        digest=digest(document.model_dump(exclude=unstated)),
        outcome=Outcome(dropped=dropped),
    )


def _store(ledger: Ledger, drafts: Sequence[_DocumentDraft], has_model: bool) -> list[DocumentReply]:
    linked = _linked(ledger, drafts)
    ledger.records.prepare(
        [party for parties in linked for party in parties],
        [
            (party, claim)
            for draft, parties in zip(drafts, linked, strict=True)
            for claim in draft.relations
            for party in ([claim.subject] if claim.subject else parties)
        ],
    )
    names = [draft.document.name for draft in drafts]
    rows = fetch(ledger.conn, _CURRENT, scope=ledger.scope_id, names=names)
    stored, text_bytes = [SourceVersion(*row[1:]) for row in rows], {row.id: row.text_bytes for row in rows}
    ledger.assertions.load([source.id for source in stored])
    current = {source.name: source for source in stored}

    plans: list[work.JobPlan] = []
    created: list[bool] = []
    for draft, parties in zip(drafts, linked, strict=True):
        before = current.get(draft.document.name)
        # A stored text is shorter than the same text sent again if words have been erased from it.
        size = len(draft.document.value.encode())
        is_same = before and before.stated_digest == draft.digest and text_bytes.get(before.id, size) >= size
        unchanged = before if is_same else None
        source = current[draft.document.name] = unchanged or _add_version(ledger, draft, before)
        about = [
            Referent(record, record.id)
            for party in parties
            if (record := ledger.records.by_id(party.record_id))
        ]
        for referent in about:
            ledger.sources.link(source.id, referent, "declared")
        ledger.assertions.add(source.id, about, draft.relations, draft.outcome)
        plan = work.JobPlan(
            kind="document", source=source, text=source if draft.sections else None, new=not unchanged
        )
        plan.add_steps(ledger, draft.switches, (), has_model=has_model)
        plans.append(plan)
        created.append(before is None)

    jobs = work.enqueue(ledger, plans)
    edges = declared_edges(ledger, [draft.outcome for draft in drafts])
    links = documents.links_of(ledger.conn, ledger.scope_id, [plan.source.id for plan in plans])
    return [
        DocumentReply(
            document_id=plan.source.public_id,
            created=is_new,
            links=links.get(plan.source.id, []),
            edges=declared,
            dropped=[Dropped(reason=drop.reason, detail=drop.detail) for drop in draft.outcome.dropped],
            job=job,
        )
        for draft, plan, is_new, declared, job in zip(drafts, plans, created, edges, jobs, strict=True)
    ]


def _linked(ledger: Ledger, drafts: Sequence[_DocumentDraft]) -> list[list[Party]]:
    """The records that each document's refs name."""
    found: dict[str, Party | Drop] = {}
    linked = []
    for draft in drafts:
        parties: dict[Party, None] = {}
        for ref in draft.document.record_ids:
            if repr(ref) not in found:
                try:
                    found[repr(ref)] = Party(
                        record_id=refs.find(ledger.conn, ledger.scope_id, ref, ledger.registry)
                    )
                except KithError as error:
                    found[repr(ref)] = Drop(error.code, error.detail)
            if isinstance(result := found[repr(ref)], Drop):
                draft.outcome.dropped.append(result)
            else:
                parties[result] = None
        linked.append(list(parties))
    return linked


def _add_version(ledger: Ledger, draft: _DocumentDraft, before: SourceVersion | None) -> SourceVersion:
    document = draft.document
    if before:
        ledger.sources.withdraw_text(before)
    source = SourceVersion(
        id=ledger.next_id(),
        public_id=before.public_id if before else new_id("doc"),
        observed_at=document.timestamp or ledger.next_time(),
        stated_digest=draft.digest,
        text_digest=draft.digest,
        tags=document.tags,
        metadata=document.metadata,
        name=document.name,
    )
    ledger.sources.add(
        source,
        "document",
        draft.digest,
        document.timestamp,
        first=not before,
        type=document.type,
        content=document.value,
    )
    ledger.memories.add_all(source.id, "section", draft.sections)
    return source


def _weight(document: DocumentSave) -> int:
    links = len(document.record_ids)
    return 2 + links + len(document.relations) * max(links, 1) // 4 + len(document.value) // 400


DOCUMENTS = BatchKind(DocumentReply, _weight, _make_draft, _store)
