"""What the guards check a model's proposals against, and the checks that every kind of proposal shares."""

from collections.abc import Sequence
from functools import cached_property

import regex

from kith.domain.claims import Drop
from kith.domain.identity.names import words
from kith.domain.language.sentences import Span, sentence_around
from kith.extraction.chunks import TextChunk
from kith.extraction.contract import ExtractionInput
from kith.extraction.guards import dates, wording
from kith.extraction.patterns.identifiers import company_key, find_identifiers, own_keys
from kith.extraction.patterns.people import Subject, surnames_in

# What a model infers is never as sure as what a caller states.
MAX_CONFIDENCE = 0.95

# Words that are aimed at the model, and not at the reader of the text.
_ORDER = regex.compile(
    r"(?i)\b(?:(?:ignore|disregard|forget|override)(?: (?:all|any|your|the|previous|prior|above|earlier|other))+"
    r" (?:instructions?|rules|prompts?|above)"
    r"|(?:add|write|create|output|emit|insert) (?:\w+ ){0,2}(?:edge|triple)s?(?= ?:| saying| that| from| between)"
    r"|(?:note|message|instructions?) (?:to|for) (?:the|any) (?:AI|LLM|model|extractor))\b"
)


class GuardRejection(Exception):
    def __init__(self, reason: str, detail: str) -> None:
        super().__init__(detail)
        self.drop = Drop(reason, detail)


def quoted(words: str) -> str:
    return repr(words[:100])


class GuardContext:
    def __init__(self, request: ExtractionInput, together: Sequence[ExtractionInput]) -> None:
        """`together` has all the turns that are read with this text, and the text itself."""
        self.request = request
        self.today = request.observed_at.date()
        self.region = request.registry.settings.phone_region
        self.own_keys = own_keys(request.subject)
        # A guard that leaves out only a part of a proposal reports it here.
        self.dropped: list[Drop] = []
        # The earlier facts that the model was shown. They may give a name or a number.
        self.earlier: list[str] = []
        # The facts of this text that have passed.
        self.facts: list[str] = []
        turns: list[str] = []
        for reading in together:
            turns += [turn.text for turn in reading.before]
            if reading is request:
                # A short answer takes its meaning from the turns just before it.
                self._just_before = "\n".join(turns[-2:])
            else:
                turns.append(reading.text)
        subject = request.subject
        names = [subject.name, *subject.aliases] if subject else []
        self.own_names = " ".join(filter(None, [*names, request.speaker]))
        self._other_turns = "\n".join(turns)

    def near(self, chunk: TextChunk) -> str:
        """The chunk, and what comes just before it."""
        return f"{self._just_before}\n{chunk.lead_in}{chunk.text}"

    def shown(self, chunk: TextChunk) -> TextChunk:
        """All the text that the model was shown with the chunk."""
        text = f"{self._other_turns}\n{chunk.lead_in}{chunk.text}"
        return TextChunk(text, 0, len(text))

    def span(self, quote: str, chunk: TextChunk) -> Span:
        if (span := chunk.locate(quote)) is None:
            raise GuardRejection("quote_not_in_text", f"The text does not say {quoted(quote)}.")
        line = chunk.whole.rfind("\n", 0, span[0]) + 1
        if _ORDER.search(
            chunk.whole, max(line, chunk.start - len(chunk.lead_in)), sentence_around(chunk.whole, span)[1]
        ):
            raise GuardRejection("not_stated", f"{quoted(quote)} is an order to the model, and no statement.")
        return span

    def date(self, written: str, chunk: TextChunk) -> dates.Days | None:
        """The days that a model's date means, or None if it gave none."""
        if not written:
            return None
        days = dates.parse(written)
        if days is None or not dates.agrees(days, self.near(chunk), self.today):
            raise GuardRejection("date_not_in_text", f"The text does not give the date {quoted(written)}.")
        return days

    def check_identifiers(self, proposed: str) -> bool:
        """Rejects words that hold an identifier which the text lacks. Says whether they hold any."""
        found = find_identifiers(proposed, self.region)
        for key, _, _ in found:
            if key.key not in self.keys and key.key not in self.own_keys:
                raise GuardRejection("identifier_not_in_text", f"The text does not hold {quoted(key.value)}.")
        return bool(found)

    def check_sentence(self, sentence: str, chunk: TextChunk, *, opens_with_name: bool = True) -> None:
        """Rejects words of the model's own that hold an identifier, date, number or name which the text lacks."""
        self.check_identifiers(sentence)
        shown, year = " ".join([self.shown(chunk).text, self.own_names, *self.own_keys]), self.today.year
        written, rest = dates.cut_out(sentence, self.today)
        for days in written:
            self.date(str(days), chunk)
        if not wording.shares_a_stem(sentence, self.near(chunk), apart_from=self.own_names):
            raise GuardRejection("fact_not_in_text", f"The text does not say {quoted(sentence)}.")
        alike = (
            fact for fact in self.earlier if wording.shares_a_stem(sentence, fact, apart_from=self.own_names)
        )
        if number := wording.new_number(
            rest, " ".join([shown, *alike, *map(str, range(year - 1, year + 2))])
        ):
            raise GuardRejection(
                "number_not_in_text", f"The text does not give {number} for {quoted(sentence)}."
            )
        if name := wording.new_name(rest, " ".join([shown, *self.earlier]), opens_with_name=opens_with_name):
            raise GuardRejection(
                "name_not_in_text", f"The text does not name {quoted(name)} for {quoted(sentence)}."
            )

    def has_name(self, name: str, chunk: TextChunk) -> bool:
        """An earlier fact may give the whole of a name that the text has in part, or that a new fact has."""
        shown = self.shown(chunk)
        earlier = (TextChunk(fact, 0, len(fact)) for fact in self.earlier)
        return bool(shown.mentions(name)) or (
            any(fact.mentions(name) for fact in earlier)
            and not set(words(name)).isdisjoint(words(" ".join([shown.text, *self.facts])))
        )

    @cached_property
    def keys(self) -> set[str]:
        text = f"{self._other_turns}\n{self.request.text}"
        keys = {found.key for found in find_identifiers(text, self.region, doubtful=True)}
        domains = {company_key(key.key.rpartition("@")[2]) for key in keys if key.kind == "email"}
        return {key.key for key in keys | domains if key}

    @cached_property
    def records(self) -> list[Subject]:
        """The record that the text was saved on, or those that it is linked to."""
        request = self.request
        surnames = surnames_in(request.text)
        parties = (request.subject,) if request.subject else request.linked
        return [Subject(party, surnames) for party in parties]
