"""Puts a failed job back in its queues."""

from kith.browse import jobs
from kith.db import queue
from kith.errors import Conflict
from kith.runtime import Caller, Runtime
from kith.schemas.jobs import Job


def retry_job(rt: Runtime, caller: Caller, job_id: str) -> Job:
    with rt.engine.begin() as conn:
        queues = queue.retry(conn, caller.scope_id, [job_id])
    job = jobs.get(rt, caller, job_id)
    if not queues:
        raise Conflict("job_not_failed", f"Only a failed job can be retried, and this one is {job.status}.")
    rt.wake(queues)
    return job
