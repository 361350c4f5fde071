"""Folds case, accents and apostrophes, so that two ways to write a word compare as equal.

Name keys, mention keys and keyword terms are stored folded. A change here needs a migration that rewrites them.
"""

import unicodedata

import regex

POSSESSIVE = regex.compile(r"['’]s\b", regex.IGNORECASE)
# Marks are part of the letter in scripts such as Japanese and Hindi, so only Latin and Greek lose them.
_ACCENT = regex.compile(r"(?<=[\p{Latin}\p{Greek}])\p{M}+")
# Unicode does not split these into a letter and an accent. Terms fold them, and name keys do not.
_PLAIN_LETTERS = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ð": "d", "ı": "i", "æ": "ae", "œ": "oe"})
# "S.A." and "O'Neil" are one word each. A point between digits stays: 1.5 is not 15.
_NAME_JOINER = regex.compile(r"['’`]|(?<=\b\p{L})\.(?=\p{L}\b)")
_TERM_APOSTROPHE = regex.compile(r"['’](?:(?:s|m|d|re|ve|ll)$)?")


def fold_name(name: str) -> str:
    return _NAME_JOINER.sub("", unicodedata.normalize("NFC", _fold(name)))


def fold_term(word: str) -> str:
    """Also drops an ending such as "'s" or "'ll"."""
    return _TERM_APOSTROPHE.sub("", _fold(word).translate(_PLAIN_LETTERS))


def _fold(text: str) -> str:
    return text.lower() if text.isascii() else _ACCENT.sub("", unicodedata.normalize("NFKD", text).casefold())
