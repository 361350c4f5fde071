"""Reads memories, and lists all those about a record."""

from functools import lru_cache
from typing import Any

from kith.db import paging
from kith.db.engine import snapshot
from kith.db.sql import Row, fetch
from kith.domain.claims import DESCRIPTION
from kith.records import mentions, refs
from kith.records.moment import Moment
from kith.runtime import Caller, Runtime
from kith.schemas.base import Page
from kith.schemas.memories import MemoriesQuery, Memory

# What a memory shows of its source.
SOURCE_COLUMNS = """public_id AS origin_id, kind AS origin, record_id, external_id, speaker, role, conversation_id,
    tags, observed_at"""
# Sorts as text by time and then by id, for any year from 1 on.
_PLACE = "to_char(s.observed_at, 'YYYYMMDDHH24MISSUS') || lpad(m.id::text, 19, '0') COLLATE \"C\""


@lru_cache(maxsize=64)
def superseded(moment: Moment) -> str:
    """Whether memory `m` is out of date. A passage that facts were drawn from is so when they all are."""
    return f"""coalesce((
        SELECT bool_and({_outdated("fact", moment)}) FROM memories fact
        WHERE fact.scope_id = :scope AND fact.source_id = m.source_id AND fact.passage_id = m.id
    ), {_outdated("m", moment)})"""


def _outdated(memory: str, moment: Moment) -> str:
    """A later memory contradicts it, or it has claims and none of them holds or lies ahead."""
    known = "AND a.recorded_at <= :known_at" if moment.known_at else ""

    def lives(table: str, slot: str) -> str:
        return f"""EXISTS (SELECT FROM {table} f WHERE f.scope_id = :scope AND {slot} AND {moment.known("f")}
            AND (f.valid_to IS NULL OR f.valid_to > {moment.time})
            AND (a.id = ANY(f.evidence_ids) OR a.id = ANY(f.conflict_ids)) OFFSET 0)"""

    return f"""({_contradicted(memory, moment)} OR coalesce((SELECT NOT bool_or(CASE WHEN a.is_edge
            THEN {lives("edges", "f.from_id = a.subject_id AND f.relation_type = a.predicate")}
                OR {lives("edges", "f.to_id = a.subject_id AND f.relation_type = a.predicate")}
            ELSE {lives("property_values", "f.record_id = a.subject_id AND f.name = a.predicate")} END)
        FROM assertions a WHERE a.scope_id = :scope AND a.source_id = {memory}.source_id AND a.stance = 'holds'
            AND a.memory_id = {memory}.id AND a.predicate <> '{DESCRIPTION}' {known}), false))"""


def _contradicted(memory: str, moment: Moment) -> str:
    def last_said(source: str) -> str:
        return f"""greatest({source}.observed_at, (
            SELECT max(again) FROM unnest({source}.text_repeats) AS again
            WHERE NOT {source}.dated AND again <= {moment.time})), {source}.id"""

    known = "AND c.recorded_at <= :known_at" if moment.known_at else ""
    return f"""EXISTS (
        SELECT FROM contradictions c, LATERAL (
            SELECT * FROM sources WHERE scope_id = :scope
                AND id = (SELECT source_id FROM memories WHERE scope_id = :scope AND id = c.other_id) LIMIT 1) later,
            LATERAL (SELECT * FROM sources WHERE scope_id = :scope AND id = {memory}.source_id LIMIT 1) own
        WHERE c.scope_id = :scope AND c.memory_id = {memory}.id {known} AND {moment.current("later")}
            AND later.observed_at <= {moment.time} AND ({last_said("later")}) > ({last_said("own")}) OFFSET 0)"""


def fields(row: Row) -> dict[str, Any]:
    """The fields of a Memory, from a row of `memories` with `SOURCE_COLUMNS` and `superseded`."""
    same = (
        "kind",
        "text",
        "record_id",
        "external_id",
        "speaker",
        "role",
        "conversation_id",
        "tags",
        "superseded",
    )
    return {name: getattr(row, name) for name in same} | {
        "memory_id": row.public_id,
        "save_id": row.origin_id if row.origin == "save" else None,
        "document_id": row.origin_id if row.origin == "document" else None,
        "timestamp": row.observed_at,
    }


def about(record_id: str, moment: Moment) -> str:
    """SQL for the `memory_id` of what is saved on a record or names it, replaced text included."""
    return f"""SELECT own.id AS memory_id FROM sources s, LATERAL (
            SELECT id FROM memories WHERE scope_id = :scope AND source_id = s.id OFFSET 0) own
        WHERE s.scope_id = :scope AND s.record_id = {record_id}
        UNION SELECT memory_id FROM ({mentions.naming(record_id, moment)}) naming"""


def shown(memory: str, source: str, moment: Moment) -> str:
    """The memory's text was current at the moment, and not dated after it."""
    known = f" AND {memory}.recorded_at <= :known_at" if moment.known_at else ""
    return moment.current(source) + known + (f" AND {source}.observed_at <= :as_of" if moment.as_of else "")


def page(rt: Runtime, caller: Caller, ref: str, query: MemoriesQuery) -> Page[Memory]:
    """Newest first."""
    moment = Moment(query.as_of, query.known_at)
    with snapshot(rt.engine) as conn:
        registry = rt.registry(conn, caller)
        rows = fetch(
            conn,
            f"""SELECT * FROM (
                SELECT m.*, {superseded(moment)} AS superseded FROM (
                    SELECT m.id, m.public_id, m.source_id, m.kind, m.passage_id, m.text, s.*, {_PLACE} AS place
                    FROM ({about(":record", moment)}) found,
                    LATERAL (SELECT * FROM memories WHERE scope_id = :scope AND id = found.memory_id LIMIT 1) m,
                    LATERAL (SELECT {SOURCE_COLUMNS} FROM sources s
                        WHERE scope_id = :scope AND id = m.source_id AND {shown("m", "s", moment)} LIMIT 1) s
                    {f"WHERE {_PLACE} < :after" if query.cursor else ""} ORDER BY place DESC OFFSET 0) m
                OFFSET 0) m
            {"" if query.include_retired else "WHERE NOT superseded"} ORDER BY place DESC LIMIT :limit""",
            scope=caller.scope_id,
            record=refs.find(conn, caller.scope_id, ref, registry, moment),
            after=paging.after(query.cursor),
            limit=query.limit + 1,
            **moment.params,
        )
    rows, cursor = paging.cut(rows, query.limit, lambda row: row.place)
    return Page(items=[Memory(**fields(row)) for row in rows], next_cursor=cursor)
