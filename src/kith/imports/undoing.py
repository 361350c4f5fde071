"""Takes an import back, as if it had never come.

For each row that it changed, its version and all that came later are deleted. What the later imports said of
that row is then stored again, in their order.
"""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import Connection

from kith.db.idempotency import Replayed
from kith.db.sql import fetch, fetch_one, update
from kith.domain.ids import new_id
from kith.errors import Conflict, NotFound
from kith.imports import absences, entries, mirror, reports, row_versions, stored_entries
from kith.imports.entries import Entry
from kith.imports.mirror import Arrival
from kith.imports.parts import QUEUE
from kith.imports.reports import Progress
from kith.ledger.writer import Ledger, write, write_in_background
from kith.queue import leases
from kith.queue.steps import LeasedStep, NewStep
from kith.runtime import Caller, Runtime
from kith.schemas.imports import Import, Mapping

_ROWS_AT_ONCE = 300
_NEXT_ROWS = (
    f"SELECT external_id FROM sources WHERE scope_id = :scope AND import_id = :id LIMIT {_ROWS_AT_ONCE}"
)
# The imports of the same source that have run by now and still count, with those of some versions that each saw.
_OTHERS = """
    SELECT id, mapping, progress, latest_change, extent, written_at, ARRAY(
        SELECT version FROM import_sightings, unnest(versions) AS version
        WHERE scope_id = :scope AND import_id = i.id AND abs(version) IN (SELECT unnest(CAST(:versions AS bigint[])))
    ) AS seen
    FROM imports i WHERE scope_id = :scope AND id >= :first AND id <> :id AND written_at IS NOT NULL
        AND (undo_id IS NULL OR undo_id > :job)
        AND mapping ->> 'source' = (SELECT mapping ->> 'source' FROM imports WHERE scope_id = :scope AND id = :id)
    ORDER BY id
"""


class _OtherImport(NamedTuple):
    arrival: Arrival
    written_at: datetime
    is_complete: bool
    is_forced: bool
    # The ids of versions, negated where it could not use the row.
    seen: list[int]


def start(rt: Runtime, caller: Caller, import_id: str) -> Import:
    """Queues the undo behind the imports that wait. For one that has failed, it queues it again."""
    sql = "SELECT extent, undo_id FROM imports WHERE scope_id = :scope AND id = :id"
    with suppress(Replayed), write(rt, caller) as ledger:
        if not (found := fetch_one(ledger.conn, sql, scope=ledger.scope_id, id=import_id)):
            raise NotFound("unknown_import", f"No import has the id {import_id[:100]!r}.")
        if found.extent is None:
            raise Conflict(
                "not_undoable", "Kith 0.1.0 made this import, and did not keep what it takes to undo one."
            )
        if found.undo_id:
            ledger.wake(leases.retry(ledger.conn, ledger.scope_id, [found.undo_id]))
        else:
            job_id = new_id("imp")
            update(ledger.conn, "imports", ledger.scope_id, [{"id": import_id, "undo_id": job_id}])
            ledger.enqueue(
                NewStep(job_id=job_id, queue=QUEUE, lane=QUEUE, work=[import_id], due_at=ledger.now)
            )
        ledger.reply({"importId": import_id})
    return reports.get(rt, caller.scope_id, import_id)


def undo_next_rows(rt: Runtime, step: LeasedStep) -> bool:
    """Says whether there is more for this worker to do."""
    (import_id,) = step.work
    with write_in_background(rt, step.scope_id) as ledger:
        if ledger is None or not leases.hold(ledger.conn, [step]):
            return False
        if rows := fetch(ledger.conn, _NEXT_ROWS, scope=step.scope_id, id=import_id):
            _undo(ledger, step, {row.external_id for row in rows}, has_model=rt.model is not None)
        else:
            leases.finish(ledger.conn, [step], {})
    return bool(rows)


