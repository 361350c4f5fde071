"""What a model has found in one text, as far as the guards let it through."""

from bisect import bisect_left, insort
from dataclasses import replace
from operator import attrgetter

from kith.domain.claims import DESCRIPTION, Claim, Drop
from kith.domain.identity.keys import Party
from kith.domain.language.sentences import Span, sentence_around
from kith.extraction.answers import (
    DescribedParty,
    Edges,
    ProposedEdge,
    ProposedFact,
    ProposedParty,
    ProposedValue,
)
from kith.extraction.chunks import TextChunk
from kith.extraction.contract import Closeness, EarlierFact, Extraction, Fact
from kith.extraction.guards import edges, facts, parties, properties
from kith.extraction.guards.context import MAX_CONFIDENCE, GuardContext, quoted

_MAX_DESCRIPTION = 300
_START = attrgetter("start")


class ModelFindings:
    """The `add_` methods that take a proposal raise GuardRejection if it is not to be stored."""

    def __init__(self, context: GuardContext) -> None:
        self.context, self.request, self.dropped = context, context.request, context.dropped
        self.contradictions: list[tuple[Fact, EarlierFact | Fact]] = []
        # The chunks for which the model proposed a fact or a value. Only these are read for edges.
        self.chunks_with_proposals: list[TextChunk] = []
        # In the order of the text.
        self._facts = sorted(self.request.facts or (), key=_START)
        # Each claim with the fact that states it. A property has one value from each time on.
        self._values: dict[object, tuple[Claim, Fact | None]] = {}
        self._claims: list[tuple[Claim, Fact | None]] = []
        self._found: list[Party] = []

    def has_proposals(self, chunk: TextChunk) -> bool:
        return any(
            proposed.start < chunk.end and chunk.start < proposed.end
            for proposed in self.chunks_with_proposals
        )

    def facts_in(self, chunk: TextChunk) -> list[Fact]:
        first, after = (bisect_left(self._facts, place, key=_START) for place in (chunk.start, chunk.end))
        return self._facts[first:after]

    def add_fact(self, proposed: ProposedFact, chunk: TextChunk) -> None:
        fact = facts.fact(proposed, chunk, self.context) if proposed.text else None
        if fact and all(fact.text != other.text for other in self.facts_in(chunk)):
            insort(self._facts, fact, key=_START)
            self.context.facts.append(fact.text)

    def add_property(self, proposed: ProposedValue, chunk: TextChunk) -> None:
        """The items of a list add up. Of other values, the last counts."""
        if not proposed.value:
            return
        claim, span = properties.value(proposed, chunk, self.context)
        key = (claim.predicate, claim.valid_from, claim.valid_to, claim.stance == "ended" and claim.value)
        if earlier := self._values.get(key):
            value = earlier[0].value
            if isinstance(value, list):
                claim = replace(claim, value=list(dict.fromkeys(value + claim.value)))
            elif value != claim.value:
                detail = f"{claim.predicate}: the model gave another value after {quoted(str(value))}."
                self.dropped.append(Drop("repeated_property", detail))
        self._values[key] = claim, self._fact_at(span, chunk, str(claim.value))

    def add_edge(self, proposed: ProposedEdge, chunk: TextChunk, *, answer: Edges) -> None:
        # A model that quotes a memory means the words that the memory came from.
        spans = [(fact.start, fact.end) for fact in self.facts_in(chunk) if fact.text == proposed.quote]
        span = spans[0] if spans else self.context.span(proposed.quote, chunk)
        claim = edges.edge(proposed, answer, span, chunk, self.context)
        self._claims.append((claim, self._fact_at(span, chunk, proposed.target)))
        if not self.request.subject:
            self._found += filter(None, (claim.subject, claim.target))

    def add_party(self, proposed: ProposedParty, chunk: TextChunk) -> None:
        """Adds its description, and a document's link to it."""
        party = parties.party(proposed, chunk, self.context)
        self._found += [] if self.request.subject else [party]
        if (
            not isinstance(proposed, DescribedParty)
            or not proposed.description
            or party is self.request.subject
        ):
            return
        self.context.check_sentence(proposed.description, chunk, opens_with_name=False)
        places = chunk.mentions(proposed.name) or chunk.mentions(proposed.identifier)
        span = sentence_around(chunk.whole, places[0] if places else (chunk.start, chunk.start + 1))
        claim = Claim(
            predicate=DESCRIPTION,
            channel="llm_inference",
            subject=party,
            value=[proposed.description[:_MAX_DESCRIPTION]],
            confidence=MAX_CONFIDENCE,
            quote=chunk.whole[slice(*span)].strip(),
        )
        self._claims.append((claim, self._fact_at(span, chunk, proposed.name)))

    def add_replacement(self, new: Fact, old: EarlierFact | Fact, closeness: Closeness) -> None:
        if facts.may_share_a_topic(new.text, old.text, self.context, closeness):
            self.contradictions.append((new, old))
        else:
            detail = f"{quoted(new.text)} is about another matter than the memory that it is to replace."
            self.dropped.append(Drop("change_not_stated", detail))

    def result(self) -> Extraction:
        request = self.request
        reads_facts = request.extract and request.facts is None
        places = {
            fact: place for place, fact in enumerate(self._facts if reads_facts else request.facts or ())
        }
        # What ends comes first, so that it does not end what takes its place.
        values = sorted(self._values.values(), key=lambda pair: pair[0].stance != "ended")
        distinct = {repr(claim): (claim, fact) for claim, fact in (*values, *self._claims)}.values()
        return Extraction(
            facts=self._facts if reads_facts else [],
            claims=[replace(claim, fact=places.get(fact) if fact else None) for claim, fact in distinct],
            found=[party for party in dict.fromkeys(self._found) if party not in request.linked],
            contradictions=self.contradictions,
            dropped=list(dict.fromkeys(self.dropped)),
        )

    def _fact_at(self, span: Span, chunk: TextChunk, said: str) -> Fact | None:
        """A fact that overlaps the span: one that contains `said`, or else the one that overlaps most."""

        def shared(fact: Fact) -> int:
            return min(fact.end, span[1]) - max(fact.start, span[0])

        overlapping = [fact for fact in self.facts_in(chunk) if shared(fact) > 0]
        return max(
            overlapping,
            key=lambda fact: (said.casefold() in fact.text.casefold(), shared(fact)),
            default=None,
        )
