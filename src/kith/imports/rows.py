"""Turns a row into an entry. A bad cell is left out, and the rest of the row stands."""

from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import datetime
from itertools import compress
from typing import Any

from kith.domain.claims import ARCHIVED, field_of
from kith.domain.identity.employers import COMPANY_NAME
from kith.domain.identity.keys import MAX_KEY_LENGTH, Key, Party, is_filler, make_key, try_make_key
from kith.domain.registry import CONTACT, Property, Registry
from kith.domain.rules import target_of
from kith.domain.values import parse_time, typed
from kith.errors import Invalid
from kith.imports.amounts import as_number, currency_of
from kith.imports.cells import (
    ROUNDED,
    Cells,
    is_deleted,
    key_of,
    name_of,
    split_values,
    targets_of,
    text_of,
    time_of,
)
from kith.imports.entries import KEYS, NAME, TEXT, Entry, RowRelation
from kith.imports.spellings import as_date, as_id, as_text, is_rounded, plain, property_name
from kith.saves.drafts import check_length
from kith.schemas.base import MAX_RELATIONS, MAX_TEXT
from kith.schemas.imports import Mapping, PropertyColumn

_CURRENCY = "currency"
_MAX_KEYS = 20
_MAX_LABEL = 200
# What CRMs and profiles write in place of an owner's or a company's name.
_NOT_KNOWN = {"notprovided", "notspecified"}
_NOBODY = {"noowner", "unassigned", "nocompany"}
_NO_EMPLOYER = {"selfemployed", "freelance", "freelancer", "retired", "unemployed"}
_BOOLEAN = Property(value_type="boolean")
# These replace the errors of identities, which quote the value. A stored report must hold no cell.
_EXPECTED = {
    "email": "an email address",
    "websiteUrl": "a web address",
    "linkedinUrl": "the address of a LinkedIn profile or company page",
    "phone": "a phone number",
    "customKey": f"an id of fewer than {MAX_KEY_LENGTH} characters",
    "name": f"a name of at most {MAX_KEY_LENGTH} characters",
}


@dataclass
class ParsedRow:
    stated: Entry
    # Columns and reasons: of the cells that were left out, and of what makes the whole row unusable.
    bad_cells: list[tuple[str, str]] = field(default_factory=list)
    refusal: tuple[str | None, str] | None = None
    notes: list[str] = field(default_factory=list)


