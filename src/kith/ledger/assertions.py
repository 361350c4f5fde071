"""Turns claims into assertions, whatever their channel."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from operator import itemgetter
from typing import Any

import orjson

from kith.db.sql import fetch
from kith.domain.claims import DESCRIPTION, Claim, Drop
from kith.domain.identity.keys import Key, Party
from kith.domain.rules import still_follows
from kith.errors import Invalid, KithError
from kith.ledger.directory import Directory, Referent
from kith.ledger.ends import Ends, Place, check, is_new, type_of
from kith.ledger.transaction import Transaction

AssertionRow = dict[str, Any]

_COLUMNS = """id, source_id, memory_id, subject_id, given_subject_id, is_edge, predicate, object_id, given_object_id,
    value, label, stance, channel, stated, via, confidence, valid_from, valid_to, quote"""
_MARKED = itemgetter(
    "subject_id", "predicate", "is_edge", "channel", "stated", "stance", "valid_from", "valid_to", "label"
)


@dataclass
class Outcome:
    # The assertions for the edges that were claimed, whether new or not.
    edge_assertions: list[int] = field(default_factory=list)
    edges: int = 0
    properties: int = 0
    stubs: int = 0
    dropped: list[Drop] = field(default_factory=list)


class Asserter:
    """Writes what a source claims, once: a claim that the source already holds is left as it is."""

    def __init__(self, directory: Directory) -> None:
        self.directory = directory
        self.tx: Transaction = directory.tx
        self._held: dict[int, dict[tuple[Any, ...], AssertionRow]] = defaultdict(dict)
        self._ends = Ends(directory)

    def recall(self, source_ids: Collection[int]) -> None:
        """Reads what these sources already hold."""
        if source_ids:
            for row in fetch(
                self.tx.conn,
                f"""SELECT {_COLUMNS} FROM assertions
                WHERE scope_id = :scope AND source_id = ANY(CAST(:ids AS bigint[])) ORDER BY id""",
                scope=self.tx.scope_id,
                ids=list(source_ids),
            ):
                held = row._asdict()
                self._held[row.source_id][_mark(held)] = held

    def held(self, source_id: int) -> list[AssertionRow]:
        return list(self._held[source_id].values())

    def holds_all(self, source_id: int, claims: Iterable[Claim]) -> bool:
        marks = {mark[1:] for mark in self._held[source_id]}
        return all(_mark(_row(source_id, claim))[1:] in marks for claim in claims)

    def keyed_names(self, source_id: int) -> set[tuple[str, str]]:
        """The relation type and the name of each target that the source declared by both name and key."""
        declared = (row for row in self.held(source_id) if row["is_edge"] and row["channel"] == "declared")
        targets = ((row["predicate"], _party(*row["value"])) for row in declared if row["value"])
        return {(predicate, target.name) for predicate, target in targets if target.name and target.keys}

    def left_out(
        self, source_id: int, claims: Iterable[Claim], valid_from: datetime | None, valid_to: datetime | None
    ) -> list[Claim]:
        """What the source declared of the properties and relations that these claims say nothing of."""
        given = {(claim.predicate, claim.is_edge) for claim in claims}
        return [
            Claim(
                row["predicate"],
                "declared",
                is_edge=row["is_edge"],
                target=_party(*row["value"]) if row["is_edge"] else None,
                value=None if row["is_edge"] else row["value"],
                valid_from=valid_from,
                valid_to=valid_to,
                stated=True,
            )
            for row in self.held(source_id)
            if row["channel"] == "declared" and (row["predicate"], row["is_edge"]) not in given
        ]

    def carry_over(self, earlier_id: int, source_id: int, claims: Sequence[Claim]) -> None:
        """Gives a new version the edges of the one before that it states unchanged, so that they do not
        lapse while its rules wait, and so that a name is not resolved to another record."""
        properties = {claim.predicate: claim for claim in claims if not claim.is_edge}
        values = {name: claim.value for name, claim in properties.items()}
        edges = {_mark(_row(source_id, claim))[1:]: claim for claim in claims if claim.is_edge}
        for row in self.held(earlier_id):
            if claim := edges.get(_mark(row)[1:]):
                self._add(row | {"source_id": source_id, "confidence": claim.confidence})
            elif row["via"] and row["stated"] and still_follows(row["value"], values):
                claim = properties[row["via"]]
                bounds = {"valid_from": claim.valid_from, "valid_to": claim.valid_to}
                self._add(row | bounds | {"source_id": source_id})

    def write(
        self, source_id: int, about: Sequence[Referent], claims: Iterable[Claim], outcome: Outcome
    ) -> None:
        """`about` is the record that the source was saved on, or those that a document is linked to."""
        for claim in claims:
            if not about and not claim.subject:
                detail = f"{claim.predicate}: give fromRecordId, fromIdentity or a known record in recordIds."
                outcome.dropped.append(Drop("no_subject", detail))
            ends: Sequence[Referent | None] = [next(iter(about), None)] if claim.subject else about
            for end in ends:
                try:
                    self._write(source_id, end, claim, outcome)
                except KithError as error:
                    outcome.dropped.append(Drop(error.code, f"{claim.predicate}: {error.detail}"))

    def find(
        self, source_id: int, about: Sequence[Referent], party: Party, outcome: Outcome
    ) -> Referent | None:
        """The record that a text names, made a stub where there is none."""
        try:
            place = self._ends.locate(source_id, party, next(iter(about), None))
        except KithError as error:
            outcome.dropped.append(Drop(error.code, error.detail))
            return None
        return self._make(place, source_id, outcome)

    def _write(self, source_id: int, about: Referent | None, claim: Claim, outcome: Outcome) -> None:
        relation = self.tx.registry.relation_types.get(claim.predicate) if claim.is_edge else None
        if claim.is_edge and relation is None:
            raise Invalid("unknown_relation_type", "The registry has no such relation type.")
        start = self._ends.locate(
            source_id, claim.subject, about, claim, relation.from_types if relation else ()
        )
        row = _row(source_id, claim)
        if isinstance(start, Referent):
            row |= {"subject_id": start.record.id, "given_subject_id": start.given_id}
            if held := self._held[source_id].get(_mark(row)):
                if claim.is_edge and claim.channel == "declared":
                    outcome.edge_assertions.append(held["id"])
                    self.tx.touch(held["subject_id"], claim.predicate, True, held["object_id"])
                return
        target = None
        if relation and (claim.target or not claim.via):
            # A bare name is most likely a record of the first type, or in a symmetric relation a peer.
            types = sorted(
                relation.to_types, key=lambda one: not (relation.symmetric and one == type_of(start))
            )
            target = self._ends.locate(source_id, claim.target, about, claim, types, start)
            check(claim, relation, start, target)
        if claim.stance == "ended" and not claim.stated and any(is_new(end) for end in (start, target)):
            raise Invalid("unknown_record", "It is said to have ended, but no such record is known.")
        subject = self._make(start, source_id, outcome)
        row |= {"subject_id": subject.record.id, "given_subject_id": subject.given_id}
        if target:
            end = self._make(target, source_id, outcome)
            row |= {"object_id": end.record.id, "given_object_id": end.given_id}
        if (held := self._held[source_id].get(_mark(row))) is None:
            held = self._add(row)
            outcome.edges += claim.is_edge and claim.stance == "holds"
            outcome.properties += not claim.is_edge and claim.predicate != DESCRIPTION
        outcome.edge_assertions += [held["id"]] if claim.is_edge else []

    def _make(self, place: Place, source_id: int, outcome: Outcome) -> Referent:
        outcome.stubs += is_new(place)
        return self._ends.make(place, source_id)

    def _add(self, row: AssertionRow) -> AssertionRow:
        row = self.tx.add("assertions", **row | {"id": self.tx.number(), "recorded_at": self.tx.stamp})
        self._held[row["source_id"]][_mark(row)] = row
        self.tx.touch(row["subject_id"], row["predicate"], row["is_edge"], row["object_id"])
        return row


def _given(party: Party | None) -> Any:
    """A target as the source gave it."""
    return party and [
        party.type,
        party.record_id,
        party.name,
        *(f"{key.kind}:{key.key}" for key in party.keys),
    ]


def _party(record_type: str | None, record_id: str | None, name: str | None, *keys: str) -> Party:
    """The reverse of `_given`."""
    parts = (key.partition(":") for key in keys)
    return Party(record_type, record_id, name, tuple(Key(kind, key, key) for kind, _, key in parts))


def _row(source_id: int, claim: Claim) -> AssertionRow:
    return {
        "id": None,
        "source_id": source_id,
        "memory_id": claim.memory_id,
        **dict.fromkeys(("subject_id", "given_subject_id", "object_id", "given_object_id")),
        "is_edge": claim.is_edge,
        "predicate": claim.predicate,
        "value": _given(claim.target) if claim.is_edge and not claim.via else claim.value,
        "label": claim.label,
        "stance": claim.stance,
        "channel": claim.channel,
        "stated": claim.stated,
        "via": claim.via,
        "confidence": claim.confidence,
        "valid_from": claim.valid_from,
        "valid_to": claim.valid_to,
        "quote": claim.quote,
    }


def _mark(row: AssertionRow) -> tuple[Any, ...]:
    """What makes two assertions of one source the same assertion."""
    return (*_MARKED(row), orjson.dumps(row["value"], option=orjson.OPT_SORT_KEYS))
