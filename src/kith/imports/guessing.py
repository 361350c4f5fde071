"""Completes a mapping from a file's headers and cells."""

from collections import Counter
from typing import Any, TypeVar

from kith.domain.registry import COMPANY, CONTACT, IdentityKind, Registry
from kith.errors import Invalid
from kith.imports import headers
from kith.imports.cells import emails_of, is_deleted, key_of, name_of
from kith.imports.spellings import is_salesforce_id
from kith.imports.survey import Column, Survey
from kith.schemas.imports import CellType, KeyColumn, Mapping, PropertyColumn, RelationColumn

_HONORIFICS = {"mr", "mrs", "ms", "miss", "mx", "dr", "prof", "sr", "sra", "sir", "rev"}
_SALESFORCE_TYPES = {"001": COMPANY, "003": CONTACT, "00Q": CONTACT, "005": CONTACT, "006": headers.DEAL}
_ROLES = ("website_url", "linkedin_url", "valid_from", "valid_to", "deleted")
_CELL_TYPES: dict[str, CellType] = {"number": "number", "date": "date", "boolean": "boolean"}

T = TypeVar("T")
_SETTLED_BY = {"number": '`decimal` ("." or ",")', "date": '`dateOrder` ("dmy" or "mdy")'}


def complete(given: Mapping, survey: Survey, registry: Registry) -> tuple[Mapping, list[str]]:
    """The mapping with every column in it, and warnings."""
    if missing := sorted(given.columns() - set(survey.headers)):
        raise _invalid_mapping(f"The file has no column {missing[0][:200]!r}.", survey)
    guess = _Guess(given, survey, registry)
    guess.identity()
    guess.validity()
    guess.key()
    guess.relations()
    guess.properties()
    mapping = guess.mapping
    site = mapping.website_url and mapping.type != CONTACT
    if not (mapping.key or mapping.name or mapping.email or mapping.phone or mapping.linkedin_url or site):
        cause = " ".join(guess.warnings) or f"No column says which {mapping.type} a row is about."
        raise _invalid_mapping(
            f"{cause} Give `key`, `name` or `email` in the mapping, or `headerRow`.", survey
        )
    return mapping, guess.warnings + _settle_cell_types(mapping, survey)


def _invalid_mapping(detail: str, survey: Survey) -> Invalid:
    return Invalid("invalid_mapping", f"{detail} Its columns are: {', '.join(survey.headers)[:2000]}.")


