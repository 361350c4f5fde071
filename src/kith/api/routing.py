"""The route class, which gives every route under /v1 the same conventions."""

import re
from collections.abc import Callable, Coroutine, Iterator
from contextlib import nullcontext
from dataclasses import replace
from inspect import iscoroutinefunction
from typing import Any
from urllib.parse import urlencode

import orjson
from fastapi import APIRouter, Request, Response
from fastapi.dependencies.models import Dependant
from fastapi.routing import APIRoute

from kith.api.openapi import MAX_IDEMPOTENCY_KEY, problem_responses, shared_parts
from kith.api.urls import QueryNames, decode_path, parse_wait
from kith.db.idempotency import IdempotencyKey, Replayed
from kith.domain.ids import digest
from kith.errors import Invalid
from kith.runtime import Role
from kith.web.access import CALLER_WITH, authenticate, given_stream, given_wait
from kith.web.admission import connection_slot
from kith.web.bodies import parsed

_QUOTED = re.compile(r'"(.*)"')
_ESCAPE = re.compile(r'\\(["\\])')


def make_router(tag: str) -> APIRouter:
    return APIRouter(
        prefix="/v1",
        tags=[tag],
        route_class=V1Route,
        responses=problem_responses(),
        generate_unique_id_function=lambda route: route.name,
    )


class V1Route(APIRoute):
    """Checks the key, then the URL, and only then reads the body."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        dependants = list(_dependants(self.dependant))
        declared = {dependant.call for dependant in dependants}
        # A handler that names no role is closed to all but admins, never open.
        self._role: Role = next((role for role, call in CALLER_WITH.items() if call in declared), "admin")
        self._writes = self._role != "read" and self.methods != {"GET"}
        self._streams = given_stream in declared
        waits = self._writes or given_wait in declared
        self._query = QueryNames(dependants, wait=waits)
        self.openapi_extra = shared_parts(self._role, wait=waits, retry=self._writes) | (
            self.openapi_extra or {}
        )

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handler = super().get_route_handler()

        async def answer(request: Request) -> Response:
            # A handler that is a coroutine may wait for a long time, so it takes its own connection slots.
            async with nullcontext() if iscoroutinefunction(self.endpoint) else connection_slot():
                try:
                    return await handler(request)
                except Replayed as replayed:
                    return Response(orjson.dumps(replayed.reply), media_type="application/json")

        async def handle(request: Request) -> Response:
            await authenticate(request, self._role, writes=self._writes)
            self._read_url(request)
            if self._streams:
                _read_idempotency_key(request, None)
                # A request remembers its query, which `_read_url` has just rewritten.
                return await answer(Request(request.scope, request.receive))
            async with parsed(request) as request:
                if self._writes:
                    _read_idempotency_key(request, await request.json())
                return await answer(request)

        return handle

    def _read_url(self, request: Request) -> None:
        request.scope["path_params"] = decode_path(request.path_params)
        request.state.wait = 0.0
        if request.scope["query_string"]:
            given = self._query.check(request.query_params.multi_items())
            request.state.wait = parse_wait(dict(given).get("wait", "0"))
            request.scope["query_string"] = urlencode([pair for pair in given if pair[0] != "wait"]).encode()


def _read_idempotency_key(request: Request, body: object) -> None:
    """Puts the key on the caller, where the transaction of the write finds it."""
    key = request.headers.get("idempotency-key")
    if key is None:
        return
    if quoted := _QUOTED.fullmatch(key):
        key = _ESCAPE.sub(r"\1", quoted[1])
    if not (0 < len(key) <= MAX_IDEMPOTENCY_KEY and key.isascii() and key.isprintable()):
        raise Invalid(
            "invalid_request",
            f"Idempotency-Key: expected 1 to {MAX_IDEMPOTENCY_KEY} printable ASCII characters.",
        )
    query = sorted(request.query_params.multi_items())
    given = IdempotencyKey(key, digest(request.method, request.scope["path"], query, body))
    request.state.caller = replace(request.state.caller, idempotency_key=given)


def _dependants(dependant: Dependant) -> Iterator[Dependant]:
    yield dependant
    for child in dependant.dependencies:
        yield from _dependants(child)
