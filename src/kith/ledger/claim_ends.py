"""Finds the records at the ends of a claim, checks them, and makes the stubs that are needed."""

from collections.abc import Sequence
from dataclasses import dataclass

from kith.domain.claims import Claim
from kith.domain.identity.employers import NO_EMPLOYER, WORKPLACE_RELATIONS, WORKS_AT
from kith.domain.identity.keys import Party, is_first_name, is_free_mail
from kith.domain.identity.resolution import KnownRecord, Resolution, ResolutionContext
from kith.domain.registry import CONTACT, RelationType
from kith.errors import Invalid
from kith.ledger.directory import Directory, Referent


@dataclass(frozen=True, slots=True)
class _PendingEnd:
    """An end that has been looked up. No stub is made for it until the whole claim has been checked."""

    party: Party
    resolution: Resolution
    context: ResolutionContext
    # Whether a caller or a rule gave it, so that its keys may be added to a full record.
    trusted: bool


ClaimEnd = Referent | _PendingEnd


def _record(end: ClaimEnd | None) -> KnownRecord | None:
    return (
        end.resolution.record or end.resolution.joins if isinstance(end, _PendingEnd) else end and end.record
    )


def type_of(end: ClaimEnd) -> str:
    return end.record.type if isinstance(end, Referent) else end.resolution.type


def is_new(end: ClaimEnd | None) -> bool:
    return isinstance(end, _PendingEnd) and _record(end) is None


def _context(
    party: Party, claim: Claim | None, start: KnownRecord | None, owner_id: str
) -> ResolutionContext:
    at_work = claim is not None and claim.predicate in WORKPLACE_RELATIONS
    return ResolutionContext(
        employer=start.company if start and at_work else NO_EMPLOYER,
        domains=start.domains if start else (),
        owner_id=owner_id if is_first_name(party) and not (claim and claim.stated) else None,
    )


def check_edge(claim: Claim, relation: RelationType, start: ClaimEnd, target: ClaimEnd) -> None:
    from_type, to_type = type_of(start), type_of(target)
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
    def __init__(self, directory: Directory) -> None:
        self._directory = directory
        # Within one text, a name means one record.
        self._meant: dict[tuple[int, Party], Referent] = {}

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
        if not trusted and (meant := self._meant.get((source_id, party))):
            return meant._replace(record=self._directory.by_id(meant.record.id) or meant.record)
        # A first name from a document that is linked to nobody belongs to that document.
        context = _context(party, claim, _record(start), about.record.id if about else f"source {source_id}")
        found = _PendingEnd(party, self._directory.find(party, context, types), context, trusted)
        if is_new(found) and self._directory.was_erased(party, source_id):
            raise Invalid("erased", "It points at a record that has been erased since.")
        return found

    def materialise(self, end: ClaimEnd, source_id: int) -> Referent:
        """Makes the stub that the end needs, if any, and gives its record the keys that it was named by."""
        if isinstance(end, Referent):
            return end
        referent = self._directory.reference(
            end.party, end.resolution, source_id, end.context, trusted=end.trusted
        )
        self._meant[source_id, end.party] = referent
        return referent
