"""Finds the record that a party means. It loads a batch's candidates in a few statements, and writes nothing."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace

from kith.db.sql import Row, as_json
from kith.domain.claims import Claim
from kith.domain.identity.addresses import ADDRESS_KINDS
from kith.domain.identity.employers import (
    COMPANY_DOMAIN,
    COMPANY_NAME,
    WORKPLACE_RELATIONS,
    WORKS_AT,
    Employer,
    employer_from,
    mail_domains,
)
from kith.domain.identity.identifiers import usual_type
from kith.domain.identity.keys import (
    ROW_KEY,
    UNIQUE_KINDS,
    Key,
    Party,
    id_key,
    is_first_name,
    make_name,
    search_keys,
)
from kith.domain.identity.owners import OWNED_BY, owner_called, same_rep
from kith.domain.identity.resolution import (
    HeldKey,
    KnownRecord,
    Resolution,
    ResolutionContext,
    ambiguous,
    has_unique_key,
    keys_differ,
    may_be_called,
    resolve,
)
from kith.domain.registry import COMPANY, CONTACT
from kith.errors import Conflict, Invalid, NotFound
from kith.index.spaces import HAS_ARCHIVED
from kith.ledger import addresses
from kith.ledger.customers import Customers
from kith.ledger.erasure import tombstones
from kith.ledger.transaction import Transaction

# A party with a unique key can only be a namesake that lacks such a key. So a common name or a switchboard
# number is followed only where one of its first holders does, and a big import stays linear.
# An id that no record has may be a key of one.
_RECORDS = f"""
    WITH asked AS MATERIALIZED (
        SELECT given, (SELECT coalesce(canonical_id, id) FROM records WHERE scope_id = :scope AND id = given) AS id
        FROM json_array_elements_text(CAST(:ids AS json)) AS given
    ), wanted AS (
        SELECT key FROM json_array_elements_text(CAST(:keys AS json)) AS key
        UNION SELECT given FROM asked WHERE id IS NULL
        UNION
        SELECT shared.key FROM json_to_recordset(CAST(:shared AS json)) AS shared(key text, kind text, prefix text)
        WHERE EXISTS (
            SELECT FROM (
                SELECT record_id FROM identities
                WHERE scope_id = :scope AND key = shared.key AND removed_at IS NULL LIMIT 200
            ) holder
            WHERE NOT EXISTS (
                SELECT FROM identities own
                WHERE own.scope_id = :scope AND own.record_id = holder.record_id AND own.removed_at IS NULL
                    AND own.kind = shared.kind AND starts_with(own.key, shared.prefix) OFFSET 0))
    ), found AS (
        SELECT id, array_agg(given) FILTER (WHERE given <> id) AS merged FROM (
            SELECT holder.record_id AS id, NULL AS given FROM wanted, LATERAL (
                SELECT record_id FROM identities
                WHERE scope_id = :scope AND key = wanted.key AND removed_at IS NULL OFFSET 0) holder
            UNION ALL SELECT id, given FROM asked) ids
        GROUP BY id
    )
    SELECT r.*, found.merged, {HAS_ARCHIVED} AS scope_has_archived, (
        SELECT json_agg(json_build_array(
            i.id, i.given_record_id, i.kind, i.key, i.value, {addresses.is_current("i")}) ORDER BY i.id)
        FROM identities i WHERE i.scope_id = :scope AND i.record_id = r.id AND i.removed_at IS NULL) AS held,
        r.type = '{CONTACT}' AND EXISTS (
            SELECT FROM edges WHERE scope_id = :scope AND to_id = r.id AND relation_type = '{OWNED_BY}'
                AND recorded_to IS NULL OFFSET 0) AS is_owner
    FROM found, LATERAL (
        SELECT id, type, name, named_at, promoted_at IS NULL AS is_stub, removed_at IS NOT NULL AS removed, owner_id
        FROM records WHERE scope_id = :scope AND id = found.id AND canonical_id IS NULL OFFSET 0) r
