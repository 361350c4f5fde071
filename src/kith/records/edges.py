"""Reads edges with their evidence."""

from collections.abc import Collection
from functools import lru_cache

from sqlalchemy import Connection

from kith.db.sql import fetch
from kith.errors import Invalid, NotFound
from kith.records.evidence import conflicts, evidence, summary
from kith.records.moment import NOW, Moment
from kith.records.reader import read_scope
from kith.records.related import symmetric_types
from kith.runtime import Caller, Runtime
from kith.schemas.base import Page
from kith.schemas.records import Edge, EdgesQuery


@lru_cache(maxsize=64)
def _select(moment: Moment, *, with_evidence: bool) -> str:
    documents, count = "e.evidence_document_ids", "cardinality(e.evidence_ids)"
    if moment.known_at:
        known = """assertions a,
            LATERAL (SELECT * FROM sources WHERE scope_id = :scope AND id = a.source_id LIMIT 1) s
            WHERE a.scope_id = :scope AND a.id = ANY(e.evidence_ids) AND a.recorded_at <= :known_at"""
        documents = (
            f"ARRAY(SELECT s.public_id FROM {known} AND s.kind = 'document' GROUP BY 1 ORDER BY min(s.id))"
        )
        count = f"(SELECT count(*) FROM {known})"
    items = evidence("e.evidence_ids", moment) if with_evidence else "json_build_array()"
    return f"""
        SELECT e.id, CAST(json_build_object(
            'edgeId', e.edge_id, 'relationType', e.relation_type, 'label', e.label, 'source', e.source,
            'from', {summary("e.from_id", moment)}, 'to', {summary("e.to_id", moment)}, 'confidence', e.confidence,
            'validFrom', e.valid_from, 'validTo', e.valid_to, 'recordedAt', e.recorded_from,
            'evidenceDocumentIds', {documents}, 'evidenceCount', {count},
            'evidence', {items}, 'conflicts', {conflicts("e.conflict_ids", moment)}
        ) AS text) AS edge
        FROM edges e WHERE e.scope_id = :scope AND e.id = ANY(CAST(:ids AS bigint[]))"""


def load(
    conn: Connection,
    scope_id: int,
    row_ids: Collection[int],
    moment: Moment = NOW,
    *,
    with_evidence: bool = True,
) -> dict[int, Edge]:
    if not row_ids:
        return {}
    sql = _select(moment, with_evidence=with_evidence)
    rows = fetch(conn, sql, scope=scope_id, ids=list(row_ids), **moment.params)
    return {row.id: Edge.model_validate_json(row.edge) for row in rows}


def get(rt: Runtime, caller: Caller, edge_id: str, moment: Moment) -> Edge:
    sql = f"SELECT id FROM edges e WHERE scope_id = :scope AND edge_id = :id AND {moment.known('e')}"
    with read_scope(rt, caller, moment) as reader:
        if not (rows := reader.fetch(sql, id=edge_id)):
            raise NotFound("unknown_edge", f"No edge has the id {edge_id[:100]!r}.")
        return load(reader.conn, reader.scope_id, [rows[0].id], moment)[rows[0].id]


def page(rt: Runtime, caller: Caller, query: EdgesQuery) -> Page[Edge]:
    if query.record is None and query.direction != "both":
        raise Invalid("invalid_request", "direction needs a record to be seen from.")
    moment = Moment(query.as_of, query.known_at)
    where = [
        "scope_id = :scope",
        "edge_id > :after",
        moment.known("e") if query.history else moment.holds("e"),
    ]
    if query.relation_type:
        where.append("relation_type = :relation")
    if query.source:
        where.append("source = :source")
    if query.document_id is not None:
        where.append(
            "evidence_document_ids <> '{}' AND evidence_document_ids @> ARRAY[CAST(:document AS text)]"
        )
    sides = ["TRUE"]
    if query.record is not None:
        # A symmetric edge leads out of, and into, both of its ends.
        opposite = {"out": "to_id", "in": "from_id"}.get(query.direction)
        symmetric = " AND relation_type = ANY(CAST(:symmetric AS text[]))"
        sides = [f"{end} = :record{symmetric if end == opposite else ''}" for end in ("from_id", "to_id")]
    selects = [f"SELECT id, edge_id FROM edges e WHERE {' AND '.join([*where, side])}" for side in sides]
    if query.record is not None or query.document_id is not None:
        # Without this fence the planner scans all edges in id order to find the few that match.
        selects = [f"({select} OFFSET 0)" for select in selects]
    with read_scope(rt, caller, moment) as reader:
        rows, cursor = reader.page(
            f"SELECT * FROM ({' UNION ALL '.join(selects)}) found ORDER BY edge_id LIMIT :limit",
            query,
            "edge_id",
            relation=query.relation_type,
            source=query.source,
            document=query.document_id,
            record=None if query.record is None else reader.find(query.record),
            symmetric=symmetric_types(reader.registry),
        )
        found = load(reader.conn, reader.scope_id, [row.id for row in rows], moment)
    return Page(items=[found[row.id] for row in rows], next_cursor=cursor)
