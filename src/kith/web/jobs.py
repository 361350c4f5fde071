"""Holds a reply until its background work has ended, with no thread or connection tied up meanwhile."""

import asyncio
import time
from collections.abc import Callable, Collection

from kith.queue import jobs
from kith.runtime import Runtime
from kith.schemas.jobs import Job
from kith.web.admission import with_connection_slot_no_timeout

_FIRST_PAUSE = 0.005
_LONGEST_PAUSE = 0.1


async def while_pending(rt: Runtime, is_pending: Callable[[], bool], seconds: float) -> None:
    """A server that is stopping answers at once."""
    deadline, pause = time.monotonic() + seconds, _FIRST_PAUSE
    while (left := deadline - time.monotonic()) > 0 and not rt.stopping.is_set():
        await asyncio.sleep(min(pause, left))
        if not await with_connection_slot_no_timeout(is_pending):
            break
        pause = min(pause * 1.3, _LONGEST_PAUSE)


async def wait_for_jobs(
    rt: Runtime, scope_id: int, job_ids: Collection[str], seconds: float
) -> dict[str, Job]:
    """The jobs as they are when all have ended, or when the time is up."""
    await while_pending(rt, lambda: jobs.any_pending(rt.engine, scope_id, job_ids), seconds)
    return await with_connection_slot_no_timeout(jobs.current, rt.engine, scope_id, job_ids)
