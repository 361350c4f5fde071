"""A question in the forms that the arms need. It is read before a connection is taken."""

import re
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache, partial

from kith.domain.language.periods import Period, periods
from kith.domain.language.terms import analyse
from kith.index.vectors import literal
from kith.providers.protocols import Embedder, ModelError

_PAST = re.compile(
    r"\b(?:used to|formerly|former|previous(?:ly)?|before|earlier|originally|ever|history|in the past"
    r"|did|was|were|(?:19|20)\d\d)\b",
    re.IGNORECASE,
)
_WHEN = re.compile(r"^(?:when|how long)\b|\b(?:what|which) (?:year|month|date|day)\b", re.IGNORECASE)
_PRESENT = re.compile(r"\b(?:now|today|current(?:ly)?|these days|latest)\b", re.IGNORECASE)


# After this long, an answer from the other arms is better than none.
EMBEDDING_SECONDS = 5
# As many as the server answers requests with.
_REQUEST_THREADS = 40
_embedding = ThreadPoolExecutor(_REQUEST_THREADS, thread_name_prefix="question")


@dataclass(frozen=True)
class Meaning:
    embedder: str = ""
    dimensions: int = 0
    # As pgvector reads it. None in a digest, which has no question, and while the embedder fails.
    vector: str | None = None
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True)
class Question:
    text: str = ""
    terms: tuple[str, ...] = ()
    about_the_past: bool = False
    periods: list[Period] = field(default_factory=list)
    asks_when: bool = False
    _meaning: Callable[[], Meaning] = Meaning

    @property
    def meaning(self) -> Meaning:
        return self._meaning()


def read(text: str, topic: str, embedder: Embedder, now: datetime) -> Question:
    """`topic` is the part of the text that keywords and meaning are searched by."""
    if not text:
        return Question()
    # A local model runs while the arms that need no vector query the database.
    meaning = cache(partial(_awaited, _embedding.submit(_embed, embedder, topic)))
    if not embedder.is_local:
        # No connection is to be held through a call that may take seconds.
        meaning()
    times = periods(text, now)
    past = bool(_PAST.search(text) or any(time.end <= now for time in times)) and not _PRESENT.search(text)
    return Question(text, tuple(analyse(topic).counts), past, times, bool(_WHEN.search(text)), meaning)


def _awaited(embedding: Future[Meaning]) -> Meaning:
    try:
        return embedding.result(EMBEDDING_SECONDS)
    except TimeoutError:
        embedding.cancel()
        return Meaning(warnings=("Nothing was searched by meaning: the embedder did not answer in time.",))


def _embed(embedder: Embedder, topic: str) -> Meaning:
    try:
        (vector,) = embedder.embed([topic])
    except ModelError as error:
        return Meaning(warnings=(f"Nothing was searched by meaning: the embedder failed. {error}",))
    return Meaning(embedder.name, len(vector), literal(vector))
