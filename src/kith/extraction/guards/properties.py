"""Guards for the values that a model proposes: in the schema, in the text, true now, and the subject's."""

from dataclasses import replace
from typing import Any

import regex

from kith.domain.claims import Claim
from kith.domain.identity.keys import is_filler
from kith.domain.identity.names import words
from kith.domain.language.sentences import Span, sentence_around
from kith.domain.registry import CONTACT, Property
from kith.domain.values import typed
from kith.extraction.answers import ProposedValue
from kith.extraction.chunks import TextChunk
from kith.extraction.guards.context import MAX_CONFIDENCE, GuardContext, GuardRejection, quoted, stems
from kith.extraction.patterns.attribution import Owner
from kith.extraction.patterns.moods import mood, overall

# What describes the person themselves, and is therefore easily taken from somebody else.
_PERSONAL = {"job_title", "company_name", "company_domain", "department", "city", "country"}
_NAMES = {"first_name", "last_name"}
_NUMBER = regex.compile(r"\d(?:[\d,.]{0,30}\d)?")
_SPELLED = regex.compile(
    r"(?i)\b(?:zero|none|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|\w+teen|twenty|thirty"
    r"|forty|fifty|sixty|seventy|eighty|ninety|hundred|thousand|[mb]illion|dozen)\b"
)


def value(proposed: ProposedValue, chunk: TextChunk, context: GuardContext) -> tuple[Claim, Span] | None:
    """The claim and where its quote stands, or None where the model gave a filler for "not known"."""
    request, name = context.request, proposed.name
    record_type = context.records[0].type
    given = proposed.value if isinstance(proposed.value, list) else [proposed.value]
    if not (items := [item for item in given if not is_filler(item)]):
        return None
    schema = request.registry.properties.get(record_type, {}).get(name)
    if schema is None:
        raise GuardRejection("unknown_property", f"A {record_type} has no property {quoted(name)}.")
    span = context.span(proposed.quote, chunk)
    makes_record = any(
        (rule.record_type, rule.property) == (record_type, name) for rule in request.registry.rules.values()
    )
    if schema.value_type == "date":
        items = [_date(item, span, context) for item in items]
    try:
        found = typed(items if schema.value_type == "list" else ", ".join(items), schema)
    except ValueError as error:
        raise GuardRejection("invalid_value", f"{name}: {error}.") from None
    quote = request.text[slice(*span)]
    claim = Claim(name, "llm_inference", value=found, confidence=MAX_CONFIDENCE, quote=quote)
    is_personal = record_type == CONTACT and name in _PERSONAL
    for item in items:
        places = chunk.mentions(item)
        is_written = context.check_identifiers(item) or places
        # A rule would make a record of such a value, so it must be the text's own.
        if not is_written and (
            makes_record or name in _NAMES or not _is_derivable(item, found, schema, span, chunk)
        ):
            raise GuardRejection("value_not_in_text", f"{name}: the text does not give {quoted(item)}.")
        if record_type == CONTACT:
            places = places or [(span[1], span[1])]
            places = _places_about_subject(item, places, name, schema, makes_record, context)
        if is_personal or makes_record:
            claim = _with_validity(claim, item, places, context)
    return claim, span


def _date(written: str, span: Span, context: GuardContext) -> str:
    mention = context.dates.checked(written, span)
    if mention is None:
        return written
    is_within = regex.match(r"\d{4}-\d\d-\d\d", written) and str(mention.first) <= written < str(
        mention.after
    )
    return written if is_within else str(mention.first)


def _is_derivable(item: str, found: Any, schema: Property, span: Span, chunk: TextChunk) -> bool:
    """Whether a value that the text does not spell out can have come from it."""
    sentence = chunk.whole[slice(*sentence_around(chunk.whole, span))]
    if schema.value_type == "number":
        # "$1.2M" is 1200000, and a range may be given by its middle.
        digits = [_significant(number) for number in _NUMBER.findall(sentence)]
        is_range = regex.search(r"\d\w? ?(?:[-–]|to|and) ?\W?\d", sentence)
        return _significant(str(found)) in digits or bool(is_range or _SPELLED.search(sentence))
    if schema.value_type in ("text", "list") and not schema.options:
        is_short = _initials(item) in words(sentence) or item.lower() in _initials(sentence)
        return bool(stems(item) & stems(chunk.text)) or is_short or not item.isascii()
    return True


def _initials(text: str) -> str:
    return "".join(word[0] for word in words(text) if word != "of")


def _significant(number: str) -> str:
    return regex.sub(r"\D", "", number).strip("0")


def _places_about_subject(
    item: str, places: list[Span], name: str, schema: Property, makes_record: bool, context: GuardContext
) -> list[Span]:
    """Of the places where a value stands, those that are the subject's."""
    attribution = context.attribution
    if name in _NAMES:
        party = context.records[0].party
        if party.name and len(words(party.name)) > 1 and not set(words(item)) <= set(words(party.name)):
            raise GuardRejection("not_about_subject", f"{name}: {quoted(item)} is not in this record's name.")
        return places
    if name in _PERSONAL:
        whose = attribution.holder
    elif makes_record or schema.value_type not in ("text", "list"):
        whose = attribution.topic
    else:
        # Next steps and the like are the record's, whoever is to take them.
        whose = attribution.signer
    return own_places([(place, whose(place)) for place in places], f"{name}: {quoted(item)}")


def own_places(owners: list[tuple[Span, Owner]], what: str) -> list[Span]:
    if own := [place for place, owner in owners if owner == "subject"]:
        return own
    if any(owner == "other" for _, owner in owners):
        raise GuardRejection("not_about_subject", f"{what} is said of somebody else.")
    return [place for place, _ in owners]


def _with_validity(claim: Claim, item: str, places: list[Span], context: GuardContext) -> Claim:
    moods = [mood(context.request.text, place) for place in places]
    said = overall(moods)
    if said == "ended" and not isinstance(claim.value, list):
        return replace(claim, stance="ended")
    start = context.dates.start("", places[moods.index(said)]) if places else None
    if said == "holds" or (said == "planned" and start):
        return replace(claim, valid_from=start)
    raise GuardRejection(
        "not_stated", f"{claim.predicate}: the text does not say that {quoted(item)} holds now."
    )
