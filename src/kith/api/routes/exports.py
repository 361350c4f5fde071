"""Export and restore."""

from collections.abc import Generator
from threading import Lock
from typing import Annotated

from fastapi import Query, Request, Response

from kith.api.routing import make_router
from kith.api.streams import Download, spooled
from kith.errors import Forbidden, Invalid, Unavailable
from kith.exports.export import export
from kith.exports.file_format import MEDIA_TYPE
from kith.exports.restore import restore
from kith.orgs.scopes import check_scope_name
from kith.runtime import Caller, Runtime
from kith.schemas.exports import OneScope, Restored
from kith.web.access import Admin, Rt, Streamed
from kith.web.admission import with_connection_slot

router = make_router("Export and restore")

_FILE = {"content": {MEDIA_TYPE: {"schema": {"type": "string", "format": "binary"}}}}
# Each holds a pooled connection for as long as its client takes. An org may have half of them.
_EXPORTS_AT_ONCE = 4
_exporting: list[int] = []
_exporting_lock = Lock()


@router.get("/export", response_class=Response, responses={200: _FILE})
def export_data(request: Request, rt: Rt, caller: Admin, query: Annotated[OneScope, Query()]) -> Response:
    """The whole org or one scope, from one snapshot, as JSON Lines. It holds no API keys."""
    return Download(_in_turn(rt, caller, _scope(request, caller, query)), MEDIA_TYPE, "kith-export.jsonl")


@router.post("/restore", openapi_extra={"requestBody": _FILE})
async def restore_data(
    request: Streamed, rt: Rt, caller: Admin, query: Annotated[OneScope, Query()]
) -> Restored:
    """Puts an export, plain or gzipped, into an empty org or scope: all of it or nothing."""
    scope = _scope(request, caller, query)
    async with spooled(request) as file:
        return await with_connection_slot(restore, rt, caller, scope, file)


def _scope(request: Request, caller: Caller, query: OneScope) -> str | None:
    """The one scope that the request names, by any of the three ways."""
    implied = caller.scope if caller.bound or "kith-scope" in request.headers else None
    if query.scope is None:
        return implied
    check_scope_name(query.scope)
    if caller.bound and query.scope != implied:
        raise Forbidden("forbidden", f"This key reaches only the scope {caller.scope!r}.")
    if implied not in (None, query.scope):
        raise Invalid("invalid_scope", "scope and Kith-Scope name different scopes.")
    return query.scope


def _in_turn(rt: Runtime, caller: Caller, scope: str | None) -> Generator[bytes, None, None]:
    with _exporting_lock:
        if len(_exporting) == _EXPORTS_AT_ONCE or _exporting.count(caller.org_id) == _EXPORTS_AT_ONCE // 2:
            raise Unavailable("exports_busy", "Too many exports are under way. Try again.")
        _exporting.append(caller.org_id)
    try:
        yield from export(rt.engine, caller.org_id, scope)
    finally:
        with _exporting_lock:
            _exporting.remove(caller.org_id)
