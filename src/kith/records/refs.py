"""Resolves a ref: the one string, such as an id, an email or a name, with which a caller names a record."""

from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import Connection

from kith.db.sql import fetch_as
from kith.domain.identity.addresses import ADDRESS_KINDS
from kith.domain.identity.identifiers import guesses
from kith.domain.identity.keys import Key, id_key, make_key, make_name
from kith.domain.identity.resolution import ambiguous, same_name
from kith.domain.registry import COMPANY, Registry
from kith.errors import NotFound
from kith.records.moment import NOW, Moment
from kith.schemas.records import Identity

ID_KINDS = ("id", "recordId")
_STRONGEST_FIRST = (*ID_KINDS, "customKey", "email", "linkedinUrl", "websiteUrl", "phone", "name")
# Enough to list the candidates of a name that thousands share.
_MAX_HOLDERS = 200


class Holder(NamedTuple):
    """A record, and the id or key of it that a ref matches."""

    kind: str
    key: str
    value: str
    record_id: str
    type: str
    name: str | None
    is_current: bool


def find(
    conn: Connection, scope_id: int, ref: str | Identity, registry: Registry, moment: Moment = NOW
) -> str:
    """The record's id. Raises NotFound if the ref fits no record, and Conflict if it fits several."""
    if holder := find_holder(conn, scope_id, ref, registry, moment):
        return holder.record_id
    raise NotFound("unknown_record", f"No record is known as {_text_of(ref)[:100]!r}.")


def find_holder(
    conn: Connection, scope_id: int, ref: str | Identity, registry: Registry, moment: Moment = NOW
) -> Holder | None:
    wanted = _possible_keys(ref, registry.settings.phone_region)
    holders = fetch_as(
        Holder,
        conn,
        f"""SELECT found.kind, found.key, found.value, r.id, r.type, r.name, found.is_current FROM (
            SELECT 0 AS id, 'id' AS kind, id AS key, id AS value, id AS given_id,
                coalesce(canonical_id, id) AS canonical_id, TRUE AS is_current
            FROM records WHERE scope_id = :scope AND id = :id
            UNION ALL
            SELECT i.* FROM unnest(CAST(:keys AS text[])) AS wanted, LATERAL (
                SELECT id, kind, key, value, given_record_id, record_id, {moment.is_current_key("i")} AS is_current
                FROM identities i
                WHERE scope_id = :scope AND key = wanted AND {moment.present("i")}
                ORDER BY is_current DESC, id LIMIT {_MAX_HOLDERS}) i
        ) found, LATERAL (
            SELECT id, type, name FROM records r WHERE scope_id = :scope AND {moment.present("r")}
                AND id = {moment.canonical_id("found.given_id") if moment.known_at else "found.canonical_id"}
            OFFSET 0) r
        ORDER BY found.id""",
        scope=scope_id,
        id=ref if isinstance(ref, str) else "",
        keys=list({key.key for key, _ in wanted}),
        **moment.params,
    )
    for kind in _STRONGEST_FIRST:
        matches = [holder for holder in holders if holder.kind == kind and _matches(holder, wanted, holders)]
        if kind == "websiteUrl":
            # Several records may share a domain. Alone, it means the company that had it first.
            matches = sorted(matches, key=lambda holder: holder.type != COMPANY)[:1]
        elif kind in ADDRESS_KINDS:
            # It means whoever has it now, or else the last to have come by it.
            current = [holder for holder in matches if holder.is_current]
            matches = current or list({holder.type: holder for holder in matches}.values())
        records = dict.fromkeys((holder.record_id, holder.type, holder.name) for holder in matches)
        if len(records) > 1:
            raise ambiguous(_text_of(ref), records)
        if matches:
            return matches[0]
    return None


def _text_of(ref: str | Identity) -> str:
    return ref if isinstance(ref, str) else ref.value


def _possible_keys(ref: str | Identity, region: str) -> list[tuple[Key, str | None]]:
    """Each key that the ref could be, with the record type that it requires, if any."""
    if isinstance(ref, str):
        guessed = [(key, guess.record_type) for guess in guesses(ref) if (key := guess.key(region))]
        return [(id_key(ref), None), *guessed, *((name, None) for name in _as_names(ref))]
    if ref.kind == "name":
        return [(name, ref.type) for name in _as_names(ref.value)]
    key = make_key(ref.kind, ref.value, name=ref.name, region=region)
    return [(key, ref.type)] if key else []


def _as_names(text: str) -> list[Key]:
    """As a company's name, whose key has no legal form, and as any other."""
    return [make_name(text, COMPANY), make_name(text, None)]


def _matches(holder: Holder, wanted: Sequence[tuple[Key, str | None]], holders: Sequence[Holder]) -> bool:
    keys = [
        key for key, record_type in wanted if key.kind == holder.kind and record_type in (None, holder.type)
    ]
    if holder.kind != "name":
        return holder.kind == "id" or any(key.key == holder.key for key in keys)
    names = [
        Key("name", other.key, other.value)
        for other in holders
        if other.kind == "name" and other.record_id == holder.record_id
    ]
    return any(same_name(make_name(key.value, holder.type), names, holder.type) for key in keys)
