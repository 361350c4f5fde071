"""An upgrade: version 1 folded case and accents differently, so its keys and mentions are rewritten.

Records stay as they are, so two whose names come to have one key are namesakes. Tombstones stay too: they are
digests, so one of a name whose key has changed no longer matches that name. Those of other keys still match.
"""

import unicodedata
from collections.abc import Iterator, Sequence

import regex
from sqlalchemy import Connection

from kith.db.comparable import folded_copy, may_have_copy
from kith.db.sql import Row, fetch, update
from kith.domain.identity.keys import make_name
from kith.domain.language.folding import APOSTROPHES
from kith.index import mentions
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

_VALUES = f"""SELECT id, value FROM property_values
    WHERE scope_id = :scope AND {may_have_copy("CAST(value AS text)")}"""
# A company's plain name may end in a legal form that was known only with its accents.
_IDENTITIES = """SELECT id, kind, key, short_key, value, removed_at,
        (SELECT type FROM records WHERE scope_id = :scope AND id = i.record_id) AS type
    FROM identities i WHERE scope_id = :scope"""
_MEMORIES = f"""SELECT id, searched FROM (
        SELECT id, concat_ws(chr(10), heading, text) AS searched FROM memories WHERE scope_id = :scope) m
    WHERE {may_have_copy("searched")}"""


def rewrite(conn: Connection, scope_id: int) -> None:
    """Text in plain letters may hold a new key. It is found by its keywords, so rewrite those first."""
    for rows in _pages(conn, scope_id, _VALUES):
        copies = [{"id": row.id, "folded": copy} for row in rows if (copy := folded_copy(row.value))]
        update(conn, "property_values", scope_id, copies)
    gained: list[NewIdentity] = []
    lost: set[str] = set()
    for rows in _pages(conn, scope_id, _IDENTITIES):
        _rewrite_identities(conn, scope_id, rows, gained, lost)
    for rows in _pages(conn, scope_id, _MEMORIES):
        mentions.relink(conn, scope_id, [row.id for row in rows if _is_folded_otherwise(row.searched)])
    mentions.rescan(conn, scope_id, gained, lost)


def _is_folded_otherwise(text: str) -> bool:
    return _FOLDED_OTHERWISE.search(unicodedata.normalize("NFKD", text)) is not None


def _pages(conn: Connection, scope_id: int, select: str) -> Iterator[Sequence[Row]]:
    sql, after = f"{select} AND id > CAST(:after AS bigint) ORDER BY id LIMIT {_PAGE}", -1
    while rows := fetch(conn, sql, scope=scope_id, after=after):
        yield rows
        after = rows[-1].id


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
