"""Reads memories, and lists all those about a record."""

from functools import lru_cache

from kith.domain.claims import DESCRIPTION
from kith.records import mentions
from kith.records.moment import Moment
from kith.records.reader import read_scope
from kith.runtime import Caller, Runtime
from kith.schemas.base import Page
from kith.schemas.memories import MemoriesQuery, Memory

# Sorts as text by time and then by id, for any year from 1 on.
_CURSOR = "to_char(s.observed_at, 'YYYYMMDDHH24MISSUS') || lpad(m.id::text, 19, '0') COLLATE \"C\""


def columns(memory: str, source: str) -> str:
    """A select list with the fields of a `Memory`, except `superseded`."""
    return f"""{memory}.public_id AS memory_id, {memory}.kind, {memory}.text, {source}.record_id,
        CASE WHEN {source}.kind = 'save' THEN {source}.public_id END AS save_id,
        CASE WHEN {source}.kind = 'document' THEN {source}.public_id END AS document_id,
        {source}.external_id, {source}.speaker, {source}.role, {source}.conversation_id, {source}.tags,
        {source}.observed_at AS timestamp"""


@lru_cache(maxsize=64)
def superseded(memory: str, moment: Moment) -> str:
    """Whether a memory is out of date. A passage that facts were extracted from is so when they all are."""
    return f"""coalesce((
        SELECT bool_and({_outdated("fact", moment)}) FROM memories fact
        WHERE fact.scope_id = :scope AND fact.source_id = {memory}.source_id AND fact.passage_id = {memory}.id
    ), {_outdated(memory, moment)})"""


def _outdated(memory: str, moment: Moment) -> str:
    """A later memory contradicts it, or it makes claims and none of them holds now or in the future."""

    def not_ended(table: str, record_column: str, predicate_column: str) -> str:
        return f"""EXISTS (SELECT FROM {table} f WHERE f.scope_id = :scope AND f.{record_column} = a.subject_id
            AND f.{predicate_column} = a.predicate AND {moment.known("f")}
            AND (f.valid_to IS NULL OR f.valid_to > {moment.time})
            AND (a.id = ANY(f.evidence_ids) OR a.id = ANY(f.conflict_ids)))"""

    return f"""({_contradicted(memory, moment)} OR coalesce((SELECT NOT bool_or(CASE WHEN a.is_edge
            THEN {not_ended("edges", "from_id", "relation_type")} OR {not_ended("edges", "to_id", "relation_type")}
            ELSE {not_ended("property_values", "record_id", "name")} END)
        FROM assertions a WHERE a.scope_id = :scope AND a.source_id = {memory}.source_id AND a.stance = 'holds'
            AND a.memory_id = {memory}.id AND a.predicate <> '{DESCRIPTION}' AND {moment.recorded("a")}), false))"""


def _contradicted(memory: str, moment: Moment) -> str:
    def last_said(source: str) -> str:
        return f"""greatest({source}.observed_at, (
            SELECT max(again) FROM unnest({source}.text_repeats) AS again
            WHERE NOT {source}.dated AND again <= {moment.time})), {source}.id"""

    return f"""EXISTS (
        SELECT FROM contradictions c, LATERAL (
            SELECT * FROM sources WHERE scope_id = :scope
                AND id = (SELECT source_id FROM memories WHERE scope_id = :scope AND id = c.other_id) LIMIT 1) later,
            LATERAL (SELECT * FROM sources WHERE scope_id = :scope AND id = {memory}.source_id LIMIT 1) own
        WHERE c.scope_id = :scope AND c.memory_id = {memory}.id AND {moment.recorded("c")}
            AND {moment.current("later")} AND later.observed_at <= {moment.time}
            AND ({last_said("later")}) > ({last_said("own")}))"""


def has_text(source: str, moment: Moment) -> str:
    """The source holds text that was current. For the present, indexes have only such sources."""
    return f"{source}.content IS NOT NULL AND {moment.current(source)}"


def about(record_id: str, moment: Moment) -> str:
    """SQL for the `memory_id` of what is saved on a record or names it. The caller checks that it shows."""
    return f"""SELECT own.id AS memory_id FROM sources s, LATERAL (
            SELECT id FROM memories WHERE scope_id = :scope AND source_id = s.id OFFSET 0) own
        WHERE s.scope_id = :scope AND s.record_id = {record_id} AND s.kind = 'save' AND {has_text("s", moment)}
        UNION SELECT memory_id FROM ({mentions.naming(record_id, moment, all_versions=False)}) naming"""


def page(rt: Runtime, caller: Caller, ref: str, query: MemoriesQuery) -> Page[Memory]:
    """Newest first."""
    moment = Moment(query.as_of, query.known_at)
    sql = f"""SELECT * FROM (
        SELECT m.*, {superseded("m", moment)} AS superseded FROM (
            SELECT m.id, m.source_id, {columns("m", "s")}, {_CURSOR} AS position
            FROM ({about(":record", moment)}) found,
            LATERAL (SELECT * FROM memories WHERE scope_id = :scope AND id = found.memory_id LIMIT 1) m,
            LATERAL (SELECT * FROM sources s
                WHERE scope_id = :scope AND id = m.source_id AND {moment.shows("m", "s")} LIMIT 1) s
            {f"WHERE {_CURSOR} < :after" if query.cursor else ""} ORDER BY position DESC) m
        OFFSET 0) m
    {"" if query.include_retired else "WHERE NOT superseded"} ORDER BY position DESC LIMIT :limit"""
    with read_scope(rt, caller, moment) as reader:
        rows, cursor = reader.page(sql, query, "position", record=reader.find(ref))
    return Page(items=[Memory.model_validate(row._asdict()) for row in rows], next_cursor=cursor)
