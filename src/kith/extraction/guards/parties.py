"""Guards for the people, firms and things that a model names."""

from collections.abc import Sequence

import regex

from kith.domain.identity.keys import Key, Party, is_filler
from kith.domain.identity.names import company_parts
from kith.domain.registry import COMPANY, CONTACT
from kith.extraction.answers import ProposedParty
from kith.extraction.chunks import TextChunk
from kith.extraction.guards.context import GuardContext, GuardRejection, quoted
from kith.extraction.patterns.identifiers import company_key, find_identifiers, own_keys, record_type
from kith.extraction.prompts import SUBJECT

PLACE = "place"

_TYPES = {
    **dict.fromkeys(("person", "people"), CONTACT),
    **dict.fromkeys(("organisation", "organization", "hospital", "school", "university"), COMPANY),
    **dict.fromkeys(("location", "city", "country"), PLACE),
}
_FIRST_PERSON = {"i", "me", "my", "speaker"}
_NO_NAMES = _FIRST_PERSON | set(
    "we us our you he him his she her they them their it its user assistant subject".split()  # noqa: SIM905
)
_FIRM = regex.compile(
    r"(?i)\w\W+(?:hospital|clinic|university|college|school|institute|bank|labs?|systems|group|holdings|partners"
    r"|capital|foundation|association|technologies|software|studios?|ventures|consulting|robotics)$"
    r"|^(?:university|bank|institute) of | & "
)
_PLACE = regex.compile(r"(?i)\w (?:street|road|avenue|square|city|county|valley|island|airport)$")
# "At" and "in" point to a firm or a place, except after verbs such as "look" and "believe".
_PREPOSITION = regex.compile(
    r"(?i)(?<!\b(?:look\w*|smil\w+|laugh\w*|shout\w*|yell\w*|mad|angry|aimed|believ\w+|interest\w*|trust\w*"
    r"|confid\w+|faith|loop\w*|bring\w*|brought|pull\w*|fill\w*|call\w*) )\b(at|in|near|joined|joins|left|to|from)"
    r" (?:the )?$"
)
_THIRD_PERSON = regex.compile(r"(?i)\b(?:s?he|her|his|him|they|their|it|there)\b")


def party(
    proposed: ProposedParty, chunk: TextChunk, context: GuardContext, allowed: Sequence[str] = ()
) -> Party:
    """The party that is meant. One that the source is on or linked to is returned as it was given.

    `allowed` holds the types that a relation takes at this end.
    """
    request, name = context.request, " ".join(proposed.name.split())
    if request.subject and SUBJECT in (name.upper(), proposed.identifier.upper()):
        return request.subject
    speaker = request.speaker if request.speaker and request.speaker.lower() not in _NO_NAMES else None
    if name.lower() in _FIRST_PERSON:
        if request.subject and not speaker:
            return request.subject
        name = speaker or name
    is_speaker = bool(speaker and name.casefold() == speaker.casefold())
    kind = CONTACT if is_speaker else _TYPES.get(proposed.type.lower(), proposed.type.lower())
    key = _key(proposed.identifier, kind, context) or _key(name, kind, context)
    is_named = (is_speaker or _is_in_text(name, chunk, context)) and name.lower() not in _NO_NAMES
    # An identifier that was made up is dropped if the name alone can identify the party.
    if key and key.key not in context.keys | context.own_keys and request.entity_graph and is_named:
        key = None
    known = [
        record.party
        for record in context.records
        if (
            key.key in own_keys(record.party) if key else kind in ("", record.type) and record.is_called(name)
        )
    ]
    if len(known) == 1:
        return known[0]
    if key:
        if key.key not in context.keys:
            raise GuardRejection("identifier_not_in_text", f"The text does not hold {quoted(key.value)}.")
        kind = COMPANY if key.kind == "phone" and kind == COMPANY else record_type(key)
        is_own_name = is_named and not find_identifiers(name, context.region)
        return Party(kind, name=name if is_own_name else None, keys=(key,))
    if not request.entity_graph:
        raise GuardRejection(
            "no_strong_identifier", f"{quoted(name)} has no email, domain, phone or LinkedIn URL in the text."
        )
    if not is_named:
        raise GuardRejection("name_not_in_text", f"The text does not name {quoted(name)}.")
    if kind in ("", CONTACT) and not is_speaker:
        kind = _non_person_type(name, chunk, allowed) or kind or (allowed[0] if len(allowed) == 1 else "")
    if not regex.fullmatch(r"[a-z][a-z0-9_]{0,63}", kind):
        raise GuardRejection(
            "type_not_allowed", f"{quoted(kind)}, given for {quoted(name)}, is no record type."
        )
    return Party(kind, name=name)


def _is_in_text(name: str, chunk: TextChunk, context: GuardContext) -> bool:
    """A pronoun in the text may stand for somebody whom a known memory names."""
    if is_filler(name):
        return False
    known = (TextChunk(memory, 0, len(memory)) for memory in context.request.known)
    return chunk.has_name(name) or bool(
        _THIRD_PERSON.search(chunk.text) and any(memory.has_name(name) for memory in known)
    )


def _non_person_type(name: str, chunk: TextChunk, allowed: Sequence[str]) -> str | None:
    """The real type of a supposed person, if the name or the word before it shows a firm or a place."""
    # Some legal forms, such as "Sa", are surnames too, but those are not written in capitals.
    last = name.split()[-1]
    if _FIRM.search(name) or (company_parts(name)[1] and (len(last) > 2 or not last.istitle())):
        return COMPANY
    if _PLACE.search(name):
        return PLACE
    things = [kind for kind in allowed if CONTACT not in allowed]
    for start, end in chunk.mentions(name):
        word = _PREPOSITION.search(chunk.whole[max(0, start - 40) : start])
        # "At Sam's flat" and "in Sam's team" name a person.
        if not word or chunk.whole.startswith(("'s ", "’s "), end):
            continue
        hinted = {"at": COMPANY, "in": PLACE, "near": PLACE}.get(word[1].lower())
        if things:
            return hinted if hinted in things else things[0]
        if hinted:
            return hinted
    return None


def _key(written: str, kind: str, context: GuardContext) -> Key | None:
    found = find_identifiers(written, context.region, doubtful=True)
    key = found[0].key if found else None
    if key and key.kind == "email" and kind == COMPANY and key.key not in context.own_keys:
        return company_key(key.key.rpartition("@")[2])
    # A website is the employer's, and says nothing about which person is meant.
    return None if key and key.kind == "websiteUrl" and kind == CONTACT else key
