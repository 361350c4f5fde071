"""Writes the mention index: which keys each memory holds.

It stores keys and not records. Whom a key means is worked out on reading, so merges, namesakes and new edges
need no upkeep here.
"""

from collections.abc import Collection, Container, Mapping, Sequence
from typing import NamedTuple

from sqlalchemy import Connection

from kith.db.sql import Row, as_json, execute, fetch
from kith.db.staging import Staging
from kith.index.phrases import MENTION_KINDS, Phrases, is_findable, spellings
from kith.index.spaces import DOCUMENTS, MEMORIES, replaced_among, shelves_of

_TEXTS_AT_ONCE = 1_000
# An opening comes back with the keys that start with it, up to this many. Few have more.
_KEYS_AN_OPENING = 8
_LIVE = f"scope_id = :scope AND removed_at IS NULL AND kind IN {MENTION_KINDS}"


def _known(condition: str) -> str:
    """Whether a live identity meets the condition, in which {0} stands for its key or its short key."""
    return " OR ".join(
        f"EXISTS (SELECT FROM identities WHERE {_LIVE} AND {condition.format(column)} OFFSET 0)"
        for column in ("key", "short_key")
    )


def _starting(column: str) -> str:
    return f"""SELECT {column} FROM identities
        WHERE {_LIVE} AND {column} >= phrase AND {column} < phrase || chr(1114111)"""


_PHRASES_KNOWN = f"""
    SELECT phrase AS opening, keys FROM (
        SELECT phrase, ARRAY({_starting("key")} UNION ALL {_starting("short_key")} LIMIT {_KEYS_AN_OPENING}) AS keys
        FROM json_array_elements_text(CAST(:openings AS json)) AS phrase OFFSET 0) found
    WHERE keys <> '{{}}'
    UNION ALL
    SELECT NULL, ARRAY[phrase] FROM json_array_elements_text(CAST(:keys AS json)) AS phrase
    WHERE {_known("{0} = phrase")}
"""

# Finds the memories that have all terms of a name, starting from its rarest term. A key that an earlier
# identity has is skipped, because its mentions are stored already.
_WITH_NAME = f"""
    SELECT DISTINCT p.memory_id
    FROM (SELECT * FROM json_to_recordset(CAST(:names AS json)) AS name (phrase text, terms text[], first bigint)
        WHERE NOT ({_known("{0} = phrase AND id < first")}) OFFSET 0) name,
    unnest(CAST(ARRAY{shelves_of(MEMORIES, DOCUMENTS, replaced=True)} AS smallint[])) AS each (shelf),
    LATERAL (SELECT given AS term FROM unnest(name.terms) AS given ORDER BY (
        SELECT memories FROM term_counts WHERE scope_id = :scope AND shelf = each.shelf AND term = given
    ) NULLS FIRST LIMIT 1) rarest,
    LATERAL (SELECT memory_id FROM postings
        WHERE scope_id = :scope AND shelf = each.shelf AND term = rarest.term OFFSET 0) p
    WHERE NOT EXISTS (SELECT FROM unnest(name.terms) AS other WHERE NOT EXISTS (
        SELECT FROM postings
        WHERE scope_id = :scope AND shelf = each.shelf AND term = other AND memory_id = p.memory_id OFFSET 0))
"""

_ORPHANED = f"""
    SELECT DISTINCT m.memory_id FROM (
        SELECT phrase FROM unnest(CAST(:keys AS text[])) AS phrase WHERE NOT ({_known("{0} = phrase")})) gone,
    LATERAL (SELECT memory_id FROM mentions WHERE scope_id = :scope AND key = phrase OFFSET 0) m
"""
_UNLINK = "DELETE FROM mentions WHERE scope_id = :scope AND memory_id = ANY(CAST(:ids AS bigint[]))"
_TEXTS = "SELECT id, heading, text FROM memories WHERE scope_id = :scope AND id = ANY(CAST(:ids AS bigint[]))"
_BY_ONE_WORD = f"""
    SELECT id, concat_ws(chr(10), heading, text) AS text, keys FROM memories m, LATERAL (
        SELECT array_agg(key) AS keys FROM mentions WHERE scope_id = :scope AND memory_id = m.id AND key ~ '^[a-z]+$') n
    WHERE scope_id = :scope AND id > CAST(:after AS bigint) AND keys IS NOT NULL ORDER BY id LIMIT {_TEXTS_AT_ONCE}
"""


