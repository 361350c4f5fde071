"""Imports."""

from typing import Annotated

from fastapi import Query

from kith.api import streams
from kith.api.routing import make_router
from kith.db.engine import after_commit
from kith.imports import intake, reports
from kith.runtime import Runtime
from kith.schemas.base import Page, Paging
from kith.schemas.imports import Import, ImportQuery
from kith.web.access import Reader, Rt, Streamed, Wait, Writer
from kith.web.admission import with_connection_slot
from kith.web.waiting import while_pending

router = make_router("Imports")

_PENDING = ("queued", "running")


async def _awaited(rt: Runtime, scope_id: int, report: Import, wait: float) -> Import:
    def is_pending() -> bool:
        nonlocal report
        report = reports.get(rt, scope_id, report.import_id or "")
        return report.status in _PENDING

    if report.status in _PENDING:
        await while_pending(rt, is_pending, wait)
    return report


@router.post("/imports", openapi_extra={"requestBody": streams.BODY})
async def start_import(
    query: Annotated[ImportQuery, Query()],
    request: Streamed,
    rt: Rt,
    caller: Writer,
    wait: Wait,
) -> Import:
    """Reads and checks a file of records, and stores its rows in the background."""
    async with streams.received(request) as (file, mapping):
        report, scope_id = await with_connection_slot(intake.start, rt, caller, query, file, mapping)
    with after_commit():
        return await _awaited(rt, scope_id, report, wait)
    return report


@router.get("/imports")
def list_imports(query: Annotated[Paging, Query()], rt: Rt, caller: Reader) -> Page[Import]:
    """Newest first."""
    return reports.page(rt, caller.scope_id, query)


@router.get("/imports/{id}")
async def get_import(id: str, rt: Rt, caller: Reader, wait: Wait) -> Import:
    return await _awaited(
        rt, caller.scope_id, await with_connection_slot(reports.get, rt, caller.scope_id, id), wait
    )
