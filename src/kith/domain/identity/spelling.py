"""A name as the words that are worth comparing, and the ways in which two words can be one."""

import re
from functools import cache, lru_cache
from itertools import groupby
from typing import NamedTuple

from nicknames import NickNamer
from rapidfuzz.distance import OSA

from kith.domain.identity.names import company_parts, words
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
_MARKED = re.compile(r"[\d+#]")
_TITLES = _set("mr mrs ms miss mx dr prof professor sir dame phd md mba esq cpa")
_SMALL_WORDS = _set("the of and for de la le et und en der van voor")
# Forms that are hardly ever a word of the name itself. What follows one is an address or a branch.
_PLAIN_FORMS = _set("nv bv gmbh ag ltd limited inc llc llp plc sa sarl srl spa ab oy aktiengesellschaft")
# No name needs more to be told from others, and comparing is quadratic in them.
_MOST_WORDS = 16


class Spelling(NamedTuple):
    given: str
    words: tuple[str, ...]
    # What tells it from a name that is otherwise the same: Fund 2, Smith Jr.
    numbers: tuple[str, ...]


def spell(name: str, record_type: str) -> Spelling:
    if record_type == CONTACT:
        return _person(name)
    found = _initials_joined(company_parts(name)[0]) if record_type == COMPANY else words(name)
    found = [_NUMBERS.get(word, word) for word in found]
    numbers = tuple(word for word in found if _MARKED.search(word))
    if record_type == COMPANY:
        found = found[1:] if len(found) > 1 and found[0] in _PLAIN_FORMS else found
        end = next((at for at, word in enumerate(found) if at and word in _PLAIN_FORMS), None)
        found = list(company_parts(" ".join(found[:end]))[0]) if end else found
    found = [word for word in found if word not in _SMALL_WORDS] or found
    return Spelling(name, tuple(found[:_MOST_WORDS]), numbers)


def _person(name: str) -> Spelling:
    family, _, given = name.partition(",")
    found = [word for word in words(f"{given} {family}" if given else name) if word not in _TITLES]
    numbers = tuple(
        _GENERATIONS.get(word, word) for word in found if word in _GENERATIONS or _MARKED.search(word)
    )
    return Spelling(name, tuple(word for word in found if word not in _GENERATIONS)[:_MOST_WORDS], numbers)


def _initials_joined(name: tuple[str, ...]) -> list[str]:
    runs = groupby(name, key=lambda word: len(word) == 1 and word.isalpha())
    return [word for single, run in runs for word in (["".join(run)] if single else run)]


def misspells(one: str, other: str) -> bool:
    """Whether slips of the hand explain the difference: one in a short word, two in a long one."""
    size = max(len(one), len(other))
    slips = 0 if size < 5 else 1 if size < 10 else 2
    return OSA.distance(one, other, score_cutoff=slips) <= slips


def shortens(one: str, other: str) -> bool:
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


@lru_cache(maxsize=8192)
def formal_names(given: str) -> frozenset[str]:
    """The given name, and those that it is a nickname of."""
    return frozenset({given, *_nicknamer().canonicals_of(given)})
