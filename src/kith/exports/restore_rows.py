"""Checks an export's rows and writes them to one scope."""

import base64
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache
from typing import Annotated, Any

import numpy as np
from pydantic import AwareDatetime, BaseModel, ConfigDict, FailFast, create_model
from sqlalchemy import ARRAY, JSON, Connection, DateTime
from sqlalchemy.types import TypeEngine

from kith.db.sql import fetch, insert
from kith.db.tables import metadata
from kith.domain.ids import new_id
from kith.domain.language.terms import Terms
from kith.exports.row_kinds import KINDS
from kith.index import keywords, vectors
from kith.providers.protocols import Embedder
from kith.queue import leases
from kith.queue.steps import QUEUES, NewStep

Rows = list[dict[str, Any]]

_RECORDS_A_STEP = 50


@dataclass
class Target:
    conn: Connection
    org_id: int
    scope_id: int
    last_number: int
    embedder: Embedder
    # What a source gets whose rules were up to date: 0 where the org's rules are not those of the file.
    rules_version: int
    vectors_queued: int = 0


def checked(kind: str, row: Any) -> dict[str, Any]:
    """The row has exactly its kind's fields, so it can name no other column, and no scope or org."""
    model = _model(kind)
    # Validation would keep an error for each field.
    if isinstance(row, dict) and len(row) > 2 * len(model.model_fields):
        raise ValueError("the row has fields that its kind lacks")
    return dict(model.model_validate(row))


def write(target: Target, kind: str, rows: Rows) -> None:
    """Raises ValueError for rows that cannot be right."""
    if any(type(row.get("id")) is int and row["id"] > target.last_number for row in rows):
        raise ValueError("an id is above the scope's last_number")
    if kind in _WRITERS:
        _WRITERS[kind](target, rows)
    else:
        _insert(target, KINDS[kind].table, rows)


@cache
def _model(name: str) -> type[BaseModel]:
    kind = KINDS[name]
    fields: dict[str, Any] = {field: held for field, (held, _) in kind.computed.items()}
    for field in kind.columns:
        column = metadata.tables[kind.table].columns[field]
        held = _python_type(column.type)
        fields[field] = held | None if column.nullable and held is not Any else held
    return create_model(name, __config__=ConfigDict(extra="forbid", allow_inf_nan=False), **fields)


def _python_type(stored: TypeEngine[Any]) -> Any:
    if isinstance(stored, ARRAY):
        return Annotated[list[_python_type(stored.item_type)], FailFast()]  # type: ignore[misc]
    if isinstance(stored, JSON):
        return Any
    return AwareDatetime if isinstance(stored, DateTime) else stored.python_type


def _insert(target: Target, table: str, rows: Rows) -> None:
    insert(target.conn, table, [row | {"scope_id": target.scope_id} for row in rows])


def _sources(target: Target, rows: Rows) -> None:
    for row in rows:
        row["registry_version"] = target.rules_version if row.pop("rules_current") else 0
    _insert(target, "sources", rows)


def _job_steps(target: Target, rows: Rows) -> None:
    for row in rows:
        if row["queue"] not in QUEUES:
            raise ValueError("there is no such queue")
        if row["status"] == "running":
            row.update(status="queued", attempts=row["attempts"] - 1)
        if row["status"] == "queued":
            # Whatever it waited for, a lease, a back-off or a budget, was the other server's.
            row["due_at"] = min(row["due_at"], datetime.now(UTC))
    _insert(target, "job_steps", [row | {"org_id": target.org_id} for row in rows])


def _keywords(target: Target, rows: Rows) -> None:
    entries = [
        (row["memory_id"], row["memory_kind"], Terms(counts=row["terms"], length=row["length"]))
        for row in rows
    ]
    keywords.add(target.conn, target.scope_id, entries)


def _memory_vectors(target: Target, rows: Rows) -> None:
    usable, foreign = _by_embedder(target, rows)
    _insert(target, "memory_vectors", usable)
    if foreign:
        sources = fetch(
            target.conn,
            "SELECT DISTINCT source_id FROM memories WHERE scope_id = :scope AND id = ANY(CAST(:ids AS bigint[]))",
            scope=target.scope_id,
            ids=[row["memory_id"] for row in foreign],
        )
        _embed_later(target, [(row.source_id, []) for row in sources])


def _record_vectors(target: Target, rows: Rows) -> None:
    usable, foreign = _by_embedder(target, rows)
    terms = [{"record_id": row["record_id"], "term": term} for row in usable for term in row.pop("terms")]
    _insert(target, "record_vectors", usable)
    _insert(target, "record_terms", terms)
    ids = [row["record_id"] for row in foreign]
    _embed_later(
        target, [(None, ids[at : at + _RECORDS_A_STEP]) for at in range(0, len(ids), _RECORDS_A_STEP)]
    )


def _by_embedder(target: Target, rows: Rows) -> tuple[Rows, Rows]:
    """The rows that this server's embedder can search, ready to insert, and the rest."""
    usable, foreign = [], []
    for row in rows:
        vector = np.frombuffer(base64.b64decode(row["vector"], validate=True), ">f2").astype(np.float32)
        if row["embedder"] == target.embedder.name and target.embedder.dimensions in (None, len(vector)):
            usable.append(row | {"vector": vectors.literal(vector), "dimensions": len(vector)})
        else:
            foreign.append(row)
    target.vectors_queued += len(foreign)
    return usable, foreign


def _embed_later(target: Target, work: list[tuple[int | None, list[str]]]) -> None:
    now = datetime.now(UTC)
    steps = [
        NewStep(job_id=new_id("job"), queue="embed", text_source_id=source, work=records, due_at=now)
        for source, records in work
    ]
    leases.add_again(target.conn, target.scope_id, steps)


_WRITERS: dict[str, Callable[[Target, Rows], None]] = {
    "source": _sources,
    "job_step": _job_steps,
    "keywords": _keywords,
    "memory_vector": _memory_vectors,
    "record_vector": _record_vectors,
}
