"""The tools that write. They answer in JSON, with only the members that say something."""

import re
from typing import Any

import orjson

from kith.corrections import edges, erasures
from kith.errors import Conflict, NotFound
from kith.mcp import arguments
from kith.mcp.refs import USER, check_relations, identity_of, is_id, known, spelled_out
from kith.runtime import Caller, Runtime
from kith.saves.documents import DOCUMENTS
from kith.saves.saves import SAVES
from kith.schemas.documents import DocumentReply, DocumentSave
from kith.schemas.erasures import Erased
from kith.schemas.saves import Relation, Save, SaveReply
from kith.web.admission import with_connection_slot
from kith.web.saves import save_one

# Ample for embedding and rules, and well inside the time that clients give a tool.
_WAIT_SECONDS = 10
_SHOWN = 20
_ID = re.compile(r"(mem|save|doc|edge)_[0-9a-f]{23}")


async def remember(rt: Runtime, caller: Caller, given: arguments.Remember) -> str:
    save = await with_connection_slot(_save_of, rt, caller, given)
    reply = await save_one(rt, caller, SAVES, save, None, _WAIT_SECONDS)
    return _json(
        saveId=reply.save_id,
        recordId=reply.record_id,
        newRecord=reply.created,
        edgeIds=[edge.edge_id for edge in reply.edges],
        warnings=reply.warnings,
        **_outcome(reply),
    )


async def save_document(rt: Runtime, caller: Caller, given: arguments.SaveDocument) -> str:
    document = DocumentSave(
        name=given.name,
        value=given.text,
        record_ids=[spelled_out(ref) for ref in given.about],
        timestamp=given.when,
        tags=given.tags,
        extract_entities=True,
        entity_graph=rt.model is not None,
    )
    reply = await save_one(rt, caller, DOCUMENTS, document, None, _WAIT_SECONDS)
    return _json(
        documentId=reply.document_id,
        replaced=not reply.created,
        linkedTo=[link.record_id for link in reply.links],
        **_outcome(reply),
    )


def forget(rt: Runtime, caller: Caller, given: arguments.Forget) -> str:
    match shaped[1] if (shaped := _ID.fullmatch(given.id)) else None:
        case "mem":
            erased = erasures.erase_memory(rt, caller, given.id)
        case "save":
            erased = erasures.erase_source(rt, caller, "save", given.id)
        case "doc":
            erased = erasures.erase_source(rt, caller, "document", given.id)
        case "edge":
            erased = edges.reject_edge(rt, caller, given.id)
        case _:
            return _forget_record(rt, caller, given.id)
    return _json(erased=_counts(erased))


def _forget_record(rt: Runtime, caller: Caller, record_id: str) -> str:
    try:
        record = known(rt, caller, record_id)
    except Conflict:
        record = None
    if record is None or record.record_id != record_id:
        raise NotFound(
            "unknown_id",
            f"Nothing has the exact id {record_id[:100]!r}, so nothing was erased. "
            "Find it with recall or look_up, and give the id that stands in brackets.",
        )
    erased = erasures.erase_record(rt, caller, record_id)
    return _json(
        erased=_counts(erased),
        stillNamedIn=[text.memory_id for text in erased.still_named_in[:_SHOWN]],
        stillNamedCount=erased.still_named_count,
    )


def _save_of(rt: Runtime, caller: Caller, given: arguments.Remember) -> Save:
    check_relations(rt, caller, given.relations)
    return Save(
        **_subject(rt, caller, given),
        content=given.text,
        properties=given.properties,
        relations=[_relation(rt, caller, relation, ref) for relation, ref in given.targets],
        timestamp=given.when,
        tags=given.tags,
        collection_graph=True,
        smart_graph=True,
        entity_graph=rt.model is not None,
    )


def _subject(rt: Runtime, caller: Caller, given: arguments.Remember) -> dict[str, Any]:
    """The fields of a save that say whom it is about."""
    stated = given.model_dump(include={"email", "name", "type"}, exclude_none=True)
    ref = given.about or given.email or given.name or USER
    if ref == given.email:
        return stated
    try:
        record = known(rt, caller, ref)
    except Conflict:
        if not given.email:
            raise
        record = None
    if record and is_id(ref, record):
        return {"record_id": record.record_id} | stated
    identity = identity_of(ref, record, given.type)
    # A namesake must not be given this email: the rules of a save decide whether the two are one.
    maybe_namesake = identity.kind == "name" and given.email
    if record and given.type in (None, record.type) and not maybe_namesake:
        stated["record_id"] = record.record_id
    # Also stated for a known record, which keeps a key only as long as some save that gave it is not erased.
    if identity.kind == "customKey":
        return {"customKey": {"name": identity.name, "value": identity.value}, "type": identity.type} | stated
    if identity.kind == "name":
        shown = given.name or (record and record.name) or identity.value
        return stated | {"name": shown, "aliases": [identity.value] if identity.value != shown else []}
    if identity.kind in stated and not record and identity.value.lower() != stated[identity.kind].lower():
        raise NotFound(
            "unknown_record", f"No record is known as {ref[:100]!r}. Give a new one only one email."
        )
    return {identity.kind: identity.value} | stated


def _relation(rt: Runtime, caller: Caller, relation: str, ref: str) -> Relation:
    record = known(rt, caller, ref)
    if record and is_id(ref, record):
        return Relation(relation_type=relation, to_record_id=record.record_id)
    identity = identity_of(ref, record)
    # In a save, a name alone need not find a record that has keys.
    if record and identity.kind == "name" and any(key.kind != "name" for key in record.identities):
        return Relation(relation_type=relation, to_record_id=record.record_id)
    return Relation(
        relation_type=relation, to_identity=identity, to_entity_type=record.type if record else None
    )


def _outcome(reply: SaveReply | DocumentReply) -> dict[str, Any]:
    outcome: dict[str, Any] = {"dropped": [drop.model_dump() for drop in reply.dropped[:_SHOWN]]}
    if job := reply.job:
        outcome["extracted"] = job.wrote.model_dump(exclude_defaults=True)
        if job.status == "failed":
            outcome["note"] = f"It is stored, but its background work failed: {job.error}"
        elif job.status != "done":
            outcome["note"] = (
                "It is stored and found by keyword. The rest is under way: do not save it again."
            )
    return outcome


def _counts(erased: Erased) -> dict[str, int]:
    return erased.model_dump(include=set(Erased.model_fields), exclude_defaults=True)


def _json(**members: Any) -> str:
    return orjson.dumps({name: value for name, value in members.items() if value}).decode()
