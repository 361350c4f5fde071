"""Headers, text, dates and ids as spreadsheets and CRMs spell them."""

import re
import string
from datetime import UTC, datetime, time, timedelta
from typing import Any

from dateutil import parser

from kith.domain.values import parse_time
from kith.schemas.imports import DateOrder

# No longer text is a number or a date.
MAX_VALUE_LENGTH = 50
_NOT_A_WORD = re.compile(r"[\W_]+")
_CAMEL_CASE_BREAK = re.compile(r"(?<=[a-z0-9])(?=[A-Z])")
_ODD_SPACE = re.compile("[\u00a0\u1680\u2000-\u200a\u202f\u205f\u3000]")
_INVISIBLE = re.compile("[\u200b\u2060\ufeff]")
# Hours from UTC. A name that several zones share, such as IST, is left out.
_HOURS = {
    "UTC": 0,
    "GMT": 0,
    "BST": 1,
    "CET": 1,
    "CEST": 2,
    "EET": 2,
    "EEST": 3,
    "JST": 9,
    "AEST": 10,
    "AEDT": 11,
}
_HOURS |= {"EST": -5, "EDT": -4, "CST": -6, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7}
_ZONES = {name: hours * 3600 for name, hours in _HOURS.items()}
_ZONE = rf"(?:Z|(?-i:{'|'.join(_ZONES)})|(?:UTC|GMT)?[+-]\d\d?(?::?\d\d)?(?: UTC)?)"
_CLOCK = r"\d{1,2}:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[ap]\.?m\.?)?"
_TIME = rf"(?:(?:,?[ T]+| at ){_CLOCK}(?: ?{_ZONE})?)?"
# dateutil takes "GMT+2" for two hours behind, as POSIX does.
_BESIDE_OFFSET = re.compile(r"(?:UTC|GMT)(?=[+-])|(?<=[+-]\d{4}) UTC", re.IGNORECASE)
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_WEEKDAY = r"(?:[a-z]{3,9}, |(?:mon|tue|wed|thu|fri|sat|sun) )"
_DAY = r"\d{1,2}(?:st|nd|rd|th|\.)?"
_YEAR_FIRST = re.compile(rf"\d{{4}}([-/.])\d{{1,2}}\1\d{{1,2}}{_TIME}", re.IGNORECASE)
_YEAR_LAST = re.compile(rf"(\d{{1,2}})([-/.])(\d{{1,2}})\2(?:\d{{4}}|\d\d){_TIME}", re.IGNORECASE)
_IN_WORDS = re.compile(
    rf"{_WEEKDAY}?(?:{_DAY}[ -]{_MONTH}|{_MONTH} {_DAY}),?[ -](?:\d{{4}}|\d\d){_TIME}",
    re.IGNORECASE,
)
# The alphabet of the three characters that make a Salesforce id safe from changes of case.
_CHECKSUM = string.ascii_uppercase + "012345"
# What Salesforce writes for no link, and Outlook for no date.
_EMPTY = frozenset({"000000000000000AAA", "000000000000000", "0/0/00", "0/0/0000"})
# What a spreadsheet makes of a long number, and a data frame of a whole one.
_ROUNDED = re.compile(r"\d(?:[.,]\d+)?[eE]\+\d\d|\d[.,]\d+[eE]\d\d?")
_WHOLE = re.compile(r"\d+\.0")
_YEARS_AHEAD = 20
# A spreadsheet's date that has lost its format: the days since the epoch, here from 1927 to 2119.
_SERIAL = re.compile(r"[1-7]\d{4}([.,]\d+)?", re.ASCII)
_SERIAL_EPOCH = datetime(1899, 12, 30, tzinfo=UTC)
# Seconds since 1970 have 9 or 10 digits from 1973 on. Milliseconds and microseconds have more.
_UNIX = re.compile(r"(?:/Date\()?(-?(\d{9,13}|\d{15,16})(?:\.\d+)?)(?:\)/)?", re.ASCII)
_UNIX_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_COMPACT = re.compile(r"(?:19|20)\d{6}(?:T\d{6}Z?)?", re.ASCII)


class _TwoDigitYears(parser.parserinfo):
    def convertyear(self, year: int, century_specified: bool = False) -> int:
        """A CRM's dates reach much further back than ahead, so 68 is 1968."""
        latest = datetime.now(UTC).year + _YEARS_AHEAD
        return year if year >= 100 or century_specified else latest - (latest - year) % 100


