"""Lists versions of property values and edges: a record's history, and the facts that are in conflict."""

from collections.abc import Sequence
from functools import lru_cache

from kith.db import paging
from kith.domain.claims import ARCHIVED, DESCRIPTION
from kith.records.evidence import conflicts, evidence, summary
from kith.records.moment import Moment
from kith.records.reader import ScopeReader, read_scope
from kith.runtime import Caller, Runtime
from kith.schemas.base import Paging
from kith.schemas.history import Versions, VersionsQuery

_RECORD_COLUMNS = (("property_values", "record_id"), ("edges", "from_id"), ("edges", "to_id"))


def history(rt: Runtime, caller: Caller, ref: str, query: VersionsQuery) -> Versions:
    """In the order recorded. It includes what the records merged into this one had."""
    moment = Moment(query.as_of, query.known_at)
    where = ["TRUE"]
    if query.known_at:
        where.append("f.recorded_from <= :known_at")
    if query.as_of:
        where.append(moment.valid("f"))
    selects = [
        f"""SELECT f.id FROM (SELECT CAST(:record AS text) UNION {moment.merged_into(":record")}) family (id),
        LATERAL (SELECT * FROM {table} WHERE scope_id = :scope AND {column} = family.id OFFSET 0) f
        WHERE f.id > :after AND {" AND ".join(where)}"""
        for table, column in _RECORD_COLUMNS
    ]
    with read_scope(rt, caller, moment) as reader:
        return _page(reader, selects, query, reader.find(ref))


def in_conflict(rt: Runtime, caller: Caller, query: VersionsQuery) -> Versions:
    """The facts that hold although an extracted claim disagrees with them."""
    moment = Moment(query.as_of, query.known_at)
    known = """AND EXISTS (SELECT FROM assertions a
        WHERE a.scope_id = :scope AND a.id = ANY(f.conflict_ids) AND a.recorded_at <= :known_at OFFSET 0)"""
    selects = [
        f"""(SELECT id FROM {table} f WHERE scope_id = :scope AND id > :after AND conflict_ids <> '{{}}'
            AND {moment.holds("f")} {known if query.known_at else ""} ORDER BY id LIMIT :limit)"""
        for table in ("property_values", "edges")
    ]
    with read_scope(rt, caller, moment) as reader:
        return _page(reader, selects, query)


def _page(
    reader: ScopeReader, selects: Sequence[str], query: Paging, record_id: str | None = None
) -> Versions:
    """Both tables take their ids from the scope's one series, so an id alone serves as the cursor."""
    after = int(paging.after(query.cursor, paging.NUMBER) or 0)
    sql = f"SELECT id FROM ({' UNION '.join(selects)}) found ORDER BY id LIMIT :limit"
    rows = reader.fetch(sql, after=after, limit=query.limit + 1, record=record_id)
    rows, cursor = paging.cut(rows, query.limit, lambda row: str(row.id))
    loaded = reader.fetch(_select(reader.moment), ids=[row.id for row in rows])
    return Versions.model_validate({"items": [row.item for row in loaded], "nextCursor": cursor})


@lru_cache(maxsize=64)
def _select(moment: Moment) -> str:
    revised = (
        "CASE WHEN f.recorded_to <= :known_at THEN f.recorded_to END" if moment.known_at else "f.recorded_to"
    )
    describes = f"f.name = '{DESCRIPTION}'"
    fields_by_table = {
        "property_values": f"""'kind', CASE WHEN {describes} THEN 'description'
                WHEN f.name = '{ARCHIVED}' THEN 'archived' ELSE 'property' END,
            'record', {summary("f.record_id", moment)},
            'property', CASE WHEN f.name NOT IN ('{DESCRIPTION}', '{ARCHIVED}') THEN f.name END,
            'value', CASE WHEN {describes} AND jsonb_typeof(f.value) = 'array' THEN (
                SELECT to_jsonb(string_agg(sentence, ' ')) FROM jsonb_array_elements_text(f.value) AS sentence
            ) ELSE f.value END""",
        "edges": f"""'kind', 'edge', 'edgeId', f.edge_id, 'relationType', f.relation_type, 'label', f.label,
            'from', {summary("f.from_id", moment)}, 'to', {summary("f.to_id", moment)}""",
    }
    selects = (
        f"""SELECT f.id, json_build_object({fields}, 'source', f.source, 'confidence', f.confidence,
            'validFrom', f.valid_from, 'validTo', f.valid_to, 'recordedAt', f.recorded_from, 'recordedTo', {revised},
            'evidence', {evidence("f.evidence_ids", moment)}, 'conflicts', {conflicts("f.conflict_ids", moment)}
        ) AS item FROM {table} f WHERE f.scope_id = :scope AND f.id = ANY(CAST(:ids AS bigint[]))"""
        for table, fields in fields_by_table.items()
    )
    return f"{' UNION ALL '.join(selects)} ORDER BY id"
