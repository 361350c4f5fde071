"""The records that one transaction deals with: finding them, making them and giving them keys."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from itertools import takewhile
from typing import Any, NamedTuple

from kith.db.sql import insert
from kith.domain.claims import Claim
from kith.domain.employers import COMPANY_DOMAIN, mail_domains
from kith.domain.identity import UNIQUE_KINDS, Key, Party, make_name
from kith.domain.ids import new_id
from kith.domain.registry import COMPANY, CONTACT
from kith.domain.resolution import Choice, Context, Held, Known, ambiguous, choose
from kith.errors import Conflict, Invalid, NotFound
from kith.ledger import lookup, merging, tombstones
from kith.ledger.book import Book
from kith.search import mentions
from kith.search.mentions import Gained
from kith.search.phrases import KINDS, short_key


class End(NamedTuple):
    """A record, and which of the records that were merged into it was meant."""

    record: Known
    given_id: str


class Directory:
    def __init__(self, book: Book) -> None:
        self.book = book
        self._records: dict[str, Known] = {}
        self._loaded: set[Party] = set()
        self._erased: dict[tuple[str, str], int] = {}
        self._merged: dict[str, str] = {}
        self._holders: dict[tuple[str, str], dict[Known, int]] = defaultdict(dict)
        self._gained: list[Gained] = []
        self._lost: set[str] = set()
        # Each stub that was found to be another record, and the source that showed it once that is known.
        self._merges: dict[tuple[str, str], int | None] = {}
        self._evidence: dict[tuple[int, int], dict[str, Any]] = {}
        self._perhaps_stored: list[dict[str, Any]] = []

    def prepare(
        self,
        parties: Iterable[Party],
        claims: Sequence[tuple[Party | None, Claim]],
        *,
        inferred: bool = False,
    ) -> None:
        """Reads all that `find` will need for these parties, and for claims, each beside its save's party."""
        ends = {*parties, *(end for _, claim in claims for end in (claim.subject, claim.target) if end)}
        self.load(ends)
        if inferred:
            self._erased |= tombstones.find(
                self.book, (key for end in ends for key in lookup.search_keys(end))
            )
        # Who works where matters only for names, and most saves have keys.
        naming = {
            subject
            for about, claim in claims
            if claim.target and claim.target.name and (subject := claim.subject or about)
        }
        namesakes = {party for party in ends if self._has_namesake(party)}
        people = {known for party in naming | namesakes for known in self.candidates(party)}
        lookup.add_employers(self.book, [known for known in people if known.type == CONTACT])
        if naming:
            domains = {domain for party in naming for domain in mail_domains(party.keys)}
            domains.update(domain for known in people for domain in known.domains)
            domains.update(str(claim.value) for _, claim in claims if claim.predicate == COMPANY_DOMAIN)
            self.load(Party(COMPANY, keys=(Key("websiteUrl", domain, domain),)) for domain in domains)

    def load(self, parties: Iterable[Party]) -> None:
        parties = list(set(parties) - self._loaded)
        if not parties:
            return
        self._loaded.update(parties)
        ids = lookup.standing(
            self.book, {one for party in parties for one in (party.record_id, party.same_as) if one}
        )
        self._merged |= {given: record_id for given, record_id in ids.items() if given != record_id}
        parties += [
            Party(keys=(_id_key(party.record_id),))
            for party in parties
            if party.record_id and party.record_id not in ids
        ]
        for known in lookup.records(self.book, parties, set(ids.values())):
            if known.id not in self._records and known.id not in self._merged:
                self._records[known.id] = known
                for key, held in known.keys.items():
                    self._holders[key.kind, key.key].setdefault(known, held.id)

    def was_erased(self, party: Party, source_id: int) -> bool:
        """Whether the party's record was erased after this source came. Known only for `inferred` claims."""
        keys = party.keys or lookup.search_keys(party)
        return bool(self._erased) and any(source_id < self._erased.get(key[:2], 0) for key in keys)

    def holders(self, key: Key) -> Sequence[Known]:
        holders = self._holders.get((key.kind, key.key), {})
        return sorted(holders, key=holders.__getitem__)

    def candidates(self, party: Party) -> list[Known]:
        anchor = self.by_id(party.record_id)
        found = [known for key in lookup.search_keys(party) for known in self.holders(key)]
        return [anchor, *found] if anchor else found

    def by_id(self, record_id: str | None) -> Known | None:
        if record_id is None:
            return None
        standing = record_id
        while standing in self._merged:
            standing = self._merged[standing]
        return self._records.get(standing) or next(iter(self.holders(_id_key(record_id))), None)

    def find(self, party: Party, context: Context, types: Sequence[str] = ()) -> Choice:
        """Says which record the party is, and changes nothing. `types` are those that it may have."""
        anchor = self.by_id(party.record_id)
        if anchor and party.type and party.type != anchor.type:
            raise Invalid("type_mismatch", f"Record {anchor.id} is a {anchor.type}, not a {party.type}.")
        if party.record_id and not anchor:
            if not party.keys and not party.name:
                raise NotFound("unknown_record", f"No record has the id {party.record_id!r}.")
            party = replace(party, keys=(_id_key(party.record_id), *party.keys))
        record_type = anchor.type if anchor else party.type or self._likely_type(party, types)
        if any(key.key.startswith(f"{lookup.ROW_KEY}:") for key in party.keys):
            return choose(party, record_type, anchor, self._holders_but_by_name, context)
        judged = self.by_id(party.same_as)
        if judged is None or judged.removed:
            return choose(party, record_type, anchor, self.holders, context)
        name = make_name(party.name or "", judged.type)
        if judged.type != record_type or any(key.key == name.key for key in judged.names):
            return Choice(judged.type, [name], [judged])
        with suppress(Conflict):
            if (choice := choose(party, record_type, None, self.holders, context)).fits:
                return choice
        return Choice(record_type, [name], joins=judged)

    def refer(self, party: Party, choice: Choice, source_id: int, context: Context, *, trusted: bool) -> End:
        """The record that a claim points at, made a stub where there is none."""
        end = self.adopt(party, choice, context)
        known = end.record
        for key in choice.keys:
            if key.kind == "name":
                # A company does not take a name from a reference where that would make the name ambiguous.
                taken = known.type == COMPANY and any(other.type == COMPANY for other in self.holders(key))
                wanted = any(name.key == key.key for name in known.names) or (
                    not known.names and not (taken and choice.fits)
                )
            else:
                wanted = trusted or known.is_stub or key in known.keys
            if wanted:
                self.give(end, key, source_id)
        if party.name and known.name is None and known.names:
            self._rename(known, party.name, None)
        if choice.joins:
            self._absorb(choice.joins, known)
            end = End(choice.joins, end.given_id)
        self.credit(source_id)
        return end

    def credit(self, source_id: int) -> None:
        """Names the source that led to the latest merges of stubs."""
        for pair in takewhile(lambda pair: self._merges[pair] is None, reversed(self._merges)):
            self._merges[pair] = source_id

    def adopt(self, party: Party, choice: Choice, context: Context) -> End:
        """Carries out a choice, short of giving the record its keys."""
        known = choice.record
        if known is None:
            known = Known(party.record_id or new_id("rec"), choice.type, owner_id=context.owner_id)
            self._records[known.id] = known
            self.book.add(
                "records",
                **dict.fromkeys(("name", "named_at", "promoted_at", "removed_at")),
                id=known.id,
                type=known.type,
                owner_id=known.owner_id,
                recorded_at=self.book.stamp,
            )
            self.book.changed("record", known.id, "created")
        elif known.removed:
            known.removed = False
            # The claim that brings it back may be one that was rejected.
            self.book.loose.add(known.id)
            self.book.edit("records", known.id, removed_at=None)
            self.book.changed("record", known.id, "created")
        given = self._meant(party, choice, known)
        for stub in choice.fits:
            if stub is not known:
                self._absorb(known, stub)
        known.employer = known.employer or context.employer
        return End(known, given)

    def promote(self, known: Known) -> None:
        if known.is_stub:
            known.is_stub = False
            self.book.edit("records", known.id, promoted_at=self.book.stamp)
            self.book.changed("record", known.id)

    def give(self, end: End, key: Key, source_id: int, *, names: bool = False) -> None:
        known = end.record
        if (held := known.keys.get(key)) is None:
            held = known.keys[key] = Held(self.book.number(), end.given_id)
            self._holders[key.kind, key.key].setdefault(known, held.id)
            short = short_key(key, known.type)
            if key.kind in KINDS:
                self._gained.append(Gained(held.id, known.type, key.key, short, key.value))
            self.book.add(
                "identities",
                **key._asdict(),
                short_key=short,
                id=held.id,
                record_id=known.id,
                given_record_id=end.given_id,
                recorded_at=self.book.stamp,
                removed_at=None,
                removed_by=None,
            )
            self.book.changed("record", known.id)
            self.book.described.add(known.id)
        if (row := self._evidence.get((held.id, source_id))) is None:
            row = {
                "scope_id": self.book.scope_id,
                "identity_id": held.id,
                "source_id": source_id,
                "names": names,
            }
            if self.book.is_new(source_id) or self.book.is_new(held.id):
                row = self.book.add("identity_evidence", **row)
            else:
                self._perhaps_stored.append(row)
            self._evidence[held.id, source_id] = row
        row["names"] |= names

    def name(self, end: End, name: str, source_id: int, at: datetime) -> None:
        """The record's own name, as of a time. The latest one is shown, and the others are aliases."""
        known = end.record
        self.give(end, make_name(name, known.type), source_id, names=True)
        if known.named_at is None or at >= known.named_at:
            self._rename(known, name, at)

    def take(self, known: Known, key: Key, source_id: int) -> None:
        held = [one for one in known.keys if one[:2] == key[:2]]
        for one in held:
            self.book.edit(
                "identities", known.keys.pop(one).id, removed_at=self.book.stamp, removed_by=source_id
            )
            self._holders[key.kind, key.key].pop(known, None)
            self._lost.update(filter(None, (one.key, short_key(one, known.type))))
            self.book.changed("record", known.id)
            self.book.described.add(known.id)
        if any(one.kind == "name" and one.value == known.name for one in held):
            self._rename(known, known.names[-1].value if known.names else None, None)

    def flush(self) -> None:
        """Writes all that is staged, carries out the merges of stubs, and links earlier text to new names."""
        self.book.flush()
        insert(self.book.conn, "identity_evidence", self._perhaps_stored, "ON CONFLICT DO NOTHING")
        for (stub_id, record_id), source_id in self._merges.items():
            merging.merge(self.book, stub_id, record_id, source_id)
        self._perhaps_stored.clear()
        self._merges.clear()
        if self.book.has_text:
            mentions.follow(self.book.conn, self.book.scope_id, self._gained, self._lost)
        self._gained, self._lost = [], set()

    def _holders_but_by_name(self, key: Key) -> Sequence[Known]:
        return () if key.kind == "name" else self.holders(key)

    def _has_namesake(self, party: Party) -> bool:
        if not party.name or party.type not in (CONTACT, None):
            return False
        unique = [key for key in party.keys if key.kind in UNIQUE_KINDS]
        holders = self.holders(make_name(party.name, CONTACT))
        return any(not any(key in known.keys for key in unique) for known in holders)

    def _likely_type(self, party: Party, types: Sequence[str]) -> str:
        found = {
            known.type: known
            for known in self.candidates(party)
            if not known.removed and (not types or known.type in types)
        }
        usual = _usual_type(party)
        if len(found) > 1 and usual not in found:
            given = party.name or party.keys[0].value
            raise ambiguous(given, ((known.id, known.type, known.name) for known in found.values()))
        if len(found) == 1 or (usual is None and types):
            return next(iter(found or types))
        return usual or CONTACT

    def _meant(self, party: Party, choice: Choice, known: Known) -> str:
        if party.record_id in self._merged:
            return party.record_id
        return next((known.keys[key].given_record_id for key in choice.keys if key in known.keys), known.id)

    def _absorb(self, known: Known, stub: Known) -> None:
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

    def _rename(self, known: Known, name: str | None, at: datetime | None) -> None:
        if name != known.name:
            self.book.changed("record", known.id)
            self.book.described.add(known.id)
        if (name, at) != (known.name, known.named_at):
            known.name, known.named_at = name, at
            self.book.edit("records", known.id, name=name, named_at=at)


def _id_key(record_id: str) -> Key:
    return Key("recordId", record_id, record_id)


def _usual_type(party: Party) -> str | None:
    for key in party.keys:
        if key.kind == "websiteUrl" or key.key.startswith("linkedin.com/company/"):
            return COMPANY
        if key.kind in ("email", "linkedinUrl"):
            return CONTACT
    return None
