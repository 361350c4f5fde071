"""Probes for load balancers, which need no key, and metrics for Prometheus."""

import hmac
from contextlib import nullcontext

from fastapi import APIRouter, Request, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from kith.api.openapi import problem_responses
from kith.orgs.keys import require_whole_org
from kith.queue.metrics import QueueGauges
from kith.schemas.accounts import Health
from kith.web.access import Rt, authenticate, bearer_of, ping, read_first
from kith.web.admission import connection_slot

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


@router.get(
    "/metrics",
    operation_id="metrics",
    response_class=Response,
    responses={200: {"content": {"text/plain": {"schema": {"type": "string"}}}}, **problem_responses()},
    openapi_extra={"security": [{"key": []}], "x-role": "read"},
)
async def metrics(request: Request, rt: Rt) -> Response:
    """The job queues of the key's org. With KITH_METRICS_TOKEN as the key, those of all orgs, and the
    requests and memory of this server."""
    token, org_id, own = rt.settings.metrics_token, None, b""
    if token and hmac.compare_digest(bearer_of(request).encode(), token.encode()):
        own = generate_latest(request.app.state.metrics.registry)
    else:
        caller = await authenticate(request, "read")
        require_whole_org(caller)
        org_id = caller.org_id
    async with connection_slot() if org_id else nullcontext():
        backlog = await read_first(rt.engine, lambda conn: QueueGauges(conn, org_id))
    return Response(generate_latest(backlog) + own, media_type=CONTENT_TYPE_PLAIN_0_0_4)
