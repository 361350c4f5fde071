"""Turns a row into the values of its save. A bad cell is left out, and the rest of the row stands."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from kith.domain.identity.employers import COMPANY_NAME
from kith.domain.identity.keys import MAX_KEY_LENGTH, Key, Party, is_filler, make_key, make_party
from kith.domain.registry import CONTACT, Property, Registry
from kith.domain.rules import target_of
from kith.domain.values import parse_time, typed
from kith.errors import Invalid
from kith.imports.cells import Cells, key_of, name_of, split_values, text_of, written_ids
from kith.imports.headers import plain, property_name
from kith.imports.spellings import as_date, as_number, as_text, is_rounded
from kith.saves.drafts import sized
from kith.schemas.base import MAX_RELATIONS
from kith.schemas.imports import Mapping, PropertyColumn, RelationColumn

_MAX_KEYS = 20
_ROUNDED = (
    "A spreadsheet has rounded the id to a power of ten. Export the file again, or format the column as text"
)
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
class RowValues:
    name: str | None = None
    keys: list[Key] = field(default_factory=list)
    properties: dict[str, Any] = field(default_factory=dict)
    # Each relation type with its target.
    relations: list[tuple[str, Party]] = field(default_factory=list)
    valid_from: str | None = None
    valid_to: str | None = None


@dataclass
class ParsedRow:
    stated: RowValues = field(default_factory=RowValues)
    # Columns and reasons: of the cells that were left out, and of what makes the whole row unusable.
    bad_cells: list[tuple[str, str]] = field(default_factory=list)
    refusal: tuple[str | None, str] | None = None
    notes: list[str] = field(default_factory=list)


class RowReader:
    def __init__(self, mapping: Mapping, registry: Registry) -> None:
        self.mapping, self.registry = mapping, registry
        self.region = registry.settings.phone_region
        self.schema = registry.properties.get(mapping.type or CONTACT, {})
        self.rules = {
            rule.property: rule for rule in registry.rules.values() if rule.record_type == mapping.type
        }

    def read(self, cells: Cells, shared: Collection[str]) -> ParsedRow:
        """`shared` are the row's emails that other people in the file have too."""
        parsed = ParsedRow()
        self._identity(cells, shared, parsed)
        for column, mapped in self.mapping.properties.items():
            if column in cells:
                with _checking(parsed, column):
                    self._property(column, mapped, cells[column], parsed)
        for relation in self.mapping.relations:
            with _checking(parsed, relation.column, relation.kind):
                parsed.stated.relations += self._relations(relation, cells)
        stated = parsed.stated
        own_keys = [key for key in stated.keys if key.kind != "websiteUrl" or self.mapping.type != CONTACT]
        if not (stated.name or own_keys):
            culprit, why = next(iter(parsed.bad_cells), (None, ""))
            parsed.refusal = (culprit, f"{why} No key, email or name says whom the row is about.".strip())
        if (key := self.mapping.key) and is_rounded(text_of(cells, key.column) or ""):
            parsed.bad_cells.append((key.column, f"{_ROUNDED}."))
            if all(own.kind == "phone" for own in own_keys):
                parsed.refusal = parsed.bad_cells[-1]
        self._validity(cells, parsed)
        return parsed

    def _identity(self, cells: Cells, shared: Collection[str], parsed: ParsedRow) -> None:
        mapping, stated = self.mapping, parsed.stated
        if (name := name_of(mapping, cells)) and len(name) > MAX_KEY_LENGTH:
            parsed.bad_cells.append((mapping.name[0], f"Expected {_EXPECTED['name']}."))
        else:
            stated.name = name
        if mapping.key and (own_id := key_of(mapping, cells)):
            with _checking(parsed, mapping.key.column, "customKey"):
                stated.keys += filter(None, [make_key("customKey", own_id, name=mapping.key.name)])
        for column in filter(cells.__contains__, mapping.email):
            self._emails(column, cells[column], shared, parsed)
        for kind, page in (("linkedinUrl", mapping.linkedin_url), ("websiteUrl", mapping.website_url)):
            if page in cells and not is_filler(str(cells[page])):
                with _checking(parsed, page, kind):
                    if key := make_key(kind, as_text(cells[page])):
                        stated.keys.append(key)
                    else:
                        self._keep_as_property(parsed, page, cells[page], "is a page on a shared site")
        self._phones(cells, parsed)

    def _emails(self, column: str, cell: Any, shared: Collection[str], parsed: ParsedRow) -> None:
        values = split_values(cell)
        own = [value for value in values if value.lower() not in shared]
        for value in own[:_MAX_KEYS]:
            with _checking(parsed, column, "email"):
                parsed.stated.keys += filter(None, [make_key("email", value)])
        with _checking(parsed, column):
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
                    with _checking(parsed, column):
                        self._keep_as_property(
                            parsed, column, cell, f"is no whole phone number in {self.region}"
                        )

    def _keep_as_property(self, parsed: ParsedRow, column: str, cell: Any, why: str) -> None:
        name = property_name(column)
        parsed.stated.properties[name] = typed(
            sized(cell if isinstance(cell, list) else str(cell)), self.schema.get(name)
        )
        parsed.notes.append(f"The cell in {column!r} {why}, so it is the property {name} and no key")

    def _property(self, column: str, mapped: PropertyColumn, cell: Any, parsed: ParsedRow) -> None:
        schema, rule = self.schema.get(mapped.name), self.rules.get(mapped.name)
        if isinstance(cell, str) and (rule or mapped.type not in ("text", None)) and is_filler(cell):
            return
        word = plain(cell) if rule and rule.to_identity_kind == "name" and isinstance(cell, str) else None
        if word in _NOT_KNOWN:
            return
        if word in _NOBODY or (
            word in _NO_EMPLOYER and mapped.name == COMPANY_NAME and self.mapping.type == CONTACT
        ):
            parsed.stated.properties[mapped.name] = None
            if word in _NO_EMPLOYER:
                parsed.stated.properties.setdefault("employment", cell)
                parsed.notes.append(
                    f"The cell in {column!r} names no company, so it is the property employment"
                )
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
        value = typed(sized(value), schema)
        with _checking(parsed, column, rule.to_identity_kind if rule else None):
            if rule:
                target_of(rule, value, self.region)
            parsed.stated.properties[mapped.name] = value

    def _typed(self, cell: Any, mapped: PropertyColumn) -> Any:
        if mapped.type == "number":
            return as_number(cell, self.mapping.decimal)
        if mapped.type == "date":
            return as_date(cell, self.mapping.date_order)
        if mapped.type == "boolean":
            return typed(cell, _BOOLEAN)
        return as_text(cell) if mapped.type else cell

    def _relations(self, relation: RelationColumn, cells: Cells) -> list[tuple[str, Party]]:
        kind, to_type = relation.kind or "name", relation.to_entity_type
        named = text_of(cells, relation.name_column)
        by_name = make_party("name", named, to_type) if named else None
        values = written_ids(relation, cells)
        if any(map(is_rounded, values)):
            raise ValueError(_ROUNDED)
        if len(values) > MAX_RELATIONS:
            raise ValueError(f"expected at most {MAX_RELATIONS:,} values")
        found = (
            make_party(kind, value, to_type, name=relation.key_name, region=self.region) for value in values
        )
        targets = [party for party in found if party]
        if by_name and len(targets) == 1 and targets[0].keys:
            targets = [Party(to_type, name=by_name.name, keys=targets[0].keys)]
        elif by_name and not targets and relation.name_column not in self.mapping.properties:
            targets = [by_name]
        known = self.registry.relation_types.get(relation.relation_type)
        if known and known.single_valued:
            # Of several, the last holds, and CRMs write the main one first.
            targets.reverse()
        return [(relation.relation_type, target) for target in targets]

    def _validity(self, cells: Cells, parsed: ParsedRow) -> None:
        """A bad date rejects the whole row, because its values would be stored for the wrong time."""
        mapping, stated = self.mapping, parsed.stated
        for role, column in (("valid_from", mapping.valid_from), ("valid_to", mapping.valid_to)):
            if column in cells and not is_filler(str(cells[column])):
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


@contextmanager
def _checking(parsed: ParsedRow, column: str, kind: str | None = None) -> Iterator[None]:
    try:
        yield
    except Invalid:
        parsed.bad_cells.append((column, f"Expected {_EXPECTED[kind or 'name']}."))
    except ValueError as error:
        parsed.bad_cells.append((column, f"{str(error)[:1].upper()}{str(error)[1:]}."))
