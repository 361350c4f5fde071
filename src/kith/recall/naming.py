"""The pieces of a question that could be a record's name or key, in the form that look-ups use.

Saved text is read more strictly, by `search/phrases.py`. A question is short, and may be all in lower case.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from phonenumbers import Leniency, PhoneNumberMatcher

from kith.domain.identity.keys import MAX_KEY_LENGTH, key_if_any
from kith.domain.identity.names import words
from kith.domain.language.terms import is_stop_word
from kith.index.phrases import LONGEST_NAME, POSSESSIVE, units_of

_WRAPPING = "\"'“”‘’()[]{}<>,;:.!?*`"
_PHONE_DIGITS = 7


@dataclass(frozen=True, slots=True)
class Span:
    key: str
    # Which reading of the text it is from, and where in it.
    reading: int
    start: int
    end: int


def readings(text: str) -> list[str]:
    """The text in a name key's form. A name may end in "'s", and a company's key has no "and"."""
    plain = words(POSSESSIVE.sub("", text))
    forms = (plain, words(text), [word for word in plain if word != "and"])
    return list(dict.fromkeys(" ".join(form) for form in forms))


def spans(text: str) -> Iterator[Span]:
    for number, reading in enumerate(readings(text)):
        units = list(_units(reading))
        for first, (start, _) in enumerate(units):
            for _, end in units[first : first + LONGEST_NAME]:
                key = reading[start:end]
                if len(key) <= MAX_KEY_LENGTH and not is_stop_word(key):
                    yield Span(key, number, start, end)


def capitalised(text: str) -> set[str]:
    """The words that are not written in lower case."""
    return {word for token in text.split() if not token.islower() for word in readings(token)[0].split()}


def keys(text: str, region: str) -> list[str]:
    """Addresses and phones in normal form, and codes as they stand: a record id or a custom key is one."""
    found = []
    for token in POSSESSIVE.sub("", text).split():
        token = token.strip(_WRAPPING)
        if token and not token.isalpha() and len(token) <= MAX_KEY_LENGTH:
            found.append(token)
            if "." in token:
                kind = "email" if "@" in token else "linkedinUrl" if "linkedin." in token else "websiteUrl"
                found += _normal(kind, token, region)
    if sum(map(str.isdigit, text)) >= _PHONE_DIGITS:
        for match in PhoneNumberMatcher(text, region, Leniency.POSSIBLE, max_tries=20):
            found += _normal("phone", match.raw_string, region)
    return list(dict.fromkeys(found))


def _normal(kind: str, value: str, region: str) -> list[str]:
    return [key.key] if (key := key_if_any(kind, value, region)) else []


def _units(reading: str) -> Iterator[tuple[int, int]]:
    start = 0
    for word in reading.split():
        for unit in units_of(word):
            yield start, start + len(unit)
            start += len(unit)
        start += 1