"""

_CURRENT = "recorded_to IS NULL AND (valid_to IS NULL OR valid_to > :now)"

# A person's own company, and that of the colleagues who named them.
_EMPLOYERS = f"""
    WITH people AS (
        SELECT id COLLATE "C" AS id, id COLLATE "C" AS person FROM unnest(CAST(:ids AS text[])) AS id
        UNION
        SELECT asked, colleague.subject_id FROM unnest(CAST(:unkeyed AS text[])) AS asked, LATERAL (
            SELECT subject_id FROM assertions
            WHERE scope_id = :scope AND object_id = asked AND predicate = ANY(:workplace) LIMIT 5) colleague
    )
    SELECT people.id, people.person, found.* FROM people, LATERAL (
        SELECT CASE name WHEN '{COMPANY_NAME}' THEN 'name' ELSE 'websiteUrl' END AS kind, value #>> '{{}}' AS value
        FROM property_values
        WHERE scope_id = :scope AND record_id = people.person AND {_CURRENT}
            AND name IN ('{COMPANY_NAME}', '{COMPANY_DOMAIN}')
        UNION ALL
        SELECT kind, value FROM identities i
        WHERE scope_id = :scope AND record_id = people.person AND kind = 'email' AND removed_at IS NULL
            AND {addresses.is_current("i")}
        UNION ALL
        SELECT kind, value FROM identities
        WHERE scope_id = :scope AND kind IN ('name', 'websiteUrl') AND removed_at IS NULL AND record_id = ANY(ARRAY(
            SELECT to_id FROM edges
            WHERE scope_id = :scope AND from_id = people.person AND relation_type = '{WORKS_AT}' AND {_CURRENT}))
    ) found
