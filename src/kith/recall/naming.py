"""The parts of a question that could be a record's name or key, in the form that look-ups use."""

from collections.abc import Iterator
from typing import NamedTuple

from kith.domain.identity.identifiers import find_addresses, find_phones, guesses
from kith.domain.identity.keys import MAX_KEY_LENGTH
from kith.domain.identity.names import words
from kith.domain.language.folding import POSSESSIVE
from kith.index.phrases import Phrases

_WRAPPING = "\"'“”‘’()[]{}<>,;:.!?*`"


class Span(NamedTuple):
    key: str
    start: int
    end: int
    reading: int = 0


def spans(text: str) -> Iterator[Span]:
    return (Span(*phrase) for phrase in Phrases(text).every())


def readings(text: str) -> list[str]:
    return [" ".join(words(POSSESSIVE.sub("", text)))]


def capitalised(text: str) -> set[str]:
    """The words that are not written in lower case."""
    return {
        word for chunk in POSSESSIVE.sub("", text).split() if not chunk.islower() for word in words(chunk)
    }


def keys(text: str, region: str) -> list[str]:
    """Addresses and phones in normal form, and codes as they are written, since a record id may be any code."""
    chunks = (chunk.strip(_WRAPPING) for chunk in POSSESSIVE.sub("", text).split())
    codes = [chunk for chunk in chunks if chunk and not chunk.isalpha() and len(chunk) <= MAX_KEY_LENGTH]
    # A whole chunk may be an address in any script, whereas `find_addresses` reads only Latin letters.
    found = [guess.key(region) for code in codes if "." in code for guess in guesses(code)]
    found += [written.key(region) for written in (*find_addresses(text), *find_phones(text))]
    return list(dict.fromkeys([*codes, *(key.key for key in found if key)]))
