"""Makes records and gives them keys, within one transaction."""

from collections.abc import Sequence
from datetime import datetime
from itertools import takewhile
from typing import Any, NamedTuple

from kith.db.comparable import folded_copy
from kith.db.sql import as_json
from kith.domain.identity.addresses import ADDRESS_KINDS
from kith.domain.identity.keys import Key, Party, make_name
from kith.domain.identity.resolution import HeldKey, KnownRecord, Resolution, ResolutionContext, may_be_called
from kith.domain.ids import new_id
from kith.domain.registry import COMPANY
from kith.index import mentions
from kith.index.mentions import NewIdentity
from kith.index.phrases import MENTION_KINDS, short_key
from kith.ledger import addresses, merges
from kith.ledger.addresses import SyncedAddresses, VersionPosition
from kith.ledger.finder import Finder
from kith.ledger.transaction import Transaction

# A record that only others have named shows the spelling with the earliest timestamp. So "ALDER" from 2023 replaces
# "Alder" from 2024. The shown one was the earliest so far, so only the new ones need comparing with it.
_RESPELL = """
    UPDATE records r SET name = first.name FROM (
        SELECT DISTINCT ON (record_id) record_id, name, s.observed_at
        FROM json_to_recordset(CAST(:given AS json)) AS given (record_id text, name text, source_id bigint),
        LATERAL (SELECT observed_at FROM sources WHERE scope_id = :scope AND id = source_id OFFSET 0) s
        ORDER BY record_id, s.observed_at, source_id) first
    WHERE r.scope_id = :scope AND r.id = ANY(CAST(:ids AS text[])) AND r.id = first.record_id
        AND r.named_at IS NULL AND NOT EXISTS (
            SELECT FROM identities i, LATERAL (
                SELECT source_id FROM identity_evidence WHERE scope_id = :scope AND identity_id = i.id OFFSET 0) v
            WHERE i.scope_id = :scope AND i.record_id = r.id AND i.kind = 'name' AND i.value = r.name
                AND (SELECT observed_at FROM sources WHERE scope_id = :scope AND id = v.source_id)
                    <= first.observed_at
            OFFSET 0)
    RETURNING r.id
"""

# A key that an old save has just given, though a later save took it from the record, goes again at once.
_GIVEN_UP_SINCE = """
    UPDATE identities i SET removed_at = :now, removed_by = old.removed_by
    FROM json_to_recordset(CAST(:given AS json)) AS given (id bigint, at timestamptz),
    LATERAL (SELECT record_id, kind, key FROM identities WHERE scope_id = :scope AND id = given.id OFFSET 0) new,
    LATERAL (
        SELECT removed_by FROM identities was
        WHERE scope_id = :scope AND record_id = new.record_id AND (kind, key || '') = (new.kind, new.key)
            AND (SELECT observed_at FROM sources WHERE scope_id = :scope AND id = was.removed_by) > given.at
        LIMIT 1) old
    WHERE i.scope_id = :scope AND i.id = ANY(CAST(:ids AS bigint[])) AND i.id = given.id
"""


class _GivenSpelling(NamedTuple):
    record_id: str
    name: str
    source_id: int


class Referent(NamedTuple):
    """A record, and which of the records that were merged into it was meant."""

    record: KnownRecord
    given_id: str


