"""The records one edge away from a record, and those that are mentioned in the same text."""

from kith.records import memories, mentions
from kith.records.evidence import summary
from kith.records.moment import Moment
from kith.records.reader import read_scope
from kith.records.related import ENDS
from kith.runtime import Caller, Runtime
from kith.schemas.base import Page
from kith.schemas.memories import Neighbour, NeighboursQuery

# Sorts as text: those with an edge first, then by falling count, then by id.
_CURSOR = '((edges = 0)::int || (2000000000 - edges - co_mentions)::text || id) COLLATE "C"'


def records_in_texts(memory_ids: str, moment: Moment) -> str:
    """SQL for each `memory_id` with each `record_id` that it is saved on or names.

    `memory_ids` is a query of one column. Facts are left out, because they repeat their passages.
    """
    return f"""SELECT found.memory_id, party.record_id FROM ({memory_ids}) found (memory_id),
        LATERAL (SELECT * FROM memories WHERE scope_id = :scope AND id = found.memory_id AND kind <> 'fact' LIMIT 1) m,
        LATERAL (SELECT {moment.owner("s")} AS record_id FROM sources s
            WHERE scope_id = :scope AND id = m.source_id AND {moment.shows("m", "s")} LIMIT 1) s,
        LATERAL ({mentions.named_in("m.id", "m.source_id", moment)} UNION SELECT s.record_id) party
        WHERE party.record_id IS NOT NULL"""


def page(rt: Runtime, caller: Caller, ref: str, query: NeighboursQuery) -> Page[Neighbour]:
    moment = Moment(query.as_of, query.known_at)
    sides = " UNION ALL ".join(
        f"""SELECT {far} AS id, relation_type FROM edges e
        WHERE scope_id = :scope AND {near} = :record AND {moment.holds("e")}"""
        for near, far in ENDS.values()
    )
    co_mentions = records_in_texts(memories.about(":record", moment), moment)
    sql = f"""SELECT chosen.*, {summary("chosen.id", moment)} AS record FROM (
        SELECT *, {_CURSOR} AS position FROM (
            SELECT id, count(relation_type) AS edges, count(*) - count(relation_type) AS co_mentions,
                array_remove(array_agg(DISTINCT relation_type), NULL) AS relation_types
            FROM ({sides} UNION ALL
                SELECT record_id, NULL FROM ({co_mentions}) named) ties
            WHERE id <> :record AND NOT {moment.archived("ties.id")} GROUP BY id) counted
        WHERE {_CURSOR} > :after ORDER BY position LIMIT :limit) chosen ORDER BY position"""
    with read_scope(rt, caller, moment) as reader:
        rows, cursor = reader.page(sql, query, "position", record=reader.find(ref))
    return Page(items=[Neighbour.model_validate(row._asdict()) for row in rows], next_cursor=cursor)
