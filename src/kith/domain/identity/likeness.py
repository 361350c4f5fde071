"""How alike two names are. A likeness only suggests a match, which a model or a person then confirms."""

import re
import unicodedata
from collections.abc import Container, Sequence
from functools import cache, lru_cache
from itertools import groupby
from typing import NamedTuple

from nicknames import NickNamer
from rapidfuzz.distance import OSA, JaroWinkler

from kith.domain.identity.names import company_parts, forms_differ, words
from kith.domain.identity.reasons import Reason
from kith.domain.registry import COMPANY, CONTACT


def _set(text: str) -> frozenset[str]:
    return frozenset(text.split())


_ONES = ("", "i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix")
_ROMAN = [tens + ones for tens in ("", "x", "xx", "xxx") for ones in _ONES]
_NUMBERS = {
    word: str(number)
    for series in (
        _ROMAN[1:],
        ["one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"],
        ["first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth", "ninth", "tenth"],
        ["1st", "2nd", "3rd", *(f"{number}th" for number in range(4, 11))],
    )
    for number, word in enumerate(series, 1)
}
_GENERATIONS = {"jr": "jr", "junior": "jr", "sr": "sr", "senior": "sr", "ii": "2", "iii": "3", "iv": "4"}
_DIGIT_OR_SIGN = re.compile(r"[\d+#]")
_TITLES = _set("mr mrs ms miss mx dr prof professor sir dame phd md mba esq cpa")
_SMALL_WORDS = _set("the of and for de la le et und en der van voor")
# Forms that are hardly ever a word of the name itself. What follows one is an address or a branch.
_PLAIN_FORMS = _set("nv bv gmbh ag ltd limited inc llc llp plc sa sarl srl spa ab oy aktiengesellschaft")
# A name with one of these words is a role, a group or a placeholder.
_NOBODY = _set(
    """team dept department office desk support sales service services accounts accounting billing payable
    purchasing procurement buying buyer orders admin administrator info contact customer client user guest
    visitor unknown unnamed anonymous name firstname lastname test provided available reception marketing
    finance resources manager staff group mailbox inbox reply noreply lead ltd limited inc llc gmbh plc corp"""
)
# Unrelated people share these.
_PARTICLES = _set("de del della di da dos du la van von der den bin bint ibn al el")
# Scripts in which a name is written without spaces, so that each character counts as a word.
_UNSPACED = frozenset({"CJK", "HANGUL"})
# No name needs more words than this to be told from others, and the cost of comparing them is quadratic.
_MAX_WORDS = 16
# A given name of this many letters may be short for one that starts with it, as Sam is for Samira.
_STEM = 3


class Spelling(NamedTuple):
    """A name as it was given, and the words of it that are worth comparing."""

    given: str
    words: tuple[str, ...]
    # What tells it from a name that is otherwise the same: Fund 2, Smith Jr.
    numbers: tuple[str, ...]


def spell(name: str, record_type: str) -> Spelling:
    if record_type == CONTACT:
        return _spell_person(name)
    found = _initials_joined(company_parts(name)[0]) if record_type == COMPANY else words(name)
    found = [_NUMBERS.get(word, word) for word in found]
    numbers = tuple(word for word in found if _DIGIT_OR_SIGN.search(word))
    if record_type == COMPANY:
        found = found[1:] if len(found) > 1 and found[0] in _PLAIN_FORMS else found
        end = next((at for at, word in enumerate(found) if at and word in _PLAIN_FORMS), None)
        found = list(company_parts(" ".join(found[:end]))[0]) if end else found
    found = [word for word in found if word not in _SMALL_WORDS] or found
    return Spelling(name, tuple(found[:_MAX_WORDS]), numbers)


def _spell_person(name: str) -> Spelling:
    family, _, given = name.partition(",")
    found = [word for word in words(f"{given} {family}" if given else name) if word not in _TITLES]
    numbers = tuple(
        _GENERATIONS.get(word, word) for word in found if word in _GENERATIONS or _DIGIT_OR_SIGN.search(word)
    )
    return Spelling(name, tuple(word for word in found if word not in _GENERATIONS)[:_MAX_WORDS], numbers)


def _initials_joined(name: tuple[str, ...]) -> list[str]:
    runs = groupby(name, key=lambda word: len(word) == 1 and word.isalpha())
    return [word for single, run in runs for word in (["".join(run)] if single else run)]


def _misspells(one: str, other: str) -> bool:
    """Whether typos explain the difference: one in a word of five letters or more, two from ten."""
    size = max(len(one), len(other))
    typos = 0 if size < 5 else 1 if size < 10 else 2
    return OSA.distance(one, other, score_cutoff=typos) <= typos


def _shortens(one: str, other: str) -> bool:
    """Whether one word is the other cut short ("Tech") or contracted ("Intl", "Mfg")."""
    short, long = (one, other) if len(one) < len(other) else (other, one)
    if len(short) < 3 or short[0] != long[0]:
        return False
    if long.startswith(short):
        return len(long) - len(short) > 2 or long[len(short) :] in ("s", "es", "al")
    letters = iter(long)
    has_few_vowels = not set(short[1:]) & set("aeou")
    return has_few_vowels and len(long) - len(short) > 2 and all(letter in letters for letter in short)


