"""Accepts a file: reads all of it, completes its mapping, and queues its parts."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import replace
from datetime import UTC, datetime
from itertools import chain

from sqlalchemy import Connection

from kith.db.engine import lift_timeouts
from kith.db.idempotency import Replayed
from kith.db.sql import insert, update
from kith.domain.ids import file_digest, new_id
from kith.errors import Conflict, Invalid
from kith.imports import absences, parts, previews, reports, row_ids, uploads
from kith.imports.batches import BatchWriter
from kith.imports.cells import time_of
from kith.imports.entries import ImportRun
from kith.imports.parts import QUEUE, ImportPart
from kith.imports.reports import Progress
from kith.imports.rows import RowReader
from kith.imports.survey import Survey
from kith.imports.tables import CUT_OFF
from kith.imports.uploads import MappedFile, Upload
from kith.ledger.writer import ensure_scope, write
from kith.queue.steps import NewStep
from kith.runtime import Caller, Runtime
from kith.saves.work import switches_on
from kith.schemas.imports import Import, ImportQuery, Mapping


def start(rt: Runtime, caller: Caller, query: ImportQuery, upload: Upload) -> tuple[Import, int]:
    """Gives the report so far, and the scope's id."""
    file, _, given = upload
    if query.type and given.type and query.type != given.type:
        raise Invalid(
            "invalid_mapping", f"The URL says the type is {query.type}, and the mapping {given.type}."
        )
    given.type = given.type or query.type
    if key := caller.idempotency_key:
        key = key.covering(file_digest(file), given.model_dump(exclude_unset=True))
        caller = replace(caller, idempotency_key=key)
    registry = rt.registries.fresh(rt.engine, caller.org_id, caller.registry_version)
    with closing(sqlite3.connect("")) as disk, rt.precedence.bulk(caller.org_id):
        survey, mapping, warnings = mapped = uploads.read(rt, caller.scope_id, upload, registry, disk)
        run = ImportRun(
            new_id("imp"), mapping, _latest_change(survey, mapping), has_model=rt.model is not None
        )
        if mapping.content:
            # This refuses switches that the server cannot honour, before any row is queued.
            switches_on(registry, has_model=run.has_model, entity_graph=mapping.entity_graph)
        if query.dry_run:
            writer = BatchWriter(
                scope_id=caller.scope_id,
                run=run,
                reader=RowReader(mapping, registry),
                headers=survey.headers,
                registry_version=caller.registry_version,
                progress=Progress(warnings=warnings),
            )
            report = previews.preview(rt, caller, query, survey, writer)
            return report.model_copy(update={"file_name": upload.name}), caller.scope_id
        try:
            scope_id, import_id = _enqueue(rt, caller, query, mapped, run, upload.name), run.import_id
        except Replayed as replayed:
            scope_id, import_id = replayed.scope_id, replayed.reply["importId"]
    return reports.get(rt, scope_id, import_id), scope_id


def _latest_change(survey: Survey, mapping: Mapping) -> datetime | None:
    latest = None
    for _, cells in survey.records() if mapping.modified_at else ():
        # Such a row is refused when it is read.
        with suppress(ValueError):
            if time := time_of(mapping, cells, mapping.modified_at):
                latest = max(time, latest or time)
    return latest


def _enqueue(
    rt: Runtime, caller: Caller, query: ImportQuery, file: MappedFile, run: ImportRun, file_name: str | None
) -> int:
    """Gives the scope's id."""
    scope_id, import_id = ensure_scope(rt, caller), run.import_id

    def store_parts(conn: Connection) -> None:
        # Sorting a large file into parts leaves the transaction idle for minutes.
        lift_timeouts(conn)
        row = {
            "scope_id": scope_id,
            "id": import_id,
            "mapping": run.mapping.model_dump(),
            "file_name": file_name,
            "headers": file.survey.headers,
            "row_count": file.survey.rows,
            "progress": Progress(warnings=file.warnings).model_dump(),
            "extent": ("forced" if query.force else "complete") if query.complete else "partial",
            "latest_change": run.latest_change,
            "created_at": datetime.now(UTC),
        }
        insert(conn, "imports", [row])
        cut = parts.cut(file.survey, run.mapping)
        if query.complete and not query.force:
            cut = _checked_as_complete(conn, scope_id, cut, run)
        last = [ImportPart(finds_absent=True)] if query.complete else []
        parts.store(conn, scope_id, import_id, chain(cut, last))

    with write(rt, caller, before_lock=store_parts) as ledger:
        if ledger.scope_id != scope_id:
            raise Conflict("scope_deleted", "The scope was deleted while the file was being read.")
        update(ledger.conn, "imports", scope_id, [{"id": import_id, "created_at": ledger.now}])
        # One lane, so that a scope's imports run in the order in which they came.
        ledger.enqueue(NewStep(job_id=import_id, queue=QUEUE, lane=QUEUE, due_at=ledger.now))
        ledger.reply({"importId": import_id})
    return scope_id


def _checked_as_complete(
    conn: Connection, scope_id: int, cut: Iterator[ImportPart], run: ImportRun
) -> Iterator[ImportPart]:
    """Passes the parts on, and refuses a file that is cut off or lacks too much of its source."""
    # Hashes take less memory than the ids.
    there: set[int] = set()
    for part in cut:
        for row in row_ids.with_earlier_ids(conn, scope_id, part.rows):
            if row.fault == CUT_OFF:
                detail = f"The file is cut off in row {row.number}, so it is not complete. Export it again."
                raise Invalid("unreadable_file", detail, row=row.number)
            there.update((hash(row.external_id), hash(row.id_by_name)))
        yield part
    found = absences.find(conn, scope_id, run, lambda row_id, _: hash(row_id) in there, forced=False)
    if refusal := found.refusal:
        raise refusal
