"""Decides which of the identifiers in a text are sure enough to be written to a record."""

from typing import NamedTuple

import phonenumbers
import regex
from tldextract import TLDExtract

from kith.domain.identity.identifiers import Identifier, find_addresses, find_phones, usual_type
from kith.domain.identity.keys import Key, Party, is_free_mail, registered_domain, try_make_key
from kith.domain.registry import CONTACT

_public = TLDExtract(suffix_list_urls=(), cache_dir=None)
_RESERVED = {"example", "test"}
_FILE_ENDINGS = set("md py sh rs pl pm so ps cc tf mk ml am ac gs zip mov java".split())  # noqa: SIM905
# Most long endings, and these short ones, are also words: `user.name`, `row.id`, "sent it.to him".
_WORD_ENDINGS = set("id is to do my no in it at be by as me im re".split())  # noqa: SIM905
_USUAL_ENDINGS = _RESERVED | set("com org net edu gov biz dev app tech xyz cloud".split())  # noqa: SIM905

_PHONE_CUE = regex.compile(
    r"(?i)\b(?:(?:tele)?phone|tel|mobile|cell|call|dial|text|reach|whatsapp)\b"
    r"(?:\W{1,3}(?:number|no|is|me|us|her|him|them|at|on))*\W{0,4}$"
)
_SERIAL_CUE = regex.compile(
    r"(?i)\b(?:invoice|inv|order|po|ref|reference|ticket|case|account|id|serial|tracking|contract|sku|vat|iban)"
    r"\b(?:\W{1,3}(?:number|no|nr|is))*\W{0,4}$"
)


class KeyInText(NamedTuple):
    key: Key
    start: int
    end: int


def find_identifiers(text: str, region: str, *, doubtful: bool = False) -> list[KeyInText]:
    """In the order of the text. `doubtful` adds those that could be something else, for a model to confirm."""
    keys = [(address, _address_key(address, text, doubtful)) for address in find_addresses(text)]
    keys += [(phone, _phone_key(phone, text, region, doubtful)) for phone in find_phones(text)]
    found = (KeyInText(key, written.start, written.end) for written, key in keys if key)
    return sorted(found, key=lambda place: place.start)


def record_type(key: Key) -> str:
    return usual_type(key) or CONTACT


def own_keys(party: Party | None) -> set[str]:
    """A party's keys as a text would give them, where a website counts by its registered domain."""
    keys = party.keys if party else ()
    return {registered_domain(key.key) if key.kind == "websiteUrl" else key.key for key in keys}


def company_key(host: str) -> Key | None:
    """The key of the company behind a host. Free mail and shared sites have none."""
    domain = registered_domain(host.lower())
    # Only with a path does a shared site show as one.
    return None if is_free_mail(domain) else try_make_key("websiteUrl", f"{domain}/page")


def _address_key(address: Identifier, text: str, doubtful: bool) -> Key | None:
    is_handle_or_path = text.endswith(("@", "/", "\\"), 0, address.start)
    if is_handle_or_path or not _has_public_ending(address.host):
        return None
    if address.kind == "email":
        return address.key()
    is_function_call = text.startswith(f"{address.host}(", address.end - len(address.host))
    if is_function_call or not _is_site(address, doubtful):
        return None
    return address.key() if address.kind == "linkedinUrl" else company_key(address.host)


def _has_public_ending(host: str) -> bool:
    return host.lower().rpartition(".")[2] in _RESERVED or bool(_public(host).top_domain_under_public_suffix)


def _is_site(address: Identifier, doubtful: bool) -> bool:
    if address.text.lower().startswith(("http://", "https://", "www.")):
        return True
    ending = address.host.rpartition(".")[2]
    if ending.islower() and "." in _public(address.host).suffix:
        return True
    if doubtful:
        return ending.lower() not in _FILE_ENDINGS
    is_country = len(ending) == 2 and ending not in _FILE_ENDINGS and ending not in _WORD_ENDINGS
    # A capital marks a product (ASP.NET) or a sentence that follows with no space.
    return ending.islower() and (ending in _USUAL_ENDINGS or is_country)


def _phone_key(phone: Identifier, text: str, region: str, doubtful: bool) -> Key | None:
    before = text[max(0, phone.start - 40) : phone.start]
    if _SERIAL_CUE.search(before) or not (key := phone.key(region)):
        return None
    if phone.text.startswith("+") or _PHONE_CUE.search(before):
        return key
    # Without such a sign, digits around a slash are more often a file number or a fraction.
    return key if "/" not in phone.text and (doubtful or _is_grouped_as_phone(phone.text, region)) else None


def _is_grouped_as_phone(written: str, region: str) -> bool:
    strict = phonenumbers.PhoneNumberMatcher(written, region, phonenumbers.Leniency.EXACT_GROUPING)
    return not written.isdigit() and strict.has_next()
