"""What Kith needs from a language model and from an embedder."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

# The longest answer: within what every Nova and Claude model can write.
MAX_TOKENS = 4096


@dataclass(frozen=True)
class Prompt:
    name: str
    system: str
    user: str
    # An upper bound for each list in the answer, if one is known.
    most_items: int | None = None
    # The text that `user` asks about.
    text: str = ""
    # If `user` holds earlier memories: the same content as two messages, the memories and then the text.
    halves: tuple[str, str] | None = None


@dataclass(frozen=True)
class TokenUsage:
    input_tokens: int = 0
    output_tokens: int = 0
    cost_usd: float = 0.0


@dataclass(frozen=True)
class Prices:
    """In dollars per million tokens."""

    read: float = 0
    written: float = 0

    def usage(self, read: int, written: int) -> TokenUsage:
        return TokenUsage(read, written, (read * self.read + written * self.written) / 1e6)


@dataclass(frozen=True)
class Completion:
    data: Any
    usage: TokenUsage


class ModelError(Exception):
    """A call that gave no usable answer. `retryable` says whether the same call could work later."""

    def __init__(
        self, message: str, *, retryable: bool, usage: TokenUsage | None = None, throttled: bool = False
    ) -> None:
        super().__init__(message)
        self.retryable = retryable
        self.throttled = throttled
        self.usage = usage


class OutputCut(ModelError):
    """The input or the answer did not fit. A smaller input may."""


class InvalidOutput(ModelError):
    """The answer is not of the shape that was asked for."""


class LanguageModel(Protocol):
    @property
    def name(self) -> str: ...

    def complete(self, prompt: Prompt, shape: type[BaseModel]) -> Completion:
        """Asks for JSON of this shape, and returns it parsed but not validated."""


class Embedder(Protocol):
    @property
    def name(self) -> str:
        """Names the vector space: equal names give comparable vectors."""

    @property
    def dimensions(self) -> int | None:
        """The size of its vectors, once that is known."""

    @property
    def is_local(self) -> bool:
        """Whether it runs in this process."""

    def embed(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """One unit vector a text."""
