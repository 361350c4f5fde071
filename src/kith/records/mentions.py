"""Reads the mention index: which records a text names, and which texts name a record.

A full name or an address that one record has means that record. A first name, or a name that several records
have, means the one such record among the text's own records and their neighbours, and otherwise nobody.
"""

from collections.abc import Collection
from functools import lru_cache
from typing import NamedTuple

from kith.domain.identity.names import words
from kith.domain.language.folding import POSSESSIVE, plain_apostrophes
from kith.domain.language.terms import is_unspaced, plain_terms
from kith.domain.registry import CONTACT
from kith.errors import NotFound
from kith.index.phrases import MENTION_KINDS
from kith.index.spaces import DOCUMENTS, MEMORIES, shelves_of
from kith.records.moment import Moment
from kith.records.reader import ScopeReader
from kith.records.related import ENDS
from kith.schemas.records import Identity

# Enough rows to tell one holder from several, though a record may have a name in several spellings.
_MAX_HOLDERS = 12
# Among more neighbours than this, a first name is too weak a sign of who is meant.
_MAX_NEIGHBOURS = 300

# Reads the postings of the rarest term, and checks each of those memories for the other terms.
_WITH_ALL_TERMS = """
    SELECT m.id, m.heading, m.text FROM unnest(CAST(:shelves AS smallint[])) AS corpus (id),
    LATERAL (SELECT given AS term FROM unnest(CAST(:terms AS text[])) AS given ORDER BY (
        SELECT memories FROM term_counts WHERE scope_id = :scope AND shelf = corpus.id AND term = given
    ) NULLS FIRST LIMIT 1) rarest,
    LATERAL (SELECT memory_id FROM postings
        WHERE scope_id = :scope AND shelf = corpus.id AND term = rarest.term OFFSET 0) p,
    LATERAL (SELECT * FROM memories WHERE scope_id = :scope AND id = p.memory_id LIMIT 1) m
    WHERE (SELECT terms FROM memory_terms WHERE scope_id = :scope AND memory_id = p.memory_id)
        @> CAST(:terms AS text[])
"""


class Mention(NamedTuple):
    record_id: str
    memory_id: int


def unreplaced(row: str, moment: Moment) -> str:
    """A condition that skips the mentions or links of replaced text, unless the read has a `known_at`."""
    return "TRUE" if moment.known_at else f"NOT {row}.replaced"


def _is_live(moment: Moment) -> str:
    return f"i.scope_id = :scope AND i.kind IN {MENTION_KINDS} AND {moment.present('i')}"


def _holders(key: str, moment: Moment) -> str:
    """A query of one row on the records that have a key: the one that it `always` means, and its `usual` one."""

    def by(column: str) -> str:
        return f"""(SELECT r.id AS record_id, '{column}' = 'key' AND {moment.is_current_key("i")} AS whole,
                r.type = '{CONTACT}' AND i.short_key IS NOT DISTINCT FROM {key} AS first_name
            FROM identities i, LATERAL (
                SELECT id, type FROM records r
                WHERE r.scope_id = :scope AND r.id = {moment.owner("i")} AND {moment.present("r")} LIMIT 1) r
            WHERE {_is_live(moment)} AND i.{column} = {key} LIMIT {_MAX_HOLDERS})"""

    least, most = (f"{end}(record_id) FILTER (WHERE whole AND NOT first_name)" for end in ("min", "max"))
    return f"""SELECT
            CASE WHEN min(record_id) = max(record_id) AND NOT bool_and(first_name) THEN min(record_id) END AS always,
            CASE WHEN {least} = {most} THEN {least} END AS usual
        FROM ({by("key")} UNION ALL {by("short_key")}) AS held"""


def _meant(key: str, source_id: str, moment: Moment) -> str:
    """SQL for the id of the record that a key means in a source, or null. The query must have the key's `holders`."""
    adjacent = " UNION ALL ".join(
        f"SELECT e.{far} FROM edges e WHERE e.scope_id = :scope AND e.{near} = own.id AND {moment.known('e')}"
        for near, far in ENDS.values()
    )
    nearby = f"""(
        SELECT CASE WHEN min(nearby_id) = max(nearby_id) THEN min(nearby_id) END FROM (
            SELECT {moment.owner("sources")} AS id FROM sources WHERE scope_id = :scope AND id = {source_id}
            UNION ALL SELECT {moment.owner("links")} FROM links WHERE scope_id = :scope AND source_id = {source_id}
        ) own, LATERAL (
            SELECT ARRAY({adjacent} LIMIT {_MAX_NEIGHBOURS + 1}) AS ids OFFSET 0
        ) around, unnest(
            own.id || CASE WHEN cardinality(around.ids) <= {_MAX_NEIGHBOURS} THEN around.ids END
        ) AS nearby_id, LATERAL (
            SELECT * FROM identities i WHERE {moment.belongs_to("i", "nearby_id")} OFFSET 0
        ) i WHERE {_is_live(moment)} AND {key} IN (i.key, i.short_key))"""
    return f"coalesce(holders.always, {nearby}, holders.usual)"


