"""Makes records and gives them keys, within one transaction."""

from datetime import datetime
from itertools import takewhile
from typing import Any, NamedTuple

from kith.db.sql import insert
from kith.domain.identity.keys import Key, Party, make_name
from kith.domain.identity.resolution import HeldKey, KnownRecord, Resolution, ResolutionContext, may_be_called
from kith.domain.ids import new_id
from kith.domain.registry import COMPANY
from kith.index import mentions
from kith.index.mentions import Gained
from kith.index.phrases import KINDS, short_key
from kith.ledger import merges
from kith.ledger.finder import Finder
from kith.ledger.spellings import Spelt, show_earliest
from kith.ledger.transaction import Transaction


class Referent(NamedTuple):
    """A record, and which of the records that were merged into it was meant."""

    record: KnownRecord
    given_id: str


class Directory(Finder):
    """What it makes and changes is found at once, before any of it is written."""

    def __init__(self, tx: Transaction) -> None:
        super().__init__(tx)
        self._gained: list[Gained] = []
        self._lost: set[str] = set()
        # Each stub that was found to be another record, and the source that showed it once that is known.
        self._merges: dict[tuple[str, str], int | None] = {}
        self._evidence: dict[tuple[int, int], dict[str, Any]] = {}
        self._perhaps_stored: list[dict[str, Any]] = []
        self._spellings: list[Spelt] = []

    def refer(
        self, party: Party, choice: Resolution, source_id: int, context: ResolutionContext, *, trusted: bool
    ) -> Referent:
        """The record that a claim points at, made a stub where there is none."""
        end = self.adopt(party, choice, context)
        known = end.record
        for key in choice.keys:
            if key.kind != "name":
                if trusted or known.is_stub or key in known.keys:
                    self.give(end, key, source_id)
            elif self._takes_name(known, key, is_new=not choice.fits, trusted=trusted):
                self.give(end, key, source_id)
                if known.named_at is None and _respells(key, known):
                    self._spellings.append(Spelt(known.id, key.value, source_id))
        if party.name and known.name is None and known.names:
            self._rename(known, party.name, None)
        if choice.joins:
            self._absorb(choice.joins, known)
            end = Referent(choice.joins, end.given_id)
        self.credit(source_id)
        return end

    def credit(self, source_id: int) -> None:
        """Names the source that led to the latest merges of stubs."""
        for pair in takewhile(lambda pair: self._merges[pair] is None, reversed(self._merges)):
            self._merges[pair] = source_id

    def adopt(self, party: Party, choice: Resolution, context: ResolutionContext) -> Referent:
        """Carries out a choice, short of giving the record its keys."""
        known = choice.record
        if known is None:
            known = KnownRecord(party.record_id or new_id("rec"), choice.type, owner_id=context.owner_id)
            self._records[known.id] = known
            self.tx.add(
                "records",
                **dict.fromkeys(("name", "named_at", "promoted_at", "removed_at")),
                id=known.id,
                type=known.type,
                owner_id=known.owner_id,
                recorded_at=self.tx.stamp,
            )
            self.tx.changed("record", known.id, "created")
        elif known.removed:
            known.removed = False
            # The claim that brings it back may be one that was rejected.
            self.tx.loose.add(known.id)
            self.tx.edit("records", known.id, removed_at=None)
            self.tx.changed("record", known.id, "created")
        given = self._meant(party, choice, known)
        for stub in choice.fits:
            if stub is not known:
                self._absorb(known, stub)
        known.employer = known.employer or context.employer
        return Referent(known, given)

    def promote(self, known: KnownRecord) -> None:
        if known.is_stub:
            known.is_stub = False
            self.tx.edit("records", known.id, promoted_at=self.tx.stamp)
            self.tx.changed("record", known.id)

    def give(self, end: Referent, key: Key, source_id: int, *, names: bool = False) -> None:
        known = end.record
        if (held := known.keys.get(key)) is None:
            held = known.keys[key] = HeldKey(self.tx.number(), end.given_id)
            self._holders[key.kind, key.key].setdefault(known, held.id)
            short = short_key(key, known.type)
            if key.kind in KINDS:
                self._gained.append(Gained(held.id, known.type, key.key, short, key.value))
            self.tx.add(
                "identities",
                **key._asdict(),
                short_key=short,
                id=held.id,
                record_id=known.id,
                given_record_id=end.given_id,
                recorded_at=self.tx.stamp,
                removed_at=None,
                removed_by=None,
            )
            self.tx.changed("record", known.id)
            self.tx.described.add(known.id)
        if (row := self._evidence.get((held.id, source_id))) is None:
            row = {
                "scope_id": self.tx.scope_id,
                "identity_id": held.id,
                "source_id": source_id,
                "names": names,
            }
            if self.tx.is_new(source_id) or self.tx.is_new(held.id):
                row = self.tx.add("identity_evidence", **row)
            else:
                self._perhaps_stored.append(row)
            self._evidence[held.id, source_id] = row
        row["names"] |= names

    def name(self, end: Referent, name: str, source_id: int, at: datetime) -> None:
        """The record's own name, as of a time. The latest one is shown, and the others are aliases."""
        known = end.record
        self.give(end, make_name(name, known.type), source_id, names=True)
        if known.named_at is None or at >= known.named_at:
            self._rename(known, name, at)

    def take(self, known: KnownRecord, key: Key, source_id: int) -> None:
        held = [one for one in known.keys if one[:2] == key[:2]]
        for one in held:
            self.tx.edit("identities", known.keys.pop(one).id, removed_at=self.tx.stamp, removed_by=source_id)
            self._holders[key.kind, key.key].pop(known, None)
            self._lost.update(filter(None, (one.key, short_key(one, known.type))))
            self.tx.changed("record", known.id)
            self.tx.described.add(known.id)
        if any(one.kind == "name" and one.value == known.name for one in held):
            self._rename(known, known.names[-1].value if known.names else None, None)

    def flush(self) -> None:
        """Writes all that is staged, carries out the merges of stubs, and links earlier text to new names."""
        self.tx.flush()
        insert(self.tx.conn, "identity_evidence", self._perhaps_stored, "ON CONFLICT DO NOTHING")
        for (stub_id, record_id), source_id in self._merges.items():
            merges.merge(self.tx, stub_id, record_id, source_id)
        show_earliest(self.tx, self._spellings)
        self._spellings.clear()
        self._perhaps_stored.clear()
        self._merges.clear()
        if self.tx.has_text:
            mentions.follow(self.tx.conn, self.tx.scope_id, self._gained, self._lost)
        self._gained, self._lost = [], set()

    def _takes_name(self, known: KnownRecord, name: Key, *, is_new: bool, trusted: bool) -> bool:
        """Whether a reference's name is kept, as it would have been had the reference come first."""
        if any(name.key == own.key for own in known.names):
            return True
        # Not where that would make a company's name ambiguous.
        if not is_new and known.type == COMPANY and any(one.type == COMPANY for one in self.holders(name)):
            return False
        return not known.names or (trusted and may_be_called(known, name))

    def _meant(self, party: Party, choice: Resolution, known: KnownRecord) -> str:
        if party.record_id in self._merged:
            return party.record_id
        return next((known.keys[key].given_record_id for key in choice.keys if key in known.keys), known.id)

    def _absorb(self, known: KnownRecord, stub: KnownRecord) -> None:
        del self._records[stub.id]
        self._merged[stub.id] = known.id
        self._merges[stub.id, known.id] = None
        known.keys = stub.keys | known.keys
        for key, held in stub.keys.items():
            holders = self._holders[key.kind, key.key]
            holders.pop(stub, None)
            holders.setdefault(known, held.id)
        if stub.name and known.name is None:
            self._rename(known, stub.name, None)

    def _rename(self, known: KnownRecord, name: str | None, at: datetime | None) -> None:
        if name != known.name:
            self.tx.changed("record", known.id)
            self.tx.described.add(known.id)
        if (name, at) != (known.name, known.named_at):
            known.name, known.named_at = name, at
            self.tx.edit("records", known.id, name=name, named_at=at)


def _respells(name: Key, known: KnownRecord) -> bool:
    return known.name not in (None, name.value) and name._replace(value=known.name or "") in known.keys
