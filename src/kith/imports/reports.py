"""Reads imports' reports."""

from sqlalchemy import Connection

from kith.db import paging
from kith.db.engine import autocommit
from kith.db.sql import Row, fetch
from kith.errors import NotFound
from kith.imports.progress import Progress
from kith.runtime import Runtime
from kith.schemas.base import Page, Paging
from kith.schemas.imports import Import

# An import is not done until the rules have run over what it stored.
_IMPORTS = """
    SELECT i.*, step.error, CASE
        WHEN step.status = 'queued' AND i.written_at IS NOT NULL THEN 'running'
        WHEN step.status = 'done' AND EXISTS (
            SELECT FROM job_steps WHERE queue = 'rules' AND status IN ('queued', 'running')
                AND org_id = (SELECT org_id FROM scopes WHERE id = :scope) AND scope_id = :scope
                AND created_at BETWEEN i.created_at AND i.written_at OFFSET 0) THEN 'running'
        ELSE coalesce(step.status, 'done') END AS status
    FROM imports i LEFT JOIN LATERAL (
        SELECT status, error FROM job_steps WHERE scope_id = :scope AND job_id = i.id LIMIT 1) step ON TRUE
    WHERE i.scope_id = :scope
"""


def get(rt: Runtime, scope_id: int, import_id: str) -> Import:
    with autocommit(rt.engine) as conn:
        for row in fetch(conn, f"{_IMPORTS} AND i.id = :id", scope=scope_id, id=import_id):
            return _report(conn, row)
    raise NotFound("unknown_import", f"No import has the id {import_id[:100]!r}.")


def page(rt: Runtime, scope_id: int, query: Paging) -> Page[Import]:
    with autocommit(rt.engine) as conn:
        rows = fetch(
            conn,
            f"{_IMPORTS} {'AND i.id < :after' if query.cursor else ''} ORDER BY i.id DESC LIMIT :limit",
            scope=scope_id,
            after=paging.after(query.cursor),
            limit=query.limit + 1,
        )
        rows, cursor = paging.cut(rows, query.limit, lambda row: row.id)
        return Page(items=[_report(conn, row) for row in rows], next_cursor=cursor)


def _report(conn: Connection, row: Row) -> Import:
    progress = Progress.model_validate(row.progress)
    if progress.unmatched:
        # The ids are read from their stubs, where an erasure reaches them.
        values = fetch(
            conn,
            """SELECT stub, (SELECT key FROM identities
                WHERE scope_id = :scope AND record_id = stub AND kind = 'customKey' ORDER BY id + 0 LIMIT 1)
            FROM unnest(CAST(:ids AS text[])) AS stub""",
            scope=row.scope_id,
            ids=[unmatched.record_id for unmatched in progress.unmatched],
        )
        keys = dict(values)
        for unmatched in progress.unmatched:
            unmatched.value = (key := keys[unmatched.record_id]) and key.partition(":")[2]
    return Import(
        **progress.reported(),
        import_id=row.id,
        status=row.status,
        error=row.error,
        rows=row.row_count,
        mapping=row.mapping,
        created_at=row.created_at,
    )
