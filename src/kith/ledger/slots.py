"""Reads what slots hold: their assertions, and the rows that were folded from them."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Any

from kith.db.sql import Row, as_json, fetch
from kith.domain.assertions import Assertion
from kith.ledger.transaction import Slot, Transaction

_PROBES = """json_to_recordset(CAST(:probes AS json))
    AS probe(place int, subject text, predicate text, is_edge bool, object text)"""

# OFFSET 0 keeps each look-up an index probe, however small the table was when the plan was made.
_ASSERTIONS = f"""
    SELECT probe.place, a.id, a.source_id, a.subject_id, a.object_id, a.given_subject_id, a.given_object_id,
        a.value, a.label, a.stance, a.channel, a.stated, a.via, a.confidence, a.valid_from, a.valid_to,
        a.recorded_at, s.*
    FROM {_PROBES}, LATERAL (
        SELECT * FROM assertions WHERE probe.object IS NULL
            AND scope_id = :scope AND subject_id = probe.subject AND predicate = probe.predicate
        UNION ALL
        SELECT * FROM assertions WHERE probe.object IS NOT NULL AND object_id = probe.object
            AND scope_id = :scope AND subject_id = probe.subject AND predicate = probe.predicate
        UNION ALL
        SELECT * FROM assertions WHERE probe.object IS NOT NULL AND object_id IS NULL
            AND scope_id = :scope AND subject_id = probe.subject AND predicate = probe.predicate
        OFFSET 0
    ) a, LATERAL (
        SELECT observed_at, dated, kind = 'correction' AS corrects,
            CASE WHEN external_id IS NOT NULL THEN '{{}}' WHEN a.stated THEN repeats ELSE text_repeats END AS repeats,
            CASE WHEN a.stated AND external_id IS NOT NULL THEN public_id END AS series,
            CASE WHEN a.stated THEN until END AS until,
            CASE WHEN NOT a.stated OR kind = 'document' THEN withdrawn_at END AS withdrawn_at,
            CASE WHEN kind = 'document' THEN public_id END AS document_id
        FROM sources WHERE scope_id = :scope AND id = a.source_id OFFSET 0
    ) s
    WHERE a.is_edge = probe.is_edge
"""

_OBJECTS = f"""
    SELECT probe.place, a.object_id FROM {_PROBES}, LATERAL (
        SELECT DISTINCT object_id FROM assertions
        WHERE scope_id = :scope AND subject_id = probe.subject AND predicate = probe.predicate) a
    WHERE a.object_id IS NOT NULL
"""

_FOLDED = (
    "id, source, confidence, valid_from, valid_to, recorded_from, recorded_to, evidence_ids, conflict_ids"
)

_EDGES = f"""
    SELECT probe.place, e.* FROM {_PROBES}, LATERAL (
        SELECT {_FOLDED}, edge_id, from_id, relation_type, to_id, label, evidence_document_ids FROM (
            SELECT * FROM edges WHERE probe.object IS NULL
                AND scope_id = :scope AND from_id = probe.subject AND relation_type = probe.predicate
            UNION ALL
            SELECT * FROM edges WHERE probe.object IS NOT NULL AND to_id = probe.object
                AND scope_id = :scope AND from_id = probe.subject AND relation_type = probe.predicate
        ) found {{where}} OFFSET 0) e
"""

_VALUES = f"""
    SELECT probe.place, p.* FROM {_PROBES}, LATERAL (
        SELECT * FROM (
            SELECT {_FOLDED}, record_id, name, value FROM property_values
            WHERE scope_id = :scope AND record_id = probe.subject AND name = probe.predicate
        ) found {{where}} OFFSET 0) p
"""

FactVersion = dict[str, Any]


def take_touched(tx: Transaction) -> list[Slot]:
    """The touched slots. One of a many-valued relation with no object stands for all of its objects."""
    slots, tx.touched = tx.touched, set()
    wide = [slot for slot in slots if slot.object is None and tx.slot(*slot[:3], "").object is not None]
    slots.difference_update(wide)
    for row in _probe(tx, _OBJECTS, wide):
        slots.add(tx.slot(wide[row.place].subject, wide[row.place].predicate, True, row.object_id))
    return sorted(slots, key=lambda slot: (*slot[:3], slot.object or ""))


def assertions(tx: Transaction, slots: Sequence[Slot]) -> dict[Slot, list[Row]]:
    """Withdrawn assertions are among them."""
    found: dict[Slot, list[Row]] = defaultdict(list)
    for row in _probe(tx, _ASSERTIONS, slots):
        found[slots[row.place]].append(row)
    return found


def versions(
    tx: Transaction, slots: Collection[Slot], *, history: bool = False
) -> dict[Slot, list[FactVersion]]:
    """The rows that Kith holds now, or with `history` all that it ever held."""
    found: dict[Slot, list[FactVersion]] = defaultdict(list)
    for is_edge, sql in ((True, _EDGES), (False, _VALUES)):
        wanted = [slot for slot in slots if slot.is_edge == is_edge]
        for row in _probe(tx, sql.format(where="" if history else "WHERE recorded_to IS NULL"), wanted):
            version = row._asdict()
            found[wanted[version.pop("place")]].append(version)
    return found


def as_assertion(row: Row, target: Any) -> Assertion:
    return Assertion(
        row.id,
        row.source_id,
        target,
        row.stance,
        row.channel,
        row.stated,
        row.observed_at,
        row.recorded_at,
        row.valid_from,
        row.valid_to,
        row.confidence,
        row.value if row.via else (),
        row.dated,
        row.repeats,
        row.series,
        row.until,
        row.corrects,
    )


def _probe(tx: Transaction, sql: str, slots: Sequence[Slot]) -> Sequence[Row]:
    probes = []
    for place, slot in enumerate(slots):
        probes.append({"place": place, **slot._asdict()})
        relation = tx.registry.relation_types.get(slot.predicate)
        if slot.object and slot.object != slot.subject and relation and relation.symmetric:
            probes.append({**probes[-1], "subject": slot.object, "object": slot.subject})
    return fetch(tx.conn, sql, scope=tx.scope_id, probes=as_json(probes)) if probes else ()
