"""Scans a saved text or a question for phrases that could be the name or address of a known record."""

from collections.abc import Container, Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

import regex

from kith.domain.identity.identifiers import find_addresses
from kith.domain.identity.keys import MAX_KEY_LENGTH, Key, make_name
from kith.domain.identity.names import words
from kith.domain.language.folding import POSSESSIVE
from kith.domain.language.ordinary_words import is_name
from kith.domain.language.terms import is_stop_word, is_unspaced, plain_terms
from kith.domain.registry import COMPANY, CONTACT

# The kinds of identity that text is linked by.
MENTION_KINDS = ("name", "email", "websiteUrl", "linkedinUrl")

_MAX_NAME_TOKENS = 16
_AROUND_WORDS = '.,;:!?"()*'
_PARENTHESIS = regex.compile(r"\s?\([^()]*\)$")
_PUNCTUATION = regex.compile(r"[\W_]+")
_TITLES = frozenset({"mr", "mrs", "ms", "miss", "dr", "prof", "sir"})


class Phrase(NamedTuple):
    """A run of tokens, in the form of a name key. A token is a word, or a character of an unspaced script."""

    key: str
    start: int
    end: int


# A token's position, its text, and what joins it to the token before: a space or nothing.
_TokenAt = tuple[int, str, str]


class Phrases:
    """The phrases of one text.

    A question is short enough to look up `every` phrase. A saved text is not, so it takes two look-ups: first
    which of its `openings` some key starts with, then which `candidates` are keys. `match` takes both answers.
    """

    def __init__(self, text: str) -> None:
        self.addresses: list[str] = []
        # One word in lower case is more often an ordinary word than a name, so only these count by themselves.
        self._capitalised: list[Phrase] = []
        plain: list[_TokenAt] = []
        # An "'s" may be a possessive or part of the name, as in McDonald's, so the text is read both ways.
        with_s: dict[int, str] = {}
        # For each capitalised token, its line's chunks and its place among them.
        self._places: dict[int, tuple[list[str], int]] = {}
        lines = map(str.split, text.splitlines())
        for line, place, chunk in ((chunks, *placed) for chunks in lines for placed in enumerate(chunks)):
            # Most chunks are one word in lower case, which needs none of the slow steps below.
            if chunk.islower() and chunk.isascii() and chunk.isalpha():
                plain.append((len(plain), chunk, " "))
                continue
            rest = self._take_addresses(chunk)
            for token, token_with_s, joiner in _tokens(rest):
                at = len(plain)
                plain.append((at, token, joiner))
                if token_with_s != token:
                    with_s[at] = token_with_s
                if (
                    not (rest.islower() or token.isdigit() or is_unspaced(token))
                    and len(token) <= MAX_KEY_LENGTH
                ):
                    self._capitalised.append(Phrase(token, at, at + 1))
                    self._places[at] = (line, place)
        self._readings = [plain]
        if with_s:
            self._readings.append([(at, with_s.get(at, token), joiner) for at, token, joiner in plain])
            self._capitalised += [
                phrase._replace(key=with_s[phrase.start])
                for phrase in self._capitalised
                if phrase.start in with_s
            ]
        # A company's key has no "and".
        if any(token == "and" for _, token, _ in plain):
            self._readings += [[token for token in tokens if token[1] != "and"] for tokens in self._readings]

    def every(self) -> Iterator[Phrase]:
        """All phrases, whatever their case, except single words that are plainly no name. One may come twice."""
        for tokens in self._readings:
            for first in range(len(tokens)):
                yield from (
                    phrase
                    for phrase in _starting_at(tokens, first)
                    if not is_stop_word(phrase.key) and self._is_name(phrase) is not False
                )

    def openings(self) -> set[str]:
        """Every pair of neighbouring tokens."""
        return {
            first + joiner + second
            for tokens in self._readings
            for (_, first, _), (_, second, joiner) in pairwise(tokens)
        }

    def singles(self) -> set[str]:
        """The candidates that need no opening: addresses, and words that could be a name by themselves."""
        return {*self.addresses, *(phrase.key for phrase in self._capitalised)}

    def candidates(self, openings: Container[str]) -> set[str]:
        return {phrase.key for phrase in self._opening_with(openings)}

    def match(self, openings: Container[str], keys: Container[str]) -> list[Phrase]:
        """The phrases that are keys. Where they overlap, the longest wins. An address covers no tokens."""
        found = [
            phrase
            for phrase in (*self._opening_with(openings), *self._capitalised)
            if phrase.key in keys and is_findable(phrase.key) and self._is_name(phrase)
        ]
        covered: dict[int, range] = {}
        kept = [Phrase(address, 0, 0) for address in self.addresses if address in keys]
        for phrase in sorted(found, key=lambda phrase: (phrase.start - phrase.end, phrase.start)):
            span = range(phrase.start, phrase.end)
            if all(covered.get(at, span) == span for at in span):
                covered |= dict.fromkeys(span, span)
                kept.append(phrase)
        return list(dict.fromkeys(kept))

    def _is_name(self, phrase: Phrase) -> bool | None:
        """Only a capitalised word by itself is in doubt."""
        place = self._places.get(phrase.start) if phrase.end == phrase.start + 1 else None
        return is_name(phrase.key, *place) if place else True

    def _opening_with(self, openings: Container[str]) -> Iterator[Phrase]:
        for tokens in self._readings:
            for first, ((_, token, _), (_, following, joiner)) in enumerate(pairwise(tokens)):
                if token + joiner + following in openings:
                    yield from (phrase for phrase in _starting_at(tokens, first) if phrase.key != token)

    def _take_addresses(self, chunk: str) -> str:
        """Notes the chunk's addresses. Returns it without emails and URLs, whose words name nobody."""
        if "." in chunk[:-1]:
            for address in find_addresses(chunk):
                if key := address.key():
                    self.addresses.append(key.key)
                if address.text != address.host:
                    chunk = chunk.replace(address.text, " ")
        return chunk


