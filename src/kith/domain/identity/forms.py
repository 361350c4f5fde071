"""The ways in which a record's names and keys are written, and where they stand in a text."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from enum import IntEnum
from functools import cache
from itertools import pairwise
from typing import NamedTuple

import regex

from kith.domain.identity.identifiers import find_addresses, find_phones
from kith.domain.identity.keys import Key
from kith.domain.language.folding import fold_term
from kith.domain.language.terms import is_stop_word

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}"
_LETTERS = rf"[[\p{{L}}\p{{M}}\p{{N}}]--[{_UNSPACED}]]+"
_WORD = regex.compile(rf"(?V1)[{_UNSPACED}]|{_LETTERS}(?:['’]{_LETTERS})*")
_TITLES = ("mr", "mrs", "ms", "miss", "dr", "prof", "sir")
_WITHIN_A_NAME = regex.compile(r"\.?\s+|-|")
_WORD_BEFORE = regex.compile(r"(?r)(\p{Lu}[\p{L}\p{M}]*)[ -]$")
_GOES_ON = regex.compile(r" \p{Lu}\p{Ll}|[-@]\w")
_BESIDE = regex.compile(r"\"?\s*[(<\[]?\s*")
_DISTINCTIVE = regex.compile(r"(?=.*\p{L})(?=.*[\d_.@-]).{5,}")
_LONG_NUMBER = 6
_IDS = ("customKey", "recordId")


class Certainty(IntEnum):
    FIRST_NAME = 0
    # It may be meant, as by "M. Dunn", or by a longer name that holds this one.
    LOOSE = 1
    EXACT = 2


class Occurrence(NamedTuple):
    start: int
    end: int
    key: Key
    certainty: Certainty


class _Form(NamedTuple):
    # Folded. None stands for any capitalised word.
    words: tuple[str | None, ...]
    key: Key
    certainty: Certainty
    # Which word a comma follows, as in "Dunn, Marek".
    comma_after: int | None = None


def folded_words(text: str) -> tuple[str, ...]:
    if text.isascii() and text.replace(" ", "").isalnum():
        return tuple(text.lower().split())
    return tuple(map(fold_term, _WORD.findall(text)))


def id_of(key: Key) -> str:
    return key.key.partition(":")[2] if key.kind == "customKey" else key.key


def is_distinctive(value: str) -> bool:
    """Whether an id is unlikely to be a plain word or an amount."""
    return bool(_DISTINCTIVE.fullmatch(value))


class Forms:
    def __init__(self, keys: Collection[Key], region: str, *, is_person: bool) -> None:
        self._keys, self._region = {key[:2]: key for key in keys}, region
        self._by_first_word: dict[str | None, list[_Form]] = defaultdict(list)
        names = [key for key in keys if key.kind == "name"]
        for form in (form for name in names for form in _forms(name, is_person)):
            self._by_first_word[form.words[0]].append(form)
        self._names = names

    @property
    def pattern(self) -> str:
        """A Postgres regular expression that every text with an occurrence matches, a first name aside."""
        anchors = {
            _in_any_spelling(_ends(name, words)[1]) for name in self._names for words in _spellings(name)
        }
        for key in self._keys.values():
            if key.kind == "phone":
                anchors.add(r"\W{0,2}".join(key.key.partition(";")[0][-6:]))
            elif key.kind in _IDS:
                anchors.add(re.escape(id_of(key)))
            elif key.kind != "name":
                anchors.add(_in_any_spelling(key.key.rpartition("/")[2] or key.key))
        return "|".join(sorted(anchors))

    @property
    def speaker_pattern(self) -> str:
        """It also matches a first name."""
        firsts = {
            _in_any_spelling(_ends(name, words)[0]) for name in self._names for words in _spellings(name)
        }
        return "|".join([self.pattern, *sorted(firsts)])

    def find(self, text: str) -> list[Occurrence]:
        return [*self._find_keys(text), *self._find_names(text)]

    def names(self, text: str) -> bool:
        """Whether the text may name the record."""
        return any(occurrence.certainty >= Certainty.LOOSE for occurrence in self.find(text))

    def spans(self, text: str, is_sure: Callable[[Key], bool]) -> list[tuple[int, int]]:
        """What surely means the record. In "Name (email)", either half settles the other."""
        found = self.find(text)
        sure = [match for match in found if match.certainty == Certainty.EXACT and is_sure(match.key)]
        beside = [
            match
            for match in found
            for other in sure
            if (match.key.kind == "name") != (other.key.kind == "name")
            and (start := min(match.end, other.end)) <= (end := max(match.start, other.start))
            and _BESIDE.fullmatch(text, start, end)
        ]
        return [(match.start, match.end) for match in (*sure, *beside)]

    def _find_keys(self, text: str) -> Iterator[Occurrence]:
        for written in (*find_addresses(text), *find_phones(text)):
            if (found := written.key(self._region)) and (key := self._keys.get(found[:2])):
                yield Occurrence(written.start, written.end, key, Certainty.EXACT)
        for key in self._keys.values():
            value = id_of(key)
            if key.kind == "email":
                # Such as in a file's name, where the address has no clear end.
                places = re.finditer(rf"(?i)(?<![^\W_])(?<!\w[.+-]){re.escape(value)}(?![^\W_])", text)
                yield from (Occurrence(*place.span(), key, Certainty.LOOSE) for place in places)
            elif key.kind in _IDS and (
                is_distinctive(value) or (value.isdigit() and len(value) >= _LONG_NUMBER)
            ):
                certainty = Certainty.LOOSE if value.isdigit() else Certainty.EXACT
                places = re.finditer(rf"(?<![\w@.-]){re.escape(value)}(?![\w@]|[.-]\w)", text)
                yield from (Occurrence(*place.span(), key, certainty) for place in places)

    def _find_names(self, text: str) -> Iterator[Occurrence]:
        tokens = list(_WORD.finditer(text)) if self._names else []
        folded = [fold_term(token[0]) for token in tokens]
        for at, first in enumerate(folded):
            for form in self._by_first_word.get(first, ()):
                run = tokens[at : at + len(form.words)]
                if len(run) == len(form.words) and all(
                    token[0][0].isupper() if word is None else word == folded[at + place]
                    for place, (word, token) in enumerate(zip(form.words, run, strict=True))
                ):
                    gaps = [text[first.end() : other.start()] for first, other in pairwise(run)]
                    # One word in lower case is more often an ordinary word than a name.
                    is_word = len(run) == 1 and run[0][0].islower() and len(tokens) > 1
                    if not is_word and all(len(gap.strip()) <= 2 for gap in gaps):
                        start, end = run[0].start(), run[-1].end()
                        is_whole = _is_joined(form, gaps) and self._stands_alone(text, start, end)
                        yield Occurrence(
                            start,
                            end,
                            form.key,
                            form.certainty if is_whole else min(form.certainty, Certainty.LOOSE),
                        )

    def _stands_alone(self, text: str, start: int, end: int) -> bool:
        """It is no part of a longer name, and has no stranger's address beside it."""
        before = _WORD_BEFORE.search(text[max(0, start - 40) : start])
        if before and not ((word := before[1].lower()) in _TITLES or is_stop_word(word)):
            return False
        after = text[end : end + 300]
        return not _GOES_ON.match(after) and not any(
            address.kind == "email"
            and _BESIDE.fullmatch(after, 0, address.start)
            and ("email", address.text.lower()) not in self._keys
            for address in find_addresses(after)
        )


