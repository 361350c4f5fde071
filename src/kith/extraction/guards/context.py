"""What the guards check a model's proposals against, and the error with which they reject one."""

from functools import cached_property

from kith.domain.claims import Drop
from kith.domain.identity.names import words
from kith.domain.language.sentences import Span
from kith.extraction.chunks import TextChunk
from kith.extraction.contract import ExtractionInput
from kith.extraction.guards.dates import TextDates
from kith.extraction.patterns.attribution import Attribution
from kith.extraction.patterns.identifiers import company_key, find_identifiers, own_keys
from kith.extraction.patterns.people import Subject, surnames_in


class GuardRejection(Exception):
    def __init__(self, reason: str, detail: str) -> None:
        super().__init__(detail)
        self.drop = Drop(reason, detail)


def quoted(words: str) -> str:
    return repr(words[:100])


# What a model infers is never as sure as what a caller states.
MAX_CONFIDENCE = 0.95


class GuardContext:
    def __init__(self, request: ExtractionInput) -> None:
        self.request = request
        self.region = request.registry.settings.phone_region
        self.own_keys = own_keys(request.subject)
        self.dates = TextDates(request.text, request.observed_at)

    def span(self, quote: str, chunk: TextChunk) -> Span:
        if (span := chunk.locate(quote)) is None:
            raise GuardRejection("quote_not_in_text", f"The text does not say {quoted(quote)}.")
        return span

    def check_identifiers(self, proposed: str) -> bool:
        """Rejects words that hold an identifier which the text lacks. Says whether they hold any."""
        found = find_identifiers(proposed, self.region)
        for key, _, _ in found:
            if key.key not in self.keys and key.key not in self.own_keys:
                raise GuardRejection("identifier_not_in_text", f"The text does not hold {quoted(key.value)}.")
        return bool(found)

    def check_sentence(self, sentence: str, chunk: TextChunk) -> None:
        """Rejects a fact or description that was made up, or taken from the known memories."""
        self.check_identifiers(sentence)
        subject = self.request.subject
        said = stems(sentence) - stems(f"{subject.name if subject else ''} {self.request.speaker or ''}")
        new = said - stems(chunk.text)
        is_copied = any(len(new & stems(known)) > len(said) * 2 / 3 for known in self.request.known)
        # Scripts without spaces have no words to compare.
        if is_copied or (said and new == said and sentence.isascii()):
            raise GuardRejection("fact_not_in_text", f"The text does not say {quoted(sentence)}.")

    @cached_property
    def keys(self) -> set[str]:
        keys = {found.key for found in find_identifiers(self.request.text, self.region, doubtful=True)}
        domains = {company_key(key.key.rpartition("@")[2]) for key in keys if key.kind == "email"}
        return {key.key for key in keys | domains if key}

    @cached_property
    def records(self) -> list[Subject]:
        """The record that the text was saved on, or those that it is linked to."""
        request = self.request
        surnames = surnames_in(request.text)
        parties = (request.subject,) if request.subject else request.linked
        return [Subject(party, surnames) for party in parties]

    @cached_property
    def attribution(self) -> Attribution:
        """Only for a text that was saved on a record."""
        return Attribution(self.request.text, self.records[0], self.request.speaker)


def stems(text: str) -> set[str]:
    return {word[:4] for word in words(text) if len(word) > 2}
