"""What an agent means by the one string with which it names a record or a relation."""

import re
from collections.abc import Iterable

from kith.domain.registry import COMPANY, CONTACT
from kith.errors import Invalid, NotFound
from kith.orgs.registry import read_registry
from kith.records import records
from kith.records.moment import NOW
from kith.runtime import Caller, Runtime
from kith.schemas.records import Identity, Record

# A key and no name, so that the user's real name can be given at any time.
USER = f"{CONTACT}:kith:user"

_OWN_ID = re.compile(r"(rec|mem|save|doc|edge)_[0-9a-f]+|(job|imp)_[0-9a-f]{23}")
_CUSTOM_KEY = re.compile(r"([a-z][a-z0-9_]*):([^:\s/]+):(.+)")
_EMAIL = re.compile(r"[^@]+@[^@\s]+")
# With capitals, as in Node.js, it is a name.
_SITE = re.compile(r"https?://\S+|[a-z0-9-]+(\.[a-z0-9-]+)*\.[a-z]{2,}(/\S*)?")
_PHONE = re.compile(r"[+(]?\d[\d ().-]{9,}")


def spelled_out(ref: str) -> str:
    return USER if ref.casefold() in ("me", "user", "the user") else ref


def known(rt: Runtime, caller: Caller, ref: str) -> Record | None:
    try:
        return records.get(rt, caller, spelled_out(ref), NOW)
    except NotFound:
        return None


def is_id(ref: str, record: Record) -> bool:
    own = (key.value for key in record.identities if key.kind == "recordId")
    return ref in (record.record_id, *record.merged_ids, *own)


def identity_of(ref: str, found: Record | None, record_type: str | None = None) -> Identity:
    """What the ref is to the record that it found, or else to a new one."""
    identity = _by_shape(spelled_out(ref), record_type)
    if found and identity.kind not in (key.kind for key in found.identities):
        return Identity(kind="name", value=ref)
    return identity


def _by_shape(ref: str, record_type: str | None) -> Identity:
    if _OWN_ID.fullmatch(ref):
        raise NotFound(
            "unknown_record", f"No record has the id {ref[:100]!r}. Give an email, domain or name."
        )
    if key := _CUSTOM_KEY.fullmatch(ref):
        return Identity(kind="customKey", type=key[1], name=key[2], value=key[3])
    if "linkedin.com/" in ref.lower():
        return Identity(kind="linkedinUrl", value=ref)
    if _SITE.fullmatch(ref) and record_type in (None, COMPANY):
        return Identity(kind="websiteUrl", value=ref)
    if _EMAIL.fullmatch(ref):
        return Identity(kind="email", value=ref)
    return Identity(kind="phone" if _PHONE.fullmatch(ref) else "name", value=ref)


def check_relations(rt: Runtime, caller: Caller, names: Iterable[str]) -> None:
    types = read_registry(rt, caller).relation_types
    for name in names:
        if name not in types:
            raise Invalid(
                "unknown_relation_type",
                f"There is no relation type {name[:100]!r}. Use one of relationTypes.",
                relationTypes=sorted(types),
            )
