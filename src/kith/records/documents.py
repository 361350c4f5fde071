"""Reads documents and their links."""

from collections.abc import Collection

from sqlalchemy import Connection

from kith.db.sql import fetch
from kith.domain.claims import CHANNELS
from kith.errors import NotFound
from kith.records.evidence import summary
from kith.records.moment import NOW
from kith.records.reader import read_scope
from kith.runtime import Caller, Runtime
from kith.schemas.base import Page
from kith.schemas.documents import Document, DocumentsQuery, DocumentSummary, Link

_COLUMNS = """id, public_id AS document_id, name, type, tags, coalesce(metadata, '{}') AS metadata,
    observed_at AS timestamp, recorded_at"""
_CURRENT = "scope_id = :scope AND kind = 'document' AND withdrawn_at IS NULL"


def links_of(conn: Connection, scope_id: int, source_ids: Collection[int]) -> dict[int, list[Link]]:
    rows = fetch(
        conn,
        f"""SELECT source_id, record_id, channel, {summary("l.record_id", NOW)} AS record FROM links l
        WHERE scope_id = :scope AND source_id = ANY(CAST(:ids AS bigint[])) ORDER BY recorded_at, record_id""",
        scope=scope_id,
        ids=list(source_ids),
    )
    found: dict[int, dict[str, Link]] = {}
    for row in sorted(rows, key=lambda row: CHANNELS.index(row.channel)):
        link = Link.model_validate(row.record | {"source": row.channel})
        found.setdefault(row.source_id, {}).setdefault(row.record_id, link)
    return {source_id: list(links.values()) for source_id, links in found.items()}


def get(rt: Runtime, caller: Caller, document_id: str) -> Document:
    with read_scope(rt, caller) as reader:
        sql = f"SELECT {_COLUMNS}, content AS value FROM sources WHERE {_CURRENT} AND public_id = :id"
        if not (rows := reader.fetch(sql, id=document_id)):
            raise NotFound("unknown_document", f"No document has the id {document_id[:100]!r}.")
        row = rows[0]
        links = links_of(reader.conn, reader.scope_id, [row.id])
    return Document.model_validate(row._asdict() | {"links": links.get(row.id, [])})


def page(rt: Runtime, caller: Caller, query: DocumentsQuery) -> Page[DocumentSummary]:
    """In the order of their names."""
    where = [_CURRENT, "name > :after"]
    if query.type:
        where.append("type = :type")
    if query.record is not None:
        where.append(
            """id = ANY(ARRAY(
                SELECT source_id FROM links WHERE scope_id = :scope AND record_id = :record AND NOT replaced))"""
        )
    sql = f"SELECT {_COLUMNS} FROM sources WHERE {' AND '.join(where)} ORDER BY name LIMIT :limit"
    with read_scope(rt, caller) as reader:
        record_id = None if query.record is None else reader.find(query.record)
        rows, cursor = reader.page(sql, query, "name", type=query.type, record=record_id)
        links = links_of(reader.conn, reader.scope_id, [row.id for row in rows])
    items = [DocumentSummary.model_validate(row._asdict() | {"links": links.get(row.id, [])}) for row in rows]
    return Page(items=items, next_cursor=cursor)
