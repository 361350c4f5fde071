"""Imports: how a file's columns are read, and what became of its rows."""

from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from kith.domain.registry import IdentityKind, PropertyName, Word
from kith.schemas.base import Reply, Request
from kith.schemas.jobs import JobStatus
from kith.schemas.records import Identity, KeyName

MAX_IMPORT_BYTES = 200 * 1024 * 1024
MAX_COLUMNS = 1_000
# How many entries each list of a report holds. The counts go on.
MAX_LISTED = 1_000

CellType = Literal["text", "number", "date", "boolean"]
DateOrder = Literal["dmy", "mdy"]
Decimal = Literal[".", ","]
Outcome = Literal["created", "updated", "unchanged", "archived", "merged"]


def _short_for(field: str) -> BeforeValidator:
    return BeforeValidator(lambda given: {field: given} if isinstance(given, str) else given)


Columns = Annotated[
    list[str], BeforeValidator(lambda given: [given] if isinstance(given, str) else given or [])
]


class KeyColumn(Request):
    column: str
    name: KeyName | None = Field(None, description="The name of the custom key. Default: by the header.")


class PropertyColumn(Request):
    name: PropertyName
    type: CellType | None = Field(None, description="Default: by the schema, or else by the cells.")


class TargetColumn(Request):
    """A column that points at records."""

    column: str
    to_entity_type: Word | None = None
    kind: IdentityKind | None = Field(
        None, description="Default: customKey with a keyName, else by the cells."
    )
    key_name: KeyName | None = None
    name_column: str | None = Field(None, description="Holds the name of the record that the key points at.")
    type_by_prefix: dict[str, Word] = Field(
        {}, description="For ids whose start tells their type. An id with another start is left out."
    )


class RelationColumn(TargetColumn):
    relation_type: Word
    label_column: str | None = Field(None, description="Holds the edge's label, such as a contact's role.")


class Mapping(Request):
    """What is left out is guessed. A column that nothing names becomes a property."""

    type: Word | None = None
    source: Annotated[str, Field(pattern=r"^[\w.-]{1,100}$")] | None = Field(
        None, description="Imports from one source are versions of each other. Default: by the columns."
    )
    key: Annotated[KeyColumn, _short_for("column")] | None = None
    name: Columns = Field([], description="Joined with spaces.")
    email: Columns = []
    phone: Columns = []
    website_url: str | None = None
    linkedin_url: str | None = None
    properties: dict[str, Annotated[PropertyColumn, _short_for("name")]] = Field({}, description="By column.")
    relations: list[RelationColumn] = Field([], max_length=100)
    valid_from: str | None = None
    valid_to: str | None = Field(None, description="A bare date includes its day.")
    modified_at: str | None = Field(
        None, description="When the row last changed at its source. The newest wins."
    )
    blanks: Literal["end", "keep"] = Field(
        "end", description="What a blank cell does to this source's value."
    )
    deleted: str | None = Field(None, description="Rows where this is true archive their records.")
    merged_into: Columns = Field([], description="The key of the record that the row's has become part of.")
    merged_ids: str | None = Field(
        None, description="The keys of the records that have become part of the row's."
    )
    about: Annotated[
        list[Annotated[TargetColumn, _short_for("column")]],
        BeforeValidator(lambda given: [given] if isinstance(given, str | dict) else given or []),
    ] = Field(
        [], max_length=100, description="Rows are no records, but text on these or edges from the first."
    )
    content: Columns = Field(
        [], description="The text of a note, call, email or task, joined with line breaks."
    )
    timestamp: str | None = Field(None, description="When that text was written.")
    extract: bool = True
    smart_graph: bool | None = None
    entity_graph: bool | None = None
    ignore: Columns = []
    date_order: DateOrder | None = None
    decimal: Decimal | None = None
    encoding: str | None = Field(None, pattern=r"^[\w -]{1,40}$")
    delimiter: str | None = Field(None, pattern=r'^[^"\r\n ]$')
    sheet: str | None = None
    header_row: int | None = Field(None, ge=1, le=1000)

    def columns(self) -> set[str]:
        """All that it names."""
        keys = [
            self.key.column if self.key else None,
            self.website_url,
            self.linkedin_url,
            *self.email,
            *self.phone,
        ]
        times = [self.valid_from, self.valid_to, self.modified_at, self.timestamp]
        named = [*keys, *times, *self.name, *self.properties, *self.content, *self.ignore]
        named += [self.deleted, self.merged_ids, *self.merged_into]
        named += [
            column
            for mapped in (*self.relations, *self.about)
            for column in (mapped.column, mapped.name_column)
        ]
        named += [relation.label_column for relation in self.relations]
        return {column for column in named if column is not None}


class ImportQuery(Request):
    type: Word | None = Field(None, description="The type of the records. Default: by the headers.")
    dry_run: bool = Field(False, description="Read and check the file, and store nothing.")
    complete: bool = Field(
        False, description="The file holds all of its source, so what it lacks is archived."
    )
    force: bool = Field(False, description="With `complete`: archive however many records the file lacks.")


class Rejected(Reply):
    row: int = Field(description="As a spreadsheet counts them.")
    column: str | None
    reason: str
    row_stored: bool = Field(description="Whether only this cell was left out.")


class Unmatched(Reply):
    row: int = Field(description="The first that holds the id.")
    column: str
    record_id: str = Field(description="The stub that waits for the record.")
    value: str | None = Field(None, description="Null once the stub has been erased.")


class Tally(Reply):
    created: int = 0
    updated: int = 0
    unchanged: int = 0
    skipped: int = 0
    ended: int = Field(0, description="The values and edges that blank cells, or other targets, have ended.")
    archived: int = Field(
        0, description="The records whose rows are marked deleted, or missing from a complete file."
    )
    merged: int = 0
    rejected_rows: int = 0
    rejected_cells: int = 0
    unmatched_ids: int = 0
    rejected: list[Rejected] = Field([], description="The first 1,000 rows and cells.")
    unmatched: list[Unmatched] = Field([], description="The first 1,000 ids that match no record.")


class SampleRow(Reply):
    """A row as it would be stored."""

    row: int
    outcome: Outcome
    name: str | None
    identities: list[Identity]
    properties: dict[str, Any]
    relations: list[dict[str, Any]]
    content: str | None
    # The properties and relation types that the row would end.
    ends: list[str]


class SampleColumn(Reply):
    name: str
    values: list[str] = Field(description="A few different cells from the top of the file.")


class Import(Tally):
    import_id: str | None = Field(description="Null for a dry run. It is also the id of the import's job.")
    status: JobStatus | Literal["undoing", "undone"]
    file_name: str | None = None
    error: str | None = None
    dry_run: bool = False
    rows: int = Field(description="When done: created + updated + unchanged + skipped + rejectedRows.")
    rows_done: int
    warnings: list[str]
    mapping: Mapping
    samples: list[SampleRow] = Field([], description="For a dry run, the first few rows of each outcome.")
    columns: list[SampleColumn] = Field([], description="For a dry run, the file's columns in their order.")
    created_at: datetime
