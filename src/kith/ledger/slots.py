"""Reads what slots hold: their assertions, and the rows that were folded from them."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from operator import itemgetter
from typing import Any, NamedTuple

from kith.db.comparable import folded_copy
from kith.db.sql import Row, as_json
from kith.db.staging import StagedRow
from kith.domain.claims import ARCHIVED, Channel, Stance
from kith.ledger.transaction import Slot, Transaction

_PROBES = """json_to_recordset(CAST(:probes AS json))
    AS probe(place int, subject text, predicate text, is_edge bool, object text, since timestamptz)"""

# With `since`, it leaves out the assertions whose times are all earlier. `_with_source` makes the same columns
# for staged rows, so change the two together.
_ASSERTIONS = f"""
    SELECT probe.place, a.id, a.source_id, a.subject_id, a.object_id, a.given_subject_id, a.given_object_id,
        a.value, a.label, a.stance, a.channel, a.stated, a.via, a.confidence, a.valid_from, a.valid_to,
        a.recorded_at, a.series, a.last_source_id, a.until, s.*
    FROM {_PROBES}, LATERAL (
        SELECT * FROM assertions WHERE probe.object IS NULL
            AND scope_id = :scope AND subject_id = probe.subject AND predicate = probe.predicate
            AND (greatest(until, valid_from, valid_to) < probe.since AND until IS NOT NULL) IS NOT TRUE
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
            least(a.dismissed_at, CASE WHEN NOT a.stated OR kind <> 'save' THEN withdrawn_at END) AS withdrawn_at,
            CASE WHEN kind = 'document' THEN public_id END AS document_id
        FROM sources WHERE scope_id = :scope AND id = a.source_id OFFSET 0
    ) s
    WHERE a.is_edge = probe.is_edge AND (probe.since IS NULL OR s.corrects OR probe.since <= greatest(
        s.observed_at, a.valid_from, a.valid_to, a.until, s.repeats[cardinality(s.repeats)]))
"""

_OBJECTS = f"""
    SELECT probe.place, a.object_id FROM {_PROBES}, LATERAL (
        SELECT DISTINCT object_id FROM assertions
        WHERE scope_id = :scope AND subject_id = probe.subject AND predicate = probe.predicate) a
    WHERE a.object_id IS NOT NULL
"""

_FOLDED = "source, confidence, valid_from, valid_to, evidence_ids, conflict_ids"
_STORED = "id, recorded_from, recorded_to"
_EDGES = f"""
    SELECT probe.place, e.* FROM {_PROBES}, LATERAL (
        SELECT from_id, relation_type, {_FOLDED}, CAST(NULL AS jsonb), to_id, label, evidence_document_ids, edge_id,
            {_STORED} FROM (
            SELECT * FROM edges WHERE probe.object IS NULL
                AND scope_id = :scope AND from_id = probe.subject AND relation_type = probe.predicate
            UNION ALL
            SELECT * FROM edges WHERE probe.object IS NOT NULL AND to_id = probe.object
                AND scope_id = :scope AND from_id = probe.subject AND relation_type = probe.predicate
        ) found {{where}}) e
    WHERE probe.is_edge
"""

_VALUES = f"""
    SELECT probe.place, p.* FROM {_PROBES}, LATERAL (
        SELECT record_id, name, {_FOLDED}, value, NULL, NULL, CAST('{{{{}}}}' AS text[]), NULL, {_STORED} FROM (
            SELECT * FROM property_values
            WHERE scope_id = :scope AND record_id = probe.subject AND name = probe.predicate
        ) found {{where}} OFFSET 0) p
    WHERE NOT probe.is_edge