class NewIdentity(NamedTuple):
    """An identity that has just been stored."""

    id: int
    record_type: str
    key: str
    short_key: str | None
    value: str


def _look_up(conn: Connection, scope_id: int, openings: set[str], keys: set[str]) -> Sequence[Row]:
    """Gives some keys that start with each opening, and those of `keys` that the scope has."""
    if not (openings or keys):
        return ()
    return fetch(conn, _PHRASES_KNOWN, scope=scope_id, openings=as_json([*openings]), keys=as_json([*keys]))


def stage(conn: Connection, staged: Staging, texts: Mapping[int, Phrases], replaced: Container[int]) -> None:
    """Links memories, given by id, to stored and staged identities. The caller holds the scope's lock."""
    pairs = {opening for text in texts.values() for opening in text.openings()}
    found = _look_up(conn, staged.scope_id, pairs, {key for text in texts.values() for key in text.singles()})
    if common := {row.opening for row in found if len(row.keys) == _KEYS_AN_OPENING}:
        longer = {key for text in texts.values() for key in text.candidates(common)}
        found = [*found, *_look_up(conn, staged.scope_id, set(), longer)]
    keys = {key for row in found for key in row.keys}
    for row in staged.inserts["identities"]:
        if row["kind"] in MENTION_KINDS and not row["removed_at"]:
            keys.update(filter(None, (row["key"], row["short_key"])))
    openings = pairs.intersection(key[:end] for key in keys for end in range(2, len(key) + 1))
    staged.inserts["mentions"] += (
        {"scope_id": staged.scope_id, "key": key, "replaced": memory_id in replaced, "memory_id": memory_id}
        for memory_id, text in (texts.items() if keys else ())
        for key in {span.key for span in text.match(openings, keys)}
    )


def rescan(conn: Connection, scope_id: int, gained: Sequence[NewIdentity], lost: Collection[str]) -> None:
    relink(conn, scope_id, affected_by(conn, scope_id, gained, lost))


def affected_by(
    conn: Connection, scope_id: int, gained: Sequence[NewIdentity], lost: Collection[str]
) -> set[int]:
    """The stored memories to scan again, since a key that was added or removed changes which name matches longest."""
    first = min((identity.id for identity in gained), default=0)
    names = {
        (key, terms)
        for identity in gained
        for key in {identity.key, identity.short_key}
        if key and is_findable(key)
        for terms in spellings(key, identity.value, identity.record_type)
    }
    memory_ids: set[int] = set()
    if names:
        wanted = [{"phrase": key, "terms": list(terms), "first": first} for key, terms in names]
        memory_ids.update(
            row.memory_id for row in fetch(conn, _WITH_NAME, scope=scope_id, names=as_json(wanted))
        )
    if lost:
        memory_ids.update(row.memory_id for row in fetch(conn, _ORPHANED, scope=scope_id, keys=list(lost)))
    return memory_ids


def drop_ordinary_words(conn: Connection, scope_id: int) -> None:
    """For a scope of version 1, which took any capitalised word for a name."""
    after = -1
    while rows := fetch(conn, _BY_ONE_WORD, scope=scope_id, after=after):
        stale = [
            row.id
            for row in rows
            if set(row.keys) - {phrase.key for phrase in Phrases(row.text).match((), row.keys)}
        ]
        relink(conn, scope_id, stale)
        after = rows[-1].id


def relink(conn: Connection, scope_id: int, memory_ids: Collection[int]) -> None:
    ordered = sorted(memory_ids)
    for start in range(0, len(ordered), _TEXTS_AT_ONCE):
        ids, staged = ordered[start : start + _TEXTS_AT_ONCE], Staging(scope_id)
        execute(conn, _UNLINK, scope=scope_id, ids=ids)
        rows = fetch(conn, _TEXTS, scope=scope_id, ids=ids)
        texts = {row.id: Phrases(f"{row.heading or ''}\n{row.text}") for row in rows}
        stage(conn, staged, texts, replaced_among(conn, scope_id, ids))
        staged.send(conn)
