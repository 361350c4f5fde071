"""Holds a reply until its background work has ended, with no thread or connection tied up meanwhile."""

import asyncio
import time
from collections.abc import Collection

from fastapi.concurrency import run_in_threadpool

from kith.browse import jobs
from kith.runtime import Runtime
from kith.schemas.jobs import Job

_FIRST_PAUSE = 0.005
_LONGEST_PAUSE = 0.1


async def ended(rt: Runtime, scope_id: int, job_ids: Collection[str], seconds: float) -> dict[str, Job]:
    """The jobs as they are when all have ended, or when the time is up."""
    deadline, pause = time.monotonic() + seconds, _FIRST_PAUSE
    while (left := deadline - time.monotonic()) > 0:
        await asyncio.sleep(min(pause, left))
        if not await run_in_threadpool(jobs.any_pending, rt, scope_id, job_ids):
            break
        pause = min(pause * 1.3, _LONGEST_PAUSE)
    return await run_in_threadpool(jobs.current, rt, scope_id, job_ids)
