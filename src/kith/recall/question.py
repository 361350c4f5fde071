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
# "Ines's manager", "who manages Ines" and "the manager of Ines", as against "whom does Ines manage".
_TURNED = re.compile(
    r"(?:['’]s|\b(?:his|her|their|its|my|our|your|who))\s+(\w+)|\bthe\s+(\w+)\s+of\b", re.IGNORECASE
)


@dataclass(frozen=True)
class Question:
    text: str = ""
    terms: tuple[str, ...] = ()
    # Those of the terms that say what the answer does or is, not what the record in question does.
    turned: frozenset[str] = frozenset()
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
    turned = frozenset(analyse(" ".join(map("".join, _TURNED.findall(text)))).counts)
    return Question(
        text, tuple(analyse(text).counts), turned, embedder.name, len(vector), literal(vector), past
    )
