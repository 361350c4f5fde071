"""A question in the forms that the arms need. It is read before a connection is taken."""

import re
from dataclasses import dataclass, field, replace
from datetime import datetime

from kith.domain.periods import Period, periods
from kith.providers.protocols import Embedder, ModelError
from kith.search.terms import analyse
from kith.search.vectors import literal

_PAST = re.compile(
    r"\b(?:used to|formerly|former|previous(?:ly)?|before|earlier|originally|ever|history|in the past"
    r"|did|was|were|(?:19|20)\d\d)\b",
    re.IGNORECASE,
)
_WHEN = re.compile(r"^(?:when|how long)\b|\b(?:what|which) (?:year|month|date|day)\b", re.IGNORECASE)
_PRESENT = re.compile(r"\b(?:now|today|current(?:ly)?|these days|latest)\b", re.IGNORECASE)


@dataclass(frozen=True)
class Question:
    text: str = ""
    terms: tuple[str, ...] = ()
    embedder: str = ""
    dimensions: int = 0
    # As pgvector reads it. None in a digest, which has no question, and while the embedder fails.
    vector: str | None = None
    about_the_past: bool = False
    periods: list[Period] = field(default_factory=list)
    asks_when: bool = False
    warnings: tuple[str, ...] = ()


def read(text: str, topic: str, embedder: Embedder, now: datetime) -> Question:
    """`topic` is the part of the text that keywords and meaning are searched by."""
    if not text:
        return Question()
    times = periods(text, now)
    past = bool(_PAST.search(text) or any(time.end <= now for time in times)) and not _PRESENT.search(text)
    question = Question(
        text,
        tuple(analyse(topic).counts),
        about_the_past=past,
        periods=times,
        asks_when=bool(_WHEN.search(text)),
    )
    try:
        (vector,) = embedder.embed([topic])
    except ModelError as error:
        return replace(question, warnings=(f"Nothing was searched by meaning: the embedder failed. {error}",))
    return replace(question, embedder=embedder.name, dimensions=len(vector), vector=literal(vector))