def outermost(phrases: Iterable[Phrase]) -> set[str]:
    """The keys of the phrases that lie within no longer one."""
    kept: list[Phrase] = []
    for phrase in sorted(phrases, key=lambda phrase: (phrase.start, -phrase.end)):
        if (
            not kept
            or phrase.end > kept[-1].end
            or (phrase.start, phrase.end) == (kept[-1].start, kept[-1].end)
        ):
            kept.append(phrase)
    return {phrase.key for phrase in kept}


def _starting_at(tokens: list[_TokenAt], first: int) -> Iterator[Phrase]:
    start, key = tokens[first][0], ""
    for at, token, joiner in tokens[first : first + _MAX_NAME_TOKENS]:
        key = key + joiner + token if key else token
        if len(key) <= MAX_KEY_LENGTH:
            yield Phrase(key, start, at + 1)


def _tokens(chunk: str) -> list[tuple[str, str, str]]:
    """Each token without and with its "'s", and what joins it to the token before."""
    if chunk.isascii() and (word := chunk.strip(_AROUND_WORDS).lower()).isalnum():
        return [(word, word, " ")]
    whole = words(chunk)
    bare = POSSESSIVE.sub("", chunk)
    plain = whole if bare == chunk else words(bare)
    tokens = []
    for word, with_s in zip(plain, whole if len(whole) == len(plain) else plain, strict=True):
        first, *rest = _split_unspaced(word)
        tokens.append((first, first if rest else with_s, " "))
        tokens += [(part, part, "") for part in rest]
    return tokens


def _split_unspaced(word: str) -> list[str]:
    """Each character of an unspaced script by itself, and the runs of other letters between them."""
    if word.isascii():
        return [word]
    parts: list[list[str]] = []
    for character in word:
        if parts and not is_unspaced(character) and not is_unspaced(parts[-1][0]):
            parts[-1].append(character)
        else:
            parts.append([character])
    return ["".join(part) for part in parts]


def is_findable(key: str) -> bool:
    """A name made of stop words alone is not in the keyword index, so earlier text could not be linked to it."""
    return len(key) > 1 and not all(map(is_stop_word, key.split()))


def short_key(key: Key, record_type: str) -> str | None:
    """A shorter form of a name that texts also use: a person's first name, or a title without its parenthesis."""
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
    """Keyword terms with which to find earlier mentions. A text with the key has all the terms of one set."""
    found = {frozenset(plain_terms(_PUNCTUATION.sub(" ", key))), frozenset(plain_terms(key))}
    # Keyword search reads AT&T or C++ in its own way, so the words of the name as written count too.
    kept = set(key.split())
    written = [chunk for chunk in value.split() if record_type != COMPANY or kept.intersection(words(chunk))]
    found.add(frozenset(plain_terms(_PARENTHESIS.sub("", " ".join(written)))))
    return {terms for terms in found if terms and not any(other and other < terms for other in found)}
