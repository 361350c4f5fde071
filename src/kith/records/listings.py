"""Records as rows of a list, which also show whom each belongs to and when it was last active."""

from collections.abc import Sequence

from pydantic import TypeAdapter

from kith.domain.registry import COMPANY, DEAL
from kith.records import memories, mentions
from kith.records.evidence import conflicts
from kith.records.properties import ACCOUNT_ACTIVITY, LAST_ACTIVITY, Properties, account
from kith.records.reader import ScopeReader
from kith.schemas.memories import Memory
from kith.schemas.records import Conflict, Record

# These lead to few records, so a row can show them all.
_RELATIONS = "'works_at', 'deal_with', 'owned_by'"
_MAX_EDGES = 10
_QUOTES_EACH = 2
_MAX_QUOTES = 25
_CONFLICTS = TypeAdapter(list[Conflict])


def as_rows(reader: ScopeReader, records: Sequence[Record]) -> list[Record]:
    """Copies of the records, with their activity dates and main edges as properties, and those edges' conflicts."""
    moment = reader.moment
    properties = Properties(reader)
    edges = f"""(SELECT relation_type, conflict_ids,
            (SELECT name FROM records WHERE scope_id = :scope AND id = e.to_id)
        FROM edges e WHERE scope_id = :scope AND from_id = r.id AND relation_type IN ({_RELATIONS})
            AND {moment.holds("e")} LIMIT {_MAX_EDGES}) e"""

    def day(name: str) -> str:
        return f"(SELECT left(p.value #>> '{{}}', 10) FROM {properties.values_of(name)})"

    sql = f"""SELECT r.id, {conflicts("disputed.ids", moment)} AS conflicts,
            json_strip_nulls(json_build_object('{LAST_ACTIVITY}', {day(LAST_ACTIVITY)}, '{ACCOUNT_ACTIVITY}',
                CASE WHEN r.type IN ('{COMPANY}', '{DEAL}') THEN {day(ACCOUNT_ACTIVITY)} END)) AS days,
            (SELECT json_object_agg(relation_type, names ORDER BY relation_type) FROM (
                SELECT relation_type, array_agg(name ORDER BY name) AS names FROM {edges}
                WHERE name IS NOT NULL GROUP BY relation_type) ends) AS related
        FROM records r, LATERAL (SELECT ARRAY(SELECT unnest(conflict_ids) FROM {edges}) AS ids OFFSET 0) disputed
        WHERE r.scope_id = :scope AND r.id = ANY(CAST(:ids AS text[]))"""
    ids = [record.record_id for record in records]
    added = {row.id: row for row in reader.fetch(sql, ids=ids, **properties.params)}
    return [
        record.model_copy(
            update={
                "properties": record.properties | (row.related or {}) | row.days,
                "conflicts": record.conflicts + _CONFLICTS.validate_python(row.conflicts),
            }
        )
        for record in records
        if (row := added.get(record.record_id))
    ]


def mentioning(reader: ScopeReader, records: Sequence[Record], ref: str) -> list[Memory]:
    """The newest texts by which the records pass a search's `mentions`. Each gets one before any gets two."""
    texts = mentions.by_owner(reader, ref)
    ids = dict.fromkeys(
        memory_id
        for place in range(_QUOTES_EACH)
        for record in records
        for memory_id in texts.get(record.record_id, [])[place : place + 1]
    )
    return memories.load(reader.conn, reader.scope_id, list(ids)[:_MAX_QUOTES], reader.moment)


def latest_notes(reader: ScopeReader, records: Sequence[Record]) -> dict[str, list[Memory]]:
    """The newest notes on the first records. For a company or a deal, they are those of its whole account."""
    moment = reader.moment
    rows = reader.fetch(
        f"""SELECT r.id, ARRAY(
            SELECT m.id FROM {account(moment)}, LATERAL (
                SELECT s.id, s.observed_at FROM sources s WHERE s.scope_id = :scope AND s.record_id = member.id
                    AND s.kind = 'save' AND {memories.has_text("s", moment)} AND s.observed_at <= {moment.time}
                ORDER BY s.observed_at DESC LIMIT {_MAX_QUOTES}) s, LATERAL (
                SELECT m.id FROM memories m WHERE scope_id = :scope AND source_id = s.id AND kind = 'passage'
                    AND NOT {memories.retired("m", moment)} ORDER BY m.id + 0 LIMIT 1) m
            WHERE member.id = r.id OR r.type IN ('{COMPANY}', '{DEAL}')
            ORDER BY s.observed_at DESC, s.id DESC LIMIT {_QUOTES_EACH}) AS memory_ids
        FROM records r WHERE r.scope_id = :scope AND r.id = ANY(CAST(:ids AS text[]))""",
        ids=[record.record_id for record in records[:_MAX_QUOTES]],
    )
    return {row.id: memories.load(reader.conn, reader.scope_id, row.memory_ids, moment) for row in rows}
