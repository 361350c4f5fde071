"""Files in and out: imports, exports and restores."""

from collections.abc import Generator

from fastapi import Request, Response

from kith.api import streams
from kith.api.routing import make_router
from kith.db.engine import after_commit
from kith.errors import Forbidden, Invalid
from kith.exports.export import export
from kith.exports.file_format import MEDIA_TYPE
from kith.exports.restore import restore
from kith.imports import intake, reports, undo
from kith.orgs.scopes import check_scope_name
from kith.runtime import Caller, Runtime
from kith.schemas.base import Page, Paging
from kith.schemas.exports import OneScope, Restored
from kith.schemas.imports import Import, ImportQuery
from kith.web.access import Admin, InQuery, Reader, Rt, Streamed, Wait, Writer
from kith.web.admission import with_connection_slot
from kith.web.jobs import while_pending

import_router = make_router("Imports")
export_router = make_router("Export and restore")

_PENDING = ("queued", "running", "undoing")
_UNDO_SECONDS = 30
_FILE = {"content": {MEDIA_TYPE: {"schema": {"type": "string", "format": "binary"}}}}


async def _wait_for_import(rt: Runtime, scope_id: int, report: Import, wait: float) -> Import:
    def is_pending() -> bool:
        nonlocal report
        report = reports.get(rt, scope_id, report.import_id or "")
        return report.status in _PENDING

    if report.status in _PENDING:
        await while_pending(rt, is_pending, wait)
    return report


@import_router.post("/imports", openapi_extra={"requestBody": streams.IMPORT_BODY})
async def start_import(
    query: InQuery[ImportQuery], request: Streamed, rt: Rt, caller: Writer, wait: Wait
) -> Import:
    """Reads and checks a file of records, and stores its rows in the background."""
    async with streams.import_form(request) as upload:
        report, scope_id = await with_connection_slot(intake.start, rt, caller, query, upload)
    with after_commit():
        return await _wait_for_import(rt, scope_id, report, wait)
    return report


@import_router.get("/imports")
def list_imports(query: InQuery[Paging], rt: Rt, caller: Reader) -> Page[Import]:
    """Newest first."""
    return reports.page(rt, caller.scope_id, query)


@import_router.get("/imports/{id}")
async def get_import(id: str, rt: Rt, caller: Reader, wait: Wait) -> Import:
    report = await with_connection_slot(reports.get, rt, caller.scope_id, id)
    return await _wait_for_import(rt, caller.scope_id, report, wait)


@import_router.delete("/imports/{id}")
async def undo_import(id: str, rt: Rt, caller: Writer, wait: Wait) -> Import:
    """Takes an import back, as if it had never come. It waits for that, for 30 seconds unless `wait` says more."""
    report = await with_connection_slot(undo.start, rt, caller, id)
    with after_commit():
        return await _wait_for_import(rt, caller.scope_id, report, max(wait, _UNDO_SECONDS))
    return report


@export_router.get("/export", response_class=Response, responses={200: _FILE})
def export_data(request: Request, rt: Rt, caller: Admin, query: InQuery[OneScope]) -> Response:
    """The whole org or one scope, from one snapshot, as JSON Lines. It holds no API keys."""
    scope = _scope(request, caller, query)

    def chunks() -> Generator[bytes, None, None]:
        with request.app.state.admission.holding_export(caller):
            yield from export(rt.engine, caller.org_id, scope)

    return streams.Download(chunks(), MEDIA_TYPE, "kith-export.jsonl")


@export_router.post("/restore", openapi_extra={"requestBody": _FILE})
async def restore_data(request: Streamed, rt: Rt, caller: Admin, query: InQuery[OneScope]) -> Restored:
    """Puts an export, plain or gzipped, into an empty org or scope: all of it or nothing."""
    scope = _scope(request, caller, query)
    async with streams.temporary_file(request) as file:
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
