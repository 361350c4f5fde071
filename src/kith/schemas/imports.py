"""Imports: how a file's columns are read, and what became of its rows."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from kith.domain.registry import IdentityKind, PropertyName, Word
from kith.schemas.base import Reply, Request
from kith.schemas.jobs import JobStatus
from kith.schemas.records import KeyName

MAX_IMPORT_BYTES = 200 * 1024 * 1024
MAX_COLUMNS = 1_000
# How many entries each list of a report holds. The counts go on.
MAX_LISTED = 1_000

CellType = Literal["text", "number", "date", "boolean"]
DateOrder = Literal["dmy", "mdy"]
Decimal = Literal[".", ","]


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


class RelationColumn(Request):
    column: str
    relation_type: Word
    to_entity_type: Word | None = None
    kind: IdentityKind | None = Field(
        None, description="Default: customKey with a keyName, else by the cells."
    )
    key_name: KeyName | None = None
    name_column: str | None = Field(None, description="Holds the name of the record that the key points at.")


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
    deleted: str | None = Field(None, description="Rows where this is true are skipped.")
    ignore: Columns = []
    date_order: DateOrder | None = None
    decimal: Decimal | None = None
    encoding: str | None = Field(None, pattern=r"^[\w -]{1,40}$")
    delimiter: str | None = Field(None, pattern=r'^[^"\r\n ]$')
    sheet: str | None = None
    header_row: int | None = Field(None, ge=1, le=1000)

    def columns(self) -> set[str]:
        """All that it names."""
        named = [
            *(self.key.column if self.key else None, self.website_url, self.linkedin_url),
            *(self.valid_from, self.valid_to, self.deleted),
            *(*self.name, *self.email, *self.phone, *self.properties, *self.ignore),
            *(column for one in self.relations for column in (one.column, one.name_column)),
        ]
        return {column for column in named if column is not None}


class ImportQuery(Request):
    type: Word | None = Field(None, description="The type of the records. Default: by the headers.")
    dry_run: bool = Field(False, description="Read and check the file, and store nothing.")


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
    rejected_rows: int = 0
    rejected_cells: int = 0
    unmatched_ids: int = 0
    rejected: list[Rejected] = Field([], description="The first 1,000 rows and cells.")
    unmatched: list[Unmatched] = Field([], description="The first 1,000 ids that match no record.")


class Import(Tally):
    import_id: str | None = Field(description="Null for a dry run. It is also the id of the import's job.")
    status: JobStatus
    error: str | None = None
    dry_run: bool = False
    rows: int = Field(description="When done: created + updated + unchanged + skipped + rejectedRows.")
    rows_done: int
    warnings: list[str]
    mapping: Mapping
    created_at: datetime
