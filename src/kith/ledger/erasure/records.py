"""Erases a record: its own saves, its words on other records, and what other sources state about it."""

import re
from collections.abc import Iterable, Mapping

from kith.db import idempotency, paging
from kith.db.engine import lift_timeouts
from kith.domain.identity.forms import Forms
from kith.domain.identity.keys import Key, id_key
from kith.ledger import places
from kith.ledger.erasure import memories, sources, tombstones
from kith.ledger.erasure.references import DeletedAssertion, References
from kith.ledger.places import Place
from kith.ledger.transaction import Transaction
from kith.schemas.base import MAX_PAGE
from kith.schemas.erasures import Erased, ErasedRecord, Naming

_OF_RECORD = "scope_id = :scope AND record_id = :record"
_DELETE_ASSERTIONS = f"""
    DELETE FROM assertions WHERE scope_id = :scope AND {{end}} = :record RETURNING {", ".join(DeletedAssertion._fields)}
"""
_DELETE_KEY_EVIDENCE = """
    DELETE FROM identity_evidence WHERE scope_id = :scope AND identity_id = ANY(CAST(:ids AS bigint[]))
"""
_FAMILY = """
    SELECT id, type FROM records WHERE scope_id = :scope AND id = :record
    UNION ALL SELECT id, type FROM records WHERE scope_id = :scope AND canonical_id = :record
"""
_OWN = f"SELECT min(id) AS id, array_agg(id) AS versions FROM sources WHERE {_OF_RECORD} GROUP BY public_id"
_LABELLED = """
    SELECT e.edge_id FROM assertions a, LATERAL (
        SELECT edge_id FROM edges WHERE scope_id = :scope AND relation_type = a.predicate
            AND from_id IN (a.subject_id, a.object_id) AND to_id IN (a.subject_id, a.object_id) OFFSET 0) e
    WHERE a.scope_id = :scope AND a.id = ANY(CAST(:ids AS bigint[]))
"""


def erase_record(tx: Transaction, record_id: str, mentions: Mapping[int, int]) -> ErasedRecord:
    """`mentions` gives the source of each memory that the mention index takes to name the record."""
    lift_timeouts(tx.conn)
    family = tx.fetch(_FAMILY, record=record_id)
    record_type, record_ids = family[0].type, [row.id for row in family]
    identities = tx.fetch(f"SELECT id, kind, key, value FROM identities WHERE {_OF_RECORD}", record=record_id)
    keys = [*(Key(row.kind, row.key, row.value) for row in identities), *map(id_key, record_ids)]
    deleted = [
        row
        for end in ("subject_id", "object_id")
        for row in tx.fetch_as(DeletedAssertion, _DELETE_ASSERTIONS.format(end=end), record=record_id)
    ]
    tx.assertions_changed(deleted)
    references = References(tx, record_id, record_type, keys, deleted)
    found = references.find_and_cut()

    # The places, the tombstones and the edges with labels are read from rows that are about to go.
    saves = tx.fetch(_OWN, record=record_id)
    own = {source_id for save in saves for source_id in save.versions}
    taken = [*(Place("save", save.id) for save in saves), *found.taken]
    taken_from = places.describe(tx.conn, tx.scope_id, taken[:MAX_PAGE])
    cut = {*found.cut, *found.spoken, *(row.source_id for row in deleted)} - own
    tombstones.add(tx, record_type, keys, own=own, cut=cut, spoken=found.spoken)
    _forget_replies(tx, record_ids, references.forms, found.taken)

    tx.delete_stored("assertions", found.emptied)
    spoken_memories, changed = memories.erase_texts(tx, found.spoken)
    tx.execute(f"DELETE FROM links WHERE {_OF_RECORD}", record=record_id)
    identity_ids = [row.id for row in identities]
    tx.execute(_DELETE_KEY_EVIDENCE, ids=identity_ids)
    sources.drop_identities(tx, identity_ids)
    sources.restart_jobs(tx, {*cut, *found.naming, *mentions.values()})
    erased = sources.erase_sources(tx, own, also=[record_id, *changed])
    erased.memories += spoken_memories
    return _report(tx, erased, taken_from, {*found.left, *(Place("memory", id_) for id_ in mentions)})


def _forget_replies(tx: Transaction, record_ids: Iterable[str], forms: Forms, taken: Iterable[Place]) -> None:
    """A reply that is kept for an Idempotency-Key may show a label that was cut, or name the record."""
    labelled = tx.fetch(_LABELLED, ids=[place.row_id for place in taken if place.kind == "label"])
    idempotency.forget(tx.conn, tx.scope_id, [row.edge_id for row in labelled])
    ids = re.compile("|".join(rf"\b{re.escape(record_id)}\b" for record_id in record_ids))
    idempotency.forget_remarks(tx.conn, tx.scope_id, lambda text: forms.names(text) or bool(ids.search(text)))


def _report(tx: Transaction, erased: Erased, taken_from: list[Naming], left: Iterable[Place]) -> ErasedRecord:
    """Stores the places that still name the record, so that the caller can page through them."""
    erasure_id = places.keep(
        tx, sorted(left, key=lambda place: (place.kind != "memory", place.row_id, place.kind))
    )
    remaining = places.kept(tx.conn, tx.scope_id, erasure_id)
    first, cursor = paging.cut(remaining, MAX_PAGE, lambda place: str(place.id))
    return ErasedRecord(
        **vars(erased),
        taken_from=taken_from,
        still_named_in=places.describe(tx.conn, tx.scope_id, first),
        still_named_count=len(remaining),
        erasure_id=erasure_id if remaining else None,
        next_cursor=cursor,
    )
