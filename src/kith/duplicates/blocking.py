"""Which records are worth comparing. Their number grows with the records, and not with their pairs."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate

from kith.domain.identity.employers import NO_EMPLOYER, Employer
from kith.domain.identity.keys import domain_label
from kith.domain.identity.likeness import initials
from kith.domain.identity.names import company_parts, words
from kith.domain.identity.spelling import Spelling
from kith.domain.registry import CONTACT

# Each order of the names gets about this many comparisons, so a small scope is searched more widely.
_COMPARISONS = 100_000
_FEWEST_NEIGHBOURS, _MOST_NEIGHBOURS = 2, 30


@dataclass(slots=True, eq=False)
class Profile:
    """What is compared of a record."""

    id: str
    names: tuple[Spelling, ...] = ()
    domains: tuple[str, ...] = ()
    phones: tuple[str, ...] = ()
    custom_keys: tuple[str, ...] = ()
    has_unique_key: bool = False
    employer: Employer = NO_EMPLOYER


Entry = tuple[Profile, Spelling]


def alike_names(profiles: Sequence[Profile], record_type: str) -> Iterator[tuple[Entry, Entry]]:
    """Names that are neighbours in some order, and those of which one is part of the other. Pairs repeat."""
    entries = [(profile, name) for profile in profiles for name in profile.names if name.words]
    reach = _reach(len(entries))
    orders: list[Callable[[Entry], str]] = [
        lambda entry: "".join(entry[1].words),
        lambda entry: "".join(entry[1].words)[::-1],
        lambda entry: "".join(sorted(entry[1].words)),
    ]
    if record_type == CONTACT:
        orders.append(lambda entry: f"{entry[1].words[-1]} {_workplace(entry[0])} {entry[1].words[0]}")
        orders.append(lambda entry: f"{_workplace(entry[0])} {' '.join(entry[1].words)}")
    by_numbers: dict[tuple[str, ...], list[Entry]] = defaultdict(list)
    for entry in entries:
        by_numbers[entry[1].numbers].append(entry)
    for block in by_numbers.values():
        if len(block) <= reach:
            yield from ((one, other) for at, one in enumerate(block) for other in block[:at])
            continue
        for order in orders:
            ranked = sorted(block, key=order)
            for step in range(1, reach + 1):
                yield from zip(ranked, ranked[step:], strict=False)
        yield from _parts(block, reach)


def _parts(entries: Sequence[Entry], reach: int) -> Iterator[tuple[Entry, Entry]]:
    named: dict[tuple[str, ...], list[Entry]] = defaultdict(list)
    for entry in entries:
        named[entry[1].words].append(entry)
    for entry in entries:
        name = entry[1].words
        parts = [name[:size] for size in range(1, len(name))]
        if len(name) > 2:
            parts += [name[1:], (name[0], name[-1]), (initials(name),)]
        for part in parts:
            for other in named.get(part, ())[:reach]:
                yield other, entry


def shared_keys(profiles: Sequence[Profile]) -> Iterator[tuple[Profile, Profile]]:
    """Records with one domain or phone, and names beside the domains that they could agree with."""
    reach = _reach(len(profiles))
    holders: dict[str, list[Profile]] = defaultdict(list)
    labelled: dict[str, list[Profile]] = defaultdict(list)
    for profile in profiles:
        for key in (*profile.domains, *profile.phones):
            holders[key].append(profile)
        for domain in profile.domains:
            labelled["".join(words(domain_label(domain)))].append(profile)
    for block in holders.values():
        block.sort(key=lambda profile: [name.words[::-1] for name in profile.names])
        for step in range(1, min(reach + 1, len(block))):
            yield from zip(block, block[step:], strict=False)
    for profile in profiles if labelled else ():
        for label in () if profile.domains else _labels(profile.names):
            for holder in labelled.get(label, ())[:reach]:
                yield holder, profile


def _labels(names: Iterable[Spelling]) -> set[str]:
    return {
        label for name in names for parts in (name.words, words(name.given)) for label in accumulate(parts)
    }


def _reach(count: int) -> int:
    return max(_FEWEST_NEIGHBOURS, min(_MOST_NEIGHBOURS, _COMPARISONS // max(count, 1)))


def _workplace(profile: Profile) -> str:
    """The start of the employer's name or domain, which two that agree have in common."""
    employer = profile.employer
    if employer.names:
        return "".join(company_parts(min(employer.names))[0])[:6]
    return domain_label(min(employer.domains)).replace("-", "")[:6] if employer.domains else ""
