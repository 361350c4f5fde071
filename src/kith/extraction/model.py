"""Extraction with a language model: one call for memories and properties, and one for edges.

A model proposes, and the modules in `guards` decide what is stored.
"""

from bisect import bisect_left
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from operator import attrgetter
from typing import Any

from kith.domain.claims import DESCRIPTION, Claim
from kith.domain.identity.keys import Party
from kith.domain.language.sentences import Span, sentence_around
from kith.domain.registry import CONTACT
from kith.extraction import prompts
from kith.extraction.answers import DescribedParty, Edges, Graph, Memories, ProposedEdge, ProposedParty
from kith.extraction.chunks import TextChunk, split_into_chunks
from kith.extraction.contract import AnswerT, AskModel, Extraction, ExtractionInput, Fact
from kith.extraction.guards import edges, facts, parties, properties
from kith.extraction.guards.context import MAX_CONFIDENCE, GuardContext, GuardRejection
from kith.extraction.patterns import builtin
from kith.providers.protocols import InvalidOutput, OutputCut, Prompt

# Calls for one chunk whose answers cannot be read.
ATTEMPTS = 3
_MAX_DESCRIPTION = 300


def extract(request: ExtractionInput, ask: AskModel) -> Extraction:
    """Raises ModelError where any part of the text went unread."""
    wants_edges = request.smart_graph or request.entity_graph
    run = _ModelExtractor(request, ask)
    for chunk in split_into_chunks(request.text):
        if request.subject and request.facts is None and (request.extract or wants_edges):
            run.read_memories(chunk)
        if wants_edges:
            run.read_edges(chunk)
    return run.result()


