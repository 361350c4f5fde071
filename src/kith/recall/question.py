"""A question in the forms that the arms need: its terms, vector and periods, and the names and keys in it."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache, partial

import regex
from sqlalchemy import Engine

from kith.db.engine import autocommit
from kith.db.sql import as_json, fetch
from kith.domain.identity.identifiers import find_addresses, find_phones, guesses
from kith.domain.identity.keys import MAX_KEY_LENGTH
from kith.domain.identity.names import words
from kith.domain.language.dates import Period, is_month, is_weekday, question_periods
from kith.domain.language.folding import APOSTROPHES, POSSESSIVE, fold
from kith.domain.language.languages import listed_words
from kith.domain.language.terms import is_stop_word, plain_terms
from kith.index.keywords import terms_to_search
from kith.index.spaces import MEMORIES
from kith.recall import embedding
from kith.recall.embedding import Embedding
from kith.runtime import Runtime

_EARLIER = re.compile(
    r"\b(?:used to|formerly|former|previous(?:ly)?|before|earlier|originally|ever|history|in the past"
    r"|(?:19|20)\d\d)\b",
    re.IGNORECASE,
)
_PAST_TENSE = re.compile(r"\b(?:did|was|were)\b", re.IGNORECASE)
_WHEN = re.compile(r"^(?:when|how long)\b|\b(?:what|which) (?:year|month|date|day)\b", re.IGNORECASE)
_PRESENT = re.compile(r"\b(?:now|today|current(?:ly)?|these days|latest)\b", re.IGNORECASE)
_NEWEST = re.compile(
    r"\b(?:last (?:time|conversation|chat|session|call|meeting|talk)|(?:we|I|you) last|latest|le(?:ave|ft) off)\b",
    re.IGNORECASE,
)
# "Can you ..." asks for something new. Any other "you" is about what the assistant said or did.
_ADDRESSED = regex.compile(r"(?<!\b(?:can|could|would|will|do|thank) )\byour?\b", regex.IGNORECASE)
_NAME = regex.compile(
    rf"""\b\p{{Lu}}[\p{{Lu}}-]*\d[\w-]*
    | (?: (?<=[^.!?:\s]\s{{1,3}}) | \b(?=\w{{1,40}}[{APOSTROPHES}]s\b) ) \p{{Lu}}\w+ (?:[ ]\p{{Lu}}\w+)*""",
    regex.VERBOSE,
)
# A place is nobody, so the asker's own facts still bear on a plan to go there.
_GOING_THERE = regex.compile(
    r"(?<=\b(?:I|me|my|we|our)\b.{0,80}\b(?:in|near|around|visit\w*|(?:trip|fl(?:y|ight)\w*|go(?:ing)?|travel\w*) to) )"
)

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
class Question:
    now: datetime
    text: str = ""
    names: list[str] = field(default_factory=list)
    terms: tuple[str, ...] = ()
    # The tense makes a question one about the past. It takes more to ask for what has since been replaced.
    about_the_past: bool = False
    asks_for_earlier: bool = False
    periods: list[Period] = field(default_factory=list)
    asks_when: bool = False
    asks_for_newest: bool = False
    asks_what_was_said: bool = False
    _embedding: Callable[[], Embedding] = Embedding

    @property
    def is_lookup(self) -> bool:
        """Whether it asks for a code or for one word, which no other words can stand in for."""
        return " " not in self.text or any(character.isdigit() for name in self.names for character in name)

    @property
    def embedding(self) -> Embedding:
        """Waits for the embedder, so ask only when the vector is needed."""
        return self._embedding()


def read(text: str, topic: str, rt: Runtime, scope_id: int, now: datetime) -> Question:
    """Call it with no connection held. `topic` is the part that keywords and meaning are searched by."""
    if not text:
        return Question(now)
    # A local model runs while the arms that need no vector query the database.
    vector = cache(partial(embedding.awaited, embedding.start(rt, topic)))
    if not rt.embedder.is_local:
        # Wait now, so that no database connection is held through a call that may take seconds.
        vector()
    times = question_periods(text, now)
    earlier = bool(_EARLIER.search(text)) or any(time.end <= now for time in times)
    present = bool(_PRESENT.search(text))
    return Question(
        now=now,
        text=text,
        names=_names(topic),
        terms=terms_to_search(rt.engine, scope_id, topic),
        about_the_past=(earlier or bool(_PAST_TENSE.search(text))) and not present,
        asks_for_earlier=earlier and not present,
        periods=times,
        asks_when=bool(_WHEN.search(text)),
        asks_for_newest=bool(_NEWEST.search(text)),
        asks_what_was_said=bool(_ADDRESSED.search(text)),
        _embedding=vector,
    )


def _names(text: str) -> list[str]:
    """Codes, and the runs of capitalised words that may be somebody's name."""
    # Capitals mean nothing in a question that is written in them.
    if text.isupper() and " " in text:
        return []
    names = []
    for match in _NAME.finditer(text):
        word = match[0].lower()
        is_place = _GOING_THERE.match(text, match.start())
        is_abbreviation = match[0].isupper() and word.isalpha()
        # "What's" and "Where's" look like possessives.
        if not (is_place or is_abbreviation or is_common(word)):
            names.append(match[0])
    return names[:_MAX_WORDS]


def is_common(word: str) -> bool:
    """Whether a lower-case word is an everyday one, so that it takes more than a capital to make it a name."""
    return is_stop_word(word) or word in listed_words("en") or is_month(word) or is_weekday(word)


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
        {"word": word, "key": " ".join(words(word)), "term": next(iter(plain_terms(word)), "")}
        for word in list(dict.fromkeys(_CAPITALISED.findall(text)))[:_MAX_WORDS]
        if not is_stop_word(word.lower())
    ]
    if not given:
        return text
    with autocommit(engine) as conn:
        rows = fetch(conn, _SPEAKERS, scope=scope_id, words=as_json(given))
    names = {
        row.word
        for row in rows
        if any(fold(speaker or "").startswith(fold(row.word)) for speaker in row.speakers)
    }
    rest = _CAPITALISED.sub(lambda match: "" if match[1] in names else match[0], text)
    return " ".join(rest.split()) if names and words(rest) else text