"""


class SlotAssertion(NamedTuple):
    """A stored assertion, with what the fold needs to know of its source. See `domain.assertions.Assertion`."""

    id: int
    source_id: int
    subject_id: str
    object_id: str | None
    given_subject_id: str
    given_object_id: str | None
    value: Any
    label: str | None
    stance: Stance
    channel: Channel
    stated: bool
    via: str | None
    confidence: float
    valid_from: datetime | None
    valid_to: datetime | None
    recorded_at: datetime
    series: str | None
    last_source_id: int | None
    until: datetime | None
    observed_at: datetime
    dated: bool
    corrects: bool
    repeats: list[datetime]
    withdrawn_at: datetime | None
    document_id: str | None


_own_columns = itemgetter(*SlotAssertion._fields[: SlotAssertion._fields.index("observed_at")])


@dataclass
class NewAssertions:
    """What a transaction has asserted since its last fold, which need not be stored or read back to be folded."""

    by_slot: Mapping[Slot, list[SlotAssertion]] = field(default_factory=dict)
    # The slots of records that are just as new. Postgres has nothing else in them.
    new_slots: Collection[Slot] = ()

    def added_to(self, slot: Slot, stored: list[SlotAssertion] | None) -> list[SlotAssertion]:
        """The slot's stored and new assertions, each once: a new one may have been sent already."""
        new = self.by_slot.get(slot, [])
        return list({row.id: row for row in (*stored, *new)}.values()) if stored else new


@dataclass(slots=True)
class FactVersion:
    """A row of `edges` or of `property_values`: one interval of a fact, as Kith believed it for a time."""

    subject_id: str
    predicate: str
    channel: Channel
    confidence: float
    valid_from: datetime | None
    valid_to: datetime | None
    evidence_ids: list[int]
    conflict_ids: list[int]
    # A property has a value, and an edge has the next three.
    value: Any = None
    object_id: str | None = None
    label: str | None = None
    document_ids: Sequence[str] = ()
    # These are set when it is stored.
    edge_id: str | None = None
    id: int = 0
    recorded_from: datetime | None = None
    recorded_to: datetime | None = None

    @property
    def is_edge(self) -> bool:
        return self.object_id is not None

    @property
    def table(self) -> str:
        return "edges" if self.is_edge else "property_values"

    def evidence_columns(self) -> dict[str, Sequence[object]]:
        """The columns that may grow in place, with no new version."""
        documents = {"evidence_document_ids": list(self.document_ids)} if self.is_edge else {}
        return {"evidence_ids": self.evidence_ids, "conflict_ids": self.conflict_ids, **documents}

    def insert(self, tx: Transaction) -> None:
        self.id = tx.next_id()
        row: StagedRow = {
            "id": self.id,
            "source": self.channel,
            "confidence": self.confidence,
            "valid_from": self.valid_from,
            "valid_to": self.valid_to,
            "recorded_from": self.recorded_from,
            "recorded_to": self.recorded_to,
            **self.evidence_columns(),
        }
        if self.is_edge:
            row.update(
                edge_id=self.edge_id,
                from_id=self.subject_id,
                relation_type=self.predicate,
                to_id=self.object_id,
                label=self.label,
            )
        else:
            row.update(
                record_id=self.subject_id,
                name=self.predicate,
                value=self.value,
                folded=folded_copy(self.value),
            )
        tx.insert(self.table, row)
        if self.predicate == ARCHIVED:
            tx.has_archived = True


def group_by_slot(tx: Transaction, rows: Iterable[FactVersion]) -> dict[Slot, list[FactVersion]]:
    grouped: dict[Slot, list[FactVersion]] = defaultdict(list)
    for row in rows:
        grouped[tx.slot(row.subject_id, row.predicate, row.is_edge, row.object_id)].append(row)
    return grouped


