"""Finds the records at the ends of a claim, checks them, and makes the stubs that are needed."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from kith.domain.claims import Claim
from kith.domain.identity.employers import NO_EMPLOYER, WORKPLACE_RELATIONS, WORKS_AT
from kith.domain.identity.keys import Party, is_first_name, is_free_mail
from kith.domain.identity.owners import OWNED_BY
from kith.domain.identity.people import Person, recognise
from kith.domain.identity.resolution import KnownRecord, Resolution, ResolutionContext
from kith.domain.registry import CONTACT, RelationType
from kith.errors import Invalid
from kith.ledger import circles
from kith.ledger.directory import Directory, Referent
from kith.ledger.transaction import Transaction


@dataclass(frozen=True, slots=True)
class _PendingEnd:
    """An end that has been looked up. No stub is made for it until the whole claim has been checked."""

    party: Party
    resolution: Resolution
    context: ResolutionContext
    # Whether a caller or a rule gave it, so that its keys may be added to a full record.
    trusted: bool
    # The record whose text names it.
    owner_id: str


ClaimEnd = Referent | _PendingEnd


def _record(end: ClaimEnd | None) -> KnownRecord | None:
    if isinstance(end, _PendingEnd):
        return end.resolution.record or end.resolution.joins or end.resolution.absorbs
    return end and end.record


def _type_of(end: ClaimEnd) -> str:
    return end.record.type if isinstance(end, Referent) else end.resolution.type


def is_new(end: ClaimEnd | None) -> bool:
    return isinstance(end, _PendingEnd) and _record(end) is None


def _context(
    party: Party, claim: Claim | None, start_end: ClaimEnd | None, owner_id: str
) -> ResolutionContext:
    start = _record(start_end)
    at_work = claim is not None and claim.predicate in WORKPLACE_RELATIONS
    return ResolutionContext(
        employer=start.company if start and at_work else NO_EMPLOYER,
        domains=start.domains if start else (),
        owner_id=owner_id if is_first_name(party) and not (claim and claim.stated) else None,
        as_owner=bool(claim and start_end and claim.predicate == OWNED_BY and (claim.stated or claim.via)),
    )


def _check_edge(claim: Claim, relation: RelationType, start: ClaimEnd, target: ClaimEnd) -> None:
    from_type, to_type = _type_of(start), _type_of(target)
    keys = claim.target.keys if claim.target else ()
    if not relation.allows(from_type, to_type):
        raise Invalid("type_not_allowed", f"It cannot lead from a {from_type} to a {to_type}.")
    for key in keys:
        if key.kind == "websiteUrl" and to_type == CONTACT:
            raise Invalid("type_not_allowed", f"The website {key.value} is not the key of a contact.")
        if key.kind == "websiteUrl" and claim.predicate == WORKS_AT and is_free_mail(key.key):
            raise Invalid("invalid_identity", f"{key.value} is a free-mail domain, not an employer.")
    if (_record(start) or claim.subject) == (_record(target) or claim.target):
        raise Invalid("self_reference", "Both ends are the same record.")


class ClaimEnds:
    def __init__(self, tx: Transaction, directory: Directory) -> None:
        self._tx = tx
        self._directory = directory
        # Within one text, a name means one record.
        self._referents: dict[tuple[int, Party], Referent] = {}
        # The ids of the records that each record's texts have named in this transaction.
        self._named: dict[str, dict[Party, str]] = defaultdict(dict)

    def look_up(
        self,
        source_id: int,
        party: Party | None,
        about: Referent | None,
        claim: Claim | None = None,
        types: Sequence[str] = (),
        start: ClaimEnd | None = None,
    ) -> ClaimEnd:
        """With no `claim`, a text only names the party. `start` is the claim's subject, for its target."""
        if party is None:
            if about is None:
                raise Invalid("no_subject", "One end is missing.")
            return about
        if party.record_id and (known := self._directory.by_id(party.record_id)) and not known.removed:
            if party.type and party.type != known.type:
                raise Invalid("type_not_allowed", f"Record {known.id} is a {known.type}, not a {party.type}.")
            return self._directory.get_or_create(
                party, Resolution(known.type, [], [known]), ResolutionContext()
            )
        if party.record_id:
            raise Invalid("unknown_record", f"No record has the id {party.record_id!r}.")
        trusted = claim is not None and (claim.stated or claim.via is not None)
        if not trusted and (meant := self._referents.get((source_id, party))):
            return meant._replace(record=self._directory.by_id(meant.record.id) or meant.record)
        # A first name from a document that is linked to nobody belongs to that document.
        owner = about.record if about else _record(start) if claim and claim.via else None
        owner_id = owner.id if owner else f"source {source_id}"
        context = _context(party, claim, start, owner_id)
        earlier = self._named[owner_id].get(party.also) if party.also else None
        resolution = self._directory.find(
            replace(party, same_as=earlier) if earlier else party, context, types
        )
        found = _PendingEnd(party, resolution, context, trusted, owner_id)
        if is_new(found) and self._directory.was_erased(party, source_id):
            raise Invalid("erased", "It points at a record that has been erased since.")
        return found

    def look_up_target(
        self, source_id: int, claim: Claim, relation: RelationType, about: Referent | None, start: ClaimEnd
    ) -> ClaimEnd:
        """Raises Invalid if the relation does not allow an edge from `start` to it."""
        # A bare name is most likely a record of the first type, or in a symmetric relation a peer.
        types = sorted(
            relation.to_types, key=lambda type_: not (relation.symmetric and type_ == _type_of(start))
        )
        target = self.look_up(source_id, claim.target, about, claim, types, start)
        _check_edge(claim, relation, start, target)
        return target

    def materialise(self, end: ClaimEnd, source_id: int) -> Referent:
        """Makes the stub that the end needs, if any, and gives its record the keys that it was named by."""
        if isinstance(end, Referent):
            return end
        referent = self._directory.reference(
            end.party, end.resolution, source_id, end.context, trusted=end.trusted
        )
        referent.record.is_owner |= end.context.as_owner
        self._referents[source_id, end.party] = referent
        self._named[end.owner_id][end.party.also or end.party] = referent.record.id
        return referent

    def with_known_person(
        self, source_id: int, owner: KnownRecord, edge: Claim, named: Iterable[str]
    ) -> Claim:
        """Points an edge that a rule drew from an extracted value at a person whom Kith knows, if it can.

        It looks among the records that the text has `named`, then among those that the owner's other texts
        in this write have named, and then in the owner's circle.
        """
        if edge.stated or not edge.target or edge.target.type != CONTACT:
            return edge
        person = Person.of(edge.target, frozenset([edge.predicate]))
        for record_ids in (list(named), list(self._named[owner.id].values())):
            self._directory.load(Party(record_id=record_id) for record_id in record_ids)
            records = {
                record for id_ in record_ids if (record := self._directory.by_id(id_)) and record is not owner
            }
            alike = [
                record for record in records if record.type == CONTACT and person.resembles(_person(record))
            ]
            if len(alike) == 1:
                return replace(edge, target=replace(edge.target, same_as=alike[0].id))
        circle = circles.around(self._tx.conn, self._tx.scope_id, [owner.id], [source_id], person.names)
        similar = [other for other in circle if other.type == CONTACT and person.resembles(other.person)]
        known = recognise(person, similar)
        return replace(edge, target=replace(edge.target, same_as=known.record_id)) if known else edge


def _person(record: KnownRecord) -> Person:
    return Person(
        [key.value for key in record.names], [key.key for key in record.keys if key.kind == "email"]
    )
