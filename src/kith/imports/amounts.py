"""Numbers as spreadsheets and CRMs spell them, and the signs and codes that name their currencies."""

import re
from typing import Any
from unicodedata import normalize

from kith.imports.spellings import MAX_VALUE_LENGTH, as_text
from kith.schemas.imports import Decimal

_ISO_CODES = """
    AED AFN ALL AMD ANG AOA ARS AUD AWG AZN BAM BBD BDT BGN BHD BIF BMD BND BOB BRL BSD BTN BWP BYN BZD CAD
    CDF CHF CLP CNY COP CRC CUP CVE CZK DJF DKK DOP DZD EGP ERN ETB EUR FJD FKP GBP GEL GHS GIP GMD GNF GTQ
    GYD HKD HNL HTG HUF IDR ILS INR IQD IRR ISK JMD JOD JPY KES KGS KHR KMF KPW KRW KWD KYD KZT LAK LBP LKR
    LRD LSL LYD MAD MDL MGA MKD MMK MNT MOP MRU MUR MVR MWK MXN MYR MZN NAD NGN NIO NOK NPR NZD OMR PAB PEN
    PGK PHP PKR PLN PYG QAR RON RSD RUB RWF SAR SBD SCR SDG SEK SGD SHP SLE SOS SRD SSP STN SYP SZL THB TJS
    TMT TND TOP TRY TTD TWD TZS UAH UGX USD UYU UZS VES VND VUV WST XAF XCD XCG XOF XPF YER ZAR ZMW ZWG"""
_CODES = frozenset(_ISO_CODES.split())
# Several countries write the last two, so they name no currency.
_SIGNS = {
    **{"$": "USD", "US$": "USD", "CA$": "CAD", "C$": "CAD", "A$": "AUD", "AU$": "AUD", "NZ$": "NZD"},
    **{"HK$": "HKD", "S$": "SGD", "SG$": "SGD", "NT$": "TWD", "MX$": "MXN", "R$": "BRL", "€": "EUR"},
    **{"£": "GBP", "¥": "JPY", "JP¥": "JPY", "円": "JPY", "CN¥": "CNY", "元": "CNY", "₹": "INR", "₩": "KRW"},
    **{"₽": "RUB", "₺": "TRY", "₪": "ILS", "₫": "VND", "₱": "PHP", "฿": "THB", "₴": "UAH", "₦": "NGN"},
    **{"zł": "PLN", "Kč": "CZK", "kr": None, "Rs": None},
}
# Prices in these may have three decimals after a point.
_WITH_THREE_DECIMALS = frozenset({"USD", "GBP", "BHD", "IQD", "JOD", "KWD", "LYD", "OMR", "TND"})

_SIGN = "|".join(map(re.escape, sorted(_SIGNS, key=len, reverse=True)))
_CURRENCY = re.compile(rf"(?:kr|Rs)\.|{_SIGN}|(?<![A-Za-z])(?:{'|'.join(sorted(_CODES))})(?![A-Za-z])")
_PLAIN_DIGITS = re.compile(r"[\d.,]*", re.ASCII)
_GROUPING = re.compile(r"(?<=\d)[ '’](?=\d{3}(?!\d))")
_NUMBERS: dict[Decimal, re.Pattern[str]] = {
    ".": re.compile(r"[+-]?((\d+|[1-9]\d{0,2}(,\d{2,3})*,\d{3})(\.\d+)?|\.\d+)([eE][+-]?\d{1,2})?", re.ASCII),
    ",": re.compile(r"[+-]?((\d+|[1-9]\d{0,2}(\.\d{3})+)(,\d+)?|,\d+)([eE][+-]?\d{1,2})?", re.ASCII),
}


def _digits(text: str) -> str:
    if _PLAIN_DIGITS.fullmatch(text):
        return text
    text = normalize("NFKC", text[: MAX_VALUE_LENGTH + 1]).replace("−", "-")
    text = _GROUPING.sub("", _CURRENCY.sub("", text)).strip().replace("- ", "-")
    # Accountants write a minus after the number, or brackets around it. A dash after the mark is no cents.
    if text.endswith((".-", ",-")):
        return text[:-2]
    if text.endswith("-"):
        return f"-{text[:-1]}"
    return f"-{text[1:-1].strip()}" if text.startswith("(") and text.endswith(")") else text


def currency_of(cell: Any) -> str | None:
    """The ISO code of the currency that an amount is written with. A code outranks a sign beside it."""
    if not isinstance(cell, str) or _PLAIN_DIGITS.fullmatch(cell) or len(cell) > MAX_VALUE_LENGTH:
        return None
    found = _CURRENCY.findall(normalize("NFKC", cell))
    codes = [mention for mention in found if mention in _CODES]
    return next(filter(None, [*codes, *map(_SIGNS.get, found)]), None)


def decimal_marks(text: str) -> list[Decimal]:
    """The marks with which the text is a number."""
    if len(text) > MAX_VALUE_LENGTH:
        return []
    if text.isascii() and text.isdigit():
        return list(_NUMBERS)
    digits = _digits(text)
    marks = [mark for mark, form in _NUMBERS.items() if form.fullmatch(digits)]
    if len(marks) > 1 and (currency := currency_of(text)):
        # Money has no third decimal, so a mark before three digits groups thousands.
        if "," in digits:
            return ["."]
        if "." in digits and currency not in _WITH_THREE_DECIMALS:
            return [","]
    return marks


def as_number(cell: Any, mark: Decimal | None) -> int | float:
    if isinstance(cell, int | float) and not isinstance(cell, bool):
        return cell
    text = as_text(cell)
    digits = _digits(text)
    # One column may hold the amounts of several countries, each in its own spelling.
    if currency_of(text) and len(marks := decimal_marks(text)) == 1:
        mark = marks[0]
    if len(text) > MAX_VALUE_LENGTH or not _NUMBERS[mark or "."].fullmatch(digits):
        raise ValueError("expected a number")
    digits = digits.replace(".", "").replace(",", ".") if mark == "," else digits.replace(",", "")
    if digits.lstrip("+-").isdigit() and len(digits) < 19:
        return int(digits)
    number = float(digits)
    return int(number) if number.is_integer() and abs(number) < 2**53 else number