class _Guess:
    def __init__(self, given: Mapping, survey: Survey, registry: Registry) -> None:
        self.survey, self.registry = survey, registry
        self.given = given.model_fields_set
        self.mapping = given.model_copy(deep=True)
        self.type = self.mapping.type = given.type or _likely_type(survey)
        self.warnings: list[str] = []
        self.words = {name: headers.plain(headers.unprefixed(name, self.type)) for name in survey.headers}
        taken = given.columns() - set(given.name if len(given.name) > 1 else ())
        self.unmapped = [column for column in survey.headers if column not in taken]
        # The unmapped column that has each meaning.
        self.column_for: dict[str, str] = {}
        for word, meaning in headers.meanings(self.type).items():
            for column in self.unmapped:
                if self.words[column] == word:
                    self.column_for.setdefault(self._meaning_from_cells(column, meaning), column)
        for column in self.unmapped:
            if self.words[column] in ("url", "profileurl") and self._mostly_contains(column, "linkedin.com/"):
                self.column_for.setdefault("linkedin_url", column)

    def _mostly_contains(self, column: str, part: str) -> bool:
        examples = self.survey.columns[column].examples
        return 2 * sum(part in example for example in examples) > len(examples)

    def _meaning_from_cells(self, column: str, meaning: str) -> str:
        examples = self.survey.columns[column].examples
        if meaning in ("manager_name", "owner_name") and self._mostly_contains(column, "@"):
            return meaning.replace("name", "email")
        if self.words[column] == "title" and self.type == CONTACT:
            polite = examples and {title.lower().rstrip(".") for title in examples} <= _HONORIFICS
            return "salutation" if polite or "job_title" in self.column_for else meaning
        return meaning

    def _take(self, meaning: str) -> str | None:
        if (column := self.column_for.pop(meaning, None)) in self.unmapped:
            self.unmapped.remove(column)
        return column

    def identity(self) -> None:
        mapping = self.mapping
        if "name" not in self.given:
            parts = [self.column_for[part] for part in ("first_name", "last_name") if part in self.column_for]
            if len(parts) == 2 and all(self.survey.columns[part].filled for part in parts):
                mapping.name = parts
            else:
                mapping.name = [whole] if (whole := self._take("name")) else parts
        for role in _ROLES:
            if role not in self.given:
                setattr(mapping, role, self._take(role))
        for role, form in (("email", headers.EMAIL), ("phone", headers.PHONE)):
            if role not in self.given and self.type in (CONTACT, COMPANY):
                found = [column for column in self.unmapped if form.fullmatch(self.words[column])]
                setattr(mapping, role, found)
                self.unmapped = [column for column in self.unmapped if column not in found]

    def validity(self) -> None:
        """A start and an end date bound a row's values where a person has rows with different starts."""
        mapping, columns = self.mapping, {self.words[column]: column for column in self.unmapped}
        start, end = columns.get("startdate"), columns.get("enddate")
        guessed = self.column_for.get("key") or next(iter(mapping.email), None)
        who = mapping.key.column if mapping.key else guessed
        if not (start and end and who) or mapping.valid_from or self.given & {"valid_from", "valid_to"}:
            return
        rows = (cells for _, cells in self.survey.records() if who in cells and start in cells)
        if any(self.survey.disagreeing((str(cells[who]), str(cells[start])) for cells in rows)):
            mapping.valid_from, mapping.valid_to = start, end
            self.unmapped = [column for column in self.unmapped if column not in (start, end)]

    def key(self) -> None:
        mapping = self.mapping
        guessed = None if "key" in self.given else self.column_for.pop("key", None)
        if guessed:
            mapping.key = KeyColumn(column=guessed)
        if mapping.key:
            mapping.key.name = mapping.key.name or self._key_name(mapping.key.column, self.type, own=True)
        if guessed and self._key_repeats():
            mapping.key = None
            self.warnings.append(
                f"The column {guessed!r} repeats with different names or emails, so it is a property and no key."
            )
        elif guessed:
            self.unmapped.remove(guessed)

    def _key_repeats(self) -> bool:
        mapping = self.mapping
        pairs = (
            (f"{kind}:{key}", value.casefold())
            for _, cells in self.survey.records()
            if (key := key_of(mapping, cells)) and not is_deleted(mapping, cells)
            for kind, value in enumerate([name_of(mapping, cells), *emails_of(mapping, cells)[:1]])
            if value
        )
        # In a history, a name or an email may change.
        return not mapping.valid_from and any(self.survey.disagreeing(pairs))

    def _key_name(self, column: str, record_type: str, *, own: bool = False) -> str:
        """The same for an id and for the columns of other files that point at it."""
        examples = self.survey.columns[column].examples
        if any(map(is_salesforce_id, examples)):
            return "salesforce"
        if vendor := headers.vendor(self.survey.headers):
            return f"{vendor}_user" if self.words[column] == "ownerid" else vendor
        if self.words[column] == "ownerid":
            return "user_id"
        if not own and record_type == self.type and self.mapping.key and self.mapping.key.name:
            return self.mapping.key.name
        usual = self.words[column] in ("id", "personid") or record_type != CONTACT
        known = headers.meanings(record_type).get(self.words[column]) == "key"
        return f"{record_type}_id" if not own or (usual and known) else headers.property_name(column)[:100]

    def relations(self) -> None:
        links = {meaning: link for (kind, meaning), link in headers.LINKS.items() if kind == self.type}
        for meaning, (relation, to_type, named) in (links | {"owner_id": headers.OWNER_LINK}).items():
            wanted = "relations" not in self.given and relation in self.registry.relation_types
            if wanted and (column := self._take(meaning)):
                self.mapping.relations.append(
                    RelationColumn(
                        column=column,
                        relation_type=relation,
                        to_entity_type=to_type,
                        kind="customKey",
                        name_column=self.column_for.get(named),
                    )
                )
        for mapped in self.mapping.relations:
            if (known := self.registry.relation_types.get(mapped.relation_type)) is None:
                raise Invalid(
                    "invalid_mapping", f"The registry has no relation type {mapped.relation_type!r}."
                )
            mapped.kind = mapped.kind or self._kind(mapped)
            if mapped.kind == "customKey" or len(known.to_types) == 1:
                mapped.to_entity_type = mapped.to_entity_type or next(iter(known.to_types), self.type)
            if mapped.to_entity_type and not known.allows(self.type, mapped.to_entity_type):
                raise Invalid(
                    "invalid_mapping",
                    f"{mapped.relation_type} cannot lead from a {self.type} to a {mapped.to_entity_type}.",
                )
            if mapped.kind == "customKey":
                to_type = mapped.to_entity_type or self.type
                mapped.key_name = mapped.key_name or self._key_name(mapped.column, to_type)

    def _kind(self, relation: RelationColumn) -> IdentityKind:
        if relation.key_name or relation.name_column or self.words[relation.column].endswith(("id", "ids")):
            return "customKey"
        return "email" if self._mostly_contains(relation.column, "@") else "name"

    def properties(self) -> None:
        mapping, schema = self.mapping, self.registry.properties.get(self.type, {})
        by_meaning = {
            column: meaning
            for meaning, column in self.column_for.items()
            if meaning in schema or meaning == "salutation"
        }
        declared = {headers.plain(name): name for name in schema}
        names = Counter[Any](mapped.name for mapped in mapping.properties.values())
        if twice := [name for name, count in names.items() if count > 1]:
            raise Invalid("invalid_mapping", f"Two columns are mapped to the property {twice[0]!r}.")
        for column in sorted(self.unmapped, key=lambda column: column not in by_meaning):
            name = by_meaning.get(column) or declared.get(self.words[column])
            name = stem = name or headers.property_name(headers.unprefixed(column, self.type))
            while name in names:
                names[stem] += 1
                name = f"{stem}_{names[stem]}"
            names[name] += 1
            mapping.properties[column] = PropertyColumn(name=name)
        for mapped in mapping.properties.values():
            if mapped.name in schema:
                mapped.type = _CELL_TYPES.get(schema[mapped.name].value_type, "text")


