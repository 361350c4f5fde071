"""How alike two names are. Likeness only nominates: a model or a person decides."""

from collections.abc import Container, Sequence
from typing import Literal, NamedTuple

from rapidfuzz.distance import OSA, JaroWinkler

from kith.domain.identity.names import company_parts, forms_differ, words
from kith.domain.identity.spelling import Spelling, formal_names, misspells, shortens, spell
from kith.domain.registry import COMPANY, CONTACT

Reason = Literal[
    "same_name",
    "legal_form",
    "word_order",
    "spelling",
    "abbreviation",
    "nickname",
    "part_of_name",
    "name_and_domain",
    "shared_domain",
    "shared_phone",
]
_STEM = 3


class Match(NamedTuple):
    score: float
    reason: Reason


def tells_apart(first: str, second: str, record_type: str) -> bool:
    """Whether the names differ in a way that no spelling explains: a number, or a legal form."""
    one, other = (spell(name, record_type).numbers for name in (first, second))
    return one != other or (record_type == COMPANY and forms_differ(first, second))


def likeness(first: str, second: str, record_type: str) -> float:
    """From 0 to 1. Above 0.8, the names are worth asking a model about, which sees their context too."""
    if tells_apart(first, second, record_type):
        return 0
    one, other = (
        list(company_parts(name)[0]) if record_type == COMPANY else words(name) for name in (first, second)
    )
    if not one or not other:
        return 0
    shorter, longer = sorted((one, other), key=len)
    if set(shorter) <= set(longer):
        return 1 if len(shorter) == len(longer) else 0.9
    if record_type == CONTACT:
        surname = 1 if len(shorter) == 1 else JaroWinkler.similarity(one[-1], other[-1])
        related = formal_names(one[0]) & formal_names(other[0]) or one[0][:_STEM] == other[0][:_STEM]
        loose = min(surname, max(0.85 if related else 0, JaroWinkler.similarity(one[0], other[0])))
    elif len(shorter) == 1 and shorter[0] == initials(longer):
        loose = 0.85
    else:
        loose = JaroWinkler.similarity("".join(one), "".join(other))
    found = match(spell(first, record_type), spell(second, record_type), record_type)
    return max(loose, found.score if found else 0)


def initials(name: Sequence[str]) -> str:
    return "".join(word[0] for word in name)


def match(first: Spelling, second: Spelling, record_type: str, common: Container[str] = ()) -> Match | None:
    """How one name is a way to write the other, if it is. `common` has the words that many names share."""
    one, other = first.words, second.words
    if first.numbers != second.numbers or not one or not other:
        return None
    if one == other:
        differ = record_type == COMPANY and forms_differ(first.given, second.given)
        return Match(0.92, "legal_form") if differ else Match(0.95, "same_name")
    if len(one) > len(other):
        one, other = other, one
    if len(one) < len(other):
        joined = "".join(one), "".join(other)
        if joined[0] == joined[1]:
            return Match(0.92, "spelling")
        if len(joined[0]) >= 10 and OSA.distance(*joined, score_cutoff=1) == 1 and len(other[-1]) > 1:
            return Match(0.86, "spelling")
    # A surname may come first, but Ali bin Omar is not Omar bin Ali.
    elif sorted(one) == sorted(other) and (
        record_type != CONTACT or one[1:] == other[:-1] or one[:-1] == other[1:]
    ):
        return Match(0.88, "word_order")
    return _people(one, other, common) if record_type == CONTACT else _things(one, other, common)


def _things(shorter: Sequence[str], longer: Sequence[str], common: Container[str]) -> Match | None:
    if len(shorter) == 1 and len(longer) > 2 and shorter[0] == initials(longer):
        return Match(0.76, "abbreviation")
    left = list(longer)
    changes: list[Reason] = []
    for word in shorter:
        if word in left:
            left.remove(word)
            continue
        for other in left:
            if misspells(word, other) and not (word in common and other in common):
                changes.append("spelling")
            # The first word is the name proper: Micro Systems is not Microsoft Systems.
            elif len(shorter) > (2 if word == shorter[0] else 1) and shortens(word, other):
                changes.append("abbreviation")
            else:
                continue
            left.remove(other)
            break
        else:
            return None
    if len(shorter) == 1 and changes and len(shorter[0]) < 6:
        return None
    if not left:
        unchanged = len(shorter) - len(changes)
        return Match(
            0.9 - 0.04 * min(len(changes), 2) - (0 if unchanged else 0.04), max(changes, default="spelling")
        )
    leads = longer[0] not in left
    if all(word in common for word in shorter) or (len(shorter) == 1 and (changes or not leads)):
        return None
    return Match((0.78 if leads else 0.75) - 0.01 * min(len(left) + len(changes) - 1, 4), "part_of_name")


def _people(shorter: Sequence[str], longer: Sequence[str], common: Container[str]) -> Match | None:
    if len(shorter) == 1:
        return Match(0.72, "part_of_name") if shorter[0] == longer[0] else None
    given, other = shorter[0], longer[0]
    slip = shorter[-1] != longer[-1]
    if slip and (not misspells(shorter[-1], longer[-1]) or (shorter[-1] in common and longer[-1] in common)):
        return None
    middle = iter(longer[1:-1])
    if not all(
        any(_is_initial(word, one) or misspells(word, one) for one in middle) for word in shorter[1:-1]
    ):
        return None
    if given == other:
        return Match(0.86, "spelling") if slip else Match(0.88, "part_of_name")
    if slip:
        return None
    if given in formal_names(other) or other in formal_names(given):
        return Match(0.87, "nickname")
    if _is_initial(given, other):
        return Match(0.82, "abbreviation")
    # Mario is not Maria, nor Daniel Daniela.
    is_ending = given.rstrip("aeo") == other.rstrip("aeo")
    if misspells(given, other) and not is_ending and not (given in common and other in common):
        return Match(0.85, "spelling")
    return None


def _is_initial(one: str, other: str) -> bool:
    return one == other[0] or other == one[0]
