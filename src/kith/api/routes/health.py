"""Probes for load balancers. They need no key."""

from fastapi import APIRouter

from kith.api.openapi import problem_responses
from kith.schemas.accounts import Health
from kith.web.access import Rt, ping, read_first

router = APIRouter(tags=["Health"])


@router.get("/healthz", operation_id="healthz")
async def alive() -> Health:
    """The process answers."""
    return Health()


@router.get("/readyz", operation_id="readyz", responses={503: problem_responses()["503"]})
async def ready(rt: Rt) -> Health:
    """The database answers a query."""
    await read_first(rt.engine, ping)
    return Health()
