"""Stores one part of a file, and counts what became of its rows. A dry run does the same, and rolls it back."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import NamedTuple

from sqlalchemy import Connection

from kith.domain.claims import ARCHIVED
from kith.domain.identity.keys import ROW_KEY, make_key
from kith.domain.ids import digest
from kith.imports import entries, mirror, row_ids, row_versions
from kith.imports.cells import by_header
from kith.imports.entries import Entry, ImportRun
from kith.imports.mirror import Plan
from kith.imports.parts import ImportPart
from kith.imports.reports import Progress
from kith.imports.row_ids import FileRow
from kith.imports.row_versions import LastSeen, StoredRow
from kith.imports.rows import RowReader
from kith.imports.tables import FOOTER
from kith.ledger.writer import Ledger
from kith.precedence import give_way
from kith.saves.erased import ERASED
from kith.schemas.imports import Outcome

# The details of these errors quote the row, which a stored report must not.
_REASONS = {
    "ambiguous": "The name or phone fits several records. Give an id or an email.",
    "identity_conflict": "The row's keys belong to different records. Merge them, or leave a key out.",
    "self_reference": "It points at the row's own record.",
    "type_not_allowed": "The relation does not allow a record of that type.",
    "invalid_identity": "It stands for no one record.",
}


class _ReadRow(NamedTuple):
    # Its id in this file. Its save has another externalId if the row was first known by something else.
    row_id: str
    # The same cells need not be read again. It is empty if there was a remark on them, which must be repeated.
    cells_digest: str
    last: LastSeen | None


@dataclass
class RowBatch:
    """The rows of a part that are new or have changed."""

    entries: list[Entry]
    plans: list[Plan] = field(default_factory=list)
    # By externalId, the rows of the file that gave the entries.
    rows: dict[str, _ReadRow] = field(default_factory=dict)
    # The versions that the part has rows for, changed or not. See `row_versions.note_sightings`.
    sightings: list[int] = field(default_factory=list)

    def was_stored(self, external_id: str) -> bool:
        return external_id in self.rows and self.rows[external_id].last is not None


@dataclass(kw_only=True)
class BatchWriter:
    scope_id: int
    run: ImportRun
    reader: RowReader
    headers: list[str]
    registry_version: int
    progress: Progress

    def read(self, conn: Connection, part: ImportPart) -> RowBatch:
        """Gives the rows that have changed, and counts the others."""
        mapping = self.run.mapping
        batch = RowBatch([entries.absent(external_id, mapping) for external_id in part.absent])
        rows = row_ids.with_earlier_ids(conn, self.scope_id, part.rows)
        seen = row_versions.last_seen(conn, self.scope_id, [row.external_id for row in rows])
        by_name = self._known_by_name(conn, [row for row in rows if row.external_id not in seen])
        how_read = digest(mapping.model_dump(), self.headers)
        for row in rows:
            give_way()
            last = seen.get(row.external_id) or by_name.pop(row.id_by_name or "", None)
            cells_digest = digest(how_read, row.cells, row.fault, row.shared_emails, row.row_key, row.repeats)
            self._add(batch, row, last, cells_digest)
        return batch

    def plan(self, conn: Connection, batch: RowBatch) -> None:
        """Does the slow part of storing, which needs no lock."""
        registry = self.reader.registry
        batch.plans = mirror.plan(conn, self.scope_id, batch.entries, self.run, registry, datetime.now(UTC))

    def store(self, ledger: Ledger, batch: RowBatch) -> None:
        mirror.store(ledger, batch.plans, self.run)
        for plan in batch.plans:
            self._count(plan)
        done = [plan for plan in batch.plans if not plan.error]
        batch.sightings += [plan.version_id for plan in done if plan.entry.kind != "absent"]
        batch.sightings += [-plan.current.id for plan in batch.plans if plan.error and plan.current]
        former = [
            row.last.row_id for row in batch.rows.values() if row.last and row.last.row_id != row.row_id
        ]
        row_versions.forget(ledger.conn, ledger.scope_id, former)
        stored = []
        for plan in done:
            row = batch.rows.get(plan.entry.external_id) or _ReadRow(plan.entry.external_id, "", None)
            entry_digest = plan.digest
            digests = entry_digest and f"{entry_digest} {row.cells_digest}"
            stored.append(StoredRow(row.row_id, plan.version_id, digests))
        row_versions.remember(ledger.conn, ledger.scope_id, stored)

    def _add(self, batch: RowBatch, row: FileRow, last: LastSeen | None, cells_digest: str) -> None:
        progress = self.progress
        # After a change to the registry, the row is stored again so that new rules run on it.
        digests = last.digest.split() if last and last.registry_version == self.registry_version else ()
        if last and cells_digest in digests:
            progress.unchanged += 1
            batch.sightings.append(last.version_id)
            return
        remarks = progress.remarks
        if (entry := self._entry(row)) is None:
            batch.sightings += [-last.version_id] if last else []
            return
        entry.external_id, entry.number = last.external_id if last else row.external_id, row.number
        entry.keeps_record = row.by_name or bool(last and last.row_id != row.external_id)
        entry.keys += filter(None, [make_key("customKey", row.row_key or "", name=ROW_KEY)])
        merged = self._merged_into(entry, row)
        if last and entry.digest() in digests and not merged:
            progress.unchanged += 1
            batch.sightings.append(last.version_id)
        elif entry.is_attachment and not (last or entry.targets):
            progress.skip(row.number, "as marked deleted")
        else:
            batch.entries += [entry, *merged]
            is_clean = progress.remarks == remarks
            batch.rows[entry.external_id] = _ReadRow(row.external_id, cells_digest if is_clean else "", last)

    def _entry(self, row: FileRow) -> Entry | None:
        """What the row states. Where it states nothing, it has been counted."""
        progress, headers = self.progress, self.headers
        cells = by_header(headers, row.cells)
        blanks = {header for header, cell in zip(headers, row.cells, strict=False) if cell == ""}
        if row.fault == FOOTER:
            progress.skip(row.number, "as totals or small print")
        elif row.fault:
            progress.reject(row.number, None, row.fault)
        elif (parsed := self.reader.read(cells, blanks, row.shared_emails)).refusal:
            if parsed.stated.kind == "deleted":
                progress.skip(row.number, "as marked deleted")
            else:
                progress.reject(row.number, *parsed.refusal)
        else:
            for column, reason in dict.fromkeys(parsed.bad_cells):
                progress.reject(row.number, column, reason, row_stored=True)
            for remark in dict.fromkeys(parsed.notes):
                progress.note(row.number, remark)
            if row.row_key:
                progress.note(row.number, "Rows that share a name and have no id are separate records")
            elif row.repeats:
                progress.note(
                    row.number, "An earlier row is about the same record, and this one's values hold"
                )
            return parsed.stated
        return None

    def _count(self, plan: Plan) -> None:
        progress, entry, row = self.progress, plan.entry, plan.entry.number
        was_live = plan.current is not None and not plan.current.is_gone
        progress.merged += plan.has_merged
        progress.archived += (
            was_live and plan.is_changed and entry.kind in ("deleted", "absent") and not plan.is_retired
        )
        progress.ended += sum(
            name != ARCHIVED for save in plan.stored if not save.plan.source.until for name in save.ended
        )
        if row is None:
            return
        if plan.error and plan.error.code == ERASED:
            progress.skip(row, "as its record was erased")
        elif plan.error:
            named = " and ".join(plan.error.extra.get("recordIds", ()))
            progress.reject(row, None, _reason(plan.error.code) + (f" They are {named}." if named else ""))
        else:
            self._count_stored(plan, row)

    def _count_stored(self, plan: Plan, row: int) -> None:
        progress, result, outcome = self.progress, plan.stored[0], outcome_of(plan)
        if outcome == "archived" and plan.current is None and (result.created or result.promoted):
            progress.skip(row, "as marked deleted")
        elif outcome == "created":
            progress.created += 1
        elif outcome == "unchanged":
            progress.unchanged += 1
        else:
            progress.updated += 1
        if result.plan.source.until:
            progress.note(row, "A later change of the row is stored, so this one went into its history")
        elif result.draft.warnings:
            progress.note(row, "Another record had the row's email, LinkedIn URL or domain")
        dropped = [drop for drop in result.outcome.dropped if drop.reason != ERASED]
        if dropped != result.outcome.dropped:
            progress.note(row, "What names an erased record was left out")
        for drop in dropped:
            relation_type = drop.detail.partition(":")[0]
            columns = (
                mapped.column
                for mapped in self.run.mapping.relations
                if mapped.relation_type == relation_type
            )
            progress.reject(row, next(columns, None), _reason(drop.reason), row_stored=True)

    def _merged_into(self, entry: Entry, row: FileRow) -> list[Entry]:
        """The rows that have become part of this one, which their file no longer has."""
        merged = self.reader.merged_into(entry, dict(zip(self.headers, row.cells, strict=False)))
        for value, other in merged.items():
            other.external_id = row_ids.id_of_key(self.run.mapping, value)
        return list(merged.values())

    def _known_by_name(self, conn: Connection, rows: Sequence[FileRow]) -> dict[str, LastSeen]:
        """Rows that were known by their name, because their email could not be read."""
        found = row_versions.last_seen(
            conn, self.scope_id, [row.id_by_name for row in rows if row.id_by_name]
        )
        return {row_id: last for row_id, last in found.items() if last.has_bad_email}


def outcome_of(plan: Plan) -> Outcome:
    result, kind = plan.stored[0], plan.entry.kind
    if kind == "merged":
        return "merged" if plan.has_merged else "unchanged"
    if kind != "row":
        return "archived" if plan.is_changed and not (plan.current and plan.current.is_gone) else "unchanged"
    is_new_record = result.created or result.promoted
    is_new = (plan.current is None and result.plan.new) if plan.entry.is_attachment else is_new_record
    return "created" if is_new else "updated" if plan.is_changed else "unchanged"


def _reason(code: str) -> str:
    return _REASONS.get(code, f"It cannot be stored ({code}).")