class Directory(Finder):
    """Look-ups see what it has made and changed at once, before any of that is written."""

    def __init__(self, tx: Transaction) -> None:
        super().__init__(tx)
        self._last_stored_id = tx.last_id
        self._gained_keys: list[NewIdentity] = []
        self._lost_keys: set[str] = set()
        # For each stub and the record that it turned out to be, the source that showed this, once it is known.
        self._merges: dict[tuple[str, str], int | None] = {}
        # The rows of `identity_evidence`, by identity and source.
        self._evidence: dict[tuple[int, int], dict[str, Any]] = {}
        self._evidence_maybe_stored: list[dict[str, Any]] = []
        self._spellings: list[_GivenSpelling] = []
        # The addresses that may have changed hands, and the versions of syncs that may have changed them.
        self._unsettled: set[str] = set()
        self._synced: list[SyncedAddresses] = []
        # The keys that dated saves added to stored records, with the latest of those dates.
        self._dated: dict[int, datetime] = {}

    def reference(
        self,
        party: Party,
        resolution: Resolution,
        source_id: int,
        context: ResolutionContext,
        *,
        trusted: bool,
    ) -> Referent:
        """The record that a claim points at, made a stub where there is none.

        A `trusted` claim comes from a caller or a rule, not from text, so it may add keys to a full record.
        """
        referent = self.get_or_create(party, resolution, context)
        record = referent.record
        for key in resolution.keys:
            if key.kind != "name":
                if trusted or record.is_stub or key in record.keys:
                    # Only a record's own save takes an address from somebody else.
                    if key.kind in ADDRESS_KINDS and key not in record.keys and self._rivals(record, key):
                        record.former.add(key)
                        self._unsettled.add(key.key)
                    self.add_key(referent, key, source_id)
            elif self._takes_name(record, key, is_new=not resolution.fits, trusted=trusted):
                self.add_key(referent, key, source_id)
                if record.named_at is None and _is_another_spelling(key, record):
                    self._spellings.append(_GivenSpelling(record.id, key.value, source_id))
        if party.name and record.name is None and record.names:
            self._rename(record, party.name, None)
        if resolution.absorbs and resolution.absorbs.id in self._records:
            self._absorb(record, resolution.absorbs)
        if resolution.joins:
            self._absorb(resolution.joins, record)
            referent = Referent(resolution.joins, referent.given_id)
        self.attribute_merges(source_id)
        return referent

    def attribute_merges(self, source_id: int) -> None:
        """Notes the source that led to the latest merges of stubs, so that erasing it undoes them."""
        for pair in takewhile(lambda pair: self._merges[pair] is None, reversed(self._merges)):
            self._merges[pair] = source_id

    def get_or_create(self, party: Party, resolution: Resolution, context: ResolutionContext) -> Referent:
        """Gives the resolution's record, which it makes or brings back if need be. It adds no keys."""
        record = resolution.record
        if record is None:
            record = KnownRecord(party.record_id or new_id("rec"), resolution.type, owner_id=context.owner_id)
            self._records[record.id] = record
            row = {
                "id": record.id,
                "type": record.type,
                "owner_id": record.owner_id,
                "recorded_at": self._tx.now,
            }
            self._tx.insert("records", row | dict.fromkeys(("name", "named_at", "promoted_at", "removed_at")))
            self._tx.announce("record", record.id, "created")
        elif record.removed:
            record.removed = False
            # The claim that brings it back may be one that was rejected.
            self._tx.maybe_unused.add(record.id)
            self._tx.update("records", record.id, removed_at=None)
            self._tx.announce("record", record.id, "created")
        given = self._given_id(party, resolution, record)
        for stub in resolution.fits:
            if stub is not record:
                self._absorb(record, stub)
        record.employer = record.employer or context.employer
        return Referent(record, given)

    def promote(self, record: KnownRecord) -> None:
        if record.is_stub:
            record.is_stub = False
            self._tx.update("records", record.id, promoted_at=self._tx.now)
            self._tx.announce("record", record.id)

    def add_key(self, referent: Referent, key: Key, source_id: int, *, is_own_name: bool = False) -> None:
        record = referent.record
        if (held := _row_of(referent, key)) is None:
            held = record.keys[key] = HeldKey(self._tx.next_id(), referent.given_id)
            self._holders[key.kind, key.key].setdefault(record, held.id)
            short = short_key(key, record.type)
            if key.kind in MENTION_KINDS:
                self._gained_keys.append(NewIdentity(held.id, record.type, key.key, short, key.value))
            self._tx.insert(
                "identities",
                {
                    "id": held.id,
                    "record_id": record.id,
                    "given_record_id": referent.given_id,
                    "kind": key.kind,
                    "key": key.key,
                    "value": key.value,
                    "short_key": short,
                    "folded": folded_copy(key.value),
                    "recorded_at": self._tx.now,
                    "removed_at": None,
                    "removed_by": None,
                },
            )
            self._tx.record_changed(record.id)
        if (row := self._evidence.get((held.id, source_id))) is None:
            row = {
                "scope_id": self._tx.scope_id,
                "identity_id": held.id,
                "source_id": source_id,
                "names": is_own_name,
            }
            if max(source_id, held.id) > self._last_stored_id:
                self._tx.insert("identity_evidence", row)
            else:
                self._evidence_maybe_stored.append(row)
            self._evidence[held.id, source_id] = row
        row["names"] |= is_own_name

    def give_address(
        self, referent: Referent, address: Key, source_id: int, at: datetime
    ) -> KnownRecord | None:
        """A save's own address, which goes to whoever gave it last. Gives any other record that had it till now."""
        record = referent.record
        rivals = self._rivals(record, address)
        rival = next((other for other in rivals if address not in other.former), None)
        if rivals or address in record.former or address in record.copies:
            self._unsettled.add(address.key)
        self.add_key(referent, address, source_id)
        record.given_at.setdefault(address, []).append(at)
        # The rest of the batch needs to know this before `finish` settles it.
        if rival and any(time > at for time in rival.given_at.get(address, ())):
            record.former.add(address)
        else:
            record.former.discard(address)
            if rival:
                rival.former.add(address)
        return rival

    def note_version(
        self,
        referent: Referent,
        given: Sequence[Key],
        series: str,
        version: VersionPosition,
        next_version: VersionPosition | None,
    ) -> None:
        """The addresses of a sync's later version, which the record holds. They are evidence only if they changed."""
        ids = frozenset(held.id for key in given if (held := _row_of(referent, key)))
        self._synced.append(SyncedAddresses(referent.record.id, series, version, ids, next_version))

    def note_date(self, record: KnownRecord, keys: Sequence[Key], at: datetime) -> None:
        """The save that gave these keys has a timestamp, so it may be older than one that removed them."""
        for held in (record.keys[key] for key in keys if key.kind != "name"):
            if self._tx.is_new(held.id):
                self._dated[held.id] = max(at, self._dated.get(held.id, at))

    def set_name(self, referent: Referent, name: str, source_id: int, at: datetime) -> None:
        """The record's own name, as of a time. The latest one is shown, and the others are aliases."""
        record = referent.record
        self.add_key(referent, make_name(name, record.type), source_id, is_own_name=True)
        if record.named_at is None or at >= record.named_at:
            self._rename(record, name, at)

    def remove_key(self, record: KnownRecord, key: Key, source_id: int) -> None:
        spellings = [own for own in record.keys if (own.kind, own.key) == (key.kind, key.key)]
        for spelling in spellings:
            for row in {record.keys.pop(spelling), *record.copies.pop(spelling, {}).values()}:
                self._tx.update("identities", row.id, removed_at=self._tx.now, removed_by=source_id)
            record.former.discard(spelling)
            self._holders[key.kind, key.key].pop(record, None)
            self._lost_keys.update(filter(None, (spelling.key, short_key(spelling, record.type))))
            self._tx.record_changed(record.id)
        if key.kind == "name" and any(spelling.value == record.name for spelling in spellings):
            self._rename(record, record.names[-1].value if record.names else None, None)

    def finish(self) -> None:
        """Does the work that needs the new rows in Postgres. A usual save has none, and so flushes nothing."""
        tx = self._tx
        tx.staged.insert_missing("identity_evidence", self._evidence_maybe_stored)
        if any((self._merges, self._dated, self._synced, self._unsettled, self._spellings, self._lost_keys)):
            tx.flush()
        for (stub_id, record_id), source_id in self._merges.items():
            merges.merge(tx, stub_id, record_id, source_id)
        if self._dated:
            dated = as_json([{"id": id_, "at": at} for id_, at in self._dated.items()])
            tx.execute(_GIVEN_UP_SINCE, now=tx.now, given=dated, ids=list(self._dated))
        self._evidence_maybe_stored, self._merges, self._dated = [], {}, {}
        self._settle_addresses()
        self._respell_names()
        self._relink_mentions()

    def _settle_addresses(self) -> None:
        tx = self._tx
        synced = [
            version._replace(record_id=record.id)
            for version in self._synced
            if (record := self.by_id(version.record_id))
        ]
        self._unsettled |= addresses.store_versions(tx.conn, tx.scope_id, synced)
        for record_id in addresses.settle(tx.conn, tx.scope_id, self._unsettled, tx.now):
            tx.record_changed(record_id)
        self._unsettled, self._synced = set(), []

    def _respell_names(self) -> None:
        if self._spellings:
            given = as_json([spelling._asdict() for spelling in self._spellings])
            ids = list({spelling.record_id for spelling in self._spellings})
            for row in self._tx.fetch(_RESPELL, given=given, ids=ids):
                self._tx.record_changed(row.id)
        self._spellings = []

    def _relink_mentions(self) -> None:
        """Earlier text may hold a key that a record has gained or lost."""
        tx = self._tx
        if tx.has_text and (self._gained_keys or self._lost_keys):
            tx.flush_for("memory_terms")
            if affected := mentions.affected_by(tx.conn, tx.scope_id, self._gained_keys, self._lost_keys):
                tx.flush()
                mentions.relink(tx.conn, tx.scope_id, affected)
        self._gained_keys, self._lost_keys = [], set()

    def _rivals(self, record: KnownRecord, address: Key) -> list[KnownRecord]:
        holders = self._holders.get((address.kind, address.key), ())
        return [other for other in holders if other is not record and other.type == record.type]

    def _takes_name(self, record: KnownRecord, name: Key, *, is_new: bool, trusted: bool) -> bool:
        """Whether the name that a claim gives its target is kept. It must not matter whether the record came first."""
        if any(name.key == own.key for own in record.names):
            return True
        # Not where that would make a company's name ambiguous.
        if (
            not is_new
            and record.type == COMPANY
            and any(other.type == COMPANY for other in self.holders(name))
        ):
            return False
        return not record.names or (trusted and may_be_called(record, name))

    def _given_id(self, party: Party, resolution: Resolution, record: KnownRecord) -> str:
        """Of the records that were merged into this one, that to which the party's strongest key was given."""
        if party.record_id in self._merged:
            return party.record_id
        # An address that several of them have says less than the name does.
        keys = sorted((key for key in resolution.keys if key in record.keys), key=record.copies.__contains__)
        return record.keys[keys[0]].given_record_id if keys else record.id

    def _absorb(self, record: KnownRecord, stub: KnownRecord) -> None:
        del self._records[stub.id]
        self._merged[stub.id] = record.id
        self._merges[stub.id, record.id] = None
        record.former |= stub.former - record.keys.keys()
        record.keys = stub.keys | record.keys
        for key, held in stub.keys.items():
            holders = self._holders[key.kind, key.key]
            holders.pop(stub, None)
            holders.setdefault(record, held.id)
        if stub.name and record.name is None:
            self._rename(record, stub.name, None)

    def _rename(self, record: KnownRecord, name: str | None, at: datetime | None) -> None:
        if name != record.name:
            self._tx.record_changed(record.id)
        if (name, at) != (record.name, record.named_at):
            record.name, record.named_at = name, at
            self._tx.update("records", record.id, name=name, named_at=at)


def _row_of(referent: Referent, key: Key) -> HeldKey | None:
    record = referent.record
    return record.copies.get(key, {}).get(referent.given_id) or record.keys.get(key)


def _is_another_spelling(name: Key, record: KnownRecord) -> bool:
    return record.name not in (None, name.value) and name._replace(value=record.name or "") in record.keys
