"""Picks the pairs of records that are worth comparing, so that the work is linear in the number of records."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, combinations
from typing import NamedTuple

from kith.domain.identity.employers import NO_EMPLOYER, Employer
from kith.domain.identity.keys import domain_label
from kith.domain.identity.likeness import Spelling, initials
from kith.domain.identity.names import company_parts, words
from kith.domain.registry import CONTACT

# Names are sorted in several ways, and each is compared with its neighbours. Each sorting gets about this many
# comparisons, so a small scope is searched more widely.
_COMPARISONS = 100_000
_MIN_NEIGHBOURS, _MAX_NEIGHBOURS = 2, 30


@dataclass(slots=True, eq=False)
class Profile:
    """The parts of a record that are compared."""

    id: str
    names: tuple[Spelling, ...] = ()
    domains: tuple[str, ...] = ()
    phones: tuple[str, ...] = ()
    emails: tuple[str, ...] = ()
    custom_keys: tuple[str, ...] = ()
    has_unique_key: bool = False
    employer: Employer = NO_EMPLOYER


class _Named(NamedTuple):
    profile: Profile
    name: Spelling


def alike_names(profiles: Sequence[Profile], record_type: str) -> Iterator[tuple[_Named, _Named]]:
    """Names that are neighbours in some order, and those of which one is part of the other. Pairs repeat."""
    entries = [_Named(profile, name) for profile in profiles for name in profile.names if name.words]
    window = _window(len(entries))
    orders: list[Callable[[_Named], str]] = [
        lambda entry: "".join(entry.name.words),
        lambda entry: "".join(entry.name.words)[::-1],
        lambda entry: "".join(sorted(entry.name.words)),
    ]
    if record_type == CONTACT:
        orders.append(
            lambda entry: f"{entry.name.words[-1]} {_workplace(entry.profile)} {entry.name.words[0]}"
        )
        orders.append(lambda entry: f"{_workplace(entry.profile)} {' '.join(entry.name.words)}")
    by_numbers: dict[tuple[str, ...], list[_Named]] = defaultdict(list)
    for entry in entries:
        by_numbers[entry.name.numbers].append(entry)
    for block in by_numbers.values():
        if len(block) <= window:
            yield from ((later, earlier) for earlier, later in combinations(block, 2))
            continue
        for order in orders:
            ranked = sorted(block, key=order)
            for step in range(1, window + 1):
                yield from zip(ranked, ranked[step:], strict=False)
        yield from _partial_names(block, window)


def _partial_names(entries: Sequence[_Named], window: int) -> Iterator[tuple[_Named, _Named]]:
    named: dict[tuple[str, ...], list[_Named]] = defaultdict(list)
    for entry in entries:
        named[entry.name.words].append(entry)
    for entry in entries:
        name = entry.name.words
        parts = [name[:size] for size in range(1, len(name))]
        if len(name) > 2:
            parts += [name[1:], (name[0], name[-1]), (initials(name),)]
        for part in parts:
            for other in named.get(part, ())[:window]:
                yield other, entry


def shared_keys(profiles: Sequence[Profile]) -> Iterator[tuple[Profile, Profile]]:
    """Records with one domain or phone, and names beside the domains that they could agree with."""
    window = _window(len(profiles))
    holders: dict[str, list[Profile]] = defaultdict(list)
    labelled: dict[str, list[Profile]] = defaultdict(list)
    for profile in profiles:
        for key in (*profile.domains, *profile.phones):
            holders[key].append(profile)
        for domain in profile.domains:
            labelled["".join(words(domain_label(domain)))].append(profile)
    for block in holders.values():
        block.sort(key=lambda profile: [name.words[::-1] for name in profile.names])
        for step in range(1, min(window + 1, len(block))):
            yield from zip(block, block[step:], strict=False)
    for profile in profiles:
        if labelled and not profile.domains:
            for label in _possible_labels(profile.names):
                yield from ((holder, profile) for holder in labelled.get(label, ())[:window])


def shared_emails(profiles: Sequence[Profile]) -> Iterator[tuple[Profile, Profile]]:
    """Records that have or had one address, the older first."""
    window = _window(len(profiles))
    holders: dict[str, list[Profile]] = defaultdict(list)
    for profile in profiles:
        for email in profile.emails:
            yield from ((other, profile) for other in holders[email][-window:])
            holders[email].append(profile)


def _possible_labels(names: Iterable[Spelling]) -> set[str]:
    """The domain labels that these names could agree with: their leading words, joined."""
    return {
        label for name in names for parts in (name.words, words(name.given)) for label in accumulate(parts)
    }


def _window(count: int) -> int:
    return max(_MIN_NEIGHBOURS, min(_MAX_NEIGHBOURS, _COMPARISONS // max(count, 1)))


def _workplace(profile: Profile) -> str:
    """The start of the employer's name or domain, which sorts colleagues next to each other."""
    employer = profile.employer
    if employer.names:
        return "".join(company_parts(min(employer.names))[0])[:6]
    return domain_label(min(employer.domains)).replace("-", "")[:6] if employer.domains else ""
