"""Reading the mention index: which record a key in a text means.

A full name or an address that one record has means that record. A first name, or a name that several records
have, means the one such record among the text's own records and their neighbours, and otherwise nobody.
"""

from collections.abc import Collection, Sequence
from functools import lru_cache

from sqlalchemy import Connection

from kith.db.sql import Row, fetch
from kith.domain.registry import CONTACT
from kith.index.phrases import KINDS
from kith.records.moment import Moment

# Enough rows to tell one holder from several, though a record may have a name in several spellings.
_HOLDERS = 12
# Among more neighbours than this, a first name tells nothing.
_NEIGHBOURS = 300


def holder(key: str, source_id: str, moment: Moment) -> str:
    """SQL for the id of the record that a key means in a source, or null."""
    live = f"i.scope_id = :scope AND i.kind IN {KINDS} AND {moment.present('i')}"

    def holders(column: str) -> str:
        return f"""(SELECT i.record_id, '{column}' = 'key' AS whole,
                r.type = '{CONTACT}' AND i.short_key IS NOT DISTINCT FROM {key} AS first_name
            FROM identities i, LATERAL (
                SELECT type FROM records r
                WHERE r.scope_id = :scope AND r.id = i.record_id AND {moment.present("r")} LIMIT 1) r
            WHERE {live} AND i.{column} = {key} LIMIT {_HOLDERS})"""

    def side(near: str, far: str) -> str:
        return f"SELECT e.{far} FROM edges e WHERE e.scope_id = :scope AND e.{near} = own.id AND {moment.known('e')}"

    nearby = f"""(
        SELECT CASE WHEN min(i.record_id) = max(i.record_id) THEN min(i.record_id) END FROM (
            SELECT record_id AS id FROM sources WHERE scope_id = :scope AND id = {source_id}
            UNION ALL SELECT record_id FROM links WHERE scope_id = :scope AND source_id = {source_id}
        ) own, LATERAL (
            SELECT ARRAY({side("from_id", "to_id")} UNION ALL {side("to_id", "from_id")} LIMIT {_NEIGHBOURS + 1}) AS ids
            OFFSET 0
        ) around, LATERAL (
            SELECT * FROM identities i WHERE i.scope_id = :scope AND i.record_id = ANY(
                own.id || CASE WHEN cardinality(around.ids) <= {_NEIGHBOURS} THEN around.ids END) OFFSET 0
        ) i WHERE {live} AND {key} IN (i.key, i.short_key))"""

    def sole(condition: str) -> str:
        one, other = (f"{end}(record_id) FILTER (WHERE {condition})" for end in ("min", "max"))
        return f"CASE WHEN {one} = {other} THEN {one} END"

    return f"""(
        SELECT CASE WHEN min(record_id) = max(record_id) AND NOT bool_and(first_name) THEN min(record_id)
            ELSE coalesce({nearby}, {sole("whole AND NOT first_name")}) END
        FROM ({holders("key")} UNION ALL {holders("short_key")}) holders)"""


@lru_cache(maxsize=64)
def named_in(memory_id: str, source_id: str, moment: Moment) -> str:
    """SQL for the `record_id` of each record that a memory names."""
    return f"""SELECT DISTINCT record_id FROM (
        SELECT {holder("named.key", source_id, moment)} AS record_id FROM mentions named
        WHERE named.scope_id = :scope AND named.memory_id = {memory_id} OFFSET 0) meant WHERE record_id IS NOT NULL"""


@lru_cache(maxsize=64)
def naming(record_id: str, moment: Moment, limit: str = "ALL") -> str:
    """SQL for the `memory_id` and `source_id` of the memories that name a record, replaced text included.

    `limit` bounds how many are looked at for each of its keys, the newest first.
    """
    return f"""SELECT DISTINCT found.memory_id, text.source_id FROM (
            SELECT DISTINCT unnest(ARRAY[key, short_key]) AS key FROM identities mine
            WHERE scope_id = :scope AND mine.record_id = {record_id} AND kind IN {KINDS} AND {moment.present("mine")}
        ) wanted, LATERAL (
            SELECT memory_id FROM mentions WHERE scope_id = :scope AND key = wanted.key
            ORDER BY memory_id DESC LIMIT {limit} OFFSET 0
        ) found, LATERAL (SELECT source_id FROM memories WHERE scope_id = :scope AND id = found.memory_id LIMIT 1) text
        WHERE {holder("wanted.key", "text.source_id", moment)} = {record_id}"""


def of_records(
    conn: Connection, scope_id: int, record_ids: Collection[str], moment: Moment, *, limit: int | None = None
) -> Sequence[Row]:
    """Each `record_id` with the `memory_id` and `source_id` of the memories that name it."""
    return fetch(
        conn,
        f"""SELECT asked AS record_id, n.* FROM unnest(CAST(:ids AS text[])) AS asked,
        LATERAL ({naming("asked", moment, "CAST(:limit AS bigint)")}) n""",
        scope=scope_id,
        ids=list(record_ids),
        limit=limit,
        **moment.params,
    )
