"""Text as the terms that keyword search compares.

A word's plain term depends on the word alone: its script picks the stemmer, which is English for Latin letters.
A text that shows another language also has that language's stems, marked as in "de:liefer". A question is often
too short to show its language, so it takes the one whose marked stems the index holds.

Terms are stored. A change here needs a step in `ledger.upgrades` that rewrites them.
"""

import threading
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import cache

import regex
import Stemmer

from kith.domain.language.folding import fold, fold_term, plain_apostrophes
from kith.domain.language.languages import (
    BY_SCRIPT,
    DETECTABLE,
    Language,
    function_words,
    listed_words,
    script_of,
    votes,
)

_MAX_TERM = 80
# Frequencies and lengths are stored in two bytes.
_MAX_COUNT = 32_767

# Scripts that put no spaces between words, or that join particles to them.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_LETTER = rf"[[\p{{L}}\p{{M}}\p{{N}}]--[{_UNSPACED}]]"
# A chunk is a word, or words joined as in an address or a code.
_CHUNK = regex.compile(
    rf"[{_UNSPACED}]+|{_LETTER}+(?:[-_.@&'/+]{_LETTER}+){{0,12}}(?:\+\+|#(?!\w))?|\p{{Emoji_Presentation}}",
    regex.VERSION1,
)
_IS_UNSPACED = regex.compile(rf"[{_UNSPACED}]")
_IDEOGRAPH = regex.compile(r"\p{Han}")
_PART = regex.compile(r"[^-_.@/+]+(?:\+\+$)?")
# The Russian stemmer leaves the vowel that only some forms of a word have, as in поставок and поставки.
_FLEETING_VOWEL = regex.compile(r"(?<=\w\w[^аеиоуыэюя])[ое](?=к$)")
# It has no endings to cut, and its short words and accents would pass for those of other languages.
_VIETNAMESE = regex.compile("[ơưẠ-ỹ]")

# Words that are also names or nouns, such as "will" and "may", are not here.
_STOP_WORDS = frozenset(
    """a about after again all also am an and any are arent as at be because been before being between
    both but by can cant could couldnt did didnt do does doesnt doing dont during each for from had
    hadnt has hasnt have havent having he her here hers herself him himself his how i if in into is
    isnt it its itself just me more most my myself no nor not of off on once only or other our ours
    ourselves out over own same she should shouldnt so some such than that the their theirs them
    themselves then there these they this those through to too under until up us very was wasnt we
    were werent what when where which while who whom whose why with wont would wouldnt you your yours
    yourself yourselves""".split()  # noqa: SIM905
)


class _Stemmers(threading.local):
    """A stemmer keeps state, so each thread has its own."""

    def __init__(self) -> None:
        self.of = cache(lambda name: Stemmer.Stemmer(name, 0))


_stemmers = _Stemmers()


@dataclass(frozen=True, slots=True)
class Terms:
    """How often each term occurs in a text, and how many terms the text has in all."""

    counts: dict[str, int]
    length: int


def analyse(text: str) -> Terms:
    chunks = _chunks(text)
    found = _plain(chunks)
    if language := _detect(chunks):
        stems_of = {chunk: _marked_stems(chunk, language) for chunk in set(chunks)}
        found += [stem for chunk in chunks for stem in stems_of[chunk]]
    counts = {term: min(count, _MAX_COUNT) for term, count in Counter(found).items()}
    return Terms(counts, min(len(found), _MAX_COUNT))


def language_of(text: str) -> Language | None:
    """The language that a text shows, unless that is English or goes by its script."""
    return _detect(_chunks(text))


def plain_terms(phrase: str) -> list[str]:
    """The terms that any text with this phrase has, whatever its language."""
    return list(dict.fromkeys(_plain(_chunks(phrase))))


def question_terms(question: str, count: Callable[[Collection[str]], Mapping[str, int]]) -> list[str]:
    """The plain terms of its words of content, and a word's marked stem where that finds more texts.

    `count` tells how many texts hold each of some terms. It is not called for a question that shows English.
    """
    chunks = list(dict.fromkeys(_chunks(question)))
    support = _support(chunks)
    stems = {
        language: {chunk: _marked_stems(chunk, language) for chunk in chunks}
        for language in DETECTABLE
        if support[language] >= 0
    }
    marked = {stem for stems_of in stems.values() for found in stems_of.values() for stem in found}
    held = Counter(count({*marked, *_plain(chunks)}) if marked else {})
    hits = {
        language: sum(any(held[stem] for stem in found) for found in stems_of.values())
        for language, stems_of in stems.items()
    }
    # A few English keywords may look like another language's function words. A whole question does not.
    detected = None if question.isascii() and "?" not in question else _detect(chunks)
    language = max(filter(hits.get, hits), key=lambda known: hits[known] + support[known], default=detected)
    terms: list[str] = []
    for at, chunk in enumerate(chunks):
        # With a capital it may be a name, as Dan and Van are in Dutch.
        if (at and chunk[0].isupper()) or not _is_function_word(chunk, language):
            plain = _terms(chunk)
            most = max((held[term] for term in plain), default=0)
            terms += [*plain, *(stem for stem in _marked_stems(chunk, language) if held[stem] > most)]
    return list(dict.fromkeys(terms or _plain(chunks)))


