"""The shapes in which a model answers. They are flat, because small models lose their way in nested ones.

The prompts explain the fields. Every field is paid for in every answer, so there are few.
"""

from collections.abc import Sequence
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, WithJsonSchema


def _text(value: Any) -> Any:
    if value is None:
        return ""
    return str(value).strip() if isinstance(value, str | int | float) else value


def _confidence(value: Any) -> Any:
    """A confidence that is missing or no number says nothing either way."""
    return min(max(value, 0), 1) if isinstance(value, int | float) and value == value else 0.5


def _numbers(value: Any) -> Any:
    given = value if isinstance(value, list) else [value]
    return [int(item) for item in given if str(item).isdecimal() and len(str(item)) < 10]


Text = Annotated[str, BeforeValidator(_text)]


class ProposedFact(BaseModel):
    quote: Text
    text: Text
    contradicts: Annotated[list[int], BeforeValidator(_numbers)] = []


class ProposedValue(BaseModel):
    quote: Text
    name: Text
    value: Annotated[Text | list[Text], WithJsonSchema({"type": "string"})]


class Memories(BaseModel):
    facts: list[ProposedFact]
    properties: list[ProposedValue] = []


class ProposedParty(BaseModel):
    name: Text = ""
    type: Text = ""
    identifier: Text = ""


class DescribedParty(ProposedParty):
    description: Text = ""


class ProposedEdge(BaseModel):
    # Each end is the name or the identifier of a party.
    source: Text = ""
    relation: Text
    target: Text = ""
    quote: Text = ""
    since: Text = ""
    until: Text = ""
    ended: Annotated[bool | None, WithJsonSchema({"type": "boolean"})] = False
    confidence: Annotated[float, BeforeValidator(_confidence)] = 0.5


class Edges(BaseModel):
    parties: Sequence[ProposedParty] = []
    edges: list[ProposedEdge]

    def party(self, end: str) -> ProposedParty:
        """The listed party that an end stands for, or else one of which only this is known."""
        fitting = [
            party
            for party in self.parties
            if end and end.casefold() in (party.name.casefold(), party.identifier.casefold())
        ]
        # Of two with one name, neither identifier can be trusted.
        is_clear = len({party.identifier for party in fitting} - {""}) <= 1
        return (
            max(fitting, key=lambda party: party.identifier)
            if fitting and is_clear
            else ProposedParty(name=end)
        )


class Graph(Edges):
    parties: Sequence[DescribedParty] = []
