"""Completes a mapping from a file's headers and cells."""

from collections import Counter
from typing import Any

from kith.domain.registry import COMPANY, CONTACT, IdentityKind, Registry
from kith.errors import Invalid
from kith.imports import cell_types, headers
from kith.imports.cells import emails_of, is_deleted, key_of, name_of
from kith.imports.spellings import is_salesforce_id
from kith.imports.survey import Survey
from kith.schemas.imports import CellType, KeyColumn, Mapping, PropertyColumn, RelationColumn

_HONORIFICS = {"mr", "mrs", "ms", "miss", "mx", "dr", "prof", "sr", "sra", "sir", "rev"}
_SALESFORCE_TYPES = {"001": COMPANY, "003": CONTACT, "00Q": CONTACT, "005": CONTACT, "006": headers.DEAL}
_ROLES = ("website_url", "linkedin_url", "valid_from", "valid_to", "deleted")
_CELL_TYPES: dict[str, CellType] = {"number": "number", "date": "date", "boolean": "boolean"}


def complete(given: Mapping, survey: Survey, registry: Registry) -> tuple[Mapping, list[str]]:
    """The mapping with every column in it, and warnings."""
    if missing := sorted(given.columns() - set(survey.headers)):
        raise _unfit(f"The file has no column {missing[0][:200]!r}.", survey)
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
        raise _unfit(f"{cause} Give `key`, `name` or `email` in the mapping, or `headerRow`.", survey)
    return mapping, guess.warnings + cell_types.settle(mapping, survey)


def _unfit(detail: str, survey: Survey) -> Invalid:
    return Invalid("invalid_mapping", f"{detail} Its columns are: {', '.join(survey.headers)[:2000]}.")


