"""Writing the vector indexes: list what is `pending`, embed it with no connection held, then `store` it."""

from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass

import numpy as np
import orjson
from numpy.typing import NDArray
from sqlalchemy import Connection

from kith.db.sql import as_json, execute, fetch, insert
from kith.domain.language.terms import analyse
from kith.index import descriptions, removal
from kith.index.descriptions import Description
from kith.index.locks import await_vectors, lock_vectors
from kith.index.spaces import IN_SPACE, RECORDS, Space, corpus_of

Vector = NDArray[np.float32]

_UNEMBEDDED = """
    SELECT m.id, m.source_id, m.kind, m.text, CASE WHEN m.kind <> 'passage' THEN m.heading ELSE (
        SELECT name FROM sources WHERE scope_id = :scope AND id = m.source_id AND speaker IS NULL) END AS heading
    FROM memories m
    WHERE m.scope_id = :scope AND m.source_id = ANY(CAST(:sources AS bigint[]))
    AND (SELECT embedder FROM memory_vectors WHERE scope_id = :scope AND memory_id = m.id)
        IS DISTINCT FROM :embedder
"""
_STORE = """
    INSERT INTO memory_vectors (scope_id, memory_id, shelf, dimensions, embedder, vector)
    SELECT :scope, given.memory_id, given.shelf, vector_dims(given.vector), :embedder, given.vector
    FROM json_to_recordset(CAST(:rows AS json)) AS given (memory_id bigint, shelf smallint, vector halfvec),
    LATERAL (SELECT FROM memories WHERE scope_id = :scope AND id = given.memory_id LIMIT 1) AS alive
    ON CONFLICT (scope_id, memory_id) DO UPDATE
    SET dimensions = excluded.dimensions, embedder = excluded.embedder, vector = excluded.vector,
        arrival = excluded.arrival
"""


@dataclass(frozen=True, slots=True)
class MemoryText:
    memory_id: int
    shelf: int
    text: str
    source_id: int


Item = MemoryText | Description


def literal(vector: Vector) -> str:
    """The vector as pgvector reads it."""
    return orjson.dumps(np.ascontiguousarray(vector), option=orjson.OPT_SERIALIZE_NUMPY).decode()


def pending(
    conn: Connection,
    scope_id: int,
    embedder_name: str,
    source_ids: Collection[int],
    record_ids: Collection[str],
) -> list[Item]:
    """The sources' memories that this embedder has not read, and the records' changed descriptions."""
    items: list[Item] = []
    if source_ids:
        rows = fetch(conn, _UNEMBEDDED, scope=scope_id, sources=list(source_ids), embedder=embedder_name)
        items += [
            MemoryText(
                row.id,
                corpus_of(row.kind),
                f"{row.heading}\n{row.text}" if row.heading else row.text,
                row.source_id,
            )
            for row in rows
        ]
    if record_ids:
        # A description that looks unchanged may be about to be overwritten.
        await_vectors(conn, scope_id)
        items += descriptions.outdated(conn, scope_id, embedder_name, record_ids)
    return items


def store(
    conn: Connection, scope_id: int, embedder_name: str, items: Sequence[Item], vectors: Vector
) -> None:
    """Skips what was erased or has changed since `pending`, because each change brings its own job.

    It needs a READ COMMITTED transaction that locks no other row: an erasure may hold it and wait here.
    """
    if not items:
        return
    pairs = list(zip(items, vectors, strict=True))
    memories = [
        {"memory_id": item.memory_id, "shelf": item.shelf, "vector": literal(vector)}
        for item, vector in pairs
        if isinstance(item, MemoryText)
    ]
    lock_vectors(conn, scope_id)
    if memories:
        execute(conn, _STORE, scope=scope_id, embedder=embedder_name, rows=as_json(memories))
    described = {item: vector for item, vector in pairs if isinstance(item, Description)}
    _store_descriptions(conn, scope_id, embedder_name, described)


def retire(conn: Connection, space: Space) -> None:
    """Marks the vectors as another model's, where the model has changed and its name has not."""
    lock_vectors(conn, space.scope_id)
    where = f"scope_id = :scope_id AND {IN_SPACE} AND shelf = :shelf"
    execute(
        conn, f"UPDATE {space.table} SET embedder = 'an earlier ' || embedder WHERE {where}", **asdict(space)
    )
    execute(conn, f"DELETE FROM vector_indexes WHERE {where}", **asdict(space))


def _store_descriptions(
    conn: Connection, scope_id: int, embedder_name: str, vectors: dict[Description, Vector]
) -> None:
    today = descriptions.outdated(conn, scope_id, embedder_name, [item.record_id for item in vectors])
    fresh = [item for item in today if item in vectors]
    removal.remove_records(conn, scope_id, [item.record_id for item in fresh])
    rows = [
        {
            "scope_id": scope_id,
            "record_id": item.record_id,
            "shelf": RECORDS,
            "digest": item.digest,
            "dimensions": len(vectors[item]),
            "embedder": embedder_name,
            "vector": literal(vectors[item]),
        }
        for item in fresh
    ]
    insert(conn, "record_vectors", rows)
    terms = [
        {"scope_id": scope_id, "term": term, "record_id": item.record_id}
        for item in fresh
        for term in analyse(item.words).counts
    ]
    insert(conn, "record_terms", terms)