def _chunks(text: str) -> list[str]:
    return _CHUNK.findall(unicodedata.normalize("NFKC", plain_apostrophes(text)))


def _plain(chunks: list[str]) -> list[str]:
    terms_of = {chunk: _terms(chunk) for chunk in set(chunks)}
    found = [term for chunk in chunks for term in terms_of[chunk]]
    # Stop words count where there is nothing else, so the question "it" finds "IT".
    return found or [fold_term(chunk)[:_MAX_TERM] for chunk in chunks]


def _ordinary_words(chunks: list[str]) -> set[str]:
    """A word with a capital may be a name from anywhere, so only a first one in plain letters counts."""
    return {chunk for chunk in chunks if chunk == chunk.lower()} | {
        chunk.lower() for chunk in chunks[:1] if chunk.isascii()
    }


def _support(chunks: list[str]) -> Counter[Language]:
    """For each language, the words that speak for it, less those that speak for English or its script's own."""
    words = _ordinary_words(chunks)
    english = words & _STOP_WORDS
    found = votes(words - listed_words("en") if english else words)
    for language in DETECTABLE:
        found[language] -= len(english - listed_words(language.code))
        if language.script in BY_SCRIPT:
            found[language] -= found[BY_SCRIPT[language.script]]
    return found


def _detect(chunks: list[str]) -> Language | None:
    """The language that a text shows, unless its plain terms are in that language already."""
    words = _ordinary_words(chunks)
    # Most texts are plainly English, which needs none of the slow steps below.
    if len(words & _STOP_WORDS) > max(3, len(words) / 4) or _VIETNAMESE.search(" ".join(words)):
        return None
    support = _support(chunks)
    language = max(DETECTABLE, key=lambda known: support[known])
    # English borrows a word here and there, and shares many short ones by chance.
    unlike_english = votes(words - listed_words("en"))[language]
    enough = 1 if any(not word.isascii() for word in words) and not words & _STOP_WORDS else 2
    return language if support[language] >= enough and unlike_english else None


def _is_function_word(word: str, language: Language | None) -> bool:
    script = script_of(word) or ""
    own = language if language and language.script == script else BY_SCRIPT.get(script)
    return own is not None and fold(word) in function_words(own)


def _marked_stems(chunk: str, language: Language | None) -> list[str]:
    if language is None or "@" in chunk:
        return []
    # An apostrophe sets off an article or an ending, as in l'offre and Ankara'da.
    words = [max(part.split("'"), key=len) for part in _PART.findall(chunk.replace("İ", "i").lower())]
    stemmer = _stemmers.of(language.name)
    return [
        f"{language.code}:{fold(stemmer.stemWord(word))}"[:_MAX_TERM]
        for word in words
        if len(word) <= _MAX_TERM
        and script_of(word) == language.script
        and word not in _STOP_WORDS
        and fold(word) not in function_words(language)
    ]


def is_stop_word(word: str) -> bool:
    return word in _STOP_WORDS


def is_unspaced(text: str) -> bool:
    """Whether the text starts in a script whose words no space sets apart."""
    return not text.isascii() and _IS_UNSPACED.match(text) is not None


def _terms(chunk: str) -> tuple[str, ...]:
    # Most chunks are plain words, which need none of the slow steps below.
    if chunk.isascii() and chunk.isalpha() and not chunk.isupper():
        word = chunk.lower()
        return () if word in _STOP_WORDS else (_stem(word)[:_MAX_TERM],)
    if is_unspaced(chunk):
        pairs = [chunk[at : at + 2] for at in range(len(chunk) - 1)]
        return (*pairs, *_IDEOGRAPH.findall(chunk)) if pairs else (chunk,)
    whole = fold_term(chunk)
    parts = _PART.findall(whole)
    # In capitals, a stop word is an abbreviation: IT, US, WHO.
    abbreviation = len(whole) > 1 and chunk.isupper()
    found = [_stem(part) for part in parts if abbreviation or part not in _STOP_WORDS]
    if "&" in whole:
        found += [_stem(word) for word in whole.split("&") if len(word) > 2 and word not in _STOP_WORDS]
    if "@" in whole:
        found += [whole, whole.rpartition("@")[2]]
    elif len(parts) > 1:
        # INV-2041 is also INV2041, and e-mail is email.
        found.append(whole if "." in whole else _stem("".join(parts)))
    return tuple(term[:_MAX_TERM] for term in found)


def _stem(word: str) -> str:
    if len(word) > _MAX_TERM:
        return word
    if not word.isascii() and (language := BY_SCRIPT.get(script_of(word) or "")):
        stem = _stemmers.of(language.name).stemWord(unicodedata.normalize("NFC", word))
        return _FLEETING_VOWEL.sub("", stem) or word
    return str(_stemmers.of("english").stemWord(word)) if word.isalpha() else word
