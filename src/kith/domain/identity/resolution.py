"""Decides which record a party is. When in doubt it is a new one: a duplicate can be merged later."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from kith.domain.identity.employers import NO_EMPLOYER, Employer, mail_domains
from kith.domain.identity.keys import UNIQUE_KINDS, Key, Party, domain_label, make_name
from kith.domain.identity.likeness import match
from kith.domain.identity.names import agrees, company_parts, forms_differ, share_a_word
from kith.domain.identity.spelling import spell
from kith.domain.registry import COMPANY, CONTACT
from kith.errors import Conflict


class HeldKey(NamedTuple):
    """An identity's row, and the record that first had it."""

    id: int
    given_record_id: str


@dataclass(slots=True, eq=False)
class KnownRecord:
    id: str
    type: str
    name: str | None = None
    named_at: datetime | None = None
    is_stub: bool = True
    removed: bool = False
    owner_id: str | None = None
    keys: dict[Key, HeldKey] = field(default_factory=dict)
    # What was stated about the employer, or else presumed from colleagues.
    employer: Employer = NO_EMPLOYER

    @property
    def names(self) -> list[Key]:
        return [key for key in self.keys if key.kind == "name"]

    @property
    def company(self) -> Employer:
        return self.employer.with_mail(self.keys)

    @property
    def domains(self) -> list[str]:
        """The domains that a company named for this person may have."""
        return [*sorted(self.employer.domains), *mail_domains(self.keys)] if self.type == CONTACT else []


@dataclass(frozen=True, slots=True)
class ResolutionContext:
    """What the source says around a party."""

    # For a person: where they are taken to work.
    employer: Employer = NO_EMPLOYER
    # For a company: the domains of the contact that it is given for.
    domains: Sequence[str] = ()
    # For a first name from text: the record whose text it is.
    owner_id: str | None = None
    # Keys that the record gives up in this save.
    removed: Sequence[Key] = ()


@dataclass(slots=True)
class Resolution:
    type: str
    # The party's keys and name, with any that the context implies.
    keys: list[Key]
    # The records that it is. All but one are stubs, to be merged.
    fits: list[KnownRecord] = field(default_factory=list)
    # Unique keys that move here from another record.
    moves: list[tuple[KnownRecord, Key]] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    # Where there is no fit: the record that a new stub for this name is merged into.
    joins: KnownRecord | None = None

    @property
    def record(self) -> KnownRecord | None:
        return min(self.fits, key=lambda known: known.is_stub, default=None)


Holders = Callable[[Key], Sequence[KnownRecord]]


def choose(
    party: Party, record_type: str, anchor: KnownRecord | None, holders: Holders, context: ResolutionContext
) -> Resolution:
    """`anchor` is the record that the party's id names, and `holders` gives a key's records, oldest first."""

    def of_type(key: Key) -> list[KnownRecord]:
        return [known for known in holders(key) if known.type == record_type]

    name = make_name(party.name, record_type) if party.name else None
    choice = Resolution(record_type, [*party.keys, *([name] if name else [])], [anchor] if anchor else [])
    if name and record_type == COMPANY and not _of_kind(choice.keys, "websiteUrl"):
        choice.keys += _implied_domain(name, context.domains, of_type)
    _by_unique_keys(choice, of_type, context.removed)
    for domain in _of_kind(choice.keys, "websiteUrl"):
        _by_domain(choice, domain, name, of_type(domain))
    several: list[KnownRecord] = []
    for key in [*_of_kind(choice.keys, "phone"), *([name] if name else [])]:
        fits = (
            _by_phone(choice, name, of_type(key))
            if key is not name
            else _by_name(choice, key, of_type(key), context)
        )
        if len(fits) > 1:
            several = several or fits
        elif fits and (fits[0].is_stub or all(known.is_stub for known in choice.fits)):
            choice.fits += fits
    if several and not choice.fits and all(key.kind in ("name", "phone") for key in choice.keys):
        raise ambiguous(party.name or party.keys[0].value, ((one.id, one.type, one.name) for one in several))
    return choice


def ambiguous(given: str, candidates: Iterable[tuple[str, str, str | None]]) -> Conflict:
    listed = [{"recordId": one, "type": kind, "name": name} for one, kind, name in candidates]
    return Conflict(
        "ambiguous",
        f"{given[:100]!r} fits several records. Name one by its id or by a unique key.",
        candidates=listed[:50],
    )


def same_name(name: Key, names: Iterable[Key], record_type: str) -> bool:
    """Whether it is one of these names. A company that is known as a Ltd is not the GmbH of that name."""
    equal = [other.value for other in names if other.key == name.key]
    if record_type != COMPANY:
        return bool(equal)
    with_form = [other for other in equal if company_parts(other)[1]]
    return any(not forms_differ(name.value, other) for other in with_form or equal)


def may_be_called(known: KnownRecord, name: Key) -> bool:
    """Whether it is a form of one of the record's names. Another name beside its key may be out of date."""
    if known.type != CONTACT:
        return any(share_a_word(name.value, own.value) for own in known.names)
    return any(match(spell(name.value, CONTACT), spell(own.value, CONTACT), CONTACT) for own in known.names)


