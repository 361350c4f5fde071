"""What an extractor is given, and what it gives back."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Protocol, TypeVar

from pydantic import BaseModel

from kith.domain.claims import Claim, Drop
from kith.domain.identity.keys import Party
from kith.domain.registry import Registry
from kith.providers.protocols import Prompt

AnswerT = TypeVar("AnswerT", bound=BaseModel)


class AskModel(Protocol):
    def __call__(self, prompt: Prompt, shape: type[AnswerT]) -> AnswerT:
        """The model's validated answer, from the store where it was asked before. Raises ModelError."""


@dataclass(frozen=True)
class ExtractionInput:
    text: str
    # In the zone that the caller gave.
    observed_at: datetime
    registry: Registry
    # The record that the text was saved on. A document has none, and has `linked` instead.
    subject: Party | None = None
    linked: tuple[Party, ...] = ()
    speaker: str | None = None
    # What is wanted: facts and properties, edges to strong identifiers, and edges to names.
    extract: bool = True
    smart_graph: bool = False
    entity_graph: bool = False
    # Memories of the subject that the text may contradict.
    known: tuple[str, ...] = ()
    # The facts that an earlier run drew from this text. A channel that is newly on starts from these.
    facts: "tuple[Fact, ...] | None" = None


@dataclass(frozen=True)
class Fact:
    """A sentence that stands alone, and where the words that it came from stand in the text."""

    text: str
    start: int
    end: int
    # Indexes into `ExtractionInput.known`: the memories that cannot be true together with it.
    contradicts: tuple[int, ...] = ()


@dataclass
class Extraction:
    facts: list[Fact] = field(default_factory=list)
    claims: list[Claim] = field(default_factory=list)
    # The parties that a document is to be linked to.
    found: list[Party] = field(default_factory=list)
    dropped: list[Drop] = field(default_factory=list)