@lru_cache(maxsize=64)
def named_in(memory_id: str, source_id: str, moment: Moment) -> str:
    """SQL for the `record_id` of each record that a memory names."""
    return f"""SELECT DISTINCT record_id FROM (
        SELECT {_meant("named.key", source_id, moment)} AS record_id
        FROM mentions named, LATERAL ({_holders("named.key", moment)}) AS holders
        WHERE named.scope_id = :scope AND named.memory_id = {memory_id} OFFSET 0) meant WHERE record_id IS NOT NULL"""


@lru_cache(maxsize=64)
def naming(record_id: str, moment: Moment, limit: str = "ALL", *, all_versions: bool = True) -> str:
    """SQL for the `memory_id` and `source_id` of the memories that name a record.

    `limit` bounds how many are looked at for each of its keys, the newest first. Without `all_versions`,
    replaced text is left out unless the read has a `known_at`.
    """
    # The index of keys gives this order only if `replaced` is fixed.
    newest = "memory_id + 0" if all_versions or moment.known_at else "memory_id"
    return f"""SELECT DISTINCT found.memory_id, text.source_id FROM (
            SELECT wanted.key, holders.* FROM (
                SELECT DISTINCT unnest(ARRAY[key, short_key]) AS key FROM identities mine
                WHERE {moment.identifies("mine", record_id)} AND kind IN {MENTION_KINDS}
            ) wanted, LATERAL ({_holders("wanted.key", moment)}) holders WHERE wanted.key IS NOT NULL OFFSET 0
        ) holders, LATERAL (
            SELECT memory_id FROM mentions WHERE scope_id = :scope AND key = holders.key
                AND {"TRUE" if all_versions else unreplaced("mentions", moment)}
            ORDER BY {newest} DESC LIMIT {limit}
        ) found, LATERAL (SELECT source_id FROM memories WHERE scope_id = :scope AND id = found.memory_id LIMIT 1) text
        WHERE {_meant("holders.key", "text.source_id", moment)} = {record_id}"""


def of_records(
    reader: ScopeReader, record_ids: Collection[str], *, limit: int | None = None
) -> list[Mention]:
    """The mentions of these records. `limit` is that of `naming`."""
    sql = f"""SELECT asked, n.memory_id FROM unnest(CAST(:ids AS text[])) AS asked,
        LATERAL ({naming("asked", reader.moment, "CAST(:limit AS bigint)", all_versions=False)}) n"""
    return reader.fetch_as(Mention, sql, ids=list(record_ids), limit=limit)


def by_owner(reader: ScopeReader, ref: str | Identity) -> dict[str, list[int]]:
    """The memories that name a record or else contain `ref` as a phrase, by whose they are, newest first."""
    try:
        record_id = reader.find(ref)
    except NotFound:
        if isinstance(ref, Identity) and ref.kind != "name":
            raise
        memory_ids = _with_phrase(reader, ref if isinstance(ref, str) else ref.value)
    else:
        memory_ids = [mention.memory_id for mention in of_records(reader, [record_id])]
    return _owners(reader, memory_ids)


def _with_phrase(reader: ScopeReader, phrase: str) -> list[int]:
    wanted = " ".join(words(phrase))
    if not any(map(is_unspaced, wanted)):
        wanted = f" {wanted} "

    def contains(text: str) -> bool:
        # An apostrophe is part of O'Neil, and no part of the name in "Zenith's".
        forms = {text, POSSESSIVE.sub("", text), plain_apostrophes(text).replace("'", " ")}
        return not wanted.strip() or any(wanted in f" {' '.join(words(form))} " for form in forms)

    shelves = shelves_of(MEMORIES, DOCUMENTS, replaced=reader.moment.known_at is not None)
    rows = reader.fetch(_WITH_ALL_TERMS, shelves=shelves, terms=plain_terms(phrase))
    return [row.id for row in rows if contains(f"{row.heading or ''}\n{row.text}")]


def _owners(reader: ScopeReader, memory_ids: Collection[int]) -> dict[str, list[int]]:
    """The records that the memories are saved on or linked to, and their employers."""
    moment = reader.moment
    sql = f"""WITH owners AS (
            SELECT DISTINCT {moment.owner("own")} AS id,
                m.id AS memory_id, s.observed_at
            FROM unnest(CAST(:ids AS bigint[])) AS memory_id,
            LATERAL (SELECT * FROM memories WHERE scope_id = :scope AND id = memory_id LIMIT 1) m,
            LATERAL (SELECT * FROM sources s
                WHERE scope_id = :scope AND id = m.source_id AND {moment.shows("m", "s")} LIMIT 1) s,
            LATERAL (SELECT s.record_id, s.given_record_id WHERE s.record_id IS NOT NULL
                UNION ALL SELECT record_id, given_record_id FROM links
                WHERE scope_id = :scope AND source_id = s.id AND {moment.recorded("links")}) own)
        SELECT id, array_agg(memory_id ORDER BY observed_at DESC, memory_id) AS memory_ids FROM (
        SELECT * FROM owners UNION SELECT e.to_id, memory_id, observed_at FROM owners, LATERAL (
            SELECT to_id FROM edges e WHERE scope_id = :scope AND from_id = owners.id
                AND relation_type = 'works_at' AND {moment.holds("e")} OFFSET 0) e) found GROUP BY id"""
    return {row.id: row.memory_ids for row in reader.fetch(sql, ids=list(memory_ids))}
