"""Reads memories, and lists those about a record and those that are pinned."""

from collections.abc import Sequence
from functools import lru_cache

from sqlalchemy import Connection

from kith.db.sql import fetch
from kith.domain.claims import DESCRIPTION
from kith.errors import NotFound
from kith.ledger.marks import is_on
from kith.records import mentions
from kith.records.moment import NOW, Moment
from kith.records.reader import ScopeReader, read_scope, time_key
from kith.runtime import Caller, Runtime
from kith.schemas.base import Page
from kith.schemas.memories import MemoriesQuery, Memory

_CURSOR = time_key("s.observed_at", "m.id")


def columns(memory: str, source: str, moment: Moment = NOW) -> str:
    """A select list with the fields of a `Memory`, except `superseded`."""
    return f"""{memory}.public_id AS memory_id, {memory}.kind, {memory}.text,
        {moment.owner(source)} AS record_id,
        CASE WHEN {source}.kind = 'save' THEN {source}.public_id END AS save_id,
        CASE WHEN {source}.kind = 'document' THEN {source}.public_id END AS document_id,
        {source}.external_id, {source}.speaker, {source}.role, {source}.conversation_id, {source}.tags,
        {source}.observed_at AS timestamp, coalesce({source}.metadata, '{{}}') AS metadata,
        {_marked(f"{memory}.pin_toggles", moment)} AS pinned"""


def _marked(toggles: str, moment: Moment, *, by_as_of: bool = False) -> str:
    """The pin or retirement was in force. With `by_as_of`, it does not apply to times before it was set."""
    if moment.known_at:
        toggles = f"ARRAY(SELECT at FROM unnest({toggles}) AS at WHERE at <= :known_at)"
    since = f" AND :as_of >= ALL({toggles})" if by_as_of and moment.as_of else ""
    return f"({is_on(toggles)}{since})"


def retired(memory: str, moment: Moment) -> str:
    """The memory itself was retired by hand."""
    return _marked(f"{memory}.retirement_toggles", moment, by_as_of=True)


@lru_cache(maxsize=64)
def superseded(memory: str, moment: Moment, *, by_any_fact: bool = False) -> str:
    """Whether a memory is out of date. A passage that facts were extracted from is so when they all are."""
    return f"""({retired(memory, moment)} OR coalesce((
        SELECT {retired("passage", moment)} FROM memories passage
        WHERE passage.scope_id = :scope AND passage.id = {memory}.passage_id
    ), false) OR (
        SELECT coalesce({"bool_or" if by_any_fact else "bool_and"}(is_out) FILTER (WHERE is_fact), bool_or(is_out))
        FROM (SELECT part.id <> {memory}.id AS is_fact,
                {retired("part", moment)} OR {_outdated("part", moment)} AS is_out
            FROM memories part WHERE part.scope_id = :scope AND part.source_id = {memory}.source_id
                AND {memory}.id IN (part.passage_id, part.id + 0) OFFSET 0) AS parts))"""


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
    """SQL for each `memory_id` that is on a record, is linked to it or names it. Filter by `Moment.shows`."""
    return f"""SELECT own.id AS memory_id FROM sources s, LATERAL (
            SELECT id FROM memories WHERE scope_id = :scope AND source_id = s.id OFFSET 0) own
        WHERE {moment.belongs_to("s", record_id)} AND s.kind = 'save' AND {has_text("s", moment)}
        UNION SELECT linked.id FROM links l, LATERAL (
            SELECT id FROM memories WHERE scope_id = :scope AND source_id = l.source_id AND kind <> 'section'
            OFFSET 0) linked
        WHERE {moment.belongs_to("l", record_id)} AND {mentions.unreplaced("l", moment)}
        UNION SELECT memory_id FROM ({mentions.naming(record_id, moment, all_versions=False)}) naming"""


def load(conn: Connection, scope_id: int, memory_ids: Sequence[int], moment: Moment = NOW) -> list[Memory]:
    """In the order of the ids."""
    if not memory_ids:
        return []
    sql = f"""SELECT m.id, {columns("m", "s", moment)}, {superseded("m", moment)} AS superseded FROM memories m,
        LATERAL (SELECT * FROM sources WHERE scope_id = :scope AND id = m.source_id LIMIT 1) s
        WHERE m.scope_id = :scope AND m.id = ANY(CAST(:ids AS bigint[]))"""
    rows = {row.id: row for row in fetch(conn, sql, scope=scope_id, ids=list(memory_ids), **moment.params)}
    return [Memory.model_validate(rows[memory_id]._asdict()) for memory_id in memory_ids]


def named(reader: ScopeReader, public_id: str) -> list[Memory]:
    """The current memory that has this id, or the passages of the save that has it."""
    rows = reader.fetch(
        f"""SELECT m.id FROM memories m WHERE scope_id = :scope AND public_id = :id
            AND (SELECT {NOW.current("s")} FROM sources s WHERE scope_id = :scope AND id = m.source_id)
        UNION ALL SELECT m.id FROM sources s, LATERAL (
            SELECT id FROM memories WHERE scope_id = :scope AND source_id = s.id AND kind = 'passage' OFFSET 0) m
        WHERE s.scope_id = :scope AND s.public_id = :id AND {NOW.current("s")}""",
        id=public_id,
    )
    if not rows:
        raise NotFound("unknown_memory", f"No current memory has the id {public_id[:100]!r}.")
    return load(reader.conn, reader.scope_id, [row.id for row in rows])


def pinned_ids(reader: ScopeReader, record_id: str, limit: int) -> list[int]:
    """The pins that are not superseded, newest first: of a record and its documents."""
    moment = reader.moment
    with_pins = "SELECT * FROM sources s WHERE scope_id = :scope AND has_pins"
    own = f"""{with_pins} AND {moment.belongs_to("s", ":record")}
        UNION ALL {with_pins} AND record_id IS NULL AND EXISTS (
            SELECT FROM links WHERE {moment.belongs_to("links", ":record")} AND source_id = s.id
                AND channel = 'declared' OFFSET 0)"""
    sql = f"""SELECT id FROM (
        SELECT m.*, s.observed_at FROM ({own} OFFSET 0) s,
        LATERAL (SELECT * FROM memories WHERE scope_id = :scope AND source_id = s.id OFFSET 0) m
        WHERE {moment.shows("m", "s")} AND {_marked("m.pin_toggles", moment)}
        ORDER BY s.observed_at DESC, m.source_id DESC, m.id OFFSET 0) m
    WHERE NOT {superseded("m", moment)} ORDER BY observed_at DESC, source_id DESC, id LIMIT :limit"""
    return [row.id for row in reader.fetch(sql, record=record_id, limit=limit)]


def page(rt: Runtime, caller: Caller, ref: str, query: MemoriesQuery) -> Page[Memory]:
    """Newest first."""
    moment = Moment(query.as_of, query.known_at)
    sql = f"""SELECT * FROM (
        SELECT m.*, {superseded("m", moment)} AS superseded FROM (
            SELECT m.id, m.source_id, m.passage_id, m.retirement_toggles, {columns("m", "s", moment)},
                {_CURSOR} AS position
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
