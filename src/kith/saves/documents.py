"""Stores documents: their text, their links to records and their declared relations."""

from collections.abc import Sequence
from dataclasses import dataclass, field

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
from kith.saves.batches import BatchKind, declared_edges, dropped_of
from kith.saves.relations import claims_of
from kith.schemas.documents import DocumentReply, DocumentSave
from kith.schemas.records import Identity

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
    # The records that its refs name. They are looked up under the lock.
    linked: list[Party] = field(default_factory=list)


def _make_draft(document: DocumentSave, registry: Registry, has_model: bool) -> _DocumentDraft:
    on = work.switches_on(
        registry,
        has_model=has_model,
        extract_entities=document.extract_entities,
        entity_graph=document.entity_graph,
    )
    relations, dropped = claims_of(document.relations, registry.settings.phone_region)
    # Empty metadata is left out, so that the digest equals one that an earlier release stored.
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
    _find_linked(ledger, drafts)
    ledger.records.prepare(
        [party for draft in drafts for party in draft.linked],
        [
            (party, claim)
            for draft in drafts
            for claim in draft.relations
            for party in ([claim.subject] if claim.subject else draft.linked)
        ],
    )
    rows = fetch(
        ledger.conn, _CURRENT, scope=ledger.scope_id, names=[draft.document.name for draft in drafts]
    )
    current = {row.name: SourceVersion.of(row) for row in rows}
    text_bytes = {row.id: row.text_bytes for row in rows}
    ledger.assertions.load(text_bytes.keys())

    plans, created = [], []
    for draft in drafts:
        before = current.get(draft.document.name)
        # A stored text is shorter than the same text sent again if words have been erased from it.
        size = len(draft.document.value.encode())
        is_same = before and before.stated_digest == draft.digest and text_bytes.get(before.id, size) >= size
        source = before if before and is_same else _add_version(ledger, draft, before)
        current[draft.document.name] = source
        _store_relations(ledger, draft, source.id)
        plan = work.JobPlan(
            kind="document", source=source, text=source if draft.sections else None, new=not is_same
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
            dropped=dropped_of(draft.outcome),
            job=job,
        )
        for draft, plan, is_new, declared, job in zip(drafts, plans, created, edges, jobs, strict=True)
    ]


def _find_linked(ledger: Ledger, drafts: Sequence[_DocumentDraft]) -> None:
    """A ref that several documents share is looked up once."""
    found: dict[str, Party | Drop] = {}
    for draft in drafts:
        for ref in draft.document.record_ids:
            if repr(ref) not in found:
                found[repr(ref)] = _find(ledger, ref)
        results = [found[repr(ref)] for ref in draft.document.record_ids]
        draft.linked = list(dict.fromkeys(result for result in results if isinstance(result, Party)))
        draft.outcome.dropped += [result for result in results if isinstance(result, Drop)]


def _find(ledger: Ledger, ref: str | Identity) -> Party | Drop:
    try:
        return Party(record_id=refs.find(ledger.conn, ledger.scope_id, ref, ledger.registry))
    except KithError as error:
        return Drop(error.code, error.detail)


def _store_relations(ledger: Ledger, draft: _DocumentDraft, source_id: int) -> None:
    records = (ledger.records.by_id(party.record_id) for party in draft.linked)
    about = [Referent(record, record.id) for record in records if record]
    for referent in about:
        ledger.sources.link(source_id, referent, "declared")
    ledger.assertions.add(source_id, about, draft.relations, draft.outcome)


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
