"""Runs an import. Each part commits together with the count of its rows, so one that is cut off resumes."""

import time
import zlib
from collections.abc import Sequence

import orjson
from sqlalchemy import Connection

from kith.db.engine import autocommit
from kith.db.sql import execute, fetch_one
from kith.imports import storage
from kith.imports.parts import FileRow
from kith.imports.progress import Progress
from kith.imports.rows import RowReader
from kith.ledger.transaction import open_existing
from kith.queue import leases
from kith.queue.steps import Step
from kith.runtime import Runtime
from kith.schemas.imports import Mapping

# After this long, other scopes' imports get a turn.
_TURN_SECONDS = 2
_PARTS = "import_parts WHERE scope_id = :scope AND import_id = :id"
_NEXT = f"""
    SELECT i.*, s.org_id, part.*,
        greatest(s.registry_version, (SELECT registry_version FROM orgs WHERE id = s.org_id)) AS registry_version
    FROM imports i JOIN scopes s ON s.id = :scope AND s.org_id IS NOT NULL
    LEFT JOIN LATERAL (SELECT number, content FROM {_PARTS} ORDER BY number LIMIT 1) part ON TRUE
    WHERE i.scope_id = :scope AND i.id = :id
"""


def run(rt: Runtime, batch: Sequence[Step]) -> None:
    (step,) = batch
    turn_ends = time.monotonic() + _TURN_SECONDS
    while _advance(rt, step):
        if time.monotonic() > turn_ends:
            with autocommit(rt.engine) as conn:
                leases.release(conn, batch)
            break
    rt.wake([step.queue])


def discard_if_failed(conn: Connection, step: Step) -> None:
    """No erasure would reach the rows of an import that has failed for good."""
    failed = "SELECT FROM job_steps WHERE scope_id = :scope AND job_id = :id AND status = 'failed'"
    execute(conn, f"DELETE FROM {_PARTS} AND EXISTS ({failed})", scope=step.scope_id, id=step.job_id)


def _advance(rt: Runtime, step: Step) -> bool:
    """Stores the next part, and says whether there is more for this worker to do."""
    this = {"scope": step.scope_id, "id": step.job_id}
    with autocommit(rt.engine) as conn:
        job = fetch_one(conn, _NEXT, **this)
        progress = Progress.model_validate(job.progress if job else {})
        if job is None or job.content is None:
            if job and progress.rows_done == job.row_count:
                leases.finish(conn, [step], {})
            else:
                # It was retried after it had failed for good, or it came with a restore.
                leases.fail(conn, [step], "The file is no longer kept. Send it again.", None)
            return False
        part = orjson.loads(zlib.decompress(job.content))
        reader = RowReader(Mapping(**job.mapping), rt.registries.get(conn, job.org_id, job.registry_version))
        ready = storage.prepare(conn, job, reader, [FileRow(*row) for row in part.get("rows", ())], progress)
    with rt.engine.begin() as conn:
        tx = open_existing(conn, rt.registries, step.scope_id)
        if tx is None or not leases.hold(conn, [step]):
            return False
        queues = storage.store(tx, job, reader, ready, progress)
        if "ids" in part:
            storage.check_ids(tx, reader.mapping, part, progress)
        tx.edit("imports", job.id, progress=progress.model_dump(), written_at=tx.stamp)
        tx.flush()
        execute(conn, f"DELETE FROM {_PARTS} AND number = :number", number=job.number, **this)
    rt.wake(queues)
    return True
