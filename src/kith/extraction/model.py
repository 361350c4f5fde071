"""Extraction with a language model: one call for memories and properties, and one for edges.

A model proposes, and the guards in `facts`, `properties`, `parties` and `edges` decide.
"""

from bisect import bisect_left
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any

from kith.domain.claims import DESCRIPTION, Claim
from kith.domain.identity.keys import Party
from kith.domain.language.sentences import Span, sentence_around
from kith.domain.registry import CONTACT
from kith.extraction import prompts
from kith.extraction.answers import DescribedParty, Edges, Graph, Memories, ProposedEdge, ProposedParty
from kith.extraction.chunks import Piece, pieces
from kith.extraction.contract import Ask, Extraction, ExtractionInput, Fact, Shape
from kith.extraction.guards import edges, facts, parties, properties
from kith.extraction.guards.grounds import MAX_CONFIDENCE, Grounds, Refused
from kith.extraction.patterns import builtin
from kith.providers.protocols import InvalidOutput, OutputCut, Prompt

# Calls for one piece whose answers cannot be read.
ATTEMPTS = 3
_MAX_DESCRIPTION = 300


def extract(reading: ExtractionInput, ask: Ask) -> Extraction:
    """Raises ModelError where any part of the text went unread."""
    wants_edges = reading.smart_graph or reading.entity_graph
    run = _Run(reading, ask)
    for piece in pieces(reading.text):
        if reading.subject and reading.facts is None and (reading.extract or wants_edges):
            run.read_memories(piece)
        if wants_edges:
            run.read_edges(piece)
    return run.result()


