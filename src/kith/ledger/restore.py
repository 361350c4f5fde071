"""Writes the rows of an export. They were folded where they came from, so nothing is folded again."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import Connection

from kith.db.sql import execute, fetch, fetch_one, insert
from kith.domain.ids import new_id
from kith.domain.language.terms import Terms
from kith.index import hnsw, keywords, tasks, valid_time, vectors
from kith.ledger.upgrades import DATA_VERSION, derive_unexported, upgrade_scope
from kith.queue import leases
from kith.queue.steps import QUEUES, NewStep
from kith.runtime import Runtime

# Rows of one table, with the fields that `exports.row_kinds` gives them.
TableRows = list[dict[str, Any]]

_MAX_NUMBER = 2**62
_ADD_SCOPE = """
    INSERT INTO scopes (org_id, name, last_number, registry_version, has_text, stamped_at, created_at)
    VALUES (:org, :name, :last_number, :version, :has_text, :stamped_at, :created_at)
    ON CONFLICT DO NOTHING RETURNING id
"""


@dataclass(kw_only=True)
class RestoredScope:
    """A scope that is being restored."""

    rt: Runtime
    conn: Connection
    org_id: int
    id: int
    last_number: int
    # The registry version for sources whose rules were up to date.
    rules_version: int
    vectors_queued: int = 0


def delete_empty_scopes(conn: Connection, org_id: int, name: str | None) -> None:
    """Deletes one scope or all. The caller has locked them and found them empty.

    Processes cache posting lists by scope id, so a restored scope must get a new id.
    """
    named = "AND name = :name" if name else ""
    execute(conn, f"DELETE FROM scopes WHERE org_id = :org {named}", org=org_id, name=name)


def add_scope(
    rt: Runtime,
    conn: Connection,
    org_id: int,
    row: dict[str, Any],
    *,
    registry_version: int,
    same_rules: bool,
) -> RestoredScope | None:
    """Gives None if the name is taken. `same_rules` says whether the org's registry is the export's."""
    if not 0 <= row["last_number"] < _MAX_NUMBER:
        raise ValueError("last_number is out of range")
    added = fetch_one(conn, _ADD_SCOPE, org=org_id, version=registry_version, **row)
    if added is None:
        return None
    return RestoredScope(
        rt=rt,
        conn=conn,
        org_id=org_id,
        id=added.id,
        last_number=row["last_number"],
        rules_version=registry_version if same_rules else 0,
    )


def add_rows(scope: RestoredScope, table: str, rows: TableRows) -> None:
    """Raises ValueError for rows that cannot be right."""
    if any(type(row.get("id")) is int and row["id"] > scope.last_number for row in rows):
        raise ValueError("an id is above the scope's last_number")
    if table in _WRITERS:
        _WRITERS[table](scope, rows)
    else:
        _insert(scope, table, rows)


def finish(scope: RestoredScope, export_version: int) -> None:
    """Upgrades the rows, derives what no export holds, and queues the build of any HNSW indexes."""
    upgrade_scope(scope.conn, scope.id, export_version)
    # The upgrade of an older export has done this already.
    if export_version == DATA_VERSION:
        derive_unexported(scope.conn, scope.id)
    rt = scope.rt
    if hnsw.outdated_spaces(scope.conn, scope.id, rt.embedder.name, rt.settings.hnsw_from, loading=False):
        tasks.add_index_step(scope.conn, scope.id, datetime.now(UTC))


def _insert(scope: RestoredScope, table: str, rows: TableRows) -> None:
    insert(scope.conn, table, [row | {"scope_id": scope.id} for row in rows])


def _sources(scope: RestoredScope, rows: TableRows) -> None:
    for row in rows:
        row["registry_version"] = scope.rules_version if row.pop("rules_current") else 0
    _insert(scope, "sources", rows)


def _job_steps(scope: RestoredScope, rows: TableRows) -> None:
    for row in rows:
        if row["queue"] not in QUEUES:
            raise ValueError("there is no such queue")
        if row["status"] == "running":
            row.update(status="queued", attempts=row["attempts"] - 1)
        if row["status"] == "queued":
            # Any lease, back-off or budget that it waited for belonged to the other server.
            row["due_at"] = min(row["due_at"], datetime.now(UTC))
    _insert(scope, "job_steps", [row | {"org_id": scope.org_id} for row in rows])


def _keywords(scope: RestoredScope, rows: TableRows) -> None:
    entries = [
        (row["memory_id"], row["memory_kind"], Terms(counts=row["terms"], length=row["length"]))
        for row in rows
    ]
    keywords.add(scope.conn, scope.id, entries)


def _memory_vectors(scope: RestoredScope, rows: TableRows) -> None:
    usable, foreign = _by_embedder(scope, rows)
    _insert(scope, "memory_vectors", usable)
    if foreign:
        sources = fetch(
            scope.conn,
            "SELECT DISTINCT source_id FROM memories WHERE scope_id = :scope AND id = ANY(CAST(:ids AS bigint[]))",
            scope=scope.id,
            ids=[row["memory_id"] for row in foreign],
        )
        now = datetime.now(UTC)
        steps = [
            NewStep(job_id=new_id("job"), queue="embed", text_source_id=row.source_id, due_at=now)
            for row in sources
        ]
        leases.add_again(scope.conn, scope.id, steps)


def _record_vectors(scope: RestoredScope, rows: TableRows) -> None:
    usable, foreign = _by_embedder(scope, rows)
    terms = [{"record_id": row["record_id"], "term": term} for row in usable for term in row.pop("terms")]
    _insert(scope, "record_vectors", usable)
    _insert(scope, "record_terms", terms)
    valid_time.describe_later(scope.conn, scope.id, [row["record_id"] for row in foreign])


def _by_embedder(scope: RestoredScope, rows: TableRows) -> tuple[TableRows, TableRows]:
    """The rows that this server's embedder can search, ready to insert, and the rest."""
    usable, foreign = [], []
    for row in rows:
        vector = row["vector"]
        if row["embedder"] == scope.rt.embedder.name and scope.rt.embedder.dimensions in (None, len(vector)):
            usable.append(row | {"vector": vectors.vector_literal(vector), "dimensions": len(vector)})
        else:
            foreign.append(row)
    scope.vectors_queued += len(foreign)
    return usable, foreign


_WRITERS: dict[str, Callable[[RestoredScope, TableRows], None]] = {
    "sources": _sources,
    "job_steps": _job_steps,
    "memory_terms": _keywords,
    "memory_vectors": _memory_vectors,
    "record_vectors": _record_vectors,
}
