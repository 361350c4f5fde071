"""An import's report: what is counted as its rows are stored, and how it is read."""

from typing import Any

from pydantic import Field
from sqlalchemy import Connection

from kith.db import paging
from kith.db.engine import autocommit
from kith.db.sql import Row, fetch
from kith.errors import NotFound
from kith.imports.absences import Absences
from kith.runtime import Runtime
from kith.schemas.base import Page, Paging
from kith.schemas.imports import MAX_LISTED, Import, Rejected, Tally

# An import is not done, or undone, until the rules have run over what that stored.
_IMPORTS = """
    SELECT i.*, step.error, CASE
        WHEN step.status = 'queued' AND i.written_at IS NOT NULL THEN 'running'
        WHEN step.status = 'done' AND EXISTS (
            SELECT FROM job_steps WHERE queue = 'rules' AND status IN ('queued', 'running')
                AND org_id = (SELECT org_id FROM scopes WHERE id = :scope) AND scope_id = :scope
                AND created_at BETWEEN step.created_at AND step.finished_at) THEN 'running'
        ELSE coalesce(step.status, 'done') END AS status
    FROM imports i LEFT JOIN LATERAL (
        SELECT * FROM job_steps WHERE scope_id = :scope AND job_id = coalesce(i.undo_id, i.id) LIMIT 1) step ON TRUE
    WHERE i.scope_id = :scope
"""
_WHEN_UNDOING = {"queued": "undoing", "running": "undoing", "done": "undone", "failed": "failed"}
_STUB_KEYS = """
    SELECT stub, (SELECT key FROM identities
        WHERE scope_id = :scope AND record_id = stub AND kind = 'customKey' ORDER BY id + 0 LIMIT 1)
    FROM unnest(CAST(:ids AS text[])) AS stub
"""
_ROWS_NAMED = 10


def get(rt: Runtime, scope_id: int, import_id: str) -> Import:
    with autocommit(rt.engine) as conn:
        for row in fetch(conn, f"{_IMPORTS} AND i.id = :id", scope=scope_id, id=import_id):
            return _report(conn, row)
    raise unknown_import(import_id)


def unknown_import(import_id: str) -> NotFound:
    return NotFound("unknown_import", f"No import has the id {import_id[:100]!r}.")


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
        stubs = [unmatched.record_id for unmatched in progress.unmatched]
        keys = dict(fetch(conn, _STUB_KEYS, scope=row.scope_id, ids=stubs))
        for unmatched in progress.unmatched:
            unmatched.value = (key := keys[unmatched.record_id]) and key.partition(":")[2]
    return Import(
        **progress.reported(),
        import_id=row.id,
        status=_WHEN_UNDOING[row.status] if row.undo_id else row.status,
        error=row.error,
        file_name=row.file_name,
        rows=row.row_count,
        mapping=row.mapping,
        created_at=row.created_at,
    )


class Progress(Tally):
    """What is stored of a report. It holds no cell, since no erasure reaches it."""

    warnings: list[str] = Field(default_factory=list)
    # For each remark, how many rows it was made on, and the first of them.
    notes: dict[str, tuple[int, list[int]]] = Field(default_factory=dict)
    # Whether the rows that the file lacks were looked for and archived.
    is_complete: bool = False

    @property
    def rows_done(self) -> int:
        return self.created + self.updated + self.unchanged + self.skipped + self.rejected_rows

    @property
    def remarks(self) -> int:
        return self.rejected_cells + sum(count for count, _ in self.notes.values())

    def note(self, row: int, remark: str) -> None:
        count, rows = self.notes.get(remark, (0, []))
        self.notes[remark] = (count + 1, [*rows, row][:_ROWS_NAMED])

    def note_absences(self, found: Absences) -> None:
        self.is_complete = True
        if found.too_new:
            self.warnings.append(
                f"The file lacks {found.too_new:,} rows that changed after its newest row did, so it may be an old "
                "one. They were not archived. If it is new, add force=true."
            )

    def skip(self, row: int, why: str) -> None:
        self.skipped += 1
        self.note(row, f"Skipped, {why}")

    def reject(self, row: int, column: str | None, reason: str, *, row_stored: bool = False) -> None:
        self.rejected_cells += row_stored
        self.rejected_rows += not row_stored
        if len(self.rejected) < MAX_LISTED:
            self.rejected.append(Rejected(row=row, column=column, reason=reason, row_stored=row_stored))

    def reported(self) -> dict[str, Any]:
        """As the fields of a report."""
        remarks = [
            f"{remark}: {'row' if count == 1 else 'rows'} {', '.join(map(str, rows))}"
            + (f" and {count - len(rows):,} more." if count > len(rows) else ".")
            for remark, (count, rows) in self.notes.items()
        ]
        if self.unmatched_ids:
            columns = ", ".join(dict.fromkeys(item.column for item in self.unmatched))
            remarks.append(
                f"{self.unmatched_ids:,} ids in {columns} match no record (see `unmatched`). "
                "Each has a stub, which becomes the record when that is imported."
            )
        return {name: getattr(self, name) for name in Tally.model_fields} | {
            "rejected": sorted(self.rejected, key=lambda item: item.row),
            "rows_done": self.rows_done,
            "warnings": self.warnings + remarks,
        }
