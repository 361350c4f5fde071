"""Stores documents: their text, their links to records and their declared relations."""

from collections.abc import Sequence
from dataclasses import dataclass

from kith.db.sql import fetch
from kith.domain.claims import Channel, Claim, Drop
from kith.domain.identity.keys import Party
from kith.domain.ids import digest, new_id
from kith.domain.registry import Registry
from kith.errors import KithError
from kith.ledger import sources
from kith.ledger.assertions import Asserter, Outcome
from kith.ledger.directory import Directory, Referent
from kith.ledger.facts import settle
from kith.ledger.linking import link
from kith.ledger.sources import AnalysedText, SourceVersion
from kith.ledger.transaction import Transaction
from kith.records import documents, refs
from kith.saves import work
from kith.saves.batches import BatchKind, declared_edges
from kith.saves.declared import claims_of, switches_on
from kith.schemas.base import Dropped
from kith.schemas.documents import DocumentReply, DocumentSave


@dataclass
class _Draft:
    document: DocumentSave
    relations: list[Claim]
    pieces: list[AnalysedText]
    switches: set[str]
    digest: str
    outcome: Outcome


def _draft(document: DocumentSave, registry: Registry, has_model: bool) -> _Draft:
    on = switches_on(
        registry,
        has_model=has_model,
        extract_entities=document.extract_entities,
        entity_graph=document.entity_graph,
    )
    relations, dropped = claims_of(document.relations, registry.settings.phone_region)
    return _Draft(
        document,
        relations,
        sources.pieces(document.value, markdown=True),
        {"smart_graph" if name == "extract_entities" else name for name in on},
        digest(document.model_dump(exclude={"extract_entities", "entity_graph"})),
        Outcome(dropped=dropped),
    )


def _accept(
    tx: Transaction, drafts: Sequence[_Draft], has_model: bool, queues: set[str]
) -> list[DocumentReply]:
    directory, memories = Directory(tx), sources.Memories(tx)
    asserter = Asserter(directory)
    linked = _linked(tx, drafts)
    directory.prepare(
        [party for parties in linked for party in parties],
        [
            (party, claim)
            for one, parties in zip(drafts, linked, strict=True)
            for claim in one.relations
            for party in ([claim.subject] if claim.subject else parties)
        ],
    )
    current = _current(tx, [one.document.name for one in drafts])
    asserter.recall([source.id for source in current.values()])
    replaced: list[int] = []
    links: list[tuple[int, Referent, Channel]] = []
    planned: list[work.Work] = []
    created: list[bool] = []
    for one, parties in zip(drafts, linked, strict=True):
        before = current.get(one.document.name)
        created.append(before is None)
        if before and before.stated_digest == one.digest:
            source = before
        else:
            source = current[one.document.name] = _add(tx, one, before)
            replaced += [before.id] if before else []
            memories.add_all(source.id, "section", one.pieces)
        ends = [Referent(known, known.id) for party in parties if (known := directory.by_id(party.record_id))]
        links += [(source.id, end, "declared") for end in ends]
        asserter.write(source.id, ends, one.relations, one.outcome)
        planned.append(work.Work("document", source, source if one.pieces else None, source is not before))
        planned[-1].plan(tx, one.switches, (), has_model=has_model)
    directory.flush()
    link(directory, links)
    memories.index()
    sources.touch(tx, replaced)
    sources.loosen(tx, replaced)
    folded = settle(tx)
    jobs = work.stage(tx, planned, queues)
    tx.flush()
    edges = declared_edges(tx, folded, [one.outcome for one in drafts])
    shown = documents.links_of(tx.conn, tx.scope_id, [one.source.id for one in planned])
    return [
        DocumentReply(
            document_id=plan.source.public_id,
            created=is_new,
            links=shown.get(plan.source.id, []),
            edges=declared,
            dropped=[Dropped(reason=drop.reason, detail=drop.detail) for drop in one.outcome.dropped],
            job=job,
        )
        for one, plan, is_new, declared, job in zip(drafts, planned, created, edges, jobs, strict=True)
    ]


def _linked(tx: Transaction, drafts: Sequence[_Draft]) -> list[list[Party]]:
    """The records that each document's refs name."""
    found: dict[str, Party | Drop] = {}
    linked = []
    for one in drafts:
        parties: dict[Party, None] = {}
        for ref in one.document.record_ids:
            if repr(ref) not in found:
                try:
                    found[repr(ref)] = Party(record_id=refs.find(tx.conn, tx.scope_id, ref, tx.registry))
                except KithError as error:
                    found[repr(ref)] = Drop(error.code, error.detail)
            if isinstance(result := found[repr(ref)], Drop):
                one.outcome.dropped.append(result)
            else:
                parties[result] = None
        linked.append(list(parties))
    return linked


def _current(tx: Transaction, names: Sequence[str]) -> dict[str, SourceVersion]:
    rows = fetch(
        tx.conn,
        f"""SELECT {sources.COLUMNS} FROM sources
        WHERE scope_id = :scope AND name = ANY(CAST(:names AS text[]))
            AND kind = 'document' AND withdrawn_at IS NULL""",
        scope=tx.scope_id,
        names=list(names),
    )
    return {row.name: SourceVersion(*row) for row in rows}


def _add(tx: Transaction, one: _Draft, before: SourceVersion | None) -> SourceVersion:
    document = one.document
    if before:
        sources.edit(tx, before, withdrawn_at=tx.stamp)
    source = SourceVersion(
        tx.number(),
        before.public_id if before else new_id("doc"),
        document.timestamp or tx.tick(),
        one.digest,
        one.digest,
        tags=document.tags,
        name=document.name,
    )
    columns = {"type": document.type, "content": document.value}
    sources.add(tx, source, "document", one.digest, document.timestamp, **columns)
    tx.changed("document", source.public_id, "updated" if before else "created")
    return source


def _weight(document: DocumentSave) -> int:
    links = len(document.record_ids)
    return 2 + links + len(document.relations) * max(links, 1) // 4 + len(document.value) // 400


DOCUMENTS = BatchKind(DocumentReply, _weight, _draft, _accept)
