"""Rewrites the keys, terms and mentions that data of version 1 holds in an earlier folding.

Records stay as they are, so two whose names come to have one key are namesakes. Tombstones stay too: they are
digests, so one of a name whose key has changed no longer matches that name. Those of other keys still match.
"""

import unicodedata
from collections.abc import Iterator, Sequence

import regex
from sqlalchemy import Connection

from kith.db.comparable import folded_copy, may_have_copy
from kith.db.sql import Row, execute, fetch, insert, update
from kith.domain.identity.keys import make_name
from kith.domain.language.folding import APOSTROPHES
from kith.domain.language.terms import analyse
from kith.index import keywords, mentions, removal, vectors
from kith.index.mentions import NewIdentity
from kith.index.phrases import short_key

_PAGE = 1_000
# What version 1 folded otherwise, as it shows in decomposed text.
_FOLDED_OTHERWISE = regex.compile(
    rf"""[\p{{Latin}}--[A-Za-zß]]  # A letter with no accent to drop.
    | [[{APOSTROPHES}]&&\p{{L}}]  # An apostrophe that counted as a letter.
    | \w[[{APOSTROPHES}]--['’]]\w  # One that split a word.
    | \x20\u0301  # The ´.""",
    regex.VERSION1 | regex.VERBOSE,
)

_VALUES = f"""SELECT id, record_id, value FROM property_values
    WHERE scope_id = :scope AND {may_have_copy("CAST(value AS text)")}"""
# A company's plain name may end in a legal form that was known only with its accents.
_IDENTITIES = """SELECT id, record_id, kind, key, short_key, value, removed_at,
        (SELECT type FROM records WHERE scope_id = :scope AND id = i.record_id) AS type
    FROM identities i WHERE scope_id = :scope"""
_MEMORIES = f"""SELECT id, kind, searched FROM (
        SELECT id, kind, concat_ws(chr(10), CASE WHEN kind = 'passage' THEN (
            SELECT name FROM sources WHERE scope_id = :scope AND id = m.source_id AND speaker IS NULL) END,
            heading, text) AS searched
        FROM memories m WHERE scope_id = :scope) m
    WHERE {may_have_copy("searched")}"""
_DESCRIBED = (
    "SELECT record_id FROM record_vectors WHERE scope_id = :scope AND record_id = ANY(CAST(:ids AS text[]))"
)
_DROP_TERMS = "DELETE FROM record_terms WHERE scope_id = :scope AND record_id = ANY(CAST(:ids AS text[]))"


def rewrite(conn: Connection, scope_id: int) -> None:
    record_ids = _copy_values(conn, scope_id)
    gained: list[NewIdentity] = []
    lost: set[str] = set()
    for rows in _pages(conn, scope_id, _IDENTITIES):
        record_ids.update(row.record_id for row in rows if _is_folded_otherwise(row.value))
        _rewrite_identities(conn, scope_id, rows, gained, lost)
    for rows in _pages(conn, scope_id, _MEMORIES):
        _index_memories(conn, scope_id, [row for row in rows if _is_folded_otherwise(row.searched)])
    # Text in plain letters may hold a new key. It is found by its keywords, so those come first.
    mentions.rescan(conn, scope_id, gained, lost)
    ordered = sorted(record_ids)
    for start in range(0, len(ordered), _PAGE):
        _index_records(conn, scope_id, ordered[start : start + _PAGE])


def _is_folded_otherwise(text: str) -> bool:
    return _FOLDED_OTHERWISE.search(unicodedata.normalize("NFKD", text)) is not None


def _pages(conn: Connection, scope_id: int, select: str) -> Iterator[Sequence[Row]]:
    sql, after = f"{select} AND id > CAST(:after AS bigint) ORDER BY id LIMIT {_PAGE}", -1
    while rows := fetch(conn, sql, scope=scope_id, after=after):
        yield rows
        after = rows[-1].id


def _copy_values(conn: Connection, scope_id: int) -> set[str]:
    """Gives the records whose keywords may change."""
    record_ids: set[str] = set()
    for rows in _pages(conn, scope_id, _VALUES):
        copies = [{"id": row.id, "folded": copy} for row in rows if (copy := folded_copy(row.value))]
        update(conn, "property_values", scope_id, copies)
        record_ids.update(row.record_id for row in rows if _is_folded_otherwise(str(row.value)))
    return record_ids


def _rewrite_identities(
    conn: Connection, scope_id: int, rows: Sequence[Row], gained: list[NewIdentity], lost: set[str]
) -> None:
    changed = []
    for row in rows:
        key, short, copy = row.key, row.short_key, folded_copy(row.value)
        if row.kind == "name":
            name = make_name(row.value, row.type)
            key, short = name.key, short_key(name, row.type)
        has_new_key = (key, short) != (row.key, row.short_key)
        if has_new_key or copy:
            changed.append({"id": row.id, "key": key, "short_key": short, "folded": copy})
        if has_new_key and not row.removed_at:
            gained.append(NewIdentity(row.id, row.type, key, short, row.value))
            lost.update(filter(None, (row.key, row.short_key)))
    update(conn, "identities", scope_id, changed)


def _index_memories(conn: Connection, scope_id: int, rows: Sequence[Row]) -> None:
    ids = [row.id for row in rows]
    removal.remove_keywords(conn, scope_id, ids)
    keywords.add(conn, scope_id, [(row.id, row.kind, analyse(row.searched)) for row in rows])
    mentions.relink(conn, scope_id, ids)


def _index_records(conn: Connection, scope_id: int, record_ids: list[str]) -> None:
    """A record with no vector has no terms yet. It gets both from its embed job."""
    ids = [row.record_id for row in fetch(conn, _DESCRIBED, scope=scope_id, ids=record_ids)]
    execute(conn, _DROP_TERMS, scope=scope_id, ids=ids)
    terms = [
        {"scope_id": scope_id, "term": term, "record_id": description.record_id}
        for description in vectors.descriptions(conn, scope_id, ids)
        for term in analyse(description.words).counts
    ]
    insert(conn, "record_terms", terms)