"""


def _load_records(tx: Transaction, parties: Sequence[Party]) -> Sequence[Row]:
    keys: set[str] = set()
    shared: set[tuple[str, str, str]] = set()
    for party in parties:
        unique = next((key for key in party.keys if key.kind in UNIQUE_KINDS), None)
        for key in search_keys(party):
            if unique and key.kind in ("name", "phone"):
                prefix = unique.key.partition(":")[0] + ":" if unique.kind == "customKey" else ""
                shared.add((key.key, unique.kind, prefix))
            else:
                keys.add(key.key)
    return tx.fetch(
        _RECORDS,
        keys=as_json(list(keys)),
        shared=as_json([{"key": key, "kind": kind, "prefix": prefix} for key, kind, prefix in shared]),
        ids=as_json(list({id_ for party in parties for id_ in (party.record_id, party.same_as) if id_})),
    )


def _known_record(row: Row) -> KnownRecord:
    record = KnownRecord(
        id=row.id,
        type=row.type,
        name=row.name,
        named_at=row.named_at,
        is_stub=row.is_stub,
        removed=row.removed,
        owner_id=row.owner_id,
        is_owner=row.is_owner,
    )
    for identity_id, given_id, kind, normal, value, is_current in row.held or ():
        key, held = Key(kind, normal, value), HeldKey(identity_id, given_id)
        other = record.keys.get(key)
        if other and kind in ADDRESS_KINDS:
            record.copies.setdefault(key, {other.given_record_id: other})[given_id] = held
        if is_current:
            record.keys[key] = held
            record.former.discard(key)
        elif not other:
            record.keys[key] = held
            record.former.add(key)
    return record


def _load_employers(tx: Transaction, people: Sequence[KnownRecord]) -> None:
    if not people:
        return
    rows = tx.fetch(
        _EMPLOYERS,
        now=tx.now,
        ids=[known.id for known in people],
        unkeyed=[known.id for known in people if not any(key.kind in UNIQUE_KINDS for key in known.keys)],
        workplace=list(WORKPLACE_RELATIONS),
    )
    keys_by_person: dict[str, dict[str, list[Key]]] = {}
    for row in rows:
        keys_by_person.setdefault(row.id, {}).setdefault(row.person, []).append(
            Key(row.kind, row.value, row.value)
        )
    for known in people:
        by_person = keys_by_person.get(known.id, {})
        own, presumed = employer_from(by_person.pop(known.id, [])), Employer()
        for keys in by_person.values():
            presumed |= employer_from(keys).with_mail(keys)
        known.employer = known.employer or own or presumed


class Finder:
    def __init__(self, tx: Transaction) -> None:
        self._tx = tx
        self._records: dict[str, KnownRecord] = {}
        self._loaded: set[Party] = set()
        # For each erased key, the id below which a source came before the erasure.
        self._erased: dict[tuple[str, str], int] = {}
        # For each merged record, the one that it went into.
        self._merged: dict[str, str] = {}
        # By kind and key, the records that hold it, each with the id of its identity, which says who was first.
        self._holders: dict[tuple[str, str], dict[KnownRecord, int]] = defaultdict(dict)
        self._customers = Customers(tx)
        # The parties that have a key beside their name, by that name.
        self._keyed: dict[str, set[Party]] = defaultdict(set)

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
            *(end for _, claim in claims for end in (claim.subject, claim.target) if end),
        }
        self.load(ends)
        self._load_disputed(ends)
        self._customers.add_deals(claim for _, claim in claims)
        for party in ends:
            if party.name and party.type in (CONTACT, None) and has_unique_key(party.keys):
                self._keyed[make_name(party.name, CONTACT).key].add(party)
        if inferred:
            self._erased |= tombstones.find(self._tx, (key for end in ends for key in search_keys(end)))
        self._load_workplaces(ends, claims)

    def _load_workplaces(self, ends: Iterable[Party], claims: Sequence[tuple[Party | None, Claim]]) -> None:
        # Who works where matters only for names, and most saves have keys.
        naming = {
            subject
            for about, claim in claims
            if claim.target and claim.target.name and (subject := claim.subject or about)
        }
        namesakes = {party for party in ends if self._has_namesake(party)}
        people = {record for party in naming | namesakes for record in self.candidates(party)}
        _load_employers(self._tx, [record for record in people if record.type == CONTACT])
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
        for row in _load_records(self._tx, parties):
            if self._tx.has_archived is None:
                self._tx.has_archived = row.scope_has_archived
            self._merged.update(dict.fromkeys(row.merged or (), row.id))
            if row.id not in self._records and row.id not in self._merged:
                record = self._records[row.id] = _known_record(row)
                for key, held in record.keys.items():
                    self._holders[key.kind, key.key].setdefault(record, held.id)

    def was_erased(self, party: Party, source_id: int) -> bool:
        """Whether the party's record was erased after this source came. Known only for `inferred` claims."""
        keys = party.keys or search_keys(party)
        return bool(self._erased) and any(source_id < self._erased.get(key[:2], 0) for key in keys)

    def holders(self, key: Key) -> Sequence[KnownRecord]:
        holders = self._holders.get((key.kind, key.key), {})
        return sorted(holders, key=holders.__getitem__)

    def candidates(self, party: Party) -> list[KnownRecord]:
        anchor = self.by_id(party.record_id)
        found = [record for key in search_keys(party) for record in self.holders(key)]
        return [anchor, *found] if anchor else found

    def by_id(self, record_id: str | None) -> KnownRecord | None:
        if record_id is None:
            return None
        canonical = record_id
        while canonical in self._merged:
            canonical = self._merged[canonical]
        return self._records.get(canonical) or next(iter(self.holders(id_key(record_id))), None)

    def find(self, party: Party, context: ResolutionContext, types: Sequence[str] = ()) -> Resolution:
        """Says which record the party is, and changes nothing. `types` are those that it may have."""
        anchor = self.by_id(party.record_id)
        if anchor and party.type and party.type != anchor.type:
            raise Invalid("type_mismatch", f"Record {anchor.id} is a {anchor.type}, not a {party.type}.")
        if party.record_id and not anchor:
            if not party.keys and not party.name:
                raise NotFound("unknown_record", f"No record has the id {party.record_id!r}.")
            party = replace(party, keys=(id_key(party.record_id), *party.keys))
        record_type = anchor.type if anchor else party.type or self._likely_type(party, types)
        if any(key.key.startswith(f"{ROW_KEY}:") for key in party.keys):
            return resolve(party, record_type, anchor, self._holders_except_by_name, context)
        if (judged := self.by_id(party.same_as)) and not judged.removed:
            return self._find_judged(party, record_type, anchor, judged, context)
        if party.name and record_type == CONTACT and context.owner_id is None:
            return self._find_person(party, make_name(party.name, CONTACT), anchor, context)
        return resolve(party, record_type, anchor, self.holders, context)

    def _find_judged(
        self,
        party: Party,
        record_type: str,
        anchor: KnownRecord | None,
        judged: KnownRecord,
        context: ResolutionContext,
    ) -> Resolution:
        """`judged` is the record that the party's name was taken to mean. The party's own keys come first."""
        if party.keys or (judged.owner_id and judged.type == record_type and not is_first_name(party)):
            resolution = resolve(party, record_type, anchor, self.holders, context)
            if _can_absorb(resolution, judged):
                resolution.absorbs = judged
            if party.keys or judged.is_stub:
                return resolution
        name = make_name(party.name or "", judged.type)
        if judged.type != record_type or any(key.key == name.key for key in judged.names):
            return Resolution(judged.type, [name], [judged])
        with suppress(Conflict):
            if (resolution := resolve(party, record_type, None, self.holders, context)).fits:
                return resolution
        return Resolution(record_type, [name], joins=judged)

    def _find_person(
        self, party: Party, name: Key, anchor: KnownRecord | None, context: ResolutionContext
    ) -> Resolution:
        """An owner who is known only by name is the sales rep of that name, and never a customer of that name."""
        namesakes = [
            record for record in self.holders(name) if record.type == CONTACT and record.owner_id is None
        ]
        owner_stubs = [
            record for record in namesakes if record.is_owner and record.is_stub and not record.company
        ]
        if not (namesakes and context.as_owner) and not owner_stubs:
            return resolve(party, CONTACT, anchor, self.holders, context)

        def holders_except_owners(key: Key) -> list[KnownRecord]:
            return [record for record in self.holders(key) if key.kind != "name" or record not in owner_stubs]

        found = resolve(party, CONTACT, anchor, self._holders_except_by_name, context)
        if not context.as_owner:
            if self._is_customer(party, found, context):
                return resolve(party, CONTACT, anchor, holders_except_owners, context)
            if not has_unique_key(found.all_keys):
                return resolve(party, CONTACT, anchor, self.holders, context)
        reps = [record for record in namesakes if record.is_owner or not self._customers.is_customer(record)]
        reps = [record for record in reps if not record.removed] or reps
        if has_unique_key(found.all_keys):
            rep = None if self._is_contested(name, found) else same_rep(found, reps)
        else:
            rep = owner_called(reps)
        if rep and rep not in found.fits and found.can_take(rep):
            found.fits.append(rep)
        return found

    def _is_customer(self, party: Party, found: Resolution, context: ResolutionContext) -> bool:
        return not any(record.is_owner for record in found.fits) and (
            context.as_customer
            or bool(context.employer)
            or self._customers.has_account_email(party.keys)
            or any(map(self._customers.is_customer, found.fits))
        )

    def _is_contested(self, name: Key, found: Resolution) -> bool:
        """Whether the same write has another person of this name who may be a rep."""
        return any(
            keys_differ(found.all_keys, other.keys) and not self._customers.has_account_email(other.keys)
            for other in self._keyed[name.key]
        )

    def _load_disputed(self, parties: Iterable[Party]) -> None:
        """Reads when the holders of an address were given it, where a party may be somebody else."""
        disputed: set[str] = set()
        shared: set[Key] = set()
        for party in parties:
            for key in (key for key in party.keys if key.kind in ADDRESS_KINDS and key not in shared):
                holders = self.holders(key)
                if len(holders) > 1 or any(_may_differ(party, record) for record in holders):
                    shared.add(key)
                    disputed.update(record.id for record in holders if not record.given_at)
        for holding in addresses.holdings(self._tx.conn, self._tx.scope_id, disputed):
            if record := self.by_id(holding.record_id):
                times = record.given_at.setdefault(Key(holding.kind, holding.key, holding.key), [])
                times += [assignment.at for assignment in holding.assignments]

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


def _can_absorb(resolution: Resolution, stub: KnownRecord) -> bool:
    """Only a stub that has nothing but names, and not into a record that is called otherwise."""
    record = resolution.record
    if not stub.is_stub or len(stub.names) < len(stub.keys) or stub in resolution.fits:
        return False
    return not (record and record.names) or any(may_be_called(record, name) for name in stub.names)


def _may_differ(party: Party, record: KnownRecord) -> bool:
    return (
        party.name not in (None, record.name)
        or party.record_id not in (None, record.id)
        or any(key.kind == "customKey" and key not in record.keys for key in party.keys)
    )