def _undo(ledger: Ledger, step: LeasedStep, external_ids: Collection[str], *, has_model: bool) -> None:
    conn, scope_id, (import_id,) = ledger.conn, ledger.scope_id, step.work
    saves = row_versions.load(conn, scope_id, dict.fromkeys(external_ids))
    versions = {version.id: version for own in saves.values() for version in own}
    said = stored_entries.load(conn, scope_id, list(versions.values()))
    # Text that was replaced cannot be made current again, so a row with text is stored again from its start.
    with_text = {entry.external_id for entry in said.values() if entry.text}
    first = {
        id_: min(version.import_id or import_id for version in own) if id_ in with_text else import_id
        for id_, own in saves.items()
    }
    others = _other_imports(conn, step, min(first.values()), list(versions), has_model=has_model)
    oldest = {
        id_: min(one.id for one in own if id_ in with_text or one.import_id == import_id)
        for id_, own in saves.items()
    }
    ledger.erase_versions([one.id for one in versions.values() if one.id >= oldest[one.external_id]])
    left = row_versions.load(conn, scope_id, dict.fromkeys(external_ids))
    current = filter(None, map(row_versions.current, left.values()))
    row_versions.remember(conn, scope_id, ((one.external_id, "", one.id) for one in current))
    # For each row, the version that was last stored again, and the one that this made of it.
    last: dict[str, tuple[int, int]] = {}
    for other in others:
        due = {id_ for id_ in external_ids if first[id_] <= other.arrival.import_id}
        seen = {versions[abs(id_)].external_id: id_ for id_ in other.seen}
        again = {}
        for id_ in sorted(due & seen.keys(), key=lambda id_: abs(seen[id_])):
            if seen[id_] in said and last.get(id_, (0, 0))[0] != seen[id_]:
                version = versions[seen[id_]]
                is_own = version.import_id == other.arrival.import_id
                again[id_] = replace(
                    said[version.id], arrived_at=version.observed_at if is_own else other.written_at
                )
        absent = _absent(ledger, other, due - seen.keys())
        for id_, version_id in _store_again(ledger, other.arrival, [*again.values(), *absent]).items():
            last[id_] = (seen.get(id_, 0), version_id)
        sightings = [last[id_][1] * (1 if seen[id_] > 0 else -1) for id_ in due & seen.keys() & last.keys()]
        row_versions.note_sightings(conn, scope_id, other.arrival.import_id, ledger.next_id(), sightings)


def _other_imports(
    conn: Connection, step: LeasedStep, first: str, versions: Sequence[int], *, has_model: bool
) -> list[_OtherImport]:
    params = {"scope": step.scope_id, "id": step.work[0], "job": step.job_id}
    return [
        _OtherImport(
            Arrival(
                row.id,
                Mapping(**row.mapping),
                row.latest_change,
                has_model,
                absences.newer_complete(
                    conn, step.scope_id, row.id, row.mapping["source"], row.latest_change, step.job_id
                ),
            ),
            row.written_at,
            Progress.model_validate(row.progress).is_complete,
            row.extent == "forced",
            row.seen,
        )
        for row in fetch(conn, _OTHERS, **params, first=first, versions=list(versions))
    ]


def _absent(ledger: Ledger, other: _OtherImport, external_ids: Collection[str]) -> list[Entry]:
    mapping, latest = other.arrival.mapping, None if other.is_forced else other.arrival.latest_change
    saves = row_versions.load(
        ledger.conn, ledger.scope_id, dict.fromkeys(external_ids if other.is_complete else ())
    )
    return [
        replace(
            entries.absent(id_, mapping.type or "", is_attachment=bool(mapping.about)),
            arrived_at=other.written_at,
        )
        for id_, versions in saves.items()
        if absences.is_live(versions) and not absences.is_too_new(versions, latest)
    ]


def _store_again(ledger: Ledger, arrival: Arrival, again: Sequence[Entry]) -> dict[str, int]:
    """Gives the new versions by externalId."""
    if not again:
        return {}
    ledger.clear_caches()
    plans = mirror.plan(ledger.conn, ledger.scope_id, again, arrival, ledger.registry, ledger.now)
    mirror.store(ledger, plans, arrival)
    ledger.apply()
    stored = {plan.entry.external_id: plan.version_id for plan in plans if not plan.error}
    row_versions.remember(
        ledger.conn, ledger.scope_id, ((id_, "", version) for id_, version in stored.items())
    )
    return stored
