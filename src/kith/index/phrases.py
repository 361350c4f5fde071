"""Finds the names and addresses of known records in a text, by their keys."""

from collections.abc import Container, Iterator
from functools import lru_cache
from typing import NamedTuple

import regex

from kith.domain.identity.keys import MAX_KEY_LENGTH, Key, key_if_any, make_name
from kith.domain.identity.names import words
from kith.domain.language.terms import analyse, is_stop_word, is_unspaced
from kith.domain.registry import COMPANY, CONTACT

# The kinds of identity that text is linked by.
KINDS = ("name", "email", "websiteUrl", "linkedinUrl")

# In words, or in characters where a script has no spaces.
LONGEST_NAME = 16
POSSESSIVE = regex.compile(r"['’]s\b", regex.IGNORECASE)
_ADDRESS = regex.compile(
    r"(?:https?://|[\w.+-]{1,64}@)?(?:[\w-]{1,63}\.){1,8}\p{L}{2,}(?:/[\w%/-]*)?", regex.ASCII
)
_PARENTHESIS = regex.compile(r"\s?\([^()]*\)$")
_PUNCTUATION = regex.compile(r"[\W_]+")
_TITLES = frozenset({"mr", "mrs", "ms", "miss", "dr", "prof", "sir"})


class Span(NamedTuple):
    key: str
    # In units: words, or characters where a script has no spaces.
    start: int
    end: int


class _Unit(NamedTuple):
    text: str
    # With the "'s" that follows it, which may be part of a name.
    whole: str
    # What joins it to the unit before.
    glue: str
    # One word in lower case is more often a word than a name.
    stands_alone: bool


class Phrases:
    """Ask which of the `openings` some key starts with, then which `candidates` are keys, and then `match`."""

    def __init__(self, text: str) -> None:
        self._addresses: list[str] = []
        units = [unit for chunk in text.split() for unit in self._units(chunk)]
        plain = [(place, unit.glue, unit.text) for place, unit in enumerate(units)]
        self._alone = [Span(unit.text, at, at + 1) for at, unit in enumerate(units) if unit.stands_alone]
        self._readings = [plain]
        if any(unit.whole != unit.text for unit in units):
            self._alone += [span._replace(key=units[span.start].whole) for span in self._alone]
            self._readings.append([(place, unit.glue, unit.whole) for place, unit in enumerate(units)])
        # A company's key has no "and".
        self._readings += [
            [unit for unit in reading if unit[2] != "and"]
            for reading in self._readings
            if any(unit[2] == "and" for unit in reading)
        ]

    def openings(self) -> set[str]:
        """Every pair of units."""
        return {
            reading[at][2] + reading[at + 1][1] + reading[at + 1][2]
            for reading in self._readings
            for at in range(len(reading) - 1)
        }

    def singles(self) -> set[str]:
        """The candidates that need no opening: addresses, and words that could be a name by themselves."""
        return {*self._addresses, *(span.key for span in self._alone)}

    def candidates(self, openings: Container[str]) -> set[str]:
        return {span.key for span in self._longer(openings)}

    def match(self, openings: Container[str], keys: Container[str]) -> list[Span]:
        """Where names overlap, the longest wins. An address has an empty span."""
        found = [
            span
            for span in (*self._longer(openings), *self._alone)
            if span.key in keys and is_findable(span.key)
        ]
        taken: dict[int, Span] = {}
        kept = [Span(address, 0, 0) for address in self._addresses if address in keys]
        for span in sorted(found, key=lambda span: (span.start - span.end, span.start)):
            if all(taken.get(at, span)[1:] == span[1:] for at in range(span.start, span.end)):
                taken |= dict.fromkeys(range(span.start, span.end), span)
                kept.append(span)
        return list(dict.fromkeys(kept))

    def _longer(self, openings: Container[str]) -> Iterator[Span]:
        for reading in self._readings:
            for at in range(len(reading) - 1):
                start, _, key = reading[at]
                if key + reading[at + 1][1] + reading[at + 1][2] in openings:
                    for place, glue, text in reading[at + 1 : at + LONGEST_NAME]:
                        key += glue + text
                        if len(key) <= MAX_KEY_LENGTH:
                            yield Span(key, start, place + 1)

    def _units(self, chunk: str) -> tuple[_Unit, ...]:
        if "." in chunk[:-1]:
            for address in _ADDRESS.findall(chunk):
                self._addresses += _address_keys(address)
                # The words inside an email or a URL name nobody.
                if "@" in address or "/" in address:
                    chunk = chunk.replace(address, " ")
        return _split(chunk) if len(chunk) <= LONGEST_NAME * 4 else _split.__wrapped__(chunk)


@lru_cache(maxsize=50_000)
def _split(chunk: str) -> tuple[_Unit, ...]:
    plain, whole = words(POSSESSIVE.sub("", chunk)), words(chunk)
    capital = not chunk.islower()
    units = []
    for word, with_s in zip(plain, whole if len(whole) == len(plain) else plain, strict=True):
        parts = units_of(word)
        for place, part in enumerate(parts):
            alone = capital and not is_unspaced(part) and not part.isdigit() and len(part) <= MAX_KEY_LENGTH
            units.append(_Unit(part, with_s if len(parts) == 1 else part, "" if place else " ", alone))
    return tuple(units)


def units_of(word: str) -> list[str]:
    """Each unspaced character apart, and the runs of other letters between them."""
    if word.isascii():
        return [word]
    parts: list[list[str]] = []
    for character in word:
        if parts and not is_unspaced(character) and not is_unspaced(parts[-1][0]):
            parts[-1].append(character)
        else:
            parts.append([character])
    return ["".join(part) for part in parts]


def _address_keys(address: str) -> list[str]:
    kind = (
        "email" if "@" in address else "linkedinUrl" if "linkedin.com/" in address.lower() else "websiteUrl"
    )
    return [key.key] if (key := key_if_any(kind, address)) else []


def is_findable(key: str) -> bool:
    """A name made of stop words alone is not in the keyword index, so earlier text could not be linked to it."""
    return len(key) > 1 and not all(map(is_stop_word, key.split()))


def short_key(key: Key, record_type: str) -> str | None:
    """What text also calls the holder of a name: a person's first name, or a title without its parenthesis."""
    if key.kind != "name":
        return None
    if record_type == CONTACT:
        parts = [part for part in key.key.split() if part not in _TITLES]
        if not parts or is_unspaced(parts[0]):
            return None
        # "Okafor, Ines"
        return next(iter(words(key.value.partition(",")[2])), None) if _is_inverted(key.value) else parts[0]
    bare = _PARENTHESIS.sub("", key.value)
    return make_name(bare, record_type).key if bare and bare != key.value else None


def _is_inverted(name: str) -> bool:
    before, comma, _ = name.partition(",")
    return bool(comma) and len(before.split()) == 1


def spellings(key: str, value: str, record_type: str) -> set[frozenset[str]]:
    """Sets of terms. A text that holds the key holds all the terms of one of them."""
    found = {frozenset(analyse(_PUNCTUATION.sub(" ", key)).counts), frozenset(analyse(key).counts)}
    # Keyword search reads AT&T or C++ in its own way, so the words of the name as written count too.
    kept = set(key.split())
    written = [chunk for chunk in value.split() if record_type != COMPANY or kept.intersection(words(chunk))]
    found.add(frozenset(analyse(_PARENTHESIS.sub("", " ".join(written))).counts))
    return {terms for terms in found if terms and not any(other and other < terms for other in found)}
