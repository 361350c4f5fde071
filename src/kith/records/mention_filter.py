"""The records whose text, or whose people's text, names something."""

from collections.abc import Collection

from sqlalchemy import Connection

from kith.db.sql import fetch
from kith.domain.identity.names import words
from kith.domain.language.terms import analyse, is_unspaced
from kith.domain.registry import Registry
from kith.errors import NotFound
from kith.index.spaces import DOCUMENTS, MEMORIES
from kith.records import mentions, refs
from kith.records.memories import shown
from kith.records.moment import Moment
from kith.schemas.records import Identity

_HOLDING = f"""
    SELECT m.id, m.heading, m.text FROM unnest(CAST(ARRAY[{MEMORIES}, {DOCUMENTS}] AS smallint[])) AS each (shelf),
    LATERAL (SELECT given AS term FROM unnest(CAST(:terms AS text[])) AS given ORDER BY (
        SELECT memories FROM term_counts WHERE scope_id = :scope AND shelf = each.shelf AND term = given
    ) NULLS FIRST LIMIT 1) rarest,
    LATERAL (SELECT memory_id FROM postings
        WHERE scope_id = :scope AND shelf = each.shelf AND term = rarest.term OFFSET 0) p,
    LATERAL (SELECT * FROM memories WHERE scope_id = :scope AND id = p.memory_id LIMIT 1) m
    WHERE (SELECT terms FROM memory_terms WHERE scope_id = :scope AND memory_id = p.memory_id)
        @> CAST(:terms AS text[])
"""


def find(
    conn: Connection, scope_id: int, ref: str | Identity, registry: Registry, moment: Moment
) -> set[str]:
    try:
        record_id = refs.find(conn, scope_id, ref, registry, moment)
    except NotFound:
        if isinstance(ref, Identity) and ref.kind != "name":
            raise
        memory_ids = _with_phrase(conn, scope_id, ref if isinstance(ref, str) else ref.value)
    else:
        memory_ids = [row.memory_id for row in mentions.of_records(conn, scope_id, [record_id], moment)]
    return _owners(conn, scope_id, memory_ids, moment)


def _with_phrase(conn: Connection, scope_id: int, phrase: str) -> list[int]:
    wanted = " ".join(words(phrase))
    if not any(map(is_unspaced, wanted)):
        wanted = f" {wanted} "

    def holds(text: str) -> bool:
        # An apostrophe is part of O'Neil, and no part of the name in "Zenith's".
        readings = {text, text.replace("'", " ").replace("’", " ")}
        return not wanted.strip() or any(wanted in f" {' '.join(words(one))} " for one in readings)

    rows = fetch(conn, _HOLDING, scope=scope_id, terms=list(analyse(phrase).counts))
    return [row.id for row in rows if holds(f"{row.heading or ''}\n{row.text}")]


def _owners(conn: Connection, scope_id: int, memory_ids: Collection[int], moment: Moment) -> set[str]:
    """The records that the memories are saved on or linked to, and their employers."""
    linked = "AND recorded_at <= :known_at" if moment.known_at else ""
    rows = fetch(
        conn,
        f"""WITH owners AS (
            SELECT DISTINCT {moment.stood_as("own.given_record_id") if moment.known_at else "own.record_id"} AS id
            FROM unnest(CAST(:ids AS bigint[])) AS memory_id,
            LATERAL (SELECT * FROM memories WHERE scope_id = :scope AND id = memory_id LIMIT 1) m,
            LATERAL (SELECT * FROM sources s
                WHERE scope_id = :scope AND id = m.source_id AND {shown("m", "s", moment)} LIMIT 1) s,
            LATERAL (SELECT s.record_id, s.given_record_id WHERE s.record_id IS NOT NULL
                UNION ALL SELECT record_id, given_record_id FROM links
                WHERE scope_id = :scope AND source_id = s.id {linked} OFFSET 0) own)
        SELECT id FROM owners UNION SELECT e.to_id FROM owners, LATERAL (
            SELECT to_id FROM edges e WHERE scope_id = :scope AND from_id = owners.id
                AND relation_type = 'works_at' AND {moment.holds("e")} OFFSET 0) e""",
        scope=scope_id,
        ids=list(memory_ids),
        **moment.params,
    )
    return {row.id for row in rows}
