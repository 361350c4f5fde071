"""Reads records with their keys and properties."""

from collections.abc import Collection, Iterable
from functools import lru_cache

from sqlalchemy import Connection

from kith.db.sql import Row, fetch
from kith.domain.claims import ARCHIVED, DESCRIPTION
from kith.domain.identity.keys import make_name
from kith.domain.identity.names import words
from kith.domain.registry import COMPANY
from kith.records.evidence import conflicts, name_of, origin
from kith.records.moment import NOW, Moment
from kith.records.reader import read_scope
from kith.runtime import Caller, Runtime
from kith.schemas.base import Page, Paging
from kith.schemas.records import KnownIdentity, MergedRecord, Record, RecordsQuery

_MERGED = f"""
    SELECT r.id, r.type, r.name, {NOW.is_stub("r")} AS is_stub, (
        SELECT json_agg(json_build_array(kind, value, {NOW.is_current_key("i")}) ORDER BY id) FROM identities i
        WHERE {NOW.identifies("i", ":record")} AND given_record_id = r.id) AS identities
    FROM records r WHERE scope_id = :scope AND canonical_id = :record AND id > :after ORDER BY id LIMIT :limit
"""


@lru_cache(maxsize=64)
def _select(moment: Moment) -> str:
    return f"""
        SELECT r.id, r.type, {name_of("r", moment)} AS name, {moment.is_stub("r")} AS is_stub,
            ARRAY({moment.merged_into("r.id")}) AS merged_ids,
            r.recorded_at, held.properties, {conflicts("held.conflict_ids", moment)} AS conflicts,
            (SELECT json_agg(json_build_array(kind, value, {moment.is_current_key("i")}) ORDER BY id) FROM identities i
                WHERE {moment.identifies("i", "r.id")}) AS identities,
            CASE WHEN {moment.is_stub("r")} THEN (
                SELECT json_build_object({origin("s")}) FROM sources s WHERE s.scope_id = :scope AND s.id = (
                    SELECT min((
                        SELECT source_id FROM identity_evidence
                        WHERE scope_id = :scope AND identity_id = i.id ORDER BY identity_id, source_id LIMIT 1))
                    FROM identities i WHERE {moment.identifies("i", "r.id")})) END AS created_by
        FROM records r, LATERAL (
            SELECT json_object_agg(name, value ORDER BY name) AS properties,
                array_agg(conflict) FILTER (WHERE conflict IS NOT NULL) AS conflict_ids
            FROM property_values p LEFT JOIN LATERAL unnest(p.conflict_ids) AS conflict ON TRUE
            WHERE p.scope_id = :scope AND p.record_id = r.id AND {moment.holds("p")}) held
        WHERE r.scope_id = :scope AND r.id = ANY(CAST(:ids AS text[]))"""


def load(
    conn: Connection, scope_id: int, record_ids: Collection[str], moment: Moment = NOW
) -> dict[str, Record]:
    if not record_ids:
        return {}
    rows = fetch(conn, _select(moment), scope=scope_id, ids=list(record_ids), **moment.params)
    return {row.id: _record(row) for row in rows}


def _known_identities(held: Iterable[tuple[str, str, bool]]) -> list[KnownIdentity]:
    """The keys among rows of kind, value and whether it is current. Current ones come first."""
    identities: dict[tuple[str, str], KnownIdentity] = {}
    for kind, value, current in sorted(held, key=lambda row: not row[2]):
        if kind == "customKey":
            name, _, key = value.partition(":")
            identities[kind, value] = KnownIdentity(kind=kind, name=name, value=key)
        elif kind not in ("name", "recordId"):
            identities.setdefault(
                (kind, value), KnownIdentity(kind=kind, name=None, value=value, current=current)
            )
    return list(identities.values())


def _record(row: Row) -> Record:
    # Names that differ only in case or punctuation are one alias.
    names: dict[tuple[str, ...], str] = {}
    for kind, value, _ in row.identities or ():
        if kind == "name" and value != row.name:
            names.setdefault(tuple(words(value)), value)
    if names and row.name:
        names.pop(tuple(words(row.name)), None)
    properties = row.properties or {}
    sentences = properties.pop(DESCRIPTION, None)
    is_archived = bool(properties.pop(ARCHIVED, None))
    return Record(
        record_id=row.id,
        type=row.type,
        name=row.name,
        is_stub=row.is_stub,
        is_archived=is_archived,
        aliases=list(names.values()),
        identities=_known_identities(row.identities or ()),
        description=" ".join(map(str, sentences)) if isinstance(sentences, list) else None,
        properties=properties,
        merged_ids=sorted(row.merged_ids),
        conflicts=row.conflicts,
        created_by=row.created_by,
        recorded_at=row.recorded_at,
    )


def get(rt: Runtime, caller: Caller, ref: str, moment: Moment) -> Record:
    with read_scope(rt, caller, moment) as reader:
        record_id = reader.find(ref)
        return load(reader.conn, reader.scope_id, [record_id], moment)[record_id]


def page(rt: Runtime, caller: Caller, query: RecordsQuery) -> Page[Record]:
    moment = Moment(query.as_of, query.known_at)
    where = ["r.scope_id = :scope", "r.id > :after", moment.canonical("r")]
    if not query.include_archived:
        where.append(f"NOT {moment.archived('r.id')}")
    if query.type:
        where.append("r.type = :type")
    if query.is_stub is not None:
        where.append(f"{moment.is_stub('r')} = :is_stub")
    if query.name is not None:
        holders = f"""SELECT unnest(ARRAY[record_id, given_record_id]) FROM identities i
            WHERE scope_id = :scope AND kind = 'name' AND {moment.present("i")} AND key = """
        where.append(f"r.id = ANY(ARRAY({holders} ANY(ARRAY[:company_key, :key])))")
        where.append(f"(r.type = '{COMPANY}' OR r.id = ANY(ARRAY({holders} :key)))")
    with read_scope(rt, caller, moment) as reader:
        rows, cursor = reader.page(
            f"SELECT id FROM records r WHERE {' AND '.join(where)} ORDER BY id LIMIT :limit",
            query,
            "id",
            type=query.type,
            is_stub=query.is_stub,
            company_key=make_name(query.name or "", COMPANY).key,
            key=make_name(query.name or "", None).key,
        )
        found = load(reader.conn, reader.scope_id, [row.id for row in rows], moment)
    return Page(items=[found[row.id] for row in rows], next_cursor=cursor)


def merged(rt: Runtime, caller: Caller, ref: str, query: Paging) -> Page[MergedRecord]:
    """The records that were merged into one, each with the name and keys that it brought."""
    with read_scope(rt, caller) as reader:
        rows, cursor = reader.page(_MERGED, query, "id", record=reader.find(ref))
    items = [
        MergedRecord(
            record_id=row.id,
            type=row.type,
            name=row.name,
            is_stub=row.is_stub,
            identities=_known_identities(row.identities or ()),
        )
        for row in rows
    ]
    return Page(items=items, next_cursor=cursor)
