"""Folds case, accents and apostrophes, so that two ways to write a word compare as equal.

Name keys, mention keys, keyword terms and searched values are stored folded. A change here needs a step in
`ledger.upgrades` that rewrites them.
"""

import unicodedata
from itertools import chain

import regex

# All that people type for an apostrophe, and the signs for a glottal stop, for which they type one.
APOSTROPHES = "'’‘‛`´\u1ffd′ʹʻʼʽʾʿꞋꞌ＇｀"
POSSESSIVE = regex.compile(rf"[{APOSTROPHES}]s\b", regex.IGNORECASE)
_OTHER_APOSTROPHE = regex.compile(f"[{APOSTROPHES[1:]}]")
# Marks are part of the letter in scripts such as Japanese and Hindi, so only Latin and Greek lose them.
_ACCENT = regex.compile(r"(?<=[\p{Latin}\p{Greek}])\p{M}+")
# "S.A." and "O'Neil" are one word each. A point between digits stays: 1.5 is not 15.
_NAME_JOINER = regex.compile(r"'|(?<=\b\p{L})\.(?=\p{L}\b)")
_TERM_APOSTROPHE = regex.compile(r"'(?:(?:s|m|d|re|ve|ll)$)?")

_LATIN_BLOCKS = (range(0xC0, 0x2B0), range(0x1D00, 0x1F00), range(0x2C60, 0x2C80), range(0xA720, 0xA800))
_MARKED_LETTER = regex.compile(r"LATIN SMALL LETTER (?:DOTLESS |BARRED |OPEN )?([A-Z])(?: WITH .+| BAR)?")
# Unicode does not split letters such as ł, ø and ı into a letter and an accent, but their names tell the letter.
_PLAIN_LETTERS = {
    code: named[1].lower()
    for code in chain(*_LATIN_BLOCKS)
    if (named := _MARKED_LETTER.fullmatch(unicodedata.name(chr(code), "")))
} | str.maketrans(
    {"æ": "ae", "œ": "oe", "þ": "th", "ð": "d", "ŋ": "n", "ĸ": "k", "ə": "a", "ǝ": "e"}
    | {"ɑ": "a", "ɣ": "g", "ɩ": "i", "ʊ": "u", "ʒ": "z"}
)


def fold(text: str) -> str:
    """Keeps spaces and punctuation."""
    return unicodedata.normalize("NFC", _fold_decomposed(text))


def fold_name(name: str) -> str:
    return _NAME_JOINER.sub("", fold(name))


def fold_term(word: str) -> str:
    """Also drops an ending such as "'s" or "'ll"."""
    return _TERM_APOSTROPHE.sub("", _fold_decomposed(word))


def plain_apostrophes(text: str) -> str:
    return text.replace("`", "'") if text.isascii() else _OTHER_APOSTROPHE.sub("'", text)


def _fold_decomposed(text: str) -> str:
    # Decomposing would turn ´ into a space and an accent.
    text = plain_apostrophes(text)
    if text.isascii():
        return text.lower()
    bare = _ACCENT.sub("", unicodedata.normalize("NFKD", text).casefold())
    # A letter such as ŉ decomposes into one with an apostrophe.
    return bare if bare.isascii() else plain_apostrophes(bare.translate(_PLAIN_LETTERS))
