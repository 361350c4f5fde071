"""Checks a save and analyses its text, before any lock is taken."""

from collections.abc import Callable, Container
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple

import orjson

from kith.domain.claims import ARCHIVED, Claim, Drop
from kith.domain.identity.employers import COMPANY_DOMAIN
from kith.domain.identity.keys import Key, Party, is_filler, is_free_mail, make_key, make_name
from kith.domain.ids import digest
from kith.domain.registry import COMPANY, CONTACT, Registry
from kith.domain.roles import is_machine
from kith.domain.values import typed
from kith.errors import Invalid
from kith.ledger.memories import AnalysedText, split_and_analyse
from kith.saves.relations import claims_of
from kith.saves.work import RULES, switches_on
from kith.schemas.base import MAX_TEXT
from kith.schemas.messages import Message
from kith.schemas.saves import Save

# The fields that decide whether a save repeats another. The text has a digest of its own.
_STATED = set(Save.model_fields) - {
    "content",
    "messages",
    "extract",
    "collection_graph",
    "smart_graph",
    "entity_graph",
}


@dataclass(kw_only=True)
class Draft:
    save: Save
    # The record's type may not be known yet. Use `party_as` once it is.
    party: Party
    default_type: str
    properties: dict[str, Any]
    relations: list[Claim]
    text: str | None
    passages: list[AnalysedText]
    switches: set[str]
    # It finds the earlier versions of this save.
    digest: str
    # It is equal only for a save that states exactly the same.
    stated_digest: str
    text_digest: str | None
    dropped: list[Drop]
    warnings: list[str]
    # The fields that an imported row has columns for, as `field_of` names them. All others keep the values of the
    # previous version.
    fields: Container[str] | None = None
    # Other records that its text is about.
    links: list[Party] = field(default_factory=list)
    # The type of an imported note or edge that is only attached to its record. It does not promote a stub.
    attachment_type: str | None = None
    import_id: str | None = None
    import_row: int | None = None
    import_mark: dict[str, Any] | None = None
    # For a save with `messages`, which has no text of its own.
    chat: "ChatDraft | None" = None

    def keys_as(self, record_type: str) -> tuple[Key, ...]:
        """A contact's website is its employer's, so it is not the contact's key."""
        return tuple(key for key in self.party.keys if key.kind != "websiteUrl" or record_type != CONTACT)

    def party_as(self, record_type: str) -> Party:
        keys = self.keys_as(record_type)
        if not (keys or self.party.name or self.party.record_id):
            hint = " On a contact, websiteUrl is the employer's site." if self.party.keys else ""
            raise Invalid(
                "no_identity",
                "Say whom the save is about: recordId, customKey, email, linkedinUrl, websiteUrl, phone or name."
                + hint
                + "".join(f" {warning}" for warning in self.warnings),
            )
        return Party(record_type, self.party.record_id, self.party.name, keys)

    def claims(self, record_type: str, registry: Registry) -> list[Claim]:
        """The stated properties, typed by the schema, and then the declared relations."""
        given = dict(self.properties)
        for key in self.party.keys:
            if key.kind == "websiteUrl" and record_type == CONTACT and not is_free_mail(key.key):
                given.setdefault(COMPANY_DOMAIN, key.key)
        schema = registry.properties.get(record_type, {})
        claims = []
        for name, value in given.items():
            try:
                value = typed(check_length(value), schema.get(name))
            except ValueError as error:
                raise Invalid("invalid_property", f"properties.{name}: {error}.", property=name) from None
            claims.append(
                Claim(
                    name,
                    "declared",
                    value=value,
                    stance="ended" if value is None else "holds",
                    valid_from=self.save.valid_from or (self.save.valid_to if value is None else None),
                    valid_to=None if value is None else self.save.valid_to,
                    stated=True,
                )
            )
        return claims + self.relations

    def removed_keys(self, record_type: str, region: str) -> list[Key]:
        keys = (
            make_name(identity.value, record_type)
            if identity.kind == "name"
            else make_key(identity.kind, identity.value, name=identity.name, region=region)
            for identity in self.save.remove_identities
        )
        return [key for key in keys if key]


class TurnDraft(NamedTuple):
    # Its position in `messages`.
    position: int
    draft: Draft
    # Whether the message has a timestamp of its own, which is then part of its digest.
    is_dated: bool


class ChatDraft(NamedTuple):
    conversation_id: str
    turns: list[TurnDraft]


def length_of(value: Any) -> int:
    return len(value if isinstance(value, str) else orjson.dumps(value).decode())


