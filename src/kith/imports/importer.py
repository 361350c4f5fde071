"""Runs an import, whose rows become saves.

Each part commits together with the count of its rows, so an import that is cut off resumes.
"""

import time
from collections.abc import Sequence
from datetime import datetime
from typing import Any, NamedTuple

from sqlalchemy import Connection

from kith.db.engine import autocommit
from kith.db.sql import execute, fetch, fetch_as, update
from kith.domain.identity.keys import custom_key
from kith.imports import absences, parts, row_versions, undo
from kith.imports.batches import BatchWriter
from kith.imports.entries import ImportRun
from kith.imports.parts import ImportPart
from kith.imports.reports import Progress
from kith.imports.rows import RowReader
from kith.ledger.writer import Ledger, write_in_background
from kith.queue import leases
from kith.queue.steps import LeasedStep
from kith.runtime import Runtime
from kith.schemas.imports import MAX_LISTED, Mapping, Unmatched

# After this long, other scopes' imports get a turn.
_TURN_SECONDS = 2
_PARTS = "import_parts WHERE scope_id = :scope AND import_id = :id"
_NEXT = f"""
    SELECT s.id, s.org_id, greatest(s.registry_version, (SELECT registry_version FROM orgs WHERE id = s.org_id)),
        i.mapping, i.headers, i.row_count, i.progress, i.latest_change, i.extent, part.number, part.content, i.id
    FROM imports i JOIN scopes s ON s.id = :scope AND s.org_id IS NOT NULL
    LEFT JOIN LATERAL (SELECT number, content FROM {_PARTS} ORDER BY number LIMIT 1) part ON TRUE
    WHERE i.scope_id = :scope AND i.id = :id
"""
_STUBS = """
    SELECT wanted.key, r.id FROM unnest(CAST(:keys AS text[])) AS wanted(key), LATERAL (
        SELECT record_id FROM identities
        WHERE scope_id = :scope AND key = wanted.key AND kind = 'customKey' AND removed_at IS NULL OFFSET 0) i,
    LATERAL (SELECT id, promoted_at FROM records
        WHERE scope_id = :scope AND id = i.record_id AND type || '' = :type OFFSET 0) r
    WHERE r.promoted_at IS NULL
"""


class _ImportJob(NamedTuple):
    """An import that is under way, with its next part if there is one."""

    scope_id: int
    org_id: int
    registry_version: int
    mapping: dict[str, Any]
    headers: list[str]
    row_count: int
    progress: dict[str, Any]
    latest_change: datetime | None
    extent: str | None
    part_number: int
    part: bytes | None
    id: str


def run(rt: Runtime, batch: Sequence[LeasedStep]) -> None:
    """A step that has `work` undoes that import."""
    (step,) = batch
    turn_ends = time.monotonic() + _TURN_SECONDS
    while undo.undo_next_rows(rt, step) if step.work else _store_next_part(rt, step):
        if time.monotonic() > turn_ends:
            with autocommit(rt.engine) as conn:
                leases.release(conn, batch)
            break
    rt.wake([step.queue])


def discard_if_failed(conn: Connection, step: LeasedStep) -> None:
    """No erasure would reach the rows of an import that has failed for good."""
    failed = "SELECT FROM job_steps WHERE scope_id = :scope AND job_id = :id AND status = 'failed'"
    execute(conn, f"DELETE FROM {_PARTS} AND EXISTS ({failed})", scope=step.scope_id, id=step.job_id)


def _store_next_part(rt: Runtime, step: LeasedStep) -> bool:
    """Says whether there is more for this worker to do."""
    ids = {"scope": step.scope_id, "id": step.job_id}
    with autocommit(rt.engine) as conn:
        job = next(iter(fetch_as(_ImportJob, conn, _NEXT, **ids)), None)
        progress = Progress.model_validate(job.progress if job else {})
        if job is None or job.part is None:
            if job and progress.rows_done == job.row_count:
                leases.finish(conn, [step], {})
            else:
                # It was retried after it had failed for good, or it came with a restore.
                leases.fail(conn, [step], "The file is no longer kept. Send it again.", None)
            return False
        part, writer = ImportPart.unpack(job.part), _writer(rt, conn, job, progress)
        batch = writer.read(conn, part)
        writer.plan(conn, batch)
        absent = _absent_rows(conn, writer, forced=job.extent == "forced") if part.finds_absent else []
    with write_in_background(rt, step.scope_id) as ledger:
        if ledger is None or not leases.hold(ledger.conn, [step]):
            return False
        writer.store(ledger, batch)
        row_versions.note_sightings(ledger.conn, job.scope_id, job.id, ledger.next_id(), batch.sightings)
        parts.store(ledger.conn, job.scope_id, job.id, parts.of_absent(absent), first=job.part_number + 1)
        if part.ids:
            _check_ids(ledger, writer.run.mapping, part, progress)
        changes = {"id": step.job_id, "progress": progress.model_dump(), "written_at": ledger.now}
        update(ledger.conn, "imports", step.scope_id, [changes])
        execute(ledger.conn, f"DELETE FROM {_PARTS} AND number = :number", number=job.part_number, **ids)
    return True


def _writer(rt: Runtime, conn: Connection, job: _ImportJob, progress: Progress) -> BatchWriter:
    mapping = Mapping(**job.mapping)
    this = ImportRun(job.id, mapping, job.latest_change, has_model=rt.model is not None)
    return BatchWriter(
        scope_id=job.scope_id,
        run=this._replace(newer_complete=absences.newer_complete(conn, job.scope_id, this, job.id)),
        reader=RowReader(mapping, rt.registries.get(conn, job.org_id, job.registry_version)),
        headers=job.headers,
        registry_version=job.registry_version,
        progress=progress,
    )


def _absent_rows(conn: Connection, writer: BatchWriter, *, forced: bool) -> list[str]:
    """The request has checked how many they are, but other imports may have run since."""
    seen = row_versions.sighted(conn, writer.scope_id, writer.run.import_id)
    found = absences.find(
        conn, writer.scope_id, writer.run, lambda _, version: version in seen, forced=forced
    )
    if not forced and (refusal := found.refusal):
        writer.progress.warnings.append(f"Nothing was archived. {refusal.detail}")
        return []
    writer.progress.note_absences(found)
    return found.external_ids


def _check_ids(ledger: Ledger, mapping: Mapping, part: ImportPart, progress: Progress) -> None:
    """Reports the ids that no record has, so that only a stub stands for them."""
    relation = mapping.relations[part.relation]
    rows = {custom_key(relation.key_name, value): row for value, row in part.ids}
    stubs = dict(
        fetch(ledger.conn, _STUBS, scope=ledger.scope_id, type=relation.to_entity_type, keys=list(rows))
    )
    for key in filter(stubs.__contains__, rows):
        progress.unmatched_ids += 1
        if len(progress.unmatched) < MAX_LISTED:
            progress.unmatched.append(Unmatched(row=rows[key], column=relation.column, record_id=stubs[key]))
