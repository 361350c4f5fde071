"""The Idempotency-Key header."""

import asyncio
import re
from collections.abc import Awaitable, Callable
from weakref import WeakValueDictionary

import orjson
from fastapi import Request, Response

from kith.db.idempotency import IdempotencyKey
from kith.domain.ids import digest
from kith.errors import Invalid
from kith.orgs.idempotency import earlier_reply, keep_reply
from kith.web.admission import with_connection_slot, with_connection_slot_no_timeout

MAX_KEY = 255
_QUOTED = re.compile(r'"(.*)"')
_ESCAPE = re.compile(r'\\(["\\])')

# A retry that overtakes its first try waits for it. A lock in Postgres would hold one pooled connection
# while the handler waits for another.
_running: WeakValueDictionary[tuple[int, str, str], asyncio.Lock] = WeakValueDictionary()


def retry_of(request: Request, body: object) -> IdempotencyKey | None:
    key = request.headers.get("idempotency-key")
    if key is None:
        return None
    if quoted := _QUOTED.fullmatch(key):
        key = _ESCAPE.sub(r"\1", quoted[1])
    if not (0 < len(key) <= MAX_KEY and key.isascii() and key.isprintable()):
        raise Invalid(
            "invalid_request", f"Idempotency-Key: expected 1 to {MAX_KEY} printable ASCII characters."
        )
    query = sorted(request.query_params.multi_items())
    return IdempotencyKey(key, digest(request.method, request.scope["path"], query, body))


async def answer_once(
    request: Request, handler: Callable[[Request], Awaitable[Response]], *, for_org: bool
) -> Response:
    """Gives the reply that this key already got, or runs the handler and keeps its reply."""
    engine, caller, retry = request.app.state.runtime.engine, request.state.caller, request.state.retry
    async with _running.setdefault((caller.org_id, caller.scope, retry.key), asyncio.Lock()):
        reply = await with_connection_slot(earlier_reply, engine, caller, retry, for_org=for_org)
        if reply is not None:
            return Response(orjson.dumps(reply), media_type="application/json")
        response = await handler(request)
        await with_connection_slot_no_timeout(
            keep_reply, engine, caller, retry, orjson.loads(response.body), for_org=for_org
        )
        return response
