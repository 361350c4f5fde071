"""Says which records are worth comparing, so that the work for one record does not grow with its scope.

A record is filed in several blocks, and is compared with its neighbours in those that it probes. Wherever one
record's probe can find another, a probe of the other can find the first, so it does not matter which came first.
"""

from collections.abc import Iterator
from hashlib import blake2b
from itertools import accumulate
from typing import NamedTuple

from kith.domain.identity.keys import domain_label
from kith.domain.identity.likeness import Spelling, initials
from kith.domain.identity.names import company_parts, words
from kith.domain.registry import CONTACT
from kith.duplicates.profiles import Profile
from kith.index.blocks import BlockEntry, BlockProbe

# A whole scope gets about this many comparisons in each order, so a small one is searched more widely.
_COMPARISONS = 100_000
_MIN_REACH, _MAX_REACH = 2, 30
# From this many records on, the reach is the least.
MANY_RECORDS = _COMPARISONS // _MIN_REACH
# Names that agree this far are neighbours anyway, and an index takes only short keys.
_POSITION_LENGTH = 40


class Filing(NamedTuple):
    """Where a record is filed, and where it looks for others."""

    entries: set[BlockEntry]
    probes: set[BlockProbe]


def reach_among(records: int) -> int:
    """How many neighbours on each side a record is compared with."""
    return max(_MIN_REACH, min(_MAX_REACH, _COMPARISONS // max(records, 1)))


def word_block(record_type: str, word: str) -> int:
    return _block(record_type, f"word {word}")


def place(profile: Profile, reach: int) -> Filing:
    entries, probes = set(), set()
    for name, position in _sorted_blocks(profile):
        block = _block(profile.type, name)
        entries.add(BlockEntry(block, position[:_POSITION_LENGTH], profile.id, is_word=False))
        probes.add(BlockProbe(profile.id, block, position[:_POSITION_LENGTH], reach))
    wholes, parts = _wholes_and_parts(profile)
    # All the names that hold a short one are its rivals, so it looks as far as any record does.
    for own, other, labels, how_far in (
        ("whole", "part", wholes, _MAX_REACH),
        ("part", "whole", parts, reach),
    ):
        for label in labels:
            entries.add(BlockEntry(_block(profile.type, f"{own} {label}"), "", profile.id, is_word=False))
            probes.add(BlockProbe(profile.id, _block(profile.type, f"{other} {label}"), "", how_far))
    probes.update(
        BlockProbe(profile.id, _block(profile.type, f"whole {label}"), "", reach) for label in wholes
    )
    for word, beside in word_contexts(profile):
        entries.add(BlockEntry(word_block(profile.type, word), beside, profile.id, is_word=True))
    return Filing(entries, probes)


def word_contexts(profile: Profile) -> Iterator[tuple[str, str]]:
    """Each word of a name, with the start of the word that tells this name from unrelated ones, if there is one.

    Names that start alike count once, so that one company's many spellings do not make its name common.
    """
    for name in profile.names:
        if found := name.words:
            yield found[0], found[-1][:2] if profile.type == CONTACT and len(found) > 1 else ""
            yield from ((word, found[0][:2]) for word in found[1:])


def _sorted_blocks(profile: Profile) -> Iterator[tuple[str, str]]:
    """Blocks whose members are compared with each other, each with the record's position."""
    workplace = _workplace(profile)
    for name in profile.names:
        if found := name.words:
            # Names with different numbers never match.
            numbers, joined = " ".join(name.numbers), "".join(found)
            yield f"start {numbers}", f"{joined} {workplace}"
            yield f"end {numbers} {joined[-2:]}", joined[::-1]
            if profile.type != CONTACT:
                yield f"start {numbers}", f"{''.join(sorted(found))} "
            else:
                yield f"words {numbers} {''.join(sorted(found))}", workplace
                yield f"surname {numbers} {found[-1]}", f"{workplace} {found[0]}"
                if workplace:
                    yield f"colleagues {numbers} {workplace} {found[0][0]}", joined
    endings = " ".join(word for name in profile.names for word in reversed(name.words))
    yield from ((f"key {key}", endings) for key in (*profile.domains, *profile.phones))
    yield from ((f"email {email}", "") for email in profile.emails)


def _wholes_and_parts(profile: Profile) -> tuple[set[str], set[str]]:
    """The record's names and the labels of its domains, and the shorter names or labels that could mean it."""
    wholes = {"".join(name.words) for name in profile.names}
    wholes.update("".join(words(domain_label(domain))) for domain in profile.domains)
    parts = {part for name in profile.names for part in _parts(name)}
    if not profile.domains:
        parts.update(
            label for name in profile.names for label in accumulate(words(name.given)[:_POSITION_LENGTH])
        )
    return wholes - {""}, parts - wholes


def _parts(name: Spelling) -> list[str]:
    found = name.words
    inner = ["".join(found[1:]), found[0] + found[-1], initials(found)] if len(found) > 2 else []
    return [*accumulate(found[:-1]), *inner]


def _workplace(profile: Profile) -> str:
    """The start of the employer's name or domain, which sorts colleagues next to each other."""
    employer = profile.employer
    if employer.names:
        return "".join(company_parts(min(employer.names))[0])[:6]
    return domain_label(min(employer.domains)).replace("-", "")[:6] if employer.domains else ""


def _block(record_type: str, name: str) -> int:
    return int.from_bytes(blake2b(f"{record_type} {name}".encode(), digest_size=8).digest(), signed=True)
