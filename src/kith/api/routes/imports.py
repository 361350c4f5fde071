import asyncio
import time
from typing import Annotated

from fastapi import Query
from fastapi.concurrency import run_in_threadpool

from kith.api import uploads
from kith.api.access import Reader, RetryKey, Rt, Streamed, Wait, Writer
from kith.api.routing import make_router
from kith.runtime import Runtime
from kith.schemas.base import Page, Paging
from kith.schemas.imports import Import, ImportQuery
from kith.transfer.imports import reports, starting

router = make_router("Imports")

_FIRST_PAUSE = 0.02
_LONGEST_PAUSE = 0.25


async def _awaited(rt: Runtime, scope_id: int, report: Import, wait: float) -> Import:
    deadline, pause = time.monotonic() + wait, _FIRST_PAUSE
    while report.import_id and report.status in ("queued", "running") and time.monotonic() < deadline:
        await asyncio.sleep(pause)
        report = await run_in_threadpool(reports.get, rt, scope_id, report.import_id)
        pause = min(pause * 1.3, _LONGEST_PAUSE)
    return report


@router.post("/imports", openapi_extra={"requestBody": uploads.BODY})
async def start_import(
    query: Annotated[ImportQuery, Query()],
    request: Streamed,
    rt: Rt,
    caller: Writer,
    retry: RetryKey,
    wait: Wait,
) -> Import:
    """Reads and checks a file of records, and stores its rows in the background."""
    async with uploads.received(request) as (file, mapping):
        report, scope_id = await run_in_threadpool(starting.start, rt, caller, query, file, mapping, retry)
    return await _awaited(rt, scope_id, report, wait)


@router.get("/imports")
def list_imports(query: Annotated[Paging, Query()], rt: Rt, caller: Reader) -> Page[Import]:
    """Newest first."""
    return reports.page(rt, caller.scope_id, query)


@router.get("/imports/{id}")
async def get_import(id: str, rt: Rt, caller: Reader, wait: Wait) -> Import:
    return await _awaited(
        rt, caller.scope_id, await run_in_threadpool(reports.get, rt, caller.scope_id, id), wait
    )
