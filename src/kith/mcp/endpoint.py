"""The route /mcp. It checks the key and the body as every route does, and then hands over to the SDK."""

from functools import cached_property

import orjson
from fastapi import Request
from fastapi.concurrency import run_in_threadpool
from starlette.routing import Route
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from kith.web.access import authenticate
from kith.web.bodies import parse_body


def mcp_route() -> Route:
    return Route("/mcp", _Endpoint(), methods=["GET", "POST", "DELETE"], include_in_schema=False)


class _Endpoint:
    @cached_property
    def _sdk(self) -> ASGIApp:
        # The SDK is slow to import and large, so a server that no agent calls never loads it.
        from kith.mcp.server import answer

        return answer

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        await authenticate(request, "read")

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        async with parse_body(request) as read:
            unread: list[Message] = [{"type": "http.request", "body": orjson.dumps(await read.json())}]
            sdk = await run_in_threadpool(lambda: self._sdk)
            await sdk(scope, replay, send)