class _ModelExtractor:
    def __init__(self, request: ExtractionInput, ask: AskModel) -> None:
        self._request = request
        self._ask = ask
        self._context = GuardContext(request)
        # Facts are kept in the order of the text.
        self._extraction = Extraction(sorted(request.facts or (), key=lambda fact: fact.start))
        self._properties: dict[str, Claim] = {}
        self._endings: dict[tuple[str, str], Claim] = {}
        self._lists: dict[str, list[Any]] = {}

    def read_memories(self, whole: TextChunk) -> None:
        def prompt(chunk: TextChunk) -> Prompt:
            return prompts.memories(self._request, chunk, self._context.dates.today(chunk.start))

        for chunk, answer in self._answers(whole, prompt, Memories):
            found: dict[str, Fact] = {}
            for proposed in answer.facts:
                with self._reporting_drops():
                    if proposed.text:
                        fact = facts.fact(proposed, chunk, self._context)
                        found.setdefault(fact.text, fact)
            self._extraction.facts += sorted(found.values(), key=lambda fact: fact.start)
            for stated in answer.properties if self._request.extract else ():
                with self._reporting_drops():
                    if checked := properties.value(stated, chunk, self._context):
                        self._add_property(*checked, chunk)

    def read_edges(self, whole: TextChunk) -> None:
        request = self._request
        if request.subject and not self._facts_in(whole):
            return

        def prompt(chunk: TextChunk) -> Prompt:
            memories = list(self._facts_in(chunk).values())
            return prompts.edges(request, chunk, self._context.dates.today(chunk.start), memories)

        for chunk, answer in self._answers(whole, prompt, Graph if request.entity_graph else Edges):
            for edge in answer.edges:
                with self._reporting_drops():
                    self._add_edge(edge, answer, chunk)
            if request.entity_graph or not request.subject:
                self._add_parties(answer, chunk)

    def result(self) -> Extraction:
        extraction, request = self._extraction, self._request
        for name, items in self._lists.items():
            self._properties[name] = replace(self._properties[name], value=list(dict.fromkeys(items)))
        reads_facts = request.extract and request.facts is None
        if reads_facts and request.subject:
            # A model is asked only for what holds, so leaving an employer is read by pattern.
            for claim in builtin.endings(request, self._context.records[0]):
                self._endings.setdefault((claim.predicate, claim.value), claim)
        # Facts were sorted here, so claims must be pointed back to the caller's order.
        ordered = extraction.facts if reads_facts else request.facts or ()
        given = {fact: index for index, fact in enumerate(ordered)}
        others = {repr(claim): claim for claim in extraction.claims}.values()
        claims = [
            claim if claim.fact is None else replace(claim, fact=given.get(extraction.facts[claim.fact]))
            for claim in (*self._endings.values(), *self._properties.values(), *others)
        ]
        return Extraction(
            facts=extraction.facts if reads_facts else [],
            claims=claims,
            found=[party for party in dict.fromkeys(extraction.found) if party not in request.linked],
            dropped=list(dict.fromkeys(extraction.dropped)),
        )

    def _answers(
        self, chunk: TextChunk, make_prompt: Callable[[TextChunk], Prompt], shape: type[AnswerT]
    ) -> Iterator[tuple[TextChunk, AnswerT]]:
        """The answer for the chunk, or for each of its parts where it does not fit."""
        prompt = make_prompt(chunk)
        for attempt in range(1, ATTEMPTS + 1):
            try:
                answer = self._ask(prompt if attempt == 1 else prompts.for_retry(prompt, attempt), shape)
            except (OutputCut, InvalidOutput) as error:
                if isinstance(error, OutputCut) and (halves := chunk.halves()):
                    for half in halves:
                        yield from self._answers(half, make_prompt, shape) if half.text.strip() else ()
                    return
                if attempt == ATTEMPTS:
                    raise
            else:
                yield chunk, answer
                return

    def _add_property(self, claim: Claim, span: Span, chunk: TextChunk) -> None:
        """The items of a list add up. Of other values, the last counts."""
        name = claim.predicate
        claim = replace(claim, fact=self._fact_at(span, chunk, str(claim.value)))
        if claim.stance == "ended":
            self._endings[name, claim.value] = claim
            if (earlier := self._properties.get(name)) and earlier.value == claim.value:
                del self._properties[name]
            return
        if isinstance(claim.value, list):
            self._lists.setdefault(name, []).extend(claim.value)
        self._properties[name] = claim

    def _add_edge(self, edge: ProposedEdge, answer: Edges, chunk: TextChunk) -> None:
        # A model that quotes a memory means the words that the memory came from.
        quoted = [fact for fact in self._facts_in(chunk).values() if fact.text == edge.quote]
        span = (quoted[0].start, quoted[0].end) if quoted else self._context.span(edge.quote, chunk)
        claim = edges.edge(edge, answer, span, chunk, self._context)
        self._extraction.claims.append(replace(claim, fact=self._fact_at(span, chunk, edge.target)))

    def _add_parties(self, answer: Edges, chunk: TextChunk) -> None:
        """Adds the parties' descriptions, and a document's links to them. Their edges decide their types."""
        named: dict[str, tuple[ProposedParty, list[str]]] = {
            listed.name or listed.identifier: (listed, []) for listed in answer.parties
        }
        for edge in answer.edges:
            with suppress(GuardRejection):
                relation = edges.relation_of(edge, self._context)[1]
                for end, allowed in ((edge.source, relation.from_types), (edge.target, relation.to_types)):
                    end_party = answer.party(end)
                    if end and not named.get(end_party.name or end_party.identifier, (end_party, []))[1]:
                        named[end_party.name or end_party.identifier] = end_party, allowed
        for proposed, allowed in named.values():
            with self._reporting_drops():
                party = parties.party(proposed, chunk, self._context, allowed)
                # The model calls it a person but uses it as a place or a firm, so its type is unknown.
                if party.type == CONTACT and not party.keys and allowed and CONTACT not in allowed:
                    continue
                self._extraction.found += [] if self._request.subject else [party]
                if isinstance(proposed, DescribedParty) and party is not self._request.subject:
                    self._describe(party, proposed, chunk)

    def _describe(self, party: Party, proposed: DescribedParty, chunk: TextChunk) -> None:
        places = chunk.mentions(proposed.name) or chunk.mentions(proposed.identifier)
        if not proposed.description:
            return
        self._context.check_sentence(proposed.description, chunk)
        span = sentence_around(chunk.whole, places[0] if places else (chunk.start, chunk.start + 1))
        sentence = self._context.dates.dated(proposed.description[:_MAX_DESCRIPTION], span)
        self._extraction.claims.append(
            Claim(
                predicate=DESCRIPTION,
                channel="llm_inference",
                subject=party,
                value=[sentence],
                confidence=MAX_CONFIDENCE,
                quote=chunk.whole[slice(*span)].strip(),
                fact=self._fact_at(span, chunk, proposed.name),
            )
        )

    def _facts_in(self, chunk: TextChunk) -> dict[int, Fact]:
        """By their index."""
        found, start = self._extraction.facts, attrgetter("start")
        indexes = range(bisect_left(found, chunk.start, key=start), bisect_left(found, chunk.end, key=start))
        return {index: found[index] for index in indexes}

    def _fact_at(self, span: Span, chunk: TextChunk, said: str) -> int | None:
        """The index of a fact that overlaps the span: one that contains `said`, else the one that overlaps most."""
        fits = [
            (said.casefold() in fact.text.casefold(), shared, -index)
            for index, fact in self._facts_in(chunk).items()
            if (shared := min(fact.end, span[1]) - max(fact.start, span[0])) > 0
        ]
        return -max(fits)[2] if fits else None

    @contextmanager
    def _reporting_drops(self) -> Iterator[None]:
        try:
            yield
        except GuardRejection as rejection:
            self._extraction.dropped.append(rejection.drop)
