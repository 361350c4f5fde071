"""Guesses what kind of identifier a string is, and finds where identifiers stand in a text.

All go by shape alone and are generous, because looking up a wrong guess finds nothing and does no harm.
A caller that would make a record from a guess must be stricter.
"""

from collections.abc import Iterator
from typing import NamedTuple

import regex

from kith.domain.identity.keys import Key, try_make_key
from kith.domain.registry import COMPANY, CONTACT, IdentityKind

_OWN_ID = regex.compile(r"(rec|mem|save|doc|edge|job|imp|cnf|era)_[0-9a-f]{23}")
_MISTYPED_ID = regex.compile(r"(?:rec|mem|save|doc|edge)_[0-9a-f]+")
_URL_START = regex.compile(r"(?i)(?:https?:)?//|[\w-]+\.[\w.:-]+[/?#]")
_LINKEDIN_START = regex.compile(r"(?i)(?:(?:\w+:)?//)?(?:[\w-]+\.)*linkedin\.com[.:\d]*/.")
_EXTENSION = r"(?i: ?(?:x|ext\.?) ?\d{1,6})?"
_NO_LETTERS = regex.compile(rf"\P{{L}}+{_EXTENSION}")
# Shapes that a name hardly ever has. A domain must be in lower case, because Node.js is a name.
_SURE_SHAPES = {
    "customKey": regex.compile(r"[a-z][a-z0-9_]*:[^:\s/]+:.+"),
    "email": regex.compile(r"[^@]+@[^@\s]+"),
    "linkedinUrl": regex.compile(r".+"),
    "websiteUrl": regex.compile(r"https?://\S+|[a-z0-9-]+(?:\.[a-z0-9-]+)*\.[a-z]{2,}(?:/\S*)?"),
    "phone": regex.compile(rf"[+(]?\d[\d ().-]{{9,}}{_EXTENSION}"),
}

# Letters are Latin, so that an address ends where unspaced Japanese or Chinese goes on.
_ADDRESS = regex.compile(
    r"""
    (?(DEFINE)(?P<name>(?:[\p{Latin}\d-]{1,63}+\.){1,8}\p{Latin}[\p{Latin}\d-]{0,22}[\p{Latin}\d]))
    (?<![\p{Latin}\d_%+-]|[\p{Latin}\d]['.])
    (?: [\p{Latin}\d_][\p{Latin}\d_.%+'-]{0,63}+@(?P<host>(?&name))
      | (?i:https?://)?(?P<host>(?&name))(?![\p{Latin}\d_@]|\.[\p{Latin}\d])
        (?::\d{1,5})?(?:[/?\#][\p{Latin}\d_.~%+/?\#=&@:-]*+)? )
    """,
    regex.VERBOSE,
)
_PHONE = regex.compile(
    r"(?<![\p{Latin}\d_+/#$€£=-]|\d[.,:])[+(]?\d(?:[\p{Zs}()./‑–-]{0,2}\d){6,16}+"
    rf"{_EXTENSION}(?![\p{{Latin}}\d_@%/]|[-:,]\d)"
)
_DATE_OR_IP_ADDRESS = regex.compile(
    r"\d{4}([./-])\d\d?\1\d\d?\b|\d\d?([./-])\d\d?\2\d{4}\b|\d{1,3}(\.\d{1,3}){3}$"
)


class KeyGuess(NamedTuple):
    """One thing other than a name that a string could be."""

    kind: IdentityKind
    value: str
    # Whether the shape is evidence enough to give a new record this key.
    is_sure: bool
    # A custom key is written TYPE:NAME:VALUE.
    record_type: str | None = None
    key_name: str | None = None

    def key(self, region: str) -> Key | None:
        return try_make_key(self.kind, self.value, region, self.key_name)


class Identifier(NamedTuple):
    """An identifier as it is written in a text."""

    kind: IdentityKind
    text: str
    start: int
    # Empty for a phone number.
    host: str = ""

    @property
    def end(self) -> int:
        return self.start + len(self.text)

    def key(self, region: str = "US") -> Key | None:
        return try_make_key(self.kind, self.text, region)


def guesses(text: str) -> Iterator[KeyGuess]:
    """The kinds of key that the whole string could be, likeliest first. Any string could also be a name."""

    def guess(kind: IdentityKind) -> KeyGuess:
        return KeyGuess(kind, text, is_sure=bool(_SURE_SHAPES[kind].fullmatch(text)))

    if text.count(":") >= 2:
        record_type, key_name, value = text.split(":", 2)
        yield guess("customKey")._replace(value=value, record_type=record_type, key_name=key_name)
    if "@" in text or "." in text:
        yield guess(address_kind(text))
    if _NO_LETTERS.fullmatch(text):
        yield guess("phone")


def address_kind(address: str) -> IdentityKind:
    if _LINKEDIN_START.match(address):
        return "linkedinUrl"
    return "email" if "@" in address and not _URL_START.match(address) else "websiteUrl"


def own_id_prefix(text: str) -> str | None:
    """Such as `mem` or `doc`, if the string is an id that Kith made."""
    return match[1] if (match := _OWN_ID.fullmatch(text)) else None


def resembles_own_id(text: str) -> bool:
    return bool(own_id_prefix(text) or _MISTYPED_ID.fullmatch(text))


def usual_type(key: Key) -> str | None:
    """The type of record that usually holds such a key. A phone number or a custom key gives no hint."""
    if key.kind == "linkedinUrl":
        return CONTACT if key.key.split("/")[1] in ("in", "pub") else COMPANY
    return {"email": CONTACT, "websiteUrl": COMPANY}.get(key.kind)


def find_addresses(text: str) -> Iterator[Identifier]:
    """Emails, LinkedIn pages and websites, and whatever else is shaped like one, such as `report.pdf`."""
    for match in _ADDRESS.finditer(text):
        written = match[0].rstrip(".:?")
        yield Identifier(address_kind(written), written, match.start(), host=match["host"])


def find_phones(text: str) -> Iterator[Identifier]:
    """Runs of digits that are as long as a phone number and are not a date."""
    for match in _PHONE.finditer(text):
        written = match[0] if ")" in match[0] else match[0].removeprefix("(")
        if not _DATE_OR_IP_ADDRESS.match(written):
            yield Identifier("phone", written, match.end() - len(written))
