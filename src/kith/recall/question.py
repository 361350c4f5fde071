"""A question in the forms that the arms need: its terms, vector and periods, and the names and keys in it."""

import re
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache, partial
from typing import Any

import regex
from sqlalchemy import Engine

from kith.db.engine import autocommit
from kith.db.sql import as_json, fetch
from kith.domain.identity.identifiers import find_addresses, find_phones, guesses
from kith.domain.identity.keys import MAX_KEY_LENGTH
from kith.domain.identity.names import words
from kith.domain.language.dates import Period, question_periods
from kith.domain.language.folding import APOSTROPHES, POSSESSIVE, fold
from kith.domain.language.terms import analyse
from kith.index.keywords import terms_to_search
from kith.index.spaces import MEMORIES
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

_WRAPPING = "\"'“”‘’()[]{}<>,;:.!?*`"
_CAPITALISED = regex.compile(
    rf"\b(\p{{Lu}}(?:[{APOSTROPHES}](?=\p{{Lu}})|(?![{APOSTROPHES}])[\p{{L}}\p{{M}}]){{1,40}})"
    rf"(?:[{APOSTROPHES}]s\b|\b)"
)
_MAX_WORDS = 20
_NAMESAKES = 5
# A name that occurs in fewer memories than this is a useful keyword, so it stays.
_MIN_TEXTS = 10
_MIN_SHARE = 0.02

_SPEAKERS = f"""
    SELECT given.word, ARRAY(
        SELECT (SELECT speaker FROM sources WHERE scope_id = :scope AND record_id = named.record_id
            AND kind = 'save' ORDER BY observed_at DESC LIMIT 1)
        FROM ((SELECT record_id FROM identities WHERE scope_id = :scope AND key = given.key AND kind = 'name'
                AND removed_at IS NULL LIMIT {_NAMESAKES})
            UNION ALL (SELECT record_id FROM identities WHERE scope_id = :scope AND short_key = given.key
                AND removed_at IS NULL LIMIT {_NAMESAKES})) AS named) AS speakers
    FROM json_to_recordset(CAST(:words AS json)) AS given (word text, key text, term text)
    WHERE (SELECT memories FROM term_counts WHERE scope_id = :scope AND shelf = {MEMORIES} AND term = given.term)
        >= (SELECT greatest({_MIN_TEXTS}, {_MIN_SHARE} * memories) FROM shelves
            WHERE scope_id = :scope AND shelf = {MEMORIES})
"""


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


def read(text: str, topic: str, rt: Runtime, scope_id: int, now: datetime) -> Question:
    """Call it with no connection held. `topic` is the part that keywords and meaning are searched by."""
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
        terms=terms_to_search(rt.engine, scope_id, topic),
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


def capitalised(text: str) -> set[str]:
    """The words that are not written in lower case."""
    return {
        word for chunk in POSSESSIVE.sub("", text).split() if not chunk.islower() for word in words(chunk)
    }


def keys(text: str, region: str) -> list[str]:
    """Addresses and phones in normal form, and codes as they are written, since a record id may be any code."""
    chunks = (chunk.strip(_WRAPPING) for chunk in POSSESSIVE.sub("", text).split())
    codes = [chunk for chunk in chunks if chunk and not chunk.isalpha() and len(chunk) <= MAX_KEY_LENGTH]
    # A whole chunk may be an address in any script, whereas `find_addresses` reads only Latin letters.
    found = [guess.key(region) for code in codes if "." in code for guess in guesses(code)]
    found += [written.key(region) for written in (*find_addresses(text), *find_phones(text))]
    return list(dict.fromkeys([*codes, *(key.key for key in found if key)]))


def without_speakers(engine: Engine, scope_id: int, text: str) -> str:
    """The question without the names of the scope's main speakers, unless it has nothing else.

    People rarely say their own names, so a search for the name finds what was said to them, not what they said.
    The entity arm still sees the name, and favours that speaker's memories.
    """
    given = [
        {"word": word, "key": " ".join(words(word)), "term": next(iter(analyse(word).counts), "")}
        for word in list(dict.fromkeys(_CAPITALISED.findall(text)))[:_MAX_WORDS]
    ]
    if not given:
        return text
    with autocommit(engine) as conn:
        rows = fetch(conn, _SPEAKERS, scope=scope_id, words=as_json(given))
    names = {
        row.word for row in rows if any(fold(one or "").startswith(fold(row.word)) for one in row.speakers)
    }
    rest = _CAPITALISED.sub(lambda match: "" if match[1] in names else match[0], text)
    return " ".join(rest.split()) if names and words(rest) else text