def new_assertions(tx: Transaction) -> NewAssertions:
    """Takes the new assertions from memory. It flushes only if the fold needs other rows that are still staged."""
    rows, sources, records = tx.new_rows("assertions"), tx.new_rows("sources"), tx.new_rows("records")
    by_slot: dict[Slot, list[SlotAssertion]] = defaultdict(list)
    for row in rows.values():
        source = sources.get(row["source_id"])
        # An edge with no object belongs to slots that only Postgres can list.
        if source is None or (row["is_edge"] and row["object_id"] is None):
            tx.flush()
            return NewAssertions()
        slot = tx.slot(row["subject_id"], row["predicate"], row["is_edge"], row["object_id"])
        by_slot[slot].append(_with_source(row, source))
    has_older_rows = any(row["id"] not in rows for row in tx.staged.inserts["assertions"])
    if has_older_rows or tx.staged.updates["assertions"] or tx.staged.updates["sources"]:
        tx.flush()
    tx.flush_for("edges", "property_values")
    new_slots = {
        slot
        for slot in by_slot
        if slot.subject in records and (slot.object in records or not _is_symmetric(tx, slot))
    }
    return NewAssertions(by_slot, new_slots)


def _with_source(row: StagedRow, source: StagedRow) -> SlotAssertion:
    kind, stated = source["kind"], row["stated"]
    return SlotAssertion._make(
        (
            *_own_columns(row),
            source["observed_at"],
            source["dated"],
            kind == "correction",
            [] if source["external_id"] is not None else source["repeats" if stated else "text_repeats"],
            row.get("dismissed_at") or (None if stated and kind == "save" else source["withdrawn_at"]),
            source["public_id"] if kind == "document" else None,
        )
    )


def _is_symmetric(tx: Transaction, slot: Slot) -> bool:
    """Whether the slot also holds what was said from its object to its subject."""
    relation = tx.registry.relation_types.get(slot.predicate) if slot.object else None
    return bool(relation and relation.symmetric and slot.object != slot.subject)


def take_dirty(tx: Transaction) -> dict[Slot, datetime | None]:
    """The dirty slots. One of a many-valued relation with no object stands for all of its objects."""
    dirty, tx.dirty_slots = tx.dirty_slots, {}
    wide = [
        slot
        for slot in dirty
        if slot.is_edge and slot.object is None and not tx.is_single_valued(slot.predicate)
    ]
    for slot in wide:
        del dirty[slot]
    for slot, (object_id,) in _probe(tx, _OBJECTS, wide):
        dirty[tx.slot(slot.subject, slot.predicate, True, object_id)] = None
    return {slot: dirty[slot] for slot in sorted(dirty, key=lambda slot: (*slot[:3], slot.object or ""))}


def assertions(
    tx: Transaction, slots: Sequence[Slot], since: Mapping[Slot, datetime] = {}
) -> dict[Slot, list[SlotAssertion]]:
    """Withdrawn assertions are among them."""
    found: dict[Slot, list[SlotAssertion]] = defaultdict(list)
    for slot, row in _probe(tx, _ASSERTIONS, slots, since):
        found[slot].append(SlotAssertion._make(row))
    return found


def versions(
    tx: Transaction, slots: Collection[Slot], since: Mapping[Slot, datetime] = {}, *, history: bool = False
) -> dict[Slot, list[FactVersion]]:
    """The rows that Kith holds now, or with `history` all that it ever held. `since` leaves out what ended before."""
    where = "" if history else "WHERE recorded_to IS NULL AND (valid_to < probe.since) IS NOT TRUE"
    found: dict[Slot, list[FactVersion]] = defaultdict(list)
    kinds = {slot.is_edge for slot in slots}
    sql = " UNION ALL ".join(_EDGES if is_edge else _VALUES for is_edge in sorted(kinds))
    for slot, row in _probe(tx, sql.format(where=where), list(slots), since):
        found[slot].append(FactVersion(*row))
    return found


def _probe(
    tx: Transaction, sql: str, slots: Sequence[Slot], since: Mapping[Slot, datetime] = {}
) -> list[tuple[Slot, Row]]:
    """Runs a query for many slots at once, and gives each row beside its slot."""
    probes = []
    for place, slot in enumerate(slots):
        probes.append({"place": place, "since": since.get(slot), **slot._asdict()})
        if _is_symmetric(tx, slot):
            probes.append({**probes[-1], "subject": slot.object, "object": slot.subject})
    rows = tx.fetch(sql, probes=as_json(probes)) if probes else ()
    return [(slots[row.place], row[1:]) for row in rows]
