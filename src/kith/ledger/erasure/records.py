"""Erases a record: its own saves, its words on other records, and what other sources state about it."""

import re
from collections.abc import Collection

from kith.db import idempotency, paging
from kith.db.engine import lift_timeouts
from kith.db.sql import execute, fetch
from kith.domain.identity.keys import Key
from kith.ledger import places
from kith.ledger.erasure import memories, sources, tombstones
from kith.ledger.erasure.references import References
from kith.ledger.places import Place
from kith.ledger.transaction import Transaction
from kith.schemas.base import MAX_PAGE
from kith.schemas.erasures import ErasedRecord

_OF_RECORD = "scope_id = :scope AND record_id = :record"
_IDS = "scope_id = :scope AND id = ANY(CAST(:ids AS bigint[]))"
_STATEMENTS = """
    DELETE FROM assertions WHERE scope_id = :scope AND {} = :record
    RETURNING subject_id, predicate, is_edge, object_id, source_id, via, value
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


def erase_record(tx: Transaction, record_id: str, mentions: Collection[tuple[int, int]]) -> ErasedRecord:
    """`mentions` are the memories, each with its source, that the mention index takes to name the record."""
    conn, this = tx.conn, {"scope": tx.scope_id, "record": record_id}
    lift_timeouts(conn)
    family = fetch(conn, _FAMILY, **this)
    identities = fetch(conn, f"SELECT id, kind, key, value FROM identities WHERE {_OF_RECORD}", **this)
    keys = [Key(*row[1:]) for row in identities] + [Key("recordId", row.id, row.id) for row in family]
    said = [
        row for end in ("subject_id", "object_id") for row in fetch(conn, _STATEMENTS.format(end), **this)
    ]
    for row in said:
        tx.mark_dirty(*row[:4])
        tx.maybe_unused.update(filter(None, (row.subject_id, row.object_id)))
    references = References(tx, record_id, family[0].type, keys, said)
    found = references.search()
    saves = fetch(conn, _OWN, **this)
    own = {source_id for save in saves for source_id in save.versions}
    taken = [*(Place("save", save.id) for save in saves), *found.taken]
    taken_from = places.describe(conn, tx.scope_id, taken[:MAX_PAGE])
    cut = {*found.cut, *found.spoken, *(row.source_id for row in said)} - own
    tombstones.add(tx, family[0].type, keys, own=own, cut=cut, spoken=found.spoken)

    labels = [place.row_id for place in found.taken if place.kind == "label"]
    idempotency.forget(conn, tx.scope_id, [row.edge_id for row in fetch(conn, _LABELLED, **this, ids=labels)])
    ids = re.compile("|".join(rf"\b{re.escape(row.id)}\b" for row in family))
    idempotency.forget_remarks(
        conn, tx.scope_id, lambda text: references.forms.names(text) or bool(ids.search(text))
    )
    execute(conn, f"DELETE FROM assertions WHERE {_IDS}", **this, ids=found.emptied)
    spoken_memories, changed = memories.erase_texts(tx, found.spoken)
    execute(conn, f"DELETE FROM links WHERE {_OF_RECORD}", **this)
    sql = (
        "DELETE FROM identity_evidence WHERE scope_id = :scope AND identity_id = ANY(CAST(:ids AS bigint[]))"
    )
    execute(conn, sql, **this, ids=[row.id for row in identities])
    sources.drop_identities(tx, [row.id for row in identities])
    sources.restart_jobs(tx, {*cut, *found.naming, *(source_id for _, source_id in mentions)})
    erased = sources.erase_sources(tx, own, also=[record_id, *changed])
    erased.memories += spoken_memories

    left = {*found.left, *(Place("memory", memory_id) for memory_id, _ in mentions)}
    erasure_id = places.keep(
        tx, sorted(left, key=lambda place: (place.kind != "memory", place.row_id, place.kind))
    )
    remaining = places.kept(conn, tx.scope_id, erasure_id)
    first, cursor = paging.cut(remaining, MAX_PAGE, lambda place: str(place.id))
    return ErasedRecord(
        **vars(erased),
        taken_from=taken_from,
        still_named_in=places.describe(conn, tx.scope_id, first),
        still_named_count=len(remaining),
        erasure_id=erasure_id if remaining else None,
        next_cursor=cursor,
    )
