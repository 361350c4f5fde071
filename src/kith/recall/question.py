"""A question in the forms that the arms need. It is read before a connection is taken."""

import re
from dataclasses import dataclass

from kith.providers.protocols import Embedder
from kith.search.terms import analyse
from kith.search.vectors import literal

_PAST = re.compile(
    r"\b(?:used to|formerly|former|previous(?:ly)?|before|earlier|originally|ever|history|in the past"
    r"|did|was|were|(?:19|20)\d\d)\b",
    re.IGNORECASE,
)
_PRESENT = re.compile(r"\b(?:now|today|current(?:ly)?|these days|latest)\b", re.IGNORECASE)


@dataclass(frozen=True)
class Question:
    text: str = ""
    terms: tuple[str, ...] = ()
    embedder: str = ""
    dimensions: int = 0
    # As pgvector reads it. None in a digest, which has no question.
    vector: str | None = None
    about_the_past: bool = False


def read(query: str | None, embedder: Embedder) -> Question:
    text = (query or "").strip()
    if not text:
        return Question()
    (vector,) = embedder.embed([text])
    past = bool(_PAST.search(text)) and not _PRESENT.search(text)
    return Question(text, tuple(analyse(text).counts), embedder.name, len(vector), literal(vector), past)