class RowReader:
    def __init__(self, mapping: Mapping, registry: Registry) -> None:
        self.mapping, self.registry, self.type = mapping, registry, mapping.type or CONTACT
        self.region = registry.settings.phone_region
        self.schema = registry.properties.get(self.type, {})
        self.rules = {
            rule.property: rule for rule in registry.rules.values() if rule.record_type == self.type
        }
        self._has_currency = any(mapped.name == _CURRENCY for mapped in mapping.properties.values())

    def read(self, cells: Cells, blanks: Collection[str], shared: Collection[str]) -> ParsedRow:
        """`blanks` are the row's empty columns, and `shared` its emails that other people in the file have too."""
        mapping = self.mapping
        stated = Entry(type=self.type, is_attachment=bool(mapping.about), fields={ARCHIVED})
        parsed = ParsedRow(stated)
        stated.modified_at = self._time(mapping.modified_at, cells, parsed)
        # An activity has no record to merge, so one that has become part of another is simply gone.
        if (survivor := self._survivor(cells)) and not mapping.about:
            stated.kind, stated.targets = "merged", [Party(self.type, keys=(survivor,))]
        elif survivor or is_deleted(mapping, cells):
            stated.kind = "deleted"
        if mapping.about:
            self._attachment(cells, parsed)
        else:
            self._subject(cells, shared, parsed)
        if stated.kind == "row":
            ending = blanks if mapping.blanks == "end" else ()
            self._properties(cells, ending, self._relations(cells, ending, parsed), parsed)
            self._validity(cells, parsed)
            stated.fields.update(stated.properties)
            has_keys = any(key.kind != "customKey" for key in stated.keys)
            stated.fields.update(compress((NAME, TEXT, KEYS), (stated.name, stated.text, has_keys)))
        else:
            stated.properties = {}
        return parsed

    def merged_into(self, entry: Entry, cells: Cells) -> dict[str, Entry]:
        """By their ids, the entries of the records that a row says have become part of its own."""
        own = [key for key in entry.keys if key.kind == "customKey"][:1]
        cell = cells.get(self.mapping.merged_ids or "")
        if not (cell and own and self.mapping.key and entry.kind == "row"):
            return {}
        survivor = Party(self.type, keys=tuple(own))
        return {
            as_id(value, self.mapping.key.name): Entry(
                kind="merged", type=self.type, keys=[key], targets=[survivor], modified_at=entry.modified_at
            )
            for value in split_values(cell)[:MAX_RELATIONS]
            if (key := self._own_key(value)) and key not in own
        }

    def _survivor(self, cells: Cells) -> Key | None:
        """The id of the other row that this one has been merged into."""
        for column in self.mapping.merged_into:
            if key := self._own_key(text_of(cells, column)):
                return key if key != self._own_key(key_of(self.mapping, cells)) else None
        return None

    def _own_key(self, value: str | None) -> Key | None:
        """An id of a record of the file's own kind."""
        if not (value and self.mapping.key) or is_rounded(value):
            return None
        return try_make_key("customKey", as_id(value, self.mapping.key.name), name=self.mapping.key.name)

    def _subject(self, cells: Cells, shared: Collection[str], parsed: ParsedRow) -> None:
        self._identity(cells, shared, parsed)
        stated = parsed.stated
        stated.has_bad_email = any(column in self.mapping.email for column, _ in parsed.bad_cells)
        own_keys = [key for key in stated.keys if key.kind != "websiteUrl" or self.type != CONTACT]
        if not (stated.name or own_keys):
            culprit, why = next(iter(parsed.bad_cells), (None, ""))
            parsed.refusal = (culprit, f"{why} No key, email or name says whom the row is about.".strip())
        if (key := self.mapping.key) and is_rounded(text_of(cells, key.column) or ""):
            parsed.bad_cells.append((key.column, f"{ROUNDED}."))
            if all(own.kind == "phone" for own in own_keys):
                parsed.refusal = parsed.bad_cells[-1]

    def _attachment(self, cells: Cells, parsed: ParsedRow) -> None:
        mapping, stated = self.mapping, parsed.stated
        for about in mapping.about:
            with _CellCheck(parsed, about.column, about.kind):
                stated.targets += targets_of(about, cells, self.region, by_name=True)
        stated.targets = list(dict.fromkeys(stated.targets))
        if stated.kind != "row":
            return
        stated.written_at = self._time(mapping.timestamp, cells, parsed)
        stated.text = "\n".join(filter(None, (text_of(cells, column) for column in mapping.content))) or None
        if not stated.targets:
            culprit, why = next(iter(parsed.bad_cells), (mapping.about[0].column, ""))
            parsed.refusal = (culprit, f"{why} The row names no record that it is about.".strip())
        elif len(stated.text or "") > MAX_TEXT:
            parsed.refusal = (mapping.content[0], f"Expected at most {MAX_TEXT:,} characters.")

    def _time(self, column: str | None, cells: Cells, parsed: ParsedRow) -> datetime | None:
        """A bad date rejects the whole row, because it would be stored for the wrong time."""
        try:
            return time_of(self.mapping, cells, column)
        except ValueError:
            parsed.refusal = (column, "Expected a date.")
            return None

    def _relations(self, cells: Cells, blanks: Collection[str], parsed: ParsedRow) -> set[str | None]:
        """Gives the columns that name several records."""
        stated, several = parsed.stated, set[str | None]()
        for relation in self.mapping.relations:
            with _CellCheck(parsed, relation.column, relation.kind):
                by_name = relation.name_column not in self.mapping.properties
                targets = targets_of(relation, cells, self.region, by_name=by_name)
                known = self.registry.relation_types.get(relation.relation_type)
                # Of several, the last holds, and CRMs write the main one first.
                targets = targets[::-1] if known and known.single_valued else targets
                label = (text_of(cells, relation.label_column) or "")[:_MAX_LABEL] or None
                stated.relations += [RowRelation(relation.relation_type, target, label) for target in targets]
                several.update([relation.name_column] if len(targets) > 1 else ())
                ends_edges = relation.column in cells and self.mapping.blanks == "end"
                if targets or ends_edges or relation.column in blanks:
                    types: list[str | None] = [*relation.type_by_prefix.values()] or [relation.to_entity_type]
                    stated.fields.update(field_of(relation.relation_type, Party(type_)) for type_ in types)
        return several

    def _properties(
        self, cells: Cells, blanks: Collection[str], several: Collection[str | None], parsed: ParsedRow
    ) -> None:
        for column, mapped in self.mapping.properties.items():
            # A rule would make one record of the names of several.
            if column in blanks or (column in several and mapped.name in self.rules):
                parsed.stated.fields.add(mapped.name)
            elif column in cells:
                bad = len(parsed.bad_cells)
                with _CellCheck(parsed, column):
                    self._property(column, mapped, cells[column], parsed)
                # A placeholder is a blank, and a bad cell says nothing.
                if len(parsed.bad_cells) == bad and self.mapping.blanks == "end":
                    parsed.stated.fields.add(mapped.name)

    def _identity(self, cells: Cells, shared: Collection[str], parsed: ParsedRow) -> None:
        mapping, stated = self.mapping, parsed.stated
        if (name := name_of(mapping, cells)) and len(name) > MAX_KEY_LENGTH:
            parsed.bad_cells.append((mapping.name[0], f"Expected {_EXPECTED['name']}."))
        else:
            stated.name = name
        if mapping.key and (own_id := key_of(mapping, cells)):
            with _CellCheck(parsed, mapping.key.column, "customKey"):
                stated.keys += filter(None, [make_key("customKey", own_id, name=mapping.key.name)])
        for column in filter(cells.__contains__, mapping.email):
            self._emails(column, cells[column], shared, parsed)
        for kind, page in (("linkedinUrl", mapping.linkedin_url), ("websiteUrl", mapping.website_url)):
            if page in cells and not is_filler(str(cells[page])):
                with _CellCheck(parsed, page, kind):
                    if key := make_key(kind, as_text(cells[page])):
                        stated.keys.append(key)
                    else:
                        self._keep_as_property(parsed, page, cells[page], "is a page on a shared site")
        self._phones(cells, parsed)

    def _emails(self, column: str, cell: Any, shared: Collection[str], parsed: ParsedRow) -> None:
        values = split_values(cell)
        own = [value for value in values if value.lower() not in shared]
        for value in own[:_MAX_KEYS]:
            with _CellCheck(parsed, column, "email"):
                parsed.stated.keys += filter(None, [make_key("email", value)])
        with _CellCheck(parsed, column):
            if len(own) < len(values):
                self._keep_as_property(parsed, column, cell, "is shared by different people")
            elif len(own) > _MAX_KEYS:
                self._keep_as_property(parsed, column, cell, f"goes on past {_MAX_KEYS} addresses")

    def _phones(self, cells: Cells, parsed: ParsedRow) -> None:
        for column in filter(cells.__contains__, self.mapping.phone):
            cell = cells[column]
            for value in split_values(as_text(cell) if isinstance(cell, float) else cell)[:_MAX_KEYS]:
                try:
                    parsed.stated.keys += filter(None, [make_key("phone", value[:100], region=self.region)])
                except Invalid:
                    with _CellCheck(parsed, column):
                        self._keep_as_property(
                            parsed, column, cell, f"is no whole phone number in {self.region}"
                        )

    def _keep_as_property(self, parsed: ParsedRow, column: str, cell: Any, why: str) -> None:
        name = property_name(column)
        parsed.stated.properties[name] = typed(
            check_length(cell if isinstance(cell, list) else str(cell)), self.schema.get(name)
        )
        parsed.notes.append(f"The cell in {column!r} {why}, so it is the property {name} and no key")

    def _property(self, column: str, mapped: PropertyColumn, cell: Any, parsed: ParsedRow) -> None:
        schema, rule = self.schema.get(mapped.name), self.rules.get(mapped.name)
        if isinstance(cell, str) and (rule or mapped.type not in ("text", None)) and is_filler(cell):
            return
        names_record = rule and rule.to_identity_kind == "name" and isinstance(cell, str)
        if names_record and self._read_placeholder(column, mapped, cell, parsed):
            return
        if schema and schema.value_type == "list":
            value: Any = cell if isinstance(cell, list) else [part.strip() for part in str(cell).split(";")]
        else:
            try:
                value = self._typed(cell, mapped)
            except ValueError:
                if schema:
                    raise
                value = cell
                parsed.notes.append(
                    f"The cell in {column!r} is no {mapped.type}, and is kept as it is written"
                )
        value = typed(check_length(value), schema)
        with _CellCheck(parsed, column, rule.to_identity_kind if rule else None):
            if rule:
                target_of(rule, value, self.region)
            parsed.stated.properties[mapped.name] = value
        # "$" may be any dollar, so the file's own currency column says more.
        if mapped.type == "number" and not self._has_currency and (code := currency_of(cell)):
            name = _CURRENCY if mapped.name == "amount" else f"{mapped.name}_{_CURRENCY}"
            parsed.stated.properties[name] = code

    def _read_placeholder(self, column: str, mapped: PropertyColumn, cell: str, parsed: ParsedRow) -> bool:
        """Says whether the cell has a placeholder for a name. One that means nobody ends the property."""
        word = plain(cell)
        if word in _NO_EMPLOYER and mapped.name == COMPANY_NAME and self.type == CONTACT:
            parsed.stated.properties.setdefault("employment", cell)
            parsed.notes.append(f"The cell in {column!r} names no company, so it is the property employment")
        elif word not in _NOBODY:
            return word in _NOT_KNOWN
        parsed.stated.fields.add(mapped.name)
        return True

    def _typed(self, cell: Any, mapped: PropertyColumn) -> Any:
        if mapped.type == "number":
            return as_number(cell, self.mapping.decimal)
        if mapped.type == "date":
            return as_date(cell, self.mapping.date_order)
        if mapped.type == "boolean":
            return typed(cell, _BOOLEAN)
        return as_text(cell) if mapped.type else cell

    def _validity(self, cells: Cells, parsed: ParsedRow) -> None:
        """A bad date rejects the whole row, because its values would be stored for the wrong time."""
        mapping, stated = self.mapping, parsed.stated
        for role, column in (("valid_from", mapping.valid_from), ("valid_to", mapping.valid_to)):
            if column in cells and column != mapping.modified_at and not is_filler(str(cells[column])):
                try:
                    moment = as_date(cells[column], mapping.date_order)
                    if not moment.startswith("9999"):
                        parse_time(moment, end=True)
                        setattr(stated, role, moment)
                except ValueError:
                    parsed.refusal = (column, "Expected a date.")
        start, end = stated.valid_from, stated.valid_to
        if start and end and parse_time(end, end=True) <= parse_time(start):
            parsed.refusal = (mapping.valid_to, "The row ends before it starts.")


class _CellCheck:
    """Records an error in its block as a bad cell. It runs for each cell, so `contextmanager` would be too slow."""

    def __init__(self, parsed: ParsedRow, column: str, kind: str | None = None) -> None:
        self._parsed, self._column, self._kind = parsed, column, kind

    def __enter__(self) -> None:
        pass

    def __exit__(self, _type: object, error: BaseException | None, _traceback: object) -> bool:
        if isinstance(error, Invalid):
            reason = f"Expected {_EXPECTED[self._kind or 'name']}."
        elif isinstance(error, ValueError):
            reason = f"{str(error)[:1].upper()}{str(error)[1:]}."
        else:
            return False
        self._parsed.bad_cells.append((self._column, reason))
        return True
