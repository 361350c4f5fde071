"""What `about` keeps a recall to: records, and the memories that are theirs."""

from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection

from kith.db.sql import fetch
from kith.index.spaces import DOCUMENTS, MEMORIES, corpus_of
from kith.recall import colleagues
from kith.records import mentions
from kith.records.moment import Moment
from kith.schemas.records import Record

# Up to this many memories are searched by their ids. More are searched as the whole scope is, under a filter.
FEW_MEMORIES = 1000
# The newest texts that are looked at for each name and address of the record.
_MENTIONS = 1000


@dataclass(frozen=True)
class Focus:
    # The record that was asked about comes first.
    record_ids: list[str]
    # By shelf. None where they are many.
    memory_ids: dict[int, list[int]] | None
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
        UNION ALL SELECT source_id FROM links WHERE scope_id = :scope AND record_id = {record} {known}"""


def find(conn: Connection, scope_id: int, record_id: str, moment: Moment, *, widen: bool) -> Focus:
    others, warnings = colleagues.find(conn, scope_id, record_id, moment) if widen else ([], [])
    record_ids = list(dict.fromkeys([record_id, *others]))
    naming = mentions.of_records(conn, scope_id, [record_id], moment, limit=_MENTIONS) if widen else []
    mentioning = [row.memory_id for row in naming]
    rows = fetch(
        conn,
        f"""(SELECT m.* FROM unnest(CAST(:ids AS text[])) AS record, LATERAL ({sources_of("record", moment)}) AS s,
            LATERAL (SELECT id, kind FROM memories WHERE scope_id = :scope AND source_id = s.source_id
                OFFSET 0) AS m)
        UNION ALL SELECT id, kind FROM memories WHERE scope_id = :scope AND id = ANY(CAST(:named AS bigint[]))
        LIMIT {FEW_MEMORIES + 1}""",
        scope=scope_id,
        ids=record_ids,
        named=mentioning,
        **moment.params,
    )
    shelves = {
        shelf: sorted({row.id for row in rows if corpus_of(row.kind) == shelf})
        for shelf in (MEMORIES, DOCUMENTS)
    }
    return Focus(record_ids, shelves if len(rows) <= FEW_MEMORIES else None, mentioning, warnings)