class _Guess:
    def __init__(self, given: Mapping, survey: Survey, registry: Registry) -> None:
        self.survey, self.registry = survey, registry
        self.given = given.model_fields_set
        self.mapping = given.model_copy(deep=True)
        self.type = self.mapping.type = given.type or _likely_type(survey)
        self.warnings: list[str] = []
        self.words = {one: headers.plain(headers.unprefixed(one, self.type)) for one in survey.headers}
        taken = given.columns() - set(given.name if len(given.name) > 1 else ())
        self.free = [column for column in survey.headers if column not in taken]
        # The free column that has each meaning.
        self.meant: dict[str, str] = {}
        for word, meaning in headers.meanings(self.type).items():
            for column in self.free:
                if self.words[column] == word:
                    self.meant.setdefault(self._by_cells(column, meaning), column)
        for column in self.free:
            if self.words[column] in ("url", "profileurl") and self._all(column, "linkedin.com/"):
                self.meant.setdefault("linkedin_url", column)

    def _all(self, column: str, part: str) -> bool:
        examples = self.survey.columns[column].examples
        return 2 * sum(part in example for example in examples) > len(examples)

    def _by_cells(self, column: str, meaning: str) -> str:
        examples = self.survey.columns[column].examples
        if meaning in ("manager_name", "owner_name") and self._all(column, "@"):
            return meaning.replace("name", "email")
        if self.words[column] == "title" and self.type == CONTACT:
            polite = examples and {one.lower().rstrip(".") for one in examples} <= _HONORIFICS
            return "salutation" if polite or "job_title" in self.meant else meaning
        return meaning

    def _take(self, meaning: str) -> str | None:
        if (column := self.meant.pop(meaning, None)) in self.free:
            self.free.remove(column)
        return column

    def identity(self) -> None:
        mapping = self.mapping
        if "name" not in self.given:
            parts = [self.meant[part] for part in ("first_name", "last_name") if part in self.meant]
            if len(parts) == 2 and all(self.survey.columns[part].filled for part in parts):
                mapping.name = parts
            else:
                mapping.name = [whole] if (whole := self._take("name")) else parts
        for role in _ROLES:
            if role not in self.given:
                setattr(mapping, role, self._take(role))
        for role, form in (("email", headers.EMAIL), ("phone", headers.PHONE)):
            if role not in self.given and self.type in (CONTACT, COMPANY):
                found = [column for column in self.free if form.fullmatch(self.words[column])]
                setattr(mapping, role, found)
                self.free = [column for column in self.free if column not in found]

    def validity(self) -> None:
        """A start and an end date bound a row's values where a person has rows with different starts."""
        mapping, columns = self.mapping, {self.words[column]: column for column in self.free}
        start, end = columns.get("startdate"), columns.get("enddate")
        who = mapping.key.column if mapping.key else self.meant.get("key") or next(iter(mapping.email), None)
        if not (start and end and who) or mapping.valid_from or self.given & {"valid_from", "valid_to"}:
            return
        rows = (cells for _, cells in self.survey.records() if who in cells and start in cells)
        if any(self.survey.disagreeing((str(cells[who]), str(cells[start])) for cells in rows)):
            mapping.valid_from, mapping.valid_to = start, end
            self.free = [column for column in self.free if column not in (start, end)]

    def key(self) -> None:
        mapping = self.mapping
        guessed = None if "key" in self.given else self.meant.pop("key", None)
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
            self.free.remove(guessed)

    def _key_repeats(self) -> bool:
        mapping = self.mapping
        pairs = (
            (f"{kind}:{key}", value.casefold())
            for _, cells in self.survey.records()
            if (key := key_of(mapping, cells)) and not is_deleted(mapping, cells)
            for kind, value in enumerate(
                (name_of(mapping, cells), next(iter(emails_of(mapping, cells)), None))
            )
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
                        name_column=self.meant.get(named),
                    )
                )
        for one in self.mapping.relations:
            if (known := self.registry.relation_types.get(one.relation_type)) is None:
                raise Invalid("invalid_mapping", f"The registry has no relation type {one.relation_type!r}.")
            one.kind = one.kind or self._kind(one)
            if one.kind == "customKey" or len(known.to_types) == 1:
                one.to_entity_type = one.to_entity_type or next(iter(known.to_types), self.type)
            if one.to_entity_type and not known.allows(self.type, one.to_entity_type):
                raise Invalid(
                    "invalid_mapping",
                    f"{one.relation_type} cannot lead from a {self.type} to a {one.to_entity_type}.",
                )
            if one.kind == "customKey":
                one.key_name = one.key_name or self._key_name(one.column, one.to_entity_type or self.type)

    def _kind(self, relation: RelationColumn) -> IdentityKind:
        if relation.key_name or relation.name_column or self.words[relation.column].endswith(("id", "ids")):
            return "customKey"
        return "email" if self._all(relation.column, "@") else "name"

    def properties(self) -> None:
        mapping, schema = self.mapping, self.registry.properties.get(self.type, {})
        by_meaning = {
            column: one for one, column in self.meant.items() if one in schema or one == "salutation"
        }
        declared = {headers.plain(name): name for name in schema}
        names = Counter[Any](one.name for one in mapping.properties.values())
        if twice := [name for name, count in names.items() if count > 1]:
            raise Invalid("invalid_mapping", f"Two columns are mapped to the property {twice[0]!r}.")
        for column in sorted(self.free, key=lambda column: column not in by_meaning):
            name = by_meaning.get(column) or declared.get(self.words[column])
            name = stem = name or headers.property_name(headers.unprefixed(column, self.type))
            while name in names:
                names[stem] += 1
                name = f"{stem}_{names[stem]}"
            names[name] += 1
            mapping.properties[column] = PropertyColumn(name=name)
        for one in mapping.properties.values():
            if one.name in schema:
                one.type = _CELL_TYPES.get(schema[one.name].value_type, "text")


def _likely_type(survey: Survey) -> str:
    for column in survey.headers:
        first = next(iter(survey.columns[column].examples), "")
        if headers.plain(column) == "id" and is_salesforce_id(first):
            return _SALESFORCE_TYPES[first[:3]]
    return headers.likely_type(survey.headers)
