"""What an import has done so far. It is stored, so it holds no cell of the file."""

from typing import Any

from kith.imports.cells import by_header, is_deleted
from kith.imports.parts import FileRow
from kith.imports.rows import RowReader, Stated
from kith.imports.tables import FOOTER
from kith.schemas.imports import MAX_LISTED, Rejected, Tally

_ROWS_NAMED = 10


class Progress(Tally):
    warnings: list[str] = []  # noqa: RUF012
    # For each remark, how many rows it was made on, and the first of them.
    notes: dict[str, tuple[int, list[int]]] = {}  # noqa: RUF012

    @property
    def rows_done(self) -> int:
        return self.created + self.updated + self.unchanged + self.skipped + self.rejected_rows

    def note(self, row: int, remark: str) -> None:
        count, rows = self.notes.get(remark, (0, []))
        self.notes[remark] = (count + 1, [*rows, row][:_ROWS_NAMED])

    def skip(self, row: int, why: str) -> None:
        self.skipped += 1
        self.note(row, f"Skipped, {why}")

    def reject(self, row: int, column: str | None, reason: str, *, row_stored: bool = False) -> None:
        self.rejected_cells += row_stored
        self.rejected_rows += not row_stored
        if len(self.rejected) < MAX_LISTED:
            self.rejected.append(Rejected(row=row, column=column, reason=reason, row_stored=row_stored))

    def read(self, entry: FileRow, reader: RowReader, headers: list[str]) -> Stated | None:
        """What the row states. Where it states nothing, it has been counted."""
        cells = by_header(headers, entry.cells)
        if entry.fault == FOOTER:
            self.skip(entry.number, "as totals or small print below the table")
        elif entry.fault:
            self.reject(entry.number, None, entry.fault)
        elif is_deleted(reader.mapping, cells):
            self.skip(entry.number, "as marked deleted")
        elif (parsed := reader.read(cells, entry.shared_emails)).refusal:
            self.reject(entry.number, *parsed.refusal)
        else:
            for column, reason in dict.fromkeys(parsed.bad_cells):
                self.reject(entry.number, column, reason, row_stored=True)
            for remark in dict.fromkeys(parsed.notes):
                self.note(entry.number, remark)
            if entry.row_key:
                self.note(entry.number, "Rows that share a name and have no id are separate records")
            elif entry.repeats:
                self.note(entry.number, "An earlier row is about the same record, and this one's values hold")
            return parsed.stated
        return None

    def reported(self) -> dict[str, Any]:
        """As the fields of a report."""
        remarks = [
            f"{remark}: {'row' if count == 1 else 'rows'} {', '.join(map(str, rows))}"
            + (f" and {count - len(rows):,} more." if count > len(rows) else ".")
            for remark, (count, rows) in self.notes.items()
        ]
        if self.unmatched_ids:
            columns = ", ".join(dict.fromkeys(item.column for item in self.unmatched))
            remarks.append(
                f"{self.unmatched_ids:,} ids in {columns} match no record (see `unmatched`). "
                "Each has a stub, which becomes the record when that is imported."
            )
        return {name: getattr(self, name) for name in Tally.model_fields} | {
            "rejected": sorted(self.rejected, key=lambda item: item.row),
            "rows_done": self.rows_done,
            "warnings": self.warnings + remarks,
        }
