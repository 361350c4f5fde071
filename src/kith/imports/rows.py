"""Turns a row into what its save is to state. A bad cell is left out, and the rest of the row stands."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from kith.domain.identity.employers import COMPANY_NAME
from kith.domain.identity.keys import MAX_KEY_LENGTH, Key, Party, is_filler, make_key, make_party
from kith.domain.registry import CONTACT, Property, Registry
from kith.domain.rules import target_of
from kith.domain.times import parse_time
from kith.domain.values import typed
from kith.errors import Invalid
from kith.imports.cells import Cells, key_of, name_of, several, text_of, written_ids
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
# The reasons that identities give quote the value, which a stored report must not.
_EXPECTED = {
    "email": "an email address",
    "websiteUrl": "a web address",
    "linkedinUrl": "the address of a LinkedIn profile or company page",
    "phone": "a phone number",
    "customKey": f"an id of fewer than {MAX_KEY_LENGTH} characters",
    "name": f"a name of at most {MAX_KEY_LENGTH} characters",
}


@dataclass
class Stated:
    name: str | None = None
    keys: list[Key] = field(default_factory=list)
    properties: dict[str, Any] = field(default_factory=dict)
    # Each relation type with its target.
    relations: list[tuple[str, Party]] = field(default_factory=list)
    valid_from: str | None = None
    valid_to: str | None = None


@dataclass
class Reading:
    stated: Stated = field(default_factory=Stated)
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

    def read(self, cells: Cells, shared: Collection[str]) -> Reading:
        """`shared` are the row's emails that other people in the file have too."""
        reading = Reading()
        self._identity(cells, shared, reading)
        for column, one in self.mapping.properties.items():
            if column in cells:
                with _checking(reading, column):
                    self._property(column, one, cells[column], reading)
        for relation in self.mapping.relations:
            with _checking(reading, relation.column, relation.kind):
                reading.stated.relations += self._relations(relation, cells)
        stated = reading.stated
        own_keys = [key for key in stated.keys if key.kind != "websiteUrl" or self.mapping.type != CONTACT]
        if not (stated.name or own_keys):
            culprit, why = next(iter(reading.bad_cells), (None, ""))
            reading.refusal = (culprit, f"{why} No key, email or name says whom the row is about.".strip())
        if (key := self.mapping.key) and is_rounded(text_of(cells, key.column) or ""):
            reading.bad_cells.append((key.column, f"{_ROUNDED}."))
            if all(one.kind == "phone" for one in own_keys):
                reading.refusal = reading.bad_cells[-1]
        self._validity(cells, reading)
        return reading

    def _identity(self, cells: Cells, shared: Collection[str], reading: Reading) -> None:
        mapping, stated = self.mapping, reading.stated
        if (name := name_of(mapping, cells)) and len(name) > MAX_KEY_LENGTH:
            reading.bad_cells.append((mapping.name[0], f"Expected {_EXPECTED['name']}."))
        else:
            stated.name = name
        if mapping.key and (own_id := key_of(mapping, cells)):
            with _checking(reading, mapping.key.column, "customKey"):
                stated.keys += filter(None, [make_key("customKey", own_id, name=mapping.key.name)])
        for column in filter(cells.__contains__, mapping.email):
            self._emails(column, cells[column], shared, reading)
        for kind, page in (("linkedinUrl", mapping.linkedin_url), ("websiteUrl", mapping.website_url)):
            if page in cells and not is_filler(str(cells[page])):
                with _checking(reading, page, kind):
                    if key := make_key(kind, as_text(cells[page])):
                        stated.keys.append(key)
                    else:
                        self._keep(reading, page, cells[page], "is a page on a shared site")
        self._phones(cells, reading)

    def _emails(self, column: str, cell: Any, shared: Collection[str], reading: Reading) -> None:
        values = several(cell)
        own = [value for value in values if value.lower() not in shared]
        for value in own[:_MAX_KEYS]:
            with _checking(reading, column, "email"):
                reading.stated.keys += filter(None, [make_key("email", value)])
        with _checking(reading, column):
            if len(own) < len(values):
                self._keep(reading, column, cell, "is shared by different people")
            elif len(own) > _MAX_KEYS:
                self._keep(reading, column, cell, f"goes on past {_MAX_KEYS} addresses")

    def _phones(self, cells: Cells, reading: Reading) -> None:
        for column in filter(cells.__contains__, self.mapping.phone):
            cell = cells[column]
            for value in several(as_text(cell) if isinstance(cell, float) else cell)[:_MAX_KEYS]:
                try:
                    reading.stated.keys += filter(None, [make_key("phone", value[:100], region=self.region)])
                except Invalid:
                    with _checking(reading, column):
                        self._keep(reading, column, cell, f"is no whole phone number in {self.region}")

    def _keep(self, reading: Reading, column: str, cell: Any, why: str) -> None:
        name = property_name(column)
        reading.stated.properties[name] = typed(
            sized(cell if isinstance(cell, list) else str(cell)), self.schema.get(name)
        )
        reading.notes.append(f"The cell in {column!r} {why}, so it is the property {name} and no key")

    def _property(self, column: str, one: PropertyColumn, cell: Any, reading: Reading) -> None:
        schema, rule = self.schema.get(one.name), self.rules.get(one.name)
        if isinstance(cell, str) and (rule or one.type not in ("text", None)) and is_filler(cell):
            return
        word = plain(cell) if rule and rule.to_identity_kind == "name" and isinstance(cell, str) else None
        if word in _NOT_KNOWN:
            return
        if word in _NOBODY or (
            word in _NO_EMPLOYER and one.name == COMPANY_NAME and self.mapping.type == CONTACT
        ):
            reading.stated.properties[one.name] = None
            if word in _NO_EMPLOYER:
                reading.stated.properties.setdefault("employment", cell)
                reading.notes.append(
                    f"The cell in {column!r} names no company, so it is the property employment"
                )
            return
        if schema and schema.value_type == "list":
            value: Any = cell if isinstance(cell, list) else [part.strip() for part in str(cell).split(";")]
        else:
            try:
                value = self._typed(cell, one)
            except ValueError:
                if schema:
                    raise
                value = cell
                reading.notes.append(f"The cell in {column!r} is no {one.type}, and is kept as it is written")
        value = typed(sized(value), schema)
        if rule:
            with _checking(reading, column, rule.to_identity_kind):
                target_of(rule, value, self.region)
                reading.stated.properties[one.name] = value
        else:
            reading.stated.properties[one.name] = value

    def _typed(self, cell: Any, one: PropertyColumn) -> Any:
        if one.type == "number":
            return as_number(cell, self.mapping.decimal)
        if one.type == "date":
            return as_date(cell, self.mapping.date_order)
        if one.type == "boolean":
            return typed(cell, _BOOLEAN)
        return as_text(cell) if one.type else cell

    def _relations(self, relation: RelationColumn, cells: Cells) -> list[tuple[str, Party]]:
        kind, to_type = relation.kind or "name", relation.to_entity_type
        named = text_of(cells, relation.name_column)
        by_name = make_party("name", named, to_type) if named else None
        values = written_ids(relation, cells)
        if any(map(is_rounded, values)):
            raise ValueError(_ROUNDED)
        if len(values) > MAX_RELATIONS:
            raise ValueError(f"expected at most {MAX_RELATIONS:,} values")
        found = (make_party(kind, one, to_type, name=relation.key_name, region=self.region) for one in values)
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

    def _validity(self, cells: Cells, reading: Reading) -> None:
        """A value with a wrong date would be wrong, so a bad one costs the row."""
        mapping, stated = self.mapping, reading.stated
        for role, column in (("valid_from", mapping.valid_from), ("valid_to", mapping.valid_to)):
            if column in cells and not is_filler(str(cells[column])):
                try:
                    moment = as_date(cells[column], mapping.date_order)
                    if not moment.startswith("9999"):
                        parse_time(moment, end=True)
                        setattr(stated, role, moment)
                except ValueError:
                    reading.refusal = (column, "Expected a date.")
        start, end = stated.valid_from, stated.valid_to
        if start and end and parse_time(end, end=True) <= parse_time(start):
            reading.refusal = (mapping.valid_to, "The row ends before it starts.")


@contextmanager
def _checking(reading: Reading, column: str, kind: str | None = None) -> Iterator[None]:
    try:
        yield
    except Invalid:
        reading.bad_cells.append((column, f"Expected {_EXPECTED[kind or 'name']}."))
    except ValueError as error:
        reading.bad_cells.append((column, f"{str(error)[:1].upper()}{str(error)[1:]}."))
