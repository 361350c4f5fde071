"""Background work."""

from typing import Annotated

from fastapi import Query

from kith.api.access import Reader, Rt, Wait, Writer
from kith.api.admission import seated
from kith.api.routing import make_router
from kith.api.waiting import ended
from kith.browse import jobs
from kith.db.engine import after_commit
from kith.jobs.retry import retry_job as retry
from kith.runtime import Caller, Runtime
from kith.schemas.base import Page
from kith.schemas.jobs import Job, JobsQuery, Status, StatusQuery

router = make_router("Jobs")


async def _awaited(rt: Runtime, caller: Caller, job: Job, wait: float) -> Job:
    return (await ended(rt, caller.scope_id, [job.job_id], wait)).get(job.job_id, job) if wait else job


@router.get("/jobs")
def list_jobs(query: Annotated[JobsQuery, Query()], rt: Rt, caller: Reader) -> Page[Job]:
    """Newest first."""
    return jobs.page(rt, caller, query)


@router.get("/jobs/{id}")
async def get_job(id: str, rt: Rt, caller: Reader, wait: Wait) -> Job:
    return await _awaited(rt, caller, await seated(jobs.get, rt, caller, id), wait)


@router.post("/jobs/{id}/retry")
async def retry_job(id: str, rt: Rt, caller: Writer, wait: Wait) -> Job:
    """Runs the failed parts of a job again."""
    job = await seated(retry, rt, caller, id)
    with after_commit():
        return await _awaited(rt, caller, job, wait)
    return job


@router.get("/status")
def get_status(query: Annotated[StatusQuery, Query()], rt: Rt, caller: Reader) -> Status:
    """The scope's background work, and the models in use."""
    return jobs.status(rt, caller, query)