def _spellings(name: Key) -> set[tuple[str, ...]]:
    """As it was given, and as its key, which for a company has no legal form."""
    return {words for words in (folded_words(name.value), folded_words(name.key)) if words}


def _forms(name: Key, is_person: bool) -> Iterator[_Form]:
    for words in _spellings(name):
        yield _Form(words, name, Certainty.EXACT)
        if not is_person or len(words) == 1:
            continue
        for split in range(1, len(words)):
            yield _Form(words[split:] + words[:split], name, Certainty.EXACT, len(words) - split - 1)
        first, last = _ends(name, words)
        yield _Form((first,), name, Certainty.FIRST_NAME)
        for short in ((first, last), (last, first), (first, None, last), (first[:1], last)):
            yield _Form(short, name, Certainty.LOOSE)
        yield from (_Form((title, last), name, Certainty.LOOSE) for title in _TITLES)


def _ends(name: Key, words: Sequence[str]) -> tuple[str, str]:
    """The first name and the surname."""
    if "," in name.value:
        return words[-1], words[0]
    return words[words[0] in _TITLES and len(words) > 1], words[-1]


def _is_joined(form: _Form, gaps: Sequence[str]) -> bool:
    is_inverted = "," in form.key.value
    return all(
        gap.strip() == ","
        if place == form.comma_after and not is_inverted
        else _WITHIN_A_NAME.fullmatch(gap) or gap in form.key.value
        for place, gap in enumerate(gaps)
    )


@cache
def _letters_by_folding() -> dict[str, str]:
    """For what a letter folds to, the letters that do. The scripts with case and accents all lie in this range."""
    letters: dict[str, str] = defaultdict(str)
    for letter in filter(str.isalpha, map(chr, range(0x2000))):
        letters[fold_term(letter)] += letter
    return dict(letters)


def _in_any_spelling(word: str) -> str:
    """Spelled out, as Postgres folds case by its locale, and accents not at all."""
    letters, parts = _letters_by_folding(), []
    for at, char in enumerate(word):
        pair, before = word[at : at + 2], word[max(0, at - 1) : at + 1]
        same = letters.get(char, "") + (letters.get(pair, "") if len(pair) == 2 else "")
        one = f"[{char}{same}]" if char.isalnum() else "."
        parts.append(f"{one}?" if len(before) == 2 and before in letters else one)
    return "['’\u0300-\u036f]*".join(parts)
