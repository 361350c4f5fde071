"""The rows of `assertions`: their type, and how they are read."""

from collections.abc import Collection
from dataclasses import dataclass, fields
from datetime import datetime
from typing import Any

import orjson

from kith.domain.claims import Channel, Claim, Stance
from kith.domain.identity.keys import Key, Party
from kith.ledger.transaction import BY_IDS, Transaction

# What an assertion says, in a form that can be a key.
Statement = tuple[object, ...]


@dataclass
class AssertionRow:
    """A row of `assertions`. The table explains the fields."""

    source_id: int
    predicate: str
    is_edge: bool
    channel: Channel
    stated: bool
    stance: Stance
    valid_from: datetime | None
    valid_to: datetime | None
    value: Any = None
    label: str | None = None
    via: str | None = None
    rule: str | None = None
    confidence: float = 1.0
    quote: str | None = None
    memory_id: int | None = None
    # These are set once the claim's ends have been resolved.
    id: int = 0
    subject_id: str = ""
    given_subject_id: str = ""
    object_id: str | None = None
    given_object_id: str | None = None
    series: str | None = None
    last_source_id: int | None = None
    until: datetime | None = None

    @classmethod
    def of(cls, source_id: int, claim: Claim) -> "AssertionRow":
        return cls(
            source_id=source_id,
            predicate=claim.predicate,
            is_edge=claim.is_edge,
            channel=claim.channel,
            stated=claim.stated,
            stance=claim.stance,
            valid_from=claim.valid_from,
            valid_to=claim.valid_to,
            value=party_as_json(claim.target) if claim.is_edge and not claim.via else claim.value,
            label=claim.label,
            via=claim.via,
            rule=claim.rule,
            confidence=claim.confidence,
            quote=claim.quote,
            memory_id=claim.memory_id,
        )

    @property
    def statement(self) -> Statement:
        """Two assertions of one source and subject are the same if they have the same statement."""
        value = orjson.dumps(self.value, option=orjson.OPT_SORT_KEYS)
        what = (self.predicate, self.is_edge, self.label, value)
        return (*what, self.channel, self.stated, self.stance, self.valid_from, self.valid_to)

    def insert(
        self, tx: Transaction, *, since: datetime | None = None, recorded_at: datetime | None = None
    ) -> None:
        self.id = tx.next_id()
        tx.insert("assertions", vars(self) | {"recorded_at": recorded_at or tx.now})
        self.mark_dirty(tx, since)

    def mark_dirty(self, tx: Transaction, since: datetime | None = None) -> None:
        tx.mark_dirty(self.subject_id, self.predicate, self.is_edge, self.object_id, since)


ASSERTION_COLUMNS = ", ".join(column.name for column in fields(AssertionRow))


def held_by(source: str) -> str:
    """SQL for the assertions of a source: its own, and those of earlier versions that it still states."""

    def position(source_id: str) -> str:
        return f"(SELECT observed_at, id FROM sources WHERE scope_id = :scope AND id = {source_id})"

    carried = f"scope_id = :scope AND series = {source}.public_id AND source_id <> {source}.id"
    return f"""
        SELECT * FROM assertions WHERE scope_id = :scope AND source_id = {source}.id
        UNION ALL SELECT * FROM assertions
        WHERE {source}.external_id IS NOT NULL AND {source}.until IS NULL AND {carried} AND last_source_id IS NULL
        UNION ALL SELECT * FROM assertions earlier WHERE {source}.until IS NOT NULL AND {carried}
            AND (until < {source}.until) IS NOT TRUE
            AND ({source}.observed_at, {source}.id) > {position("earlier.source_id")}
            AND (last_source_id IS NULL OR ({source}.observed_at, {source}.id) <= {position("earlier.last_source_id")})
        OFFSET 0"""


def load_assertions(tx: Transaction, ids: Collection[int]) -> list[AssertionRow]:
    sql = f"SELECT {ASSERTION_COLUMNS} FROM assertions WHERE {BY_IDS} ORDER BY id"
    return tx.fetch_as(AssertionRow, sql, ids=list(ids))


def party_as_json(party: Party | None) -> list[str | None] | None:
    """An edge's target as the source gave it."""
    if party is None:
        return None
    return [party.type, party.record_id, party.name, *(f"{key.kind}:{key.key}" for key in party.keys)]


def party_from_json(record_type: str | None, record_id: str | None, name: str | None, *keys: str) -> Party:
    parts = (key.partition(":") for key in keys)
    return Party(record_type, record_id, name, tuple(Key(kind, key, key) for kind, _, key in parts))
