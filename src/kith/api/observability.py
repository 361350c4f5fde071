"""Gives each request an id, logs it and counts it in the metrics."""

import logging
import re
import time
from http import HTTPMethod
from typing import Any

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from kith.api.metrics import ServerMetrics
from kith.domain.ids import new_id
from kith.logs import request_fields
from kith.web.problems import internal_error

# A client's own id is logged, so the pattern rules out API keys, sentences and email addresses.
_GIVEN_ID = re.compile(r"[A-Za-z0-9_=-]{1,50}")
_PROBES = ("/healthz", "/readyz", "/metrics")

log = logging.getLogger(__name__)


class ObserveRequests:
    def __init__(self, app: ASGIApp, metrics: ServerMetrics) -> None:
        self._app, self._metrics = app, metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        given = Headers(scope=scope).get("x-request-id", "")
        request_id = given if _GIVEN_ID.fullmatch(given) else new_id("req")
        request_fields.set({"requestId": request_id})
        start, status = time.perf_counter(), 0

        async def send_with_id(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message.get("headers", ()), (b"x-request-id", request_id.encode())]
            await send(message)

        try:
            await self._app(scope, receive, send_with_id)
        except Exception:
            log.exception("A request failed.")
            # The server cuts off a reply that was begun and not ended, so that nobody takes it for whole.
            if not status:
                await internal_error()(scope, receive, send_with_id)
        finally:
            self._record(scope, status, time.perf_counter() - start)

    def _record(self, scope: Scope, status: int, seconds: float) -> None:
        # The route's pattern and the scope's number, because paths and scopes' names hold people's addresses.
        route = getattr(scope.get("route"), "path", "other")
        method = scope["method"] if scope["method"] in HTTPMethod.__members__ else "other"
        self._metrics.count(method, route, status, seconds)
        if route in _PROBES and status == 200:
            return
        fields: dict[str, Any] = {"method": method, "route": route, "status": status}
        if caller := scope.get("state", {}).get("caller"):
            fields |= {"orgId": caller.org_id, "scopeId": caller.scope_id, "keyId": caller.key_id}
        log.info("Answered.", extra={"fields": fields | {"milliseconds": round(1000 * seconds, 1)}})