def check_length(value: Any) -> Any:
    """Returns a property's value, or raises ValueError if it is too long."""
    if length_of(value) > MAX_TEXT:
        raise ValueError(f"expected at most {MAX_TEXT:,} characters")
    return value


def make_draft(save: Save, registry: Registry, has_model: bool) -> Draft:
    region = registry.settings.phone_region
    warnings: list[str] = []
    properties = dict(save.properties)
    if save.is_archived is not None:
        properties[ARCHIVED] = save.is_archived or None
    keys = _keys(save, region, properties, warnings)
    name = None if save.name is None or is_filler(save.name) else " ".join(save.name.split())
    site_only = (
        save.website_url and not is_filler(save.website_url) and all(key.kind == "websiteUrl" for key in keys)
    )
    default_type = save.type or (COMPANY if site_only else CONTACT)
    party = Party(save.type or (None if save.record_id else default_type), save.record_id, name, keys)
    relations, dropped = claims_of(save.relations, region, save.valid_from, save.valid_to)
    switches = switches_on(
        registry,
        has_model=has_model,
        collection_graph=save.collection_graph,
        smart_graph=save.smart_graph,
        entity_graph=save.entity_graph,
    )

    def draft_of(part: Save, said_at: datetime | None) -> Draft:
        """A draft of the text alone. The same words with another `said_at` are another text."""
        text = part.content if part.content and not part.content.isspace() else None
        if text is None or is_machine(part.role):
            wanted = switches & {RULES}
        else:
            wanted = switches | ({"extract"} if part.extract else set())
        at = said_at and said_at.timestamp()
        text_digest = text and digest(text, part.speaker, part.role, part.conversation_id, at)
        stated_digest = digest(part.model_dump(include=_STATED, exclude_defaults=True), text_digest)
        # A note is about its record, so the record's name finds it. What someone says may be about anything.
        title = None if part.speaker else name
        return Draft(
            save=part,
            party=party,
            default_type=default_type,
            properties={},
            relations=[],
            text=text,
            passages=split_and_analyse(text, markdown=False, title=title) if text else [],
            switches=wanted,
            digest=digest(part.external_id) if part.external_id else text_digest or stated_digest,
            stated_digest=stated_digest,
            text_digest=text_digest,
            dropped=[],
            warnings=warnings,
        )

    draft = draft_of(save, save.timestamp)
    draft.properties, draft.relations, draft.dropped = properties, relations, dropped
    if save.messages is not None:
        draft.chat = _chat(save, save.messages, party, draft_of)
    return draft


def _chat(
    save: Save, messages: list[Message], party: Party, draft_of: Callable[[Save, datetime | None], Draft]
) -> ChatDraft:
    # The id is a digest of the request, so that a retry finds the same turns.
    conversation_id = save.conversation_id or "conv_" + digest(
        party.record_id,
        party.name,
        [key[:2] for key in party.keys],
        save.model_dump(include={"messages", "timestamp"}),
    )
    unstated: dict[str, Any] = {
        "messages": None,
        "properties": {},
        "relations": [],
        "is_archived": None,
        "aliases": [],
        "remove_identities": [],
    }
    shared = save.model_copy(update=unstated | {"conversation_id": conversation_id})
    turns, at = [], save.timestamp
    # Backwards, because a message with no time of its own is no later than the next one that has one.
    for position, message in reversed(list(enumerate(messages))):
        at = message.timestamp or at
        said = {"content": message.content, "role": message.role, "speaker": message.name or None}
        draft = draft_of(shared.model_copy(update=said | {"timestamp": at}), message.timestamp)
        if draft.text:
            turns.append(TurnDraft(position, draft, is_dated=message.timestamp is not None))
    return ChatDraft(conversation_id, turns[::-1])


def _keys(save: Save, region: str, properties: dict[str, Any], warnings: list[str]) -> tuple[Key, ...]:
    """A phone number or a page that cannot be a key is still worth having, and is kept as a property."""
    custom = save.custom_key
    keys = []
    for kind, value in (
        ("customKey", custom.value if custom else None),
        ("email", save.email),
        ("linkedinUrl", save.linkedin_url),
        ("websiteUrl", save.website_url),
        ("phone", save.phone),
    ):
        if not value or is_filler(value):
            continue
        why = f"The {kind} {value[:100]!r} stands for no one record."
        try:
            key = make_key(kind, value, name=custom.name if custom else None, region=region)
        except Invalid as error:
            if kind != "phone":
                raise
            key, why = None, error.detail
        if key:
            keys.append(key)
        else:
            kept_as = "phone" if kind == "phone" else "website"
            properties.setdefault(kept_as, value)
            warnings.append(f"{why} It is the property {kept_as}, and no key.")
    return tuple(keys)