def _of_kind(keys: Iterable[Key], kind: str) -> list[Key]:
    return [key for key in keys if key.kind == kind]


def _disagree(ours: Iterable[Key], theirs: Iterable[Key], kinds: Sequence[str]) -> bool:
    """Whether both have a key of one kind, and no value of it in common."""

    def by_kind(keys: Iterable[Key]) -> dict[str, set[str]]:
        found: dict[str, set[str]] = {}
        for key in keys:
            if key.kind in kinds:
                group = key.key.partition(":")[0] + ":" if key.kind == "customKey" else key.kind
                found.setdefault(group, set()).add(key.key)
        return found

    other = by_kind(theirs)
    return any(group in other and not values & other[group] for group, values in by_kind(ours).items())


def _others(choice: Resolution, holders: Sequence[KnownRecord], kinds: Sequence[str]) -> list[KnownRecord]:
    """The holders that are not chosen yet, and whose keys of these kinds do not rule them out."""
    ours = [*choice.keys, *(key for known in choice.fits for key in known.keys)]
    return [known for known in holders if known not in choice.fits and not _disagree(ours, known.keys, kinds)]


def _implied_domain(name: Key, domains: Sequence[str], holders: Holders) -> list[Key]:
    for domain in domains:
        if not agrees(name.value, domain_label(domain)):
            continue
        key = Key("websiteUrl", domain, domain)
        if found := holders(key):
            if not found[0].names or any(same_name(name, known.names, COMPANY) for known in found):
                return [key]
        elif not any(_of_kind(known.keys, "websiteUrl") for known in holders(name)):
            return [key]
    return []


def _by_unique_keys(choice: Resolution, holders: Holders, removed: Sequence[Key]) -> None:
    for anchor in choice.fits:
        if _disagree(choice.keys, (key for key in anchor.keys if key not in removed), ("customKey",)):
            raise Conflict(
                "identity_conflict",
                f"Record {anchor.id} has another value of this custom key. Give that up in removeIdentities.",
                recordIds=[
                    anchor.id,
                    *(known.id for key in _of_kind(choice.keys, "customKey") for known in holders(key)),
                ],
            )
    for kind in UNIQUE_KINDS:
        for key in _of_kind(choice.keys, kind):
            for known in holders(key):
                if known in choice.fits:
                    continue
                if _disagree(choice.keys, known.keys, ("customKey",)):
                    choice.moves.append((known, key))
                    choice.warnings.append(
                        f"{key.value} moved here from record {known.id}, which has another value of the custom key."
                    )
                else:
                    choice.fits.append(known)
    full = [known.id for known in choice.fits if not known.is_stub]
    if len(full) > 1:
        raise Conflict(
            "identity_conflict",
            f"These keys belong to different records: {' and '.join(full)}. Merge them, or leave a key out.",
            recordIds=full,
        )


def _by_domain(choice: Resolution, domain: Key, name: Key | None, holders: Sequence[KnownRecord]) -> None:
    if any(known in choice.fits for known in holders):
        return
    fits = [
        known
        for known in _others(choice, holders, ("customKey", "recordId"))
        if not name or not known.names or any(share_a_word(name.value, other.value) for other in known.names)
    ]
    if not all(known.is_stub for known in choice.fits):
        fits = [known for known in fits if known.is_stub]
    if fits:
        choice.fits.append(
            min(fits, key=lambda known: not (name and same_name(name, known.names, known.type)))
        )
    elif holders:
        choice.warnings.append(
            f"Record {holders[0].id} has the domain {domain.value} too. The domain alone finds that record."
        )


def _by_phone(choice: Resolution, name: Key | None, holders: Sequence[KnownRecord]) -> list[KnownRecord]:
    if any(known in choice.fits for known in holders):
        return []
    names = [name] if name else [key for known in choice.fits for key in known.names]
    return [
        known
        for known in _others(choice, holders, (*UNIQUE_KINDS, "websiteUrl"))
        if not names or not known.names or any(same_name(one, known.names, known.type) for one in names)
    ]


def _by_name(
    choice: Resolution, name: Key, holders: Sequence[KnownRecord], context: ResolutionContext
) -> list[KnownRecord]:
    fits = [
        known
        for known in _others(choice, holders, (*UNIQUE_KINDS, "websiteUrl"))
        if same_name(name, known.names, choice.type) and known.owner_id == context.owner_id
    ]
    if choice.type != CONTACT or not fits:
        return fits
    ours = [*choice.keys, *(key for known in choice.fits for key in known.keys)]
    company = context.employer
    for known in choice.fits:
        company = company or known.employer
    company = company.with_mail(ours)
    there = [known for known in holders if known not in choice.fits and company.is_also(known.company)]
    if _has_unique_key(ours):
        return there if len(there) == 1 and there[0] in fits else []
    fits = [known for known in fits if not company.differs_from(known.company)]
    name_only = [known for known in fits if not _has_unique_key(known.keys)]
    there = [known for known in there if known in fits]
    if len(there) == 1:
        return there
    if name_only:
        return [known for known in name_only if known in there] or name_only
    return fits if len(fits) > 1 else []


def _has_unique_key(keys: Iterable[Key]) -> bool:
    return any(key.kind in UNIQUE_KINDS for key in keys)
