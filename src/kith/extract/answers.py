"""The shapes in which a model answers. They are flat, because small models lose their way in nested ones."""

from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, Field, WithJsonSchema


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
    text: Text = Field(description="One fact, as a sentence that can be understood alone.")
    quote: Text = Field(description="The words of the text that state it, copied exactly.")
    contradicts: Annotated[list[int], BeforeValidator(_numbers)] = []


class ProposedValue(BaseModel):
    name: Text
    value: Annotated[Text | list[Text], WithJsonSchema({"type": "string"})]
    quote: Text = Field(description="The words of the text that state it, copied exactly.")


class Memories(BaseModel):
    facts: list[ProposedFact]
    properties: list[ProposedValue] = []


class ProposedParty(BaseModel):
    name: Text = ""
    type: Text = ""
    identifier: Text = Field("", description="Email, domain, phone or LinkedIn URL from the text, or empty.")
    description: Text = ""


class ProposedEdge(BaseModel):
    quote: Text = Field("", description="The words of the text that state it, copied exactly.")
    memory: Annotated[int | None, WithJsonSchema({"type": "integer"})] = Field(
        None, description="The number of the memory that states it, or 0."
    )
    from_name: Text = ""
    from_type: Text = ""
    from_identifier: Text = ""
    relation: Text
    to_name: Text = ""
    to_type: Text = ""
    to_identifier: Text = ""
    label: Text = Field("", description="For related_to, a few words for the relation. Else empty.")
    ended: Annotated[bool | None, WithJsonSchema({"type": "boolean"})] = False
    date: Text = Field("", description="YYYY-MM-DD on which it began or ended, or empty.")
    until: Text = ""
    confidence: Annotated[float, BeforeValidator(_confidence)] = Field(0.5, description="From 0 to 1.")

    def ends(self) -> tuple[ProposedParty, ProposedParty]:
        return (
            ProposedParty(name=self.from_name, type=self.from_type, identifier=self.from_identifier),
            ProposedParty(name=self.to_name, type=self.to_type, identifier=self.to_identifier),
        )


class Edges(BaseModel):
    edges: list[ProposedEdge]


class Graph(Edges):
    parties: list[ProposedParty] = []
