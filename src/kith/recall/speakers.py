"""Removes the names of a scope's main speakers from a question.

People rarely say their own names, so a search for the name finds what was said to them, not what they said.
The entity arm still sees the name, and favours that speaker's memories.
"""

import regex
from sqlalchemy import Engine

from kith.db.engine import autocommit
from kith.db.sql import as_json, fetch
from kith.domain.identity.names import words
from kith.domain.language.terms import analyse
from kith.index.spaces import MEMORIES

_CAPITALISED = regex.compile(r"\b(\p{Lu}\p{L}{1,40})\b(?:['’]s\b)?")
_MAX_WORDS = 20
_NAMESAKES = 5
# A name that occurs in fewer memories than this is a useful keyword, so it stays.
_MIN_TEXTS = 10
_MIN_SHARE = 0.02

_SPEAKERS = f"""
    SELECT given.word FROM json_to_recordset(CAST(:words AS json)) AS given (word text, key text, term text)
    WHERE (SELECT memories FROM term_counts WHERE scope_id = :scope AND shelf = {MEMORIES} AND term = given.term)
        >= (SELECT greatest({_MIN_TEXTS}, {_MIN_SHARE} * memories) FROM shelves
            WHERE scope_id = :scope AND shelf = {MEMORIES})
    AND EXISTS (SELECT FROM (
        (SELECT record_id FROM identities WHERE scope_id = :scope AND key = given.key AND kind = 'name'
            AND removed_at IS NULL LIMIT {_NAMESAKES})
        UNION ALL (SELECT record_id FROM identities WHERE scope_id = :scope AND short_key = given.key
            AND removed_at IS NULL LIMIT {_NAMESAKES})) AS named
        WHERE starts_with((SELECT speaker FROM sources WHERE scope_id = :scope AND record_id = named.record_id
            AND kind = 'save' ORDER BY observed_at DESC LIMIT 1), given.word) OFFSET 0)
"""


def left_out(engine: Engine, scope_id: int, text: str) -> str:
    """The question without those names, unless it has nothing else."""
    given = [
        {"word": word, "key": " ".join(words(word)), "term": next(iter(analyse(word).counts), "")}
        for word in list(dict.fromkeys(_CAPITALISED.findall(text)))[:_MAX_WORDS]
    ]
    if not given:
        return text
    with autocommit(engine) as conn:
        names = {row.word for row in fetch(conn, _SPEAKERS, scope=scope_id, words=as_json(given))}
    rest = _CAPITALISED.sub(lambda match: "" if match[1] in names else match[0], text)
    return " ".join(rest.split()) if names and words(rest) else text
