"""Finds the record that a party means, among those that one transaction has loaded. It writes nothing."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace

from kith.domain.claims import Claim
from kith.domain.identity.employers import COMPANY_DOMAIN, mail_domains
from kith.domain.identity.identifiers import usual_type
from kith.domain.identity.keys import UNIQUE_KINDS, Key, Party, make_name
from kith.domain.identity.resolution import KnownRecord, Resolution, ResolutionContext, ambiguous, resolve
from kith.domain.registry import COMPANY, CONTACT
from kith.errors import Conflict, Invalid, NotFound
from kith.ledger import lookup
from kith.ledger.erasure import tombstones
from kith.ledger.transaction import Transaction


class Finder:
    def __init__(self, tx: Transaction) -> None:
        self._tx = tx
        self._records: dict[str, KnownRecord] = {}
        self._loaded: set[Party] = set()
        self._erased: dict[tuple[str, str], int] = {}
        self._merged: dict[str, str] = {}
        self._holders: dict[tuple[str, str], dict[KnownRecord, int]] = defaultdict(dict)

    def prepare(
        self,
        parties: Iterable[Party],
        claims: Sequence[tuple[Party | None, Claim]],
        *,
        inferred: bool = False,
    ) -> None:
        """Reads all that `find` will need for these parties, and for claims, each beside its save's party."""
        ends = {
            *parties,
            *(referent for _, claim in claims for referent in (claim.subject, claim.target) if referent),
        }
        self.load(ends)
        if inferred:
            self._erased |= tombstones.find(
                self._tx, (key for referent in ends for key in lookup.search_keys(referent))
            )
        # Who works where matters only for names, and most saves have keys.
        naming = {
            subject
            for about, claim in claims
            if claim.target and claim.target.name and (subject := claim.subject or about)
        }
        namesakes = {party for party in ends if self._has_namesake(party)}
        people = {record for party in naming | namesakes for record in self.candidates(party)}
        lookup.add_employers(self._tx, [record for record in people if record.type == CONTACT])
        if naming:
            domains = {domain for party in naming for domain in mail_domains(party.keys)}
            domains.update(domain for record in people for domain in record.domains)
            domains.update(str(claim.value) for _, claim in claims if claim.predicate == COMPANY_DOMAIN)
            self.load(Party(COMPANY, keys=(Key("websiteUrl", domain, domain),)) for domain in domains)

    def load(self, parties: Iterable[Party]) -> None:
        parties = list(set(parties) - self._loaded)
        if not parties:
            return
        self._loaded.update(parties)
        ids = lookup.canonical_ids(
            self._tx, {one for party in parties for one in (party.record_id, party.same_as) if one}
        )
        self._merged |= {given: record_id for given, record_id in ids.items() if given != record_id}
        parties += [
            Party(keys=(_id_key(party.record_id),))
            for party in parties
            if party.record_id and party.record_id not in ids
        ]
        for record in lookup.records(self._tx, parties, set(ids.values())):
            if record.id not in self._records and record.id not in self._merged:
                self._records[record.id] = record
                for key, held in record.keys.items():
                    self._holders[key.kind, key.key].setdefault(record, held.id)

    def erased_at(self, keys: Iterable[Key]) -> dict[tuple[str, str], int]:
        """For each of these keys whose record was erased, the scope's next id at that time."""
        return tombstones.find(self._tx, keys)

    def was_erased(self, party: Party, source_id: int) -> bool:
        """Whether the party's record was erased after this source came. Known only for `inferred` claims."""
        keys = party.keys or lookup.search_keys(party)
        return bool(self._erased) and any(source_id < self._erased.get(key[:2], 0) for key in keys)

    def holders(self, key: Key) -> Sequence[KnownRecord]:
        holders = self._holders.get((key.kind, key.key), {})
        return sorted(holders, key=holders.__getitem__)

    def candidates(self, party: Party) -> list[KnownRecord]:
        anchor = self.by_id(party.record_id)
        found = [record for key in lookup.search_keys(party) for record in self.holders(key)]
        return [anchor, *found] if anchor else found

    def by_id(self, record_id: str | None) -> KnownRecord | None:
        if record_id is None:
            return None
        canonical = record_id
        while canonical in self._merged:
            canonical = self._merged[canonical]
        return self._records.get(canonical) or next(iter(self.holders(_id_key(record_id))), None)

    def find(self, party: Party, context: ResolutionContext, types: Sequence[str] = ()) -> Resolution:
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
            return resolve(party, record_type, anchor, self._holders_except_by_name, context)
        judged = self.by_id(party.same_as)
        if judged is None or judged.removed:
            return resolve(party, record_type, anchor, self.holders, context)
        name = make_name(party.name or "", judged.type)
        if judged.type != record_type or any(key.key == name.key for key in judged.names):
            return Resolution(judged.type, [name], [judged])
        with suppress(Conflict):
            if (resolution := resolve(party, record_type, None, self.holders, context)).fits:
                return resolution
        return Resolution(record_type, [name], joins=judged)

    def _holders_except_by_name(self, key: Key) -> Sequence[KnownRecord]:
        return () if key.kind == "name" else self.holders(key)

    def _has_namesake(self, party: Party) -> bool:
        if not party.name or party.type not in (CONTACT, None):
            return False
        unique = [key for key in party.keys if key.kind in UNIQUE_KINDS]
        holders = self.holders(make_name(party.name, CONTACT))
        return any(not any(key in record.keys for key in unique) for record in holders)

    def _likely_type(self, party: Party, types: Sequence[str]) -> str:
        found = {
            record.type: record
            for record in self.candidates(party)
            if not record.removed and (not types or record.type in types)
        }
        usual = next(filter(None, map(usual_type, party.keys)), None)
        if len(found) > 1 and usual not in found:
            given = party.name or party.keys[0].value
            raise ambiguous(given, ((record.id, record.type, record.name) for record in found.values()))
        if len(found) == 1 or (usual is None and types):
            return next(iter(found or types))
        return usual or CONTACT


def _id_key(record_id: str) -> Key:
    return Key("recordId", record_id, record_id)