def _likely_type(survey: Survey) -> str:
    for column in survey.headers:
        first = next(iter(survey.columns[column].examples), "")
        if headers.plain(column) == "id" and is_salesforce_id(first):
            return _SALESFORCE_TYPES[first[:3]]
    return headers.likely_type(survey.headers)


def _settle_cell_types(mapping: Mapping, survey: Survey) -> list[str]:
    """Completes the mapping, and gives warnings. Refuses a file where a value that must be typed is in doubt."""
    guessed = {column for column, mapped in mapping.properties.items() if mapped.type is None}
    for column in guessed:
        mapping.properties[column].type = _likely_cell_type(column, survey.columns[column])
    types: dict[str, CellType | None] = {column: mapped.type for column, mapped in mapping.properties.items()}
    types |= {column: "date" for column in (mapping.valid_from, mapping.valid_to) if column}
    numbers, dates = ([survey.columns[name] for name in types if types[name] == kind] for kind in _SETTLED_BY)
    mapping.decimal = mapping.decimal or _majority([column.marks for column in numbers])
    mapping.date_order = mapping.date_order or _majority([column.orders for column in dates])
    warnings = []
    for column, kind in types.items():
        row = survey.columns[column].doubts.get(kind or "text")
        if kind is None or row is None or (mapping.decimal if kind == "number" else mapping.date_order):
            continue
        doubt = f"The {kind} in row {row}, column {column!r} can be read in two ways."
        fix = f"Give {_SETTLED_BY[kind]} in the mapping."
        # Where the comma is the decimal mark, spreadsheets separate cells with something else.
        if kind == "number" and survey.table.delimiter in (",", None):
            warnings.append(f"{doubt} The point is taken as the decimal mark. If it is not: {fix}")
        elif column in guessed:
            mapping.properties[column].type = None
            warnings.append(f"{doubt} The column is kept as it is written. {fix}")
        else:
            raise Invalid(f"ambiguous_{kind}", f"{doubt} {fix}", row=row, column=column)
    return warnings


def _likely_cell_type(header: str, column: Column) -> CellType | None:
    if column.nested or not column.filled:
        return None
    kind = column.likely_type
    return "text" if kind == "number" and headers.LABEL.search(headers.property_name(header)) else kind


def _majority(evidence: list[Counter[T]]) -> T | None:
    """The spelling that a clear majority of the unambiguous cells use."""
    total = sum(evidence, Counter[T]())
    return next((way for way, count in total.most_common(1) if count > 0.75 * total.total()), None)