class _Run:
    def __init__(self, reading: ExtractionInput, ask: Ask) -> None:
        self._reading = reading
        self._ask = ask
        self._grounds = Grounds(reading)
        # Facts are kept in the order of the text.
        self._out = Extraction(sorted(reading.facts or (), key=lambda fact: fact.start))
        self._properties: dict[str, Claim] = {}
        self._endings: dict[tuple[str, str], Claim] = {}
        self._lists: dict[str, list[Any]] = {}

    def read_memories(self, whole: Piece) -> None:
        def prompt(piece: Piece) -> Prompt:
            return prompts.memories(self._reading, piece, self._grounds.calendar.today(piece.start))

        for piece, answer in self._answers(whole, prompt, Memories):
            found: dict[str, Fact] = {}
            for proposed in answer.facts:
                with self._reported():
                    if proposed.text:
                        fact = facts.fact(proposed, piece, self._grounds)
                        found.setdefault(fact.text, fact)
            self._out.facts += sorted(found.values(), key=lambda fact: fact.start)
            for stated in answer.properties if self._reading.extract else ():
                with self._reported():
                    if checked := properties.value(stated, piece, self._grounds):
                        self._add_property(*checked, piece)

    def read_edges(self, whole: Piece) -> None:
        reading = self._reading
        if reading.subject and not self._facts_in(whole):
            return

        def prompt(piece: Piece) -> Prompt:
            told = [self._out.facts[index] for index in self._facts_in(piece)]
            return prompts.edges(reading, piece, self._grounds.calendar.today(piece.start), told)

        for piece, answer in self._answers(whole, prompt, Graph if reading.entity_graph else Edges):
            for edge in answer.edges:
                with self._reported():
                    self._add_edge(edge, answer, piece)
            if reading.entity_graph or not reading.subject:
                self._add_parties(answer, piece)

    def result(self) -> Extraction:
        out, reading = self._out, self._reading
        for name, items in self._lists.items():
            self._properties[name] = replace(self._properties[name], value=list(dict.fromkeys(items)))
        is_read = reading.extract and reading.facts is None
        if is_read and reading.subject:
            # A model is asked only for what holds, so leaving an employer is read by pattern.
            for claim in builtin.endings(reading, self._grounds.records[0]):
                self._endings.setdefault((claim.predicate, claim.value), claim)
        # The index that each of the sorted facts has for the caller.
        given = {fact: index for index, fact in enumerate(out.facts if is_read else reading.facts or ())}
        others = {repr(claim): claim for claim in out.claims}.values()
        claims = [
            claim if claim.fact is None else replace(claim, fact=given.get(out.facts[claim.fact]))
            for claim in (*self._endings.values(), *self._properties.values(), *others)
        ]
        return Extraction(
            out.facts if is_read else [],
            claims,
            [party for party in dict.fromkeys(out.found) if party not in reading.linked],
            list(dict.fromkeys(out.dropped)),
        )

    def _answers(
        self, piece: Piece, make_prompt: Callable[[Piece], Prompt], shape: type[Shape]
    ) -> Iterator[tuple[Piece, Shape]]:
        """The answer for the piece, or for each of its parts where it does not fit."""
        prompt = make_prompt(piece)
        for attempt in range(1, ATTEMPTS + 1):
            try:
                answer = self._ask(prompt if attempt == 1 else prompts.again(prompt, attempt), shape)
            except (OutputCut, InvalidOutput) as error:
                if isinstance(error, OutputCut) and (halves := piece.halves()):
                    for half in halves:
                        yield from self._answers(half, make_prompt, shape) if half.text.strip() else ()
                    return
                if attempt == ATTEMPTS:
                    raise
            else:
                yield piece, answer
                return

    def _add_property(self, claim: Claim, span: Span, piece: Piece) -> None:
        """The items of a list add up. Of other values, the last counts."""
        name = claim.predicate
        claim = replace(claim, fact=self._fact_at(span, piece, str(claim.value)))
        if claim.stance == "ended":
            self._endings[name, claim.value] = claim
            if (earlier := self._properties.get(name)) and earlier.value == claim.value:
                del self._properties[name]
            return
        if isinstance(claim.value, list):
            self._lists.setdefault(name, []).extend(claim.value)
        self._properties[name] = claim

    def _add_edge(self, edge: ProposedEdge, answer: Edges, piece: Piece) -> None:
        # A model that quotes a memory means the words that the memory came from.
        quoted = [
            fact for index in self._facts_in(piece) if (fact := self._out.facts[index]).text == edge.quote
        ]
        span = (quoted[0].start, quoted[0].end) if quoted else self._grounds.span(edge.quote, piece)
        claim = edges.edge(edge, answer, span, piece, self._grounds)
        self._out.claims.append(replace(claim, fact=self._fact_at(span, piece, edge.target)))

    def _add_parties(self, answer: Edges, piece: Piece) -> None:
        """Describes them, and links a document to them. Each has the type that it has in its edges."""
        named: dict[str, tuple[ProposedParty, list[str]]] = {
            listed.name or listed.identifier: (listed, []) for listed in answer.parties
        }
        for edge in answer.edges:
            with suppress(Refused):
                relation = edges.relation_of(edge, self._grounds)[1]
                for end, allowed in ((edge.source, relation.from_types), (edge.target, relation.to_types)):
                    one = answer.party(end)
                    if end and not named.get(one.name or one.identifier, (one, []))[1]:
                        named[one.name or one.identifier] = one, allowed
        for proposed, allowed in named.values():
            with self._reported():
                party = parties.party(proposed, piece, self._grounds, allowed)
                # Called a person, and used as a place or a firm: the model does not know what it is.
                if party.type == CONTACT and not party.keys and allowed and CONTACT not in allowed:
                    continue
                self._out.found += [] if self._reading.subject else [party]
                if isinstance(proposed, DescribedParty) and party is not self._reading.subject:
                    self._describe(party, proposed, piece)

    def _describe(self, party: Party, proposed: DescribedParty, piece: Piece) -> None:
        places = piece.mentions(proposed.name) or piece.mentions(proposed.identifier)
        if not proposed.description:
            return
        self._grounds.check_sentence(proposed.description, piece)
        span = sentence_around(piece.whole, places[0] if places else (piece.start, piece.start + 1))
        sentence = self._grounds.calendar.dated(proposed.description[:_MAX_DESCRIPTION], span)
        self._out.claims.append(
            Claim(
                DESCRIPTION,
                "llm_inference",
                subject=party,
                value=[sentence],
                confidence=MAX_CONFIDENCE,
                quote=piece.whole[slice(*span)].strip(),
                fact=self._fact_at(span, piece, proposed.name),
            )
        )

    def _facts_in(self, piece: Piece) -> range:
        first, last = (
            bisect_left(self._out.facts, place, key=lambda fact: fact.start)
            for place in (piece.start, piece.end)
        )
        return range(first, last)

    def _fact_at(self, span: Span, piece: Piece, said: str) -> int | None:
        """Of the facts that came from these words, the one that says this, else the one that shares most."""
        fits = [
            (said.casefold() in fact.text.casefold(), shared, -index)
            for index in self._facts_in(piece)
            if (shared := min((fact := self._out.facts[index]).end, span[1]) - max(fact.start, span[0])) > 0
        ]
        return -max(fits)[2] if fits else None

    @contextmanager
    def _reported(self) -> Iterator[None]:
        try:
            yield
        except Refused as refusal:
            self._out.dropped.append(refusal.drop)
