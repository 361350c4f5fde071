"""A question in the forms that the arms need. It is read before a connection is taken."""

import re
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache, partial
from typing import Any

from kith.domain.language.periods import Period, question_periods
from kith.domain.language.terms import analyse
from kith.index.vectors import vector_literal
from kith.providers.protocols import Embedder, ModelError
from kith.runtime import Runtime

_PAST = re.compile(
    r"\b(?:used to|formerly|former|previous(?:ly)?|before|earlier|originally|ever|history|in the past"
    r"|did|was|were|(?:19|20)\d\d)\b",
    re.IGNORECASE,
)
_WHEN = re.compile(r"^(?:when|how long)\b|\b(?:what|which) (?:year|month|date|day)\b", re.IGNORECASE)
_PRESENT = re.compile(r"\b(?:now|today|current(?:ly)?|these days|latest)\b", re.IGNORECASE)


# After this long, an answer from the other arms is better than none.
EMBEDDING_SECONDS = 5


@dataclass(frozen=True)
class Embedding:
    embedder: str = ""
    dimensions: int = 0
    # As pgvector reads it. None where there is no question, or the embedder failed.
    vector: str | None = None
    warnings: tuple[str, ...] = ()

    @property
    def params(self) -> dict[str, Any]:
        """What a query needs to compare stored vectors with this one."""
        return {"vector": self.vector, "embedder": self.embedder, "dimensions": self.dimensions}


@dataclass(frozen=True)
class Question:
    text: str = ""
    terms: tuple[str, ...] = ()
    about_the_past: bool = False
    periods: list[Period] = field(default_factory=list)
    asks_when: bool = False
    _embedding: Callable[[], Embedding] = Embedding

    @property
    def embedding(self) -> Embedding:
        """Waits for the embedder, so ask only when the vector is needed."""
        return self._embedding()


def read(text: str, topic: str, rt: Runtime, now: datetime) -> Question:
    """`topic` is the part of the text that keywords and meaning are searched by."""
    if not text:
        return Question()
    # A local model runs while the arms that need no vector query the database.
    embedding = cache(partial(_awaited, rt.embedder_threads.submit(_embed, rt.embedder, topic)))
    if not rt.embedder.is_local:
        # Wait now, so that no database connection is held through a call that may take seconds.
        embedding()
    times = question_periods(text, now)
    past = bool(_PAST.search(text) or any(time.end <= now for time in times)) and not _PRESENT.search(text)
    return Question(
        text=text,
        terms=tuple(analyse(topic).counts),
        about_the_past=past,
        periods=times,
        asks_when=bool(_WHEN.search(text)),
        _embedding=embedding,
    )


def _awaited(future: Future[Embedding]) -> Embedding:
    try:
        return future.result(EMBEDDING_SECONDS)
    except TimeoutError:
        future.cancel()
        return Embedding(warnings=("Nothing was searched by meaning: the embedder did not answer in time.",))


def _embed(embedder: Embedder, topic: str) -> Embedding:
    try:
        (vector,) = embedder.embed([topic])
    except ModelError as error:
        return Embedding(warnings=(f"Nothing was searched by meaning: the embedder failed. {error}",))
    return Embedding(embedder=embedder.name, dimensions=len(vector), vector=vector_literal(vector))
