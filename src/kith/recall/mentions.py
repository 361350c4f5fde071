"""Text that names a record, found through the keyword index."""

from sqlalchemy import Connection

from kith.browse.moment import Moment
from kith.db.sql import Row, as_json, fetch
from kith.recall.naming import readings
from kith.search.shelves import DOCUMENTS, MEMORIES
from kith.search.terms import analyse, is_unspaced

# Whatever holds a name holds its rarest term.
_CANDIDATES = f"""
    SELECT m.* FROM (
        SELECT DISTINCT p.memory_id
        FROM json_to_recordset(CAST(:names AS json)) AS name (terms text[]),
        unnest(CAST(ARRAY[{MEMORIES}, {DOCUMENTS}] AS smallint[])) AS each (shelf),
        LATERAL (SELECT given AS term FROM unnest(name.terms) AS given ORDER BY (
            SELECT memories FROM term_counts WHERE scope_id = :scope AND shelf = each.shelf AND term = given
        ) NULLS FIRST LIMIT 1) AS rarest,
        LATERAL (SELECT memory_id FROM postings
            WHERE scope_id = :scope AND shelf = each.shelf AND term = rarest.term OFFSET 0) AS p
    ) AS found,
    LATERAL (SELECT id, kind, text FROM memories WHERE scope_id = :scope AND id = found.memory_id
        LIMIT 1) AS m
"""


def find(conn: Connection, scope_id: int, record_id: str, moment: Moment) -> list[Row]:
    """The memories, as `id` and `kind`, that hold an address or a name that only this record has."""
    keys = fetch(
        conn,
        f"""SELECT i.kind, i.key FROM identities i
        WHERE i.scope_id = :scope AND i.record_id = :id AND {moment.present("i")}
        AND i.kind IN ('name', 'email', 'websiteUrl') AND NOT EXISTS (
            SELECT FROM identities other WHERE other.scope_id = :scope AND other.key = i.key
            AND other.kind = i.kind AND other.record_id <> :id AND {moment.present("other")} OFFSET 0)""",
        scope=scope_id,
        id=record_id,
        **moment.params,
    )
    names = [key.key for key in keys if key.kind == "name"]
    addresses = {key.key for key in keys if key.kind != "name"}
    wanted = [{"terms": list(analyse(key.key).counts)} for key in keys]
    candidates = fetch(conn, _CANDIDATES, scope=scope_id, names=as_json(wanted))
    return [
        row
        for row in candidates
        if any(_names(row.text, name) for name in names) or not addresses.isdisjoint(analyse(row.text).counts)
    ]


def _names(text: str, name: str) -> bool:
    if is_unspaced(name):
        return any(name in reading for reading in readings(text))
    if " " in name:
        return any(f" {name} " in f" {reading} " for reading in readings(text))
    # In lower case, one word is more often a word than a name.
    return any(name in readings(token) for token in text.split() if not token.islower())
