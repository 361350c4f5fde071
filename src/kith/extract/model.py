"""Extraction with a language model: one call for memories and properties, and one for edges."""

from bisect import bisect_left
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from kith.domain.claims import Claim
from kith.extract import prompts
from kith.extract.answers import Edges, Graph, Memories, ProposedEdge, ProposedParty
from kith.extract.guards import MAX_CONFIDENCE, Guards, Refused
from kith.extract.pieces import Piece, pieces
from kith.extract.reading import Ask, Extraction, Fact, Reading, Shape
from kith.providers.protocols import InvalidOutput, OutputCut, Prompt

# Calls for one piece whose answers cannot be read.
ATTEMPTS = 3


def extract(reading: Reading, ask: Ask) -> Extraction:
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
    def __init__(self, reading: Reading, ask: Ask) -> None:
        self._reading = reading
        self._ask = ask
        self._guards = Guards(reading)
        # Facts are kept in the order of the text.
        self._out = Extraction(sorted(reading.facts or (), key=lambda fact: fact.start))
        self._properties: dict[str, Claim] = {}
        self._lists: dict[str, list[Any]] = {}

    def read_memories(self, whole: Piece) -> None:
        for piece, answer in self._answers(
            whole, lambda part: prompts.memories(self._reading, part), Memories
        ):
            facts = []
            for proposed in answer.facts:
                with self._reported():
                    facts += [self._guards.fact(proposed, piece)] if proposed.text else []
            self._out.facts += sorted(dict.fromkeys(facts), key=lambda fact: fact.start)
            for stated in answer.properties if self._reading.extract else ():
                with self._reported():
                    if (value := self._guards.value(stated, piece)) is not None:
                        self._add_property(stated.name, value, self._guards.span(stated.quote, piece), piece)

    def read_edges(self, whole: Piece) -> None:
        reading = self._reading
        if reading.subject and not self._facts_in(whole):
            return

        def prompt(piece: Piece) -> Prompt:
            return prompts.edges(reading, piece, [self._out.facts[index] for index in self._facts_in(piece)])

        for piece, answer in self._answers(
            whole, prompt, Edges if reading.subject and not reading.entity_graph else Graph
        ):
            for edge in answer.edges:
                with self._reported():
                    self._add_edge(edge, piece)
            for party in answer.parties if isinstance(answer, Graph) and reading.entity_graph else ():
                with self._reported():
                    self._describe(party, piece)
            if isinstance(answer, Graph) and not reading.subject:
                for party in (*answer.parties, *(end for edge in answer.edges for end in edge.ends())):
                    with self._reported():
                        self._out.found.append(self._guards.party(party, piece))

    def result(self) -> Extraction:
        out, reading = self._out, self._reading
        for name, items in self._lists.items():
            self._properties[name] = replace(self._properties[name], value=list(dict.fromkeys(items)))
        # What a claim's index stands for, by its place among the sorted facts.
        places: dict[int | None, int] = {}
        if reading.facts is not None:
            given = {fact: index for index, fact in enumerate(reading.facts)}
            places = {index: given[fact] for index, fact in enumerate(out.facts)}
        elif reading.extract:
            places = {index: index for index in range(len(out.facts))}
        edges = [replace(claim, fact=places.get(claim.fact)) for claim in out.claims]
        return Extraction(
            out.facts if reading.extract and reading.facts is None else [],
            [*self._properties.values(), *dict.fromkeys(edges)],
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

    def _add_property(self, name: str, value: Any, span: tuple[int, int], piece: Piece) -> None:
        """The items of a list add up. Of other values, the last counts."""
        if isinstance(value, list):
            self._lists.setdefault(name, []).extend(value)
        quote = self._reading.text[slice(*span)]
        fact = self._fact_at(span, piece, str(value))
        self._properties[name] = Claim(
            name, "llm_inference", value=value, confidence=MAX_CONFIDENCE, quote=quote, fact=fact
        )

    def _add_edge(self, edge: ProposedEdge, piece: Piece) -> None:
        shown = self._facts_in(piece)
        index = shown[edge.memory - 1] if edge.memory and 0 < edge.memory <= len(shown) else None
        fact: Fact | None = None if index is None else self._out.facts[index]
        # A model that quotes the memory means the words that the memory came from.
        span = (
            (fact.start, fact.end)
            if fact and edge.quote == fact.text
            else self._guards.span(edge.quote, piece)
        )
        if fact is None or fact.end <= span[0] or span[1] <= fact.start:
            index = self._fact_at(span, piece, edge.to_identifier or edge.to_name)
        self._out.claims.append(self._guards.edge(edge, piece, self._reading.text[slice(*span)], index))

    def _describe(self, proposed: ProposedParty, piece: Piece) -> None:
        party = self._guards.party(proposed, piece)
        if proposed.description and party is not self._reading.subject:
            span = piece.locate(proposed.name or proposed.identifier) or (piece.start, piece.end)
            fact = self._fact_at(span, piece, proposed.name)
            quote = self._reading.text[slice(*span)]
            self._out.claims.append(self._guards.description(proposed.description, party, quote, fact))

    def _facts_in(self, piece: Piece) -> range:
        first, last = (
            bisect_left(self._out.facts, place, key=lambda fact: fact.start)
            for place in (piece.start, piece.end)
        )
        return range(first, last)

    def _fact_at(self, span: tuple[int, int], piece: Piece, said: str) -> int | None:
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
