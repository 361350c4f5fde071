"""Stores documents: their text, their links to records and their declared relations."""

from collections.abc import Sequence
from dataclasses import dataclass

from kith.browse import documents, refs
from kith.db.sql import fetch
from kith.domain.claims import Channel, Claim, Drop
from kith.domain.identity import Party
from kith.domain.ids import digest, new_id
from kith.domain.registry import Registry
from kith.errors import KithError
from kith.ledger import sources
from kith.ledger.asserting import Asserter, Outcome
from kith.ledger.book import Book
from kith.ledger.directory import Directory, End
from kith.ledger.folding import settle
from kith.ledger.linking import link
from kith.ledger.sources import Piece, Source
from kith.save import work
from kith.save.batches import Kind, declared_edges
from kith.save.declared import claims_of, switches_on
from kith.schemas.base import Dropped
from kith.schemas.documents import DocumentReply, DocumentSave


@dataclass
class _Draft:
    document: DocumentSave
    relations: list[Claim]
    pieces: list[Piece]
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


def _accept(book: Book, drafts: Sequence[_Draft], has_model: bool, queues: set[str]) -> list[DocumentReply]:
    directory, memories = Directory(book), sources.Memories(book)
    asserter = Asserter(directory)
    linked = _linked(book, drafts)
    directory.prepare(
        [party for parties in linked for party in parties],
        [
            (party, claim)
            for one, parties in zip(drafts, linked, strict=True)
            for claim in one.relations
            for party in ([claim.subject] if claim.subject else parties)
        ],
    )
    current = _current(book, [one.document.name for one in drafts])
    asserter.recall([source.id for source in current.values()])
    replaced: list[int] = []
    links: list[tuple[int, End, Channel]] = []
    planned: list[work.Work] = []
    created: list[bool] = []
    for one, parties in zip(drafts, linked, strict=True):
        before = current.get(one.document.name)
        created.append(before is None)
        if before and before.stated_digest == one.digest:
            source = before
        else:
            source = current[one.document.name] = _add(book, one, before)
            replaced += [before.id] if before else []
            memories.add_all(source.id, "section", one.pieces)
        ends = [End(known, known.id) for party in parties if (known := directory.by_id(party.record_id))]
        links += [(source.id, end, "declared") for end in ends]
        asserter.write(source.id, ends, one.relations, one.outcome)
        planned.append(work.Work("document", source, source if one.pieces else None, source is not before))
        planned[-1].plan(book, one.switches, (), has_model=has_model)
    directory.flush()
    link(directory, links)
    memories.index()
    sources.touch(book, replaced)
    sources.loosen(book, replaced)
    folded = settle(book)
    jobs = work.stage(book, planned, queues)
    book.flush()
    edges = declared_edges(book, folded, [one.outcome for one in drafts])
    shown = documents.links_of(book.conn, book.scope_id, [one.source.id for one in planned])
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


def _linked(book: Book, drafts: Sequence[_Draft]) -> list[list[Party]]:
    """The records that each document's refs name."""
    found: dict[str, Party | Drop] = {}
    linked = []
    for one in drafts:
        parties: dict[Party, None] = {}
        for ref in one.document.record_ids:
            if repr(ref) not in found:
                try:
                    found[repr(ref)] = Party(
                        record_id=refs.find(book.conn, book.scope_id, ref, book.registry)
                    )
                except KithError as error:
                    found[repr(ref)] = Drop(error.code, error.detail)
            if isinstance(result := found[repr(ref)], Drop):
                one.outcome.dropped.append(result)
            else:
                parties[result] = None
        linked.append(list(parties))
    return linked


def _current(book: Book, names: Sequence[str]) -> dict[str, Source]:
    rows = fetch(
        book.conn,
        f"""SELECT {sources.COLUMNS} FROM sources
        WHERE scope_id = :scope AND name = ANY(CAST(:names AS text[]))
            AND kind = 'document' AND withdrawn_at IS NULL""",
        scope=book.scope_id,
        names=list(names),
    )
    return {row.name: Source(*row) for row in rows}


def _add(book: Book, one: _Draft, before: Source | None) -> Source:
    document = one.document
    if before:
        sources.edit(book, before, withdrawn_at=book.stamp)
    source = Source(
        book.number(),
        before.public_id if before else new_id("doc"),
        document.timestamp or book.tick(),
        one.digest,
        one.digest,
        tags=document.tags,
        name=document.name,
    )
    columns = {"type": document.type, "content": document.value}
    sources.add(book, source, "document", one.digest, document.timestamp, **columns)
    book.changed("document", source.public_id, "updated" if before else "created")
    return source


def _weight(document: DocumentSave) -> int:
    links = len(document.record_ids)
    return 2 + links + len(document.relations) * max(links, 1) // 4 + len(document.value) // 400


DOCUMENTS = Kind(DocumentReply, _weight, _draft, _accept)
