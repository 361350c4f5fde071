"""What `about` keeps a recall to: records, and the memories that are theirs."""

from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection

from kith.browse.moment import Moment
from kith.db.sql import fetch
from kith.recall import colleagues, mentions
from kith.schemas.records import Record
from kith.search.shelves import DOCUMENTS, MEMORIES, shelf_of


@dataclass(frozen=True)
class Focus:
    # The record that was asked about comes first.
    record_ids: list[str]
    # By shelf.
    memory_ids: dict[int, list[int]]
    # Those of them that name the record that was asked about.
    mentions: list[int]
    warnings: list[str]

    def seal(self, records: dict[str, Record]) -> dict[str, Record]:
        """A record at the far end of an edge shows who it is, and nothing that is known about it."""
        inside = set(self.record_ids)
        return {id_: record if id_ in inside else _outline(record) for id_, record in records.items()}


def _outline(record: Record) -> Record:
    keys = [identity for identity in record.identities if identity.kind != "phone" or record.is_stub]
    blank: dict[str, Any] = {"aliases": [], "description": None, "properties": {}, "conflicts": []}
    return record.model_copy(update=blank | {"identities": keys})


def sources_of(record: str, moment: Moment) -> str:
    """A query of the `source_id` of a record's own saves, and of the documents linked to it."""
    known = "AND recorded_at <= :known_at" if moment.known_at else ""
    return f"""SELECT id AS source_id FROM sources WHERE scope_id = :scope AND record_id = {record}
        UNION SELECT source_id FROM links WHERE scope_id = :scope AND record_id = {record} {known}"""


def find(conn: Connection, scope_id: int, record_id: str, moment: Moment, *, widen: bool) -> Focus:
    others, warnings = colleagues.find(conn, scope_id, record_id, moment) if widen else ([], [])
    record_ids = list(dict.fromkeys([record_id, *others]))
    own = fetch(
        conn,
        f"""SELECT m.kind, array_agg(DISTINCT m.id) AS ids
        FROM unnest(CAST(:ids AS text[])) AS record, LATERAL ({sources_of("record", moment)}) AS s,
        LATERAL (SELECT id, kind FROM memories WHERE scope_id = :scope AND source_id = s.source_id
            OFFSET 0) AS m
        GROUP BY m.kind""",
        scope=scope_id,
        ids=record_ids,
        **moment.params,
    )
    naming = mentions.find(conn, scope_id, record_id, moment) if widen else []
    shelves: dict[int, set[int]] = {MEMORIES: set(), DOCUMENTS: set()}
    for row in own:
        shelves[shelf_of(row.kind)].update(row.ids)
    for row in naming:
        shelves[shelf_of(row.kind)].add(row.id)
    memory_ids = {shelf: sorted(ids) for shelf, ids in shelves.items()}
    return Focus(record_ids, memory_ids, [row.id for row in naming], warnings)
