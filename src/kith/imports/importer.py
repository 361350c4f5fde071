"""Runs an import. Each part commits together with the count of its rows, so one that is cut off resumes."""

import time
from collections.abc import Sequence

from sqlalchemy import Connection

from kith.db.engine import autocommit
from kith.db.sql import execute, fetch_as, update
from kith.imports import storage
from kith.imports.parts import Part
from kith.imports.reports import Progress
from kith.imports.rows import RowReader
from kith.ledger.writer import write_in_background
from kith.queue import leases
from kith.queue.steps import LeasedStep
from kith.runtime import Runtime
from kith.schemas.imports import Mapping

# After this long, other scopes' imports get a turn.
_TURN_SECONDS = 2
_PARTS = "import_parts WHERE scope_id = :scope AND import_id = :id"
_NEXT = f"""
    SELECT s.id, s.org_id, greatest(s.registry_version, (SELECT registry_version FROM orgs WHERE id = s.org_id)),
        i.mapping, i.headers, i.row_count, i.progress, i.first_number, part.number, part.content
    FROM imports i JOIN scopes s ON s.id = :scope AND s.org_id IS NOT NULL
    LEFT JOIN LATERAL (SELECT number, content FROM {_PARTS} ORDER BY number LIMIT 1) part ON TRUE
    WHERE i.scope_id = :scope AND i.id = :id
"""


def run(rt: Runtime, batch: Sequence[LeasedStep]) -> None:
    (step,) = batch
    turn_ends = time.monotonic() + _TURN_SECONDS
    while _store_next_part(rt, step):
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
        job = next(iter(fetch_as(storage.ImportJob, conn, _NEXT, **ids)), None)
        progress = Progress.model_validate(job.progress if job else {})
        if job is None or job.part is None:
            if job and progress.rows_done == job.row_count:
                leases.finish(conn, [step], {})
            else:
                # It was retried after it had failed for good, or it came with a restore.
                leases.fail(conn, [step], "The file is no longer kept. Send it again.", None)
            return False
        part = Part.unpack(job.part)
        reader = RowReader(Mapping(**job.mapping), rt.registries.get(conn, job.org_id, job.registry_version))
        prepared = storage.prepare(conn, job, reader, part.rows, progress)
    with write_in_background(rt, step.scope_id) as ledger:
        if ledger is None or not leases.hold(ledger.conn, [step]):
            return False
        storage.store(ledger, job, reader, prepared, progress)
        if part.ids:
            storage.check_ids(ledger, reader.mapping, part, progress)
        changes = {"id": step.job_id, "progress": progress.model_dump(), "written_at": ledger.now}
        update(ledger.conn, "imports", step.scope_id, [changes])
        execute(ledger.conn, f"DELETE FROM {_PARTS} AND number = :number", number=job.part_number, **ids)
    return True