@cache
def _nicknamer() -> NickNamer:
    return NickNamer()


def _formal_names(given: str) -> frozenset[str]:
    """The given name, and those that it is a nickname of."""
    return frozenset({given, *_nicknamer().canonicals_of(given)})


def is_nickname_of(short: str, given: str) -> bool:
    return short in _nicknamer().nicknames_of(given)


def _may_be_nickname(one: str, other: str) -> bool:
    short, long = sorted((one, other), key=len)
    return bool(_formal_names(short) & _formal_names(long)) or (
        len(short) >= _STEM and long.startswith(short)
    )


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
        given_names_fit = _may_be_nickname(one[0], other[0]) or _misspells(one[0], other[0])
        is_related = given_names_fit and (len(shorter) == 1 or one[-1] == other[-1])
    else:
        is_related = len(shorter) == 1 and shorter[0] == initials(longer)
    found = match(spell(first, record_type), spell(second, record_type), record_type)
    return max(0.85 if is_related else 0, found.score if found else 0)


class _PersonalName(NamedTuple):
    words: tuple[str, ...]
    scripts: frozenset[str]
    is_full: bool


@lru_cache(maxsize=4096)
def _personal(name: str) -> _PersonalName:
    letters = [letter for letter in unicodedata.normalize("NFKC", name) if letter.isalpha()]
    scripts = frozenset(unicodedata.name(letter, "").partition(" ")[0] for letter in letters) - {"MODIFIER"}
    if scripts and scripts <= _UNSPACED:
        return _PersonalName(tuple(letters[:_MAX_WORDS]), scripts, 1 < len(letters) < 7)
    found = _spell_person(name).words
    found = tuple(word for word in found if word not in _PARTICLES) or found
    # Anne-Marie is one name, and so is Dr Okafor.
    parts = [part for part in re.split(r"[\s,.]+", name) if set(words(part)) & set(found)]
    is_name = _NOBODY.isdisjoint(found) and not re.search(r"[\d@]", name)
    return _PersonalName(found, scripts, is_name and len(parts) > 1 and max(map(len, found)) > 1)


def are_related(first: str, second: str) -> bool:
    """Whether two people's names share a word, a nickname or an initial, or are spelled much alike."""
    one, other = _personal(first).words, _personal(second).words
    if not one or not other:
        return False
    return bool(
        any(_is_initial(ours, theirs) or ours == theirs for ours in one for theirs in other)
        or initials(one) in other
        or initials(other) in one
        or _may_be_nickname(one[0], other[0])
        or match(spell(first, CONTACT), spell(second, CONTACT), CONTACT)
        or any(
            min(JaroWinkler.similarity(one[0], given), JaroWinkler.similarity(one[-1], family)) > 0.8
            for given, family in ((other[0], other[-1]), (other[-1], other[0]))
        )
    )


def are_strangers(ours: Sequence[str], theirs: Sequence[str]) -> bool:
    """Whether both sides have a full personal name in one script, and no name of one is related to the other's."""
    one, other = ({name.scripts for name in map(_personal, side) if name.is_full} for side in (ours, theirs))
    return bool(one & other) and not any(are_related(first, second) for first in ours for second in theirs)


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
    return _match_people(one, other, common) if record_type == CONTACT else _match_things(one, other, common)


def _match_things(shorter: Sequence[str], longer: Sequence[str], common: Container[str]) -> Match | None:
    if len(shorter) == 1 and len(longer) > 2 and shorter[0] == initials(longer):
        return Match(0.76, "abbreviation")
    left = list(longer)
    changes: list[Reason] = []
    for word in shorter:
        if word in left:
            left.remove(word)
            continue
        for other in left:
            if _misspells(word, other) and not (word in common and other in common):
                changes.append("spelling")
            # The first word is the name proper: Micro Systems is not Microsoft Systems.
            elif len(shorter) > (2 if word == shorter[0] else 1) and _shortens(word, other):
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


def _match_people(shorter: Sequence[str], longer: Sequence[str], common: Container[str]) -> Match | None:
    if len(shorter) == 1:
        return Match(0.72, "part_of_name") if shorter[0] == longer[0] else None
    given, other = shorter[0], longer[0]
    has_typo = shorter[-1] != longer[-1]
    if has_typo and (
        not _misspells(shorter[-1], longer[-1]) or (shorter[-1] in common and longer[-1] in common)
    ):
        return None
    middle = iter(longer[1:-1])
    if not all(
        any(_is_initial(word, name) or _misspells(word, name) for name in middle) for word in shorter[1:-1]
    ):
        return None
    if given == other:
        return Match(0.86, "spelling") if has_typo else Match(0.88, "part_of_name")
    if has_typo:
        return None
    if given in _formal_names(other) or other in _formal_names(given):
        return Match(0.87, "nickname")
    if _is_initial(given, other):
        return Match(0.82, "abbreviation")
    # Mario is not Maria, nor Daniel Daniela.
    differs_in_ending = given.rstrip("aeo") == other.rstrip("aeo")
    if _misspells(given, other) and not differs_in_ending and not (given in common and other in common):
        return Match(0.85, "spelling")
    return None


def _is_initial(one: str, other: str) -> bool:
    return one == other[0] or other == one[0]
