"""Text as the terms that keyword search compares. Saved text and questions are analysed alike."""

import threading
import unicodedata
from collections import Counter
from dataclasses import dataclass

import regex
import Stemmer

from kith.domain.language.folding import fold_term, plain_apostrophes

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
        self.english = Stemmer.Stemmer("english", 0)


_stemmers = _Stemmers()


@dataclass(frozen=True, slots=True)
class Terms:
    """How often each term occurs in a text, and how many terms the text has in all."""

    counts: dict[str, int]
    length: int


def analyse(text: str) -> Terms:
    chunks = _CHUNK.findall(unicodedata.normalize("NFKC", plain_apostrophes(text)))
    terms_of = {chunk: _terms(chunk) for chunk in set(chunks)}
    found = [term for chunk in chunks for term in terms_of[chunk]]
    # Stop words count where there is nothing else, so the question "it" finds "IT".
    found = found or [fold_term(chunk)[:_MAX_TERM] for chunk in chunks]
    counts = {term: min(count, _MAX_COUNT) for term, count in Counter(found).items()}
    return Terms(counts, min(len(found), _MAX_COUNT))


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
    return str(_stemmers.english.stemWord(word)) if word.isalpha() and len(word) <= _MAX_TERM else word