_DATES = parser.parser(_TwoDigitYears())


def plain(header: str) -> str:
    """The form in which headers are compared: "E-mail Address" is "emailaddress"."""
    return _NOT_A_WORD.sub("", header.casefold())


def property_name(header: str) -> str:
    return _NOT_A_WORD.sub("_", _CAMEL_CASE_BREAK.sub("_", header).casefold()).strip("_")[:190] or "column"


def spaced(text: str) -> str:
    """With plain spaces only, none at its ends, and nothing that Postgres cannot store."""
    if not text.isascii():
        text = _ODD_SPACE.sub(" ", _INVISIBLE.sub("", text))
    return text.replace("\0", "").strip()


def as_cell(text: str) -> str:
    return "" if (text := spaced(text)) in _EMPTY else text


def as_text(cell: Any) -> str:
    if isinstance(cell, dict | list):
        raise ValueError("expected one value, not a list or an object")
    if isinstance(cell, bool):
        return str(cell).lower()
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() and abs(cell) < 2**53 else cell)


def date_orders(text: str) -> list[DateOrder] | None:
    """None for what is no date, and empty for a date that reads the same in both orders."""
    if len(text) > MAX_VALUE_LENGTH:
        return None
    if _YEAR_FIRST.fullmatch(text) or _IN_WORDS.fullmatch(text):
        return []
    if not (found := _YEAR_LAST.fullmatch(text)):
        return None
    first, second = int(found[1]), int(found[3])
    if min(first, second) > 12 or max(first, second) > 31:
        return None
    if first > 12 or second > 12:
        return ["dmy" if first > 12 else "mdy"]
    # No country writes the month first with dots.
    return [] if first == second else ["dmy"] if found[2] == "." else ["dmy", "mdy"]


def as_date(cell: Any, order: DateOrder | None) -> str:
    """In RFC 3339, and without a time where the cell has none."""
    text = spaced(as_text(cell))
    if counted := _epoch_time(text):
        return counted.date().isoformat() if counted.time() == time() else counted.isoformat()
    orders = [] if _COMPACT.fullmatch(text) else date_orders(text)
    try:
        if orders is None:
            raise ValueError
        if len(orders) == 1:
            order = orders[0]
        dayfirst = bool(orders) and order == "dmy"
        moment = _DATES.parse(_BESIDE_OFFSET.sub("", text), dayfirst=dayfirst, tzinfos=_ZONES)
        if moment.year < 9999:
            moment = parse_time(moment)
    except (ValueError, OverflowError):
        raise ValueError("expected a date") from None
    return moment.isoformat() if ":" in text or moment.time() != time() else moment.date().isoformat()


def _epoch_time(text: str) -> datetime | None:
    if _SERIAL.fullmatch(text):
        return _SERIAL_EPOCH + timedelta(seconds=round(float(text.replace(",", ".")) * 86_400))
    if found := _UNIX.fullmatch(text):
        digits = len(found[2])
        unit = "seconds" if digits <= 10 else "milliseconds" if digits <= 13 else "microseconds"
        return _UNIX_EPOCH + timedelta(**{unit: float(found[1])})
    return None


def is_rounded(text: str) -> bool:
    return bool(_ROUNDED.fullmatch(text))


def as_id(cell: Any, key_name: str | None) -> str:
    """Salesforce writes one id with 15 characters, or with three more that spell out its letter case."""
    text = as_text(cell)
    if _WHOLE.fullmatch(text):
        return text[:-2]
    if key_name != "salesforce" or len(text) not in (15, 18) or not (text.isascii() and text.isalnum()):
        return text
    blocks = [text[start : start + 5] for start in (0, 5, 10)]
    if len(text) == 15:
        bits = (sum(letter.isupper() << place for place, letter in enumerate(block)) for block in blocks)
        return text + "".join(_CHECKSUM[number] for number in bits)
    suffix = text[15:].upper()
    if not set(suffix) <= set(_CHECKSUM):
        return text
    cased = (
        letter.upper() if _CHECKSUM.index(check) >> place & 1 else letter.lower()
        for block, check in zip(blocks, suffix, strict=True)
        for place, letter in enumerate(block)
    )
    return "".join(cased) + suffix
