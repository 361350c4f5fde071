"""Running channels over what is already saved."""

from kith.api.routing import make_router
from kith.db.engine import after_commit
from kith.saves import backfills
from kith.schemas.backfills import Backfill, BackfillReply
from kith.web.access import Admin, Rt, Wait
from kith.web.admission import with_connection_slot
from kith.web.waiting import wait_for_jobs

router = make_router("Jobs")


@router.post("/backfills")
async def start_backfill(backfill: Backfill, rt: Rt, caller: Admin, wait: Wait) -> BackfillReply:
    """Starts jobs that run the channels over the scope's saves and documents, oldest first."""
    reply, job_ids = await with_connection_slot(backfills.start, rt, caller, backfill)
    if wait and job_ids:
        with after_commit():
            await wait_for_jobs(rt, caller.scope_id, job_ids, wait)
    return reply
