"""Turns the loose refs that an agent gives, such as "me" or a first name, into a save's subject and relations."""

from collections.abc import Collection
from typing import Any

from kith.domain.identity.identifiers import guesses, resembles_own_id
from kith.domain.identity.resolution import ambiguous
from kith.domain.registry import COMPANY, CONTACT
from kith.errors import Conflict, NotFound
from kith.records import loose_refs, users
from kith.records.loose_refs import Closeness
from kith.records.reader import ScopeReader
from kith.records.refs import ID_KINDS, Holder
from kith.schemas.records import Identity
from kith.schemas.saves import Relation


def subject(
    reader: ScopeReader, about: str | None, stated: dict[str, str], *, is_new: bool
) -> dict[str, Any]:
    """The fields of a save that name its record. `stated` has any `email`, `name` and `type`.

    With `is_new`, a name is not taken for a short form or another spelling of a known one.
    """
    ref = about or stated.get("email") or stated.get("name") or users.USER
    if users.is_user(ref):
        ref, user = users.USER, users.find(reader)
        if user and not reader.find_holder(ref):
            # With the key, they stay the user once their chat is no longer among the latest saves.
            holder = reader.find_holder(user)
            key = _as_subject(reader, ref, {}) if holder and holder.type == CONTACT else {}
            return key | {"record_id": user} | stated
    elif not is_new and loose_refs.is_name(ref) and not _is_known(reader, ref):
        name = stated.get("name", ref)
        if _is_known(reader, name):
            ref = name
        elif record_id := _find_by_short_name(reader, name, stated):
            # A short form must not become the record's name.
            return {"record_id": record_id} | {field: stated[field] for field in stated if field != "name"}
    return _as_subject(reader, ref, stated)


def relation(reader: ScopeReader, relation_type: str, ref: str) -> Relation:
    """A save's relation to the ref's record, or to a new one if there is none."""
    ref = known(reader, ref, reader.registry.relation_types[relation_type].to_types)
    holder = reader.find_holder(ref)
    # In a save, a name alone does not always find a record that has other keys, so such a record goes by its id.
    if holder and (
        holder.kind in ID_KINDS or (holder.kind == "name" and _has_keys(reader, holder.record_id))
    ):
        return Relation(relation_type=relation_type, to_record_id=holder.record_id)
    return Relation(
        relation_type=relation_type,
        to_identity=_as_identity(ref, holder),
        to_entity_type=holder.type if holder else None,
    )


def known(reader: ScopeReader, ref: str, types: Collection[str] = ()) -> str:
    """An exact ref for "me" or for a name's short form. Any other ref stays as it is."""
    if users.is_user(ref):
        return users.USER if reader.find_holder(users.USER) else users.find(reader) or users.USER
    if _is_known(reader, ref):
        return ref
    fit, found = loose_refs.best_fits(reader, ref, types)
    return loose_refs.only(ref, found).record_id if fit == Closeness.SHORT_FORM else ref


def _find_by_short_name(reader: ScopeReader, name: str, stated: dict[str, str]) -> str | None:
    """The one record that the name is surely short for. Raises Conflict where it may or may not mean one."""
    fit, found = loose_refs.best_fits(reader, name, [stated["type"]] if "type" in stated else ())
    if "email" in stated:
        holder = reader.find_holder(stated["email"])
        if holder and any(candidate.record_id == holder.record_id for candidate in found):
            return holder.record_id
        if holder or fit != Closeness.SHORT_FORM:
            return None
    elif fit == Closeness.SHORT_FORM and len(found) == 1:
        return found[0].record_id
    if not found:
        return None
    detail = (
        f"{name[:100]!r} may be one of the candidates, so nothing was saved. "
        "Give that one's id in about, or set new to true if it is none of them."
    )
    raise Conflict("ambiguous", detail, **ambiguous(name, found).extra)


def _as_subject(reader: ScopeReader, ref: str, stated: dict[str, str]) -> dict[str, Any]:
    """The fields of a save that make it about the ref's record, or about a new one if there is none."""
    if ref == stated.get("email"):
        return stated
    try:
        holder = reader.find_holder(ref)
    except Conflict:
        # The email tells the namesakes apart.
        if "email" not in stated:
            raise
        holder = None
    # Naming a record by a former address must not give it that address again.
    if holder and (holder.kind in ID_KINDS or not holder.is_current):
        return {"record_id": holder.record_id} | stated
    identity = _as_identity(ref, holder, stated.get("type"))
    # A namesake must not be given this email, so the rules of a save decide whether the two are one.
    may_be_namesake = identity.kind == "name" and "email" in stated
    if holder and stated.get("type") in (None, holder.type) and not may_be_namesake:
        stated = stated | {"record_id": holder.record_id}
    # The key is given even for a known record, which would lose it once the saves that gave it were erased.
    if identity.kind == "customKey":
        return {"customKey": {"name": identity.name, "value": identity.value}, "type": identity.type} | stated
    if identity.kind == "name":
        name = stated.get("name") or (holder and holder.name) or ref
        return stated | {"name": name, "aliases": [] if ref == name else [ref]}
    if not holder and stated.get(identity.kind, ref).lower() != ref.lower():
        raise NotFound(
            "unknown_record", f"No record is known as {ref[:100]!r}. Give a new one only one email."
        )
    return {identity.kind: identity.value} | stated


def _as_identity(ref: str, holder: Holder | None, record_type: str | None = None) -> Identity:
    """The kind of key by which the ref found its record, or else the kind that its shape makes sure."""
    if not holder and resembles_own_id(ref):
        raise NotFound(
            "unknown_record", f"No record has the id {ref[:100]!r}. Give an email, domain or name."
        )
    for guess in guesses(ref):
        suits_type = guess.kind != "websiteUrl" or record_type in (None, COMPANY)
        if suits_type and (guess.kind == holder.kind if holder else guess.is_sure):
            return Identity(kind=guess.kind, value=guess.value, name=guess.key_name, type=guess.record_type)
    return Identity(kind="name", value=ref)


def _has_keys(reader: ScopeReader, record_id: str) -> bool:
    sql = f"""SELECT i.id FROM identities i
        WHERE i.scope_id = :scope AND i.record_id = :id AND i.kind <> 'name' AND {reader.moment.present("i")} LIMIT 1"""
    return bool(reader.fetch(sql, id=record_id))


def _is_known(reader: ScopeReader, ref: str) -> bool:
    try:
        return reader.find_holder(ref) is not None
    except Conflict:
        return True
