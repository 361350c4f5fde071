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
from kith.errors import Conflict
from kith.imports import absences, entries, mirror, reports, row_versions, stored_entries
from kith.imports.entries import Entry, ImportRun
from kith.imports.parts import QUEUE
from kith.imports.reports import Progress
from kith.imports.row_versions import RowVersion, StoredRow
from kith.ledger.writer import Ledger, write, write_in_background
from kith.queue import leases
from kith.queue.steps import LeasedStep, NewStep
from kith.runtime import Caller, Runtime
from kith.schemas.imports import Import, Mapping

_ROWS_AT_ONCE = 300
_NEXT_ROWS = (
    f"SELECT external_id FROM sources WHERE scope_id = :scope AND import_id = :id LIMIT {_ROWS_AT_ONCE}"
)
# The source's other imports that have run and are not undone, each with those of :versions that its file had.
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
    run: ImportRun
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
            raise reports.unknown_import(import_id)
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


class _LaterImports:
    """Stores again what other imports said of the rows whose versions were deleted."""

    def __init__(self, ledger: Ledger, versions: dict[int, RowVersion], said: dict[int, Entry]) -> None:
        self._ledger, self._versions, self._said = ledger, versions, said
        # By externalId: the sighting that was last stored again, and the new version that it became.
        self._last_sighting: dict[str, int | None] = {}
        self._new_version: dict[str, int] = {}

    def add(self, other: _OtherImport, external_ids: set[str]) -> None:
        """Give the imports in their order."""
        ledger = self._ledger
        seen = {self._versions[abs(sighting)].external_id: sighting for sighting in other.seen}
        present = sorted(external_ids & seen.keys(), key=lambda id_: abs(seen[id_]))
        again = [
            self._entry(other, self._versions[seen[id_]])
            for id_ in present
            if seen[id_] in self._said and self._last_sighting.get(id_) != seen[id_]
        ]
        stored = _store_again(ledger, other.run, again + _absent(ledger, other, external_ids - seen.keys()))
        self._new_version |= stored
        self._last_sighting |= {id_: seen.get(id_) for id_ in stored}
        new = self._new_version
        sightings = [new[id_] if seen[id_] > 0 else -new[id_] for id_ in present if id_ in new]
        row_versions.note_sightings(
            ledger.conn, ledger.scope_id, other.run.import_id, ledger.next_id(), sightings
        )

    def _entry(self, other: _OtherImport, version: RowVersion) -> Entry:
        is_own = version.import_id == other.run.import_id
        return replace(self._said[version.id], arrived_at=version.observed_at if is_own else other.written_at)


def _undo(ledger: Ledger, step: LeasedStep, external_ids: Collection[str], *, has_model: bool) -> None:
    conn, scope_id, (import_id,) = ledger.conn, ledger.scope_id, step.work
    saves = row_versions.load(conn, scope_id, dict.fromkeys(external_ids))
    versions = {version.id: version for own in saves.values() for version in own}
    said = stored_entries.load(conn, scope_id, list(versions.values()))
    # Text that was replaced cannot be made current again, so a row with text is stored again from its start.
    with_text = {entry.external_id for entry in said.values() if entry.text}
    # By externalId, the first import to store again, and the oldest version to delete.
    first = {
        id_: min(version.import_id or import_id for version in own) if id_ in with_text else import_id
        for id_, own in saves.items()
    }
    oldest = {
        id_: min(version.id for version in own if id_ in with_text or version.import_id == import_id)
        for id_, own in saves.items()
    }
    others = _other_imports(conn, step, min(first.values()), list(versions), has_model=has_model)
    row_ids = row_versions.row_ids_of(conn, scope_id, versions)
    ledger.erase_versions(
        [version.id for version in versions.values() if version.id >= oldest[version.external_id]]
    )
    replay = _LaterImports(ledger, versions, said)
    for other in others:
        replay.add(other, {id_ for id_ in external_ids if first[id_] <= other.run.import_id})
    _remember(ledger, external_ids, {row_id: versions[id_].external_id for row_id, id_ in row_ids.items()})


def _remember(ledger: Ledger, external_ids: Collection[str], saves_by_row: dict[str, str]) -> None:
    """Points each row's id at the version that is now current. `saves_by_row` has the externalIds from before."""
    saves = row_versions.load(ledger.conn, ledger.scope_id, dict.fromkeys(external_ids))
    # A row that was first known by its name stays known by its email, if a version with that email is left.
    known = {
        row_id: id_
        for row_id, id_ in saves_by_row.items()
        if any(
            version.mark and version.mark.kind == "row" and not version.mark.has_bad_email
            for version in saves.get(id_, ())
        )
    }
    known |= {id_: id_ for id_ in saves.keys() - known.values()}
    rows = (
        StoredRow(row_id, now.id)
        for row_id, id_ in known.items()
        if (now := row_versions.current(saves[id_]))
    )
    row_versions.remember(ledger.conn, ledger.scope_id, rows)


def _other_imports(
    conn: Connection, step: LeasedStep, first: str, versions: list[int], *, has_model: bool
) -> list[_OtherImport]:
    params = {"scope": step.scope_id, "id": step.work[0], "job": step.job_id}
    others = []
    for row in fetch(conn, _OTHERS, **params, first=first, versions=versions):
        run = ImportRun(row.id, Mapping(**row.mapping), row.latest_change, has_model)
        other = _OtherImport(
            run=run._replace(newer_complete=absences.newer_complete(conn, step.scope_id, run, step.job_id)),
            written_at=row.written_at,
            is_complete=Progress.model_validate(row.progress).is_complete,
            is_forced=row.extent == "forced",
            seen=row.seen,
        )
        others.append(other)
    return others


def _absent(ledger: Ledger, other: _OtherImport, external_ids: Collection[str]) -> list[Entry]:
    """The entries for those of these rows that a complete file would have archived."""
    if not other.is_complete:
        return []
    saves = row_versions.load(ledger.conn, ledger.scope_id, dict.fromkeys(external_ids))
    return [
        replace(entries.absent(id_, other.run.mapping), arrived_at=other.written_at)
        for id_, versions in saves.items()
        if absences.is_live(versions)
        and (other.is_forced or not absences.is_too_new(versions, other.run.latest_change))
    ]


def _store_again(ledger: Ledger, run: ImportRun, again: Sequence[Entry]) -> dict[str, int]:
    """Gives the new versions by externalId."""
    if not again:
        return {}
    ledger.clear_caches()
    plans = mirror.plan(ledger.conn, ledger.scope_id, again, run, ledger.registry, ledger.now)
    mirror.store(ledger, plans, run)
    ledger.apply()
    return {plan.entry.external_id: plan.version_id for plan in plans if not plan.error}
