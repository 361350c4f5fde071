"""An entry is what one import says of one row of its source. It is stored as a version of that row's save."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal, NamedTuple

from pydantic import BaseModel

from kith.domain.claims import ARCHIVED, field_of
from kith.domain.identity.keys import Key, Party
from kith.domain.ids import digest
from kith.domain.registry import CONTACT
from kith.schemas.imports import Mapping

# A file gives the first three. `absent` is a row that a complete file lacks. `restated` repeats, as of today, the
# fields of a late row that no newer row had. `moved` takes a note or an edge off the record that it was on.
EntryKind = Literal["row", "deleted", "merged", "absent", "restated", "moved"]

# The fields that a row may have beside its properties and relations.
NAME, KEYS, TEXT = "kith:name", "kith:keys", "kith:text"


class CompleteFile(NamedTuple):
    import_id: str
    latest_change: datetime


class ImportRun(NamedTuple):
    """The import that entries come with."""

    import_id: str
    mapping: Mapping
    # The latest modifiedAt in its file. The file is at least that new.
    latest_change: datetime | None
    has_model: bool
    # A complete file of its source that was imported earlier, but is newer.
    newer_complete: CompleteFile | None = None


class RowRelation(NamedTuple):
    relation_type: str
    target: Party
    label: str | None = None


class RowMark(BaseModel):
    """What is kept with a version, beside its assertions, to order other entries by it and to store it again."""

    kind: EntryKind
    type: str
    name: str | None = None
    keys: list[Key] = []
    fields: list[str] = []
    modified_at: datetime | None = None
    written_at: datetime | None = None
    # The latest `modified_at` in its file.
    latest_change: datetime | None = None
    is_attachment: bool = False
    # Whether nothing that the row ever stated counts any more, because its record is another row's now.
    is_retired: bool = False
    has_bad_email: bool = False

    @property
    def is_gone(self) -> bool:
        return self.kind in ("deleted", "merged", "absent", "moved")


@dataclass(kw_only=True)
class Entry:
    external_id: str = ""
    # As a spreadsheet counts. A row that is absent has none.
    number: int | None = None
    kind: EntryKind = "row"
    type: str
    name: str | None = None
    keys: list[Key] = field(default_factory=list)
    properties: dict[str, Any] = field(default_factory=dict)
    relations: list[RowRelation] = field(default_factory=list)
    # The fields that it covers, as `field_of` names them. Where it gives no value, the source's earlier one ends.
    fields: set[str] = field(default_factory=set)
    valid_from: str | None = None
    valid_to: str | None = None
    modified_at: datetime | None = None
    # An attachment is no record. It is text on the `targets`, or edges from the first of them.
    is_attachment: bool = False
    # For a merged row, the record that it has become part of.
    targets: list[Party] = field(default_factory=list)
    text: str | None = None
    written_at: datetime | None = None
    has_bad_email: bool = False
    # Whether it stays with the record of its last version, because its keys alone may fit others.
    keeps_record: bool = False
    # For an entry that an undo stores again: its record, and the time to use if it has no `modified_at`.
    record_id: str | None = None
    arrived_at: datetime | None = None

    def digest(self) -> str:
        def party(one: Party) -> list[Any]:
            return [one.type, one.name, [key.key for key in one.keys]]

        return digest(
            self.kind,
            self.name,
            [key[:2] for key in self.keys],
            self.properties,
            [(link.relation_type, party(link.target), link.label) for link in self.relations],
            sorted(self.fields),
            [self.valid_from, self.valid_to, self.text, *map(party, self.targets)],
            [time and time.timestamp() for time in (self.modified_at, self.written_at)],
        )

    def only(self, fields: set[str]) -> "Entry":
        """An entry that restates these fields alone."""
        return Entry(
            external_id=self.external_id,
            number=self.number,
            kind="restated",
            type=self.type,
            name=self.name if NAME in fields else None,
            keys=self.keys if KEYS in fields else [],
            properties={name: value for name, value in self.properties.items() if name in fields},
            relations=[
                link for link in self.relations if field_of(link.relation_type, link.target) in fields
            ],
            fields=fields,
            is_attachment=self.is_attachment,
        )


def absent(external_id: str, mapping: Mapping) -> Entry:
    return Entry(
        external_id=external_id,
        kind="absent",
        type=mapping.type or CONTACT,
        fields={ARCHIVED},
        is_attachment=bool(mapping.about),
    )
