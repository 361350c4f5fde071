"""Accepts a file: reads all of it, completes its mapping, and queues its parts."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import Connection

from kith.db.engine import lift_timeouts
from kith.db.idempotency import Replayed
from kith.db.sql import insert, update
from kith.domain.ids import file_digest, new_id
from kith.errors import Conflict, Invalid
from kith.imports import absences, parts, previews, reports, sources
from kith.imports.batches import Batches
from kith.imports.cells import time_of
from kith.imports.mirror import Arrival
from kith.imports.parts import QUEUE, Part
from kith.imports.reports import Progress
from kith.imports.rows import RowReader
from kith.imports.sources import Upload
from kith.imports.survey import Survey
from kith.imports.tables import CUT_OFF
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
        survey, mapping, warnings = sources.read(rt, caller.scope_id, upload, registry, disk)
        arrival = Arrival(new_id("imp"), mapping, _latest_change(survey, mapping), rt.model is not None)
        progress = Progress(warnings=warnings)
        if mapping.content:
            switches_on(registry, has_model=arrival.has_model, entity_graph=mapping.entity_graph)
        if query.dry_run:
            reader = RowReader(mapping, registry)
            batches = Batches(
                caller.scope_id, arrival, reader, survey.headers, caller.registry_version, progress
            )
            report = previews.preview(rt, caller, query, survey, batches)
            return report.model_copy(update={"file_name": upload.name}), caller.scope_id
        columns = {
            "file_name": upload.name,
            "progress": progress.model_dump(),
            "extent": ("forced" if query.force else "complete") if query.complete else "partial",
        }
        try:
            scope_id, import_id = _enqueue(rt, caller, query, survey, arrival, columns), arrival.import_id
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
    rt: Runtime, caller: Caller, query: ImportQuery, survey: Survey, arrival: Arrival, columns: dict[str, Any]
) -> int:
    """Gives the scope's id."""
    scope_id, import_id = ensure_scope(rt, caller), arrival.import_id

    def store_parts(conn: Connection) -> None:
        # Sorting a large file into parts leaves the transaction idle for minutes.
        lift_timeouts(conn)
        row = columns | {
            "scope_id": scope_id,
            "id": import_id,
            "mapping": arrival.mapping.model_dump(),
            "headers": survey.headers,
            "row_count": survey.rows,
            "latest_change": arrival.latest_change,
            "created_at": datetime.now(UTC),
        }
        insert(conn, "imports", [row])
        cut = parts.cut(survey, arrival.mapping)
        if query.complete:
            cut = _checked_as_complete(conn, scope_id, cut, arrival, forced=query.force)
        parts.keep(conn, scope_id, import_id, cut)

    with write(rt, caller, before_lock=store_parts) as ledger:
        if ledger.scope_id != scope_id:
            raise Conflict("scope_deleted", "The scope was deleted while the file was being read.")
        update(ledger.conn, "imports", scope_id, [{"id": import_id, "created_at": ledger.now}])
        # One lane, so that a scope's imports run in the order in which they came.
        ledger.enqueue(NewStep(job_id=import_id, queue=QUEUE, lane=QUEUE, due_at=ledger.now))
        ledger.reply({"importId": import_id})
    return scope_id


def _checked_as_complete(
    conn: Connection, scope_id: int, cut: Iterator[Part], arrival: Arrival, *, forced: bool
) -> Iterator[Part]:
    """The same parts and one more, unless the file lacks too much of its source."""
    there: set[int] = set()
    for part in cut:
        there.update(hash(id_) for row in part.rows for id_ in (row.external_id, row.id_by_name))
        if not forced and (row := next((row for row in part.rows if row.fault == CUT_OFF), None)):
            detail = f"The file is cut off in row {row.number}, so it is not complete. Export it again."
            raise Invalid("unreadable_file", detail, row=row.number)
        yield part
    if not forced:
        mapping, latest = arrival.mapping, arrival.latest_change
        absences.find(conn, scope_id, mapping, lambda row_id, _: hash(row_id) in there, latest).check(
            forced=False
        )
    yield Part(finds_absent=True)
