"""A model proposes, and these checks decide. Each gives a fact, party or claim, or refuses."""

from datetime import datetime
from functools import cached_property

import regex

from kith.domain.claims import DESCRIPTION, Claim, Drop
from kith.domain.identity import Key, Party, is_filler
from kith.domain.registry import COMPANY, CONTACT
from kith.domain.times import parse_time
from kith.domain.values import typed
from kith.extract.answers import ProposedEdge, ProposedFact, ProposedParty, ProposedValue
from kith.extract.contradictions import contradicted
from kith.extract.identifiers import company_key, find_identifiers, own_keys, record_type
from kith.extract.people import Subject, surnames_in
from kith.extract.pieces import Piece
from kith.extract.prompts import SUBJECT
from kith.extract.reading import Fact, Reading

# What a model infers is never as sure as what a caller states.
MAX_CONFIDENCE = 0.95

_TYPES = {"person": CONTACT, "organisation": COMPANY, "organization": COMPANY}
_PRONOUNS = {"i", "me", "we", "us", "you", "he", "him", "she", "her", "they", "them"}


class Refused(Exception):
    def __init__(self, reason: str, detail: str) -> None:
        super().__init__(detail)
        self.drop = Drop(reason, detail)


class Guards:
    def __init__(self, reading: Reading) -> None:
        self._reading = reading
        self._region = reading.registry.settings.phone_region
        self._own = own_keys(reading.subject)

    def fact(self, proposed: ProposedFact, piece: Piece) -> Fact:
        start, end = self.span(proposed.quote, piece)
        self._check_identifiers(proposed.text)
        quote = self._reading.text[start:end]
        return Fact(
            proposed.text,
            start,
            end,
            contradicted(proposed.contradicts, proposed.text, quote, self._reading.known),
        )

    def description(self, sentence: str, party: Party, quote: str, fact: int | None) -> Claim:
        self._check_identifiers(sentence)
        return Claim(
            DESCRIPTION,
            "llm_inference",
            subject=party,
            value=[sentence[:300]],
            confidence=MAX_CONFIDENCE,
            quote=quote,
            fact=fact,
        )

    def span(self, quote: str, piece: Piece) -> tuple[int, int]:
        if (span := piece.locate(quote)) is None:
            raise Refused("quote_not_in_text", f"The text does not say {_shown(quote)}.")
        return span

    def value(self, proposed: ProposedValue, piece: Piece) -> object:
        """The value in its schema's type, or None where the model gave a filler for "not known"."""
        registry = self._reading.registry
        subject_type = (self._reading.subject and self._reading.subject.type) or CONTACT
        given = proposed.value if isinstance(proposed.value, list) else [proposed.value]
        if not (items := [item for item in given if not is_filler(item)]):
            return None
        schema = registry.properties.get(subject_type, {}).get(proposed.name)
        if schema is None:
            raise Refused("unknown_property", f"A {subject_type} has no property {_shown(proposed.name)}.")
        # A rule would make a record of such a value, so it must be the text's own.
        makes_record = any(
            (rule.record_type, rule.property) == (subject_type, proposed.name)
            for rule in registry.rules.values()
        )
        for item in items:
            has_identifier = self._check_identifiers(item)
            if makes_record and not has_identifier and not piece.names(item):
                raise Refused("value_not_in_text", f"{proposed.name}: the text does not name {_shown(item)}.")
        try:
            return typed(items if schema.value_type == "list" else ", ".join(items), schema)
        except ValueError as error:
            raise Refused("invalid_value", f"{proposed.name}: {error}.") from None

    def party(self, proposed: ProposedParty, piece: Piece) -> Party:
        """The party that is meant. One that the source is on or linked to is returned as it was given."""
        reading, name = self._reading, " ".join(proposed.name.split())
        if reading.subject and SUBJECT in (name.upper(), proposed.identifier.upper()):
            return reading.subject
        kind = _TYPES.get(proposed.type.lower(), proposed.type.lower())
        key = self._key(proposed.identifier or name, kind)
        known = [
            record.party
            for record in self._known
            if (
                key.key in own_keys(record.party)
                if key
                else kind in ("", record.type) and record.is_called(name)
            )
        ]
        if len(known) == 1:
            return known[0]
        is_named = piece.names(name) and not is_filler(name) and name.lower() not in _PRONOUNS
        if key:
            if key.key not in self._in_text:
                raise Refused("identifier_not_in_text", f"The text does not hold {_shown(key.value)}.")
            kind = COMPANY if key.kind == "phone" and kind == COMPANY else record_type(key)
            is_own_name = is_named and not find_identifiers(name, self._region)
            return Party(kind, name=name if is_own_name else None, keys=(key,))
        if not reading.entity_graph:
            raise Refused(
                "no_strong_identifier",
                f"{_shown(name)} has no email, domain, phone or LinkedIn URL in the text.",
            )
        if not is_named:
            raise Refused("name_not_in_text", f"The text does not name {_shown(name)}.")
        if not regex.fullmatch(r"[a-z][a-z0-9_]{0,63}", kind):
            raise Refused("type_not_allowed", f"{_shown(kind)}, given for {_shown(name)}, is no record type.")
        return Party(kind, name=name)

    def edge(self, proposed: ProposedEdge, piece: Piece, quote: str, fact: int | None) -> Claim:
        reading, name = self._reading, proposed.relation.lower()
        relation = reading.registry.relation_types.get(name)
        if relation is None:
            raise Refused("unknown_relation_type", f"The registry has no relation type {_shown(name)}.")
        first, second = proposed.ends()
        # A start that is left blank is the subject.
        is_blank = not (first.name or first.identifier)
        start = reading.subject if is_blank and reading.subject else self.party(first, piece)
        end = self.party(second, piece)
        if start == end or set(start.keys) & set(end.keys):
            raise Refused("self_reference", f"Both ends of {name} are the same record.")
        if reading.subject and not reading.entity_graph and reading.subject not in (start, end):
            raise Refused(
                "not_about_subject", f"Neither end of {name} is this record; that needs entityGraph."
            )
        if not relation.allows(start.type or CONTACT, end.type or CONTACT):
            raise Refused("type_not_allowed", f"{name} does not go from a {start.type} to a {end.type}.")
        return Claim(
            name,
            "llm_inference",
            is_edge=True,
            subject=None if start is reading.subject else start,
            target=None if end is reading.subject else end,
            stance="ended" if proposed.ended else "holds",
            valid_from=self._date(proposed.date),
            valid_to=None if proposed.ended else self._date(proposed.until),
            confidence=min(proposed.confidence, MAX_CONFIDENCE),
            label=(proposed.label[:200] or None) if name == "related_to" else None,
            quote=quote,
            fact=fact,
        )

    def _key(self, written: str, kind: str) -> Key | None:
        found = find_identifiers(written, self._region, doubtful=True)
        key = found[0].key if found else None
        if key and key.kind == "email" and kind == COMPANY and key.key not in self._own:
            return company_key(key.key.rpartition("@")[2])
        # A website is the employer's, and says nothing about which person is meant.
        return None if key and key.kind == "websiteUrl" and kind == CONTACT else key

    def _check_identifiers(self, proposed: str) -> bool:
        """Refuses words that hold an identifier which the text lacks. Says whether they hold any."""
        found = find_identifiers(proposed, self._region)
        for key, _, _ in found:
            if key.key not in self._in_text and key.key not in self._own:
                raise Refused("identifier_not_in_text", f"The text does not hold {_shown(key.value)}.")
        return bool(found)

    def _date(self, written: str) -> datetime | None:
        """An unreadable date is left out, and so is the day of the text, whose own time is more exact."""
        try:
            day = parse_time(written)
        except ValueError:
            return None
        return None if day.date() == self._reading.observed_at.date() else day

    @cached_property
    def _in_text(self) -> set[str]:
        keys = {found.key for found in find_identifiers(self._reading.text, self._region, doubtful=True)}
        domains = {company_key(key.key.rpartition("@")[2]) for key in keys if key.kind == "email"}
        return {key.key for key in keys | domains if key}

    @cached_property
    def _known(self) -> list[Subject]:
        reading = self._reading
        surnames = surnames_in(reading.text)
        return [
            Subject(party, surnames) for party in ((reading.subject,) if reading.subject else reading.linked)
        ]


def _shown(words: str) -> str:
    return repr(words[:100])
