"""The strong identifiers in a text: emails, domains, LinkedIn pages and phone numbers."""

from collections.abc import Iterator
from typing import NamedTuple

import phonenumbers
import regex
from tldextract import TLDExtract

from kith.domain.identity.keys import Key, Party, is_free_mail, key_if_any, registered_domain
from kith.domain.registry import COMPANY, CONTACT

# Letters are Latin, so that an address ends where unspaced Japanese or Chinese goes on.
_ADDRESS = regex.compile(
    r"""
    (?(DEFINE)(?P<name>(?:[\p{Latin}\d-]{1,63}+\.){1,8}\p{Latin}[\p{Latin}\d-]{0,22}[\p{Latin}\d]))
    (?<![\p{Latin}\d_%+@/\\-]|[\p{Latin}\d]['.])
    (?: (?P<email>[\p{Latin}\d_][\p{Latin}\d_.%+'-]{0,63}+@(?&name))
      | (?P<scheme>(?i:https?)://)?(?P<host>(?&name))(?![\p{Latin}\d_@(]|\.[\p{Latin}\d])
        (?::\d{1,5})?(?P<path>[/?\#][\p{Latin}\d_.~%+/?\#=&@:-]*+)? )
    """,
    regex.VERBOSE,
)
_public = TLDExtract(suffix_list_urls=(), cache_dir=None)
_RESERVED = {"example", "test"}
_FILE_ENDINGS = set("md py sh rs pl pm so ps cc tf mk ml am ac gs zip mov java".split())  # noqa: SIM905
# Most long endings, and these short ones, are also words: `user.name`, `row.id`, "sent it.to him".
_WORD_ENDINGS = set("id is to do my no in it at be by as me im re".split())  # noqa: SIM905
_USUAL_ENDINGS = _RESERVED | set("com org net edu gov biz dev app tech xyz cloud".split())  # noqa: SIM905

_DIGITS = regex.compile(
    r"(?<![\p{Latin}\d_+/#$€£=-]|\d[.,:])(?:\+|\()?\d(?:[ ().-]{0,2}\d){6,16}+(?![\p{Latin}\d_@%/]|[-:,]\d)"
)
_DATE = regex.compile(r"\d{4}([.-])\d\d?\1\d\d?\b|\d\d?([.-])\d\d?\2\d{4}\b|\d{1,3}(\.\d{1,3}){3}$")
_PHONE_CUE = regex.compile(
    r"(?i)\b(?:(?:tele)?phone|tel|mobile|cell|call|dial|text|reach|whatsapp)\b"
    r"(?:\W{1,3}(?:number|no|is|me|us|her|him|them|at|on))*\W{0,4}$"
)
_SERIAL_CUE = regex.compile(
    r"(?i)\b(?:invoice|inv|order|po|ref|reference|ticket|case|account|id|serial|tracking|contract|sku|vat|iban)"
    r"\b(?:\W{1,3}(?:number|no|nr|is))*\W{0,4}$"
)


class Identifier(NamedTuple):
    key: Key
    start: int
    end: int


def find_identifiers(text: str, region: str, *, doubtful: bool = False) -> list[Identifier]:
    """In order of place. `doubtful` adds those that could be something else, for a model to vouch for."""
    return sorted(
        [*_addresses(text, doubtful), *_phones(text, region, doubtful)], key=lambda found: found.start
    )


def record_type(key: Key) -> str:
    """What a key most likely stands for."""
    is_company_page = key.kind == "linkedinUrl" and key.key.split("/")[1] not in ("in", "pub")
    return COMPANY if key.kind == "websiteUrl" or is_company_page else CONTACT


def own_keys(party: Party | None) -> set[str]:
    """A party's keys as a text would give them, where a website counts by its registered domain."""
    keys = party.keys if party else ()
    return {registered_domain(key.key) if key.kind == "websiteUrl" else key.key for key in keys}


def company_key(host: str) -> Key | None:
    """The key of the company behind a host. Free mail and shared sites have none."""
    domain = registered_domain(host.lower())
    # Only with a path does a shared site show as one.
    return None if is_free_mail(domain) else key_if_any("websiteUrl", f"{domain}/page")


def _addresses(text: str, doubtful: bool) -> Iterator[Identifier]:
    for match in _ADDRESS.finditer(text):
        written = match[0].rstrip(".:?")
        host = match["host"]
        if match["email"]:
            key = key_if_any("email", written) if _has_public_ending(written.rpartition("@")[2]) else None
        elif not _is_site(host, marked=bool(match["scheme"]), doubtful=doubtful):
            key = None
        elif registered_domain(host.lower()) == "linkedin.com":
            key = key_if_any("linkedinUrl", written)
        else:
            key = company_key(host)
        if key:
            yield Identifier(key, match.start(), match.start() + len(written))


def _has_public_ending(host: str) -> bool:
    return host.lower().rpartition(".")[2] in _RESERVED or bool(_public(host).top_domain_under_public_suffix)


def _is_site(host: str, *, marked: bool, doubtful: bool) -> bool:
    if not _has_public_ending(host):
        return False
    if marked or host.lower().startswith("www."):
        return True
    ending = host.rpartition(".")[2]
    if ending.islower() and "." in _public(host).suffix:
        return True
    if doubtful:
        return ending.lower() not in _FILE_ENDINGS
    is_country = len(ending) == 2 and ending not in _FILE_ENDINGS and ending not in _WORD_ENDINGS
    # A capital marks a product (ASP.NET) or a sentence that follows with no space.
    return ending.islower() and (ending in _USUAL_ENDINGS or is_country)


def _phones(text: str, region: str, doubtful: bool) -> Iterator[Identifier]:
    for match in _DIGITS.finditer(text):
        written = match[0]
        before = text[max(0, match.start() - 40) : match.start()]
        if (
            _DATE.match(written)
            or _SERIAL_CUE.search(before)
            or not (key := key_if_any("phone", written, region))
        ):
            continue
        if (
            doubtful
            or written[0] == "+"
            or _PHONE_CUE.search(before)
            or _is_grouped_as_phone(written, region)
        ):
            yield Identifier(key, match.start() + (written[0] == "(" and ")" not in written), match.end())


def _is_grouped_as_phone(written: str, region: str) -> bool:
    strict = phonenumbers.PhoneNumberMatcher(written, region, phonenumbers.Leniency.EXACT_GROUPING)
    return not written.strip("(").isdigit() and strict.has_next()
