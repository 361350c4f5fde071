"""A mapping while it is being guessed: what each header means, and which columns have no role yet."""

from typing import NamedTuple

from kith.domain.registry import CONTACT, Registry
from kith.imports import headers, vendors
from kith.imports.headers import ACTIVITIES, ASSOCIATIONS
from kith.imports.spellings import plain, property_name
from kith.imports.survey import Survey
from kith.imports.vendors import FileOrigin
from kith.schemas.imports import Mapping

_HONORIFICS = {"mr", "mrs", "ms", "miss", "mx", "dr", "prof", "sr", "sra", "sir", "rev"}


class Precedent(NamedTuple):
    """What is settled before anything is guessed."""

    # The given mapping, with what the file's source remembers.
    mapping: Mapping
    # The columns that the source has had, and that keep the role they had or lacked.
    columns: frozenset[str]
    # The names that this vendor's keys have in the scope, by type.
    key_names: dict[str, list[str]]


def likely_type(origin: FileOrigin, columns: list[str]) -> str:
    return origin.table.type if origin.table else headers.likely_type(columns)


class MappingDraft:
    def __init__(
        self, given: Mapping, precedent: Precedent, survey: Survey, origin: FileOrigin, registry: Registry
    ) -> None:
        self.given, self.precedent = given, precedent
        self.survey, self.origin, self.registry = survey, origin, registry
        # The fields that the caller has set, which are never guessed.
        self.fixed = given.model_fields_set
        self.mapping = mapping = precedent.mapping.model_copy(deep=True)
        self.warnings: list[str] = []
        self.type, self.is_record = self._type()
        mapping.type = self.type
        tables = [table for table in origin.profile.objects if table.type == self.type]
        # Each header without its vendor's prefix, and the same in the form that `plain` gives.
        self.bare = {name: tables[0].unprefixed(name) if tables else name for name in survey.headers}
        self.words = {name: plain(bare) for name, bare in self.bare.items()}
        # The parts of a name, and the row's time, are properties as well.
        shared = {"modified_at": None, "name": mapping.name if len(mapping.name) == 1 else []}
        taken = mapping.model_copy(update=shared).columns()
        self.unmapped = [column for column in survey.headers if column not in taken]
        self.meanings = (
            headers.meanings(origin.profile, self.type)
            if self.is_record
            else headers.activity_meanings(origin.profile)
        )
        order = {word: place for place, word in enumerate(self.meanings)}
        # The columns whose headers have a meaning, the best first.
        self.known = sorted(
            (column for column in survey.headers if self.words[column] in order),
            key=lambda column: order[self.words[column]],
        )
        # The unmapped column that has each meaning.
        self.column_for: dict[str, str] = {}
        self._assign_meanings()

    def _assign_meanings(self) -> None:
        for column in filter(set(self.unmapped).__contains__, self.known):
            self.column_for.setdefault(self._meaning_from_cells(column), column)
        for column in self.unmapped:
            if self.words[column] in ("url", "profileurl") and self.mostly_contains(column, "linkedin.com/"):
                self.column_for.setdefault("linkedin_url", column)
        if "other_owner" in self.column_for and not self.columns_meaning("owner_name", "owner_id"):
            self.column_for["owner_name"] = self.column_for["other_owner"]

    def _meaning_from_cells(self, column: str) -> str:
        meaning, examples = self.meanings[self.words[column]], self.survey.columns[column].examples
        if meaning in ("manager_name", "owner_name") and self.mostly_contains(column, "@"):
            return meaning.replace("name", "email")
        if self.words[column] == "title" and self.type == CONTACT:
            polite = examples and {title.lower().rstrip(".") for title in examples} <= _HONORIFICS
            return "salutation" if polite or "job_title" in self.column_for else meaning
        return meaning

    def _type(self) -> tuple[str, bool]:
        """The type, and whether the rows are records."""
        mapping, likely = self.mapping, likely_type(self.origin, self.survey.headers)
        of_records = likely not in (*ACTIVITIES, *ASSOCIATIONS)
        if mapping.about or mapping.content:
            usual = "association" if mapping.relations and not mapping.content else ACTIVITIES[0]
            return mapping.type or (usual if of_records else likely), False
        if mapping.name or mapping.email or mapping.properties or "about" in self.fixed:
            return mapping.type or (likely if of_records else headers.likely_type(self.survey.headers)), True
        return mapping.type or likely, of_records or mapping.type not in (None, *ACTIVITIES, *ASSOCIATIONS)

    def meaning(self, column: str) -> str | None:
        return self.meanings.get(self.words[column])

    def columns_meaning(self, *meanings: str) -> list[str]:
        """The columns that have one of these meanings and are not ignored, the best first."""
        found = (column for column in self.known if self.meaning(column) in meanings)
        return [column for column in found if column not in self.mapping.ignore]

    def is_open(self, role: str) -> bool:
        return role not in self.fixed and not getattr(self.mapping, role)

    def mostly_contains(self, column: str, part: str) -> bool:
        examples = self.survey.columns[column].examples
        return 2 * sum(part in example for example in examples) > len(examples)

    def take(self, meaning: str) -> str | None:
        """The column with this meaning, which then counts as mapped."""
        if (column := self.column_for.pop(meaning, None)) in self.unmapped:
            self.unmapped.remove(column)
        return column

    def key_name(self, column: str, record_type: str, *, own: bool = False) -> str:
        """Names a custom key. An id column and the columns of other files that point at it get the same name."""
        examples, profile = self.survey.columns[column].examples, self.origin.profile
        is_owner = self.words[column] == "ownerid" or self.meaning(column) == "owner_id"
        issuer = next((vendor.key for vendor in vendors.profiles().values() if vendor.issued(examples)), None)
        if vendor := issuer or self.origin.key or (profile.key if profile.ids and not examples else None):
            if is_owner:
                return issuer or profile.user_key or vendor
            in_use = self.precedent.key_names.get(record_type) if vendor == profile.key else None
            return in_use[0] if in_use and vendor not in in_use else vendor
        if is_owner:
            return "user_id"
        if not own and record_type == self.type and self.mapping.key and self.mapping.key.name:
            return self.mapping.key.name
        usual = self.words[column] in ("id", "personid") or record_type != CONTACT
        known = self.meaning(column) == "key"
        return f"{record_type}_id" if not own or (usual and known) else property_name(column)[:100]
