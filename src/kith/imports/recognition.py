"""Decides which of a scope's sources a file continues."""

from dataclasses import dataclass
from itertools import count

from sqlalchemy import Connection

from kith.domain.ids import digest
from kith.domain.registry import CONTACT
from kith.imports import overlaps, vendors
from kith.imports.headers import meanings
from kith.imports.mapping_draft import likely_type
from kith.imports.overlaps import Overlap
from kith.imports.source_memory import ImportSource
from kith.imports.spellings import plain
from kith.imports.survey import Survey
from kith.schemas.imports import Mapping

# Each costs a look at the scope's records.
_MAX_CANDIDATES = 10


@dataclass
class IncomingFile:
    """A file whose source is sought."""

    survey: Survey
    given: Mapping
    # The words of its name, as `name_words` gives them.
    name: frozenset[str]

    def __post_init__(self) -> None:
        self.columns = frozenset(map(plain, self.survey.headers))
        self.origin = vendors.origin({name: column.examples for name, column in self.survey.columns.items()})
        self.likely_type = likely_type(self.origin, self.survey.headers)
        self.kind = self.origin.table.kind if self.origin.table else ""

    def find_source(
        self, conn: Connection, scope_id: int, sources: list[ImportSource]
    ) -> ImportSource | None:
        given = self.given
        possible = [candidate for candidate in sources if given.type in (None, candidate.latest.type)]
        fitting = []
        if given.source:
            possible = [candidate for candidate in possible if candidate.latest.source == given.source]
            fitting = [
                candidate for candidate in possible if given.type or candidate.latest.type == self.likely_type
            ]
            if len(possible) == len(fitting) == 1:
                return fitting[0]
        candidates = sorted(filter(self._resembles, possible), key=self._distance)[:_MAX_CANDIDATES]
        ranked = []
        for source in candidates:
            mapping, _ = source.remembered_mapping(given, self.survey.headers)
            found = overlaps.measure(conn, scope_id, mapping, self.survey, of_vendor=bool(self.origin.key))
            if self._continues(source, mapping, found):
                ranked.append(((source.has_name(self.name), found.agrees, found.seen > 0), source))
        if ranked:
            return max(ranked, key=lambda entry: entry[0])[1]
        return fitting[0] if fitting else None

    def _distance(self, source: ImportSource) -> tuple[bool, int, bool]:
        columns = min(len(self.columns ^ layout) for layout in source.layouts)
        return not source.has_name(self.name), columns, source.latest.type != self.likely_type

    def _resembles(self, source: ImportSource) -> bool:
        key = self.given.key
        if key and key.name and source.key_name not in (None, key.name):
            return False
        # Version 0.1.0 took the tables that it did not know for contacts.
        is_misread = (
            source.files[0].is_legacy and self.origin.table and source.latest.type != self.likely_type
        )
        if is_misread and not self.given.type:
            return False
        shared = len(self.columns & source.columns)
        return source.fits_columns(self.columns) or (
            source.has_name(self.name) and 2 * shared > len(self.columns)
        )

    def _continues(self, source: ImportSource, mapping: Mapping, found: Overlap) -> bool:
        """`mapping` reads the file as one of this source, and `found` compares its rows with the records."""
        same_name, other_name = source.has_name(self.name), source.has_other_names(self.name)
        same_layout = self.columns in source.layouts
        same_type = (self.given.type or self.likely_type) == mapping.type
        # Deals and companies get wholly new names, and people hardly ever.
        expects_renames = mapping.type != CONTACT and (
            same_name or bool(self.origin.key) or (same_type and not other_name)
        )
        if mapping.key and found.is_of_strangers(expects_renames=expects_renames):
            return False
        is_seen = found.seen > 0 if mapping.key else 2 * found.seen > found.rows
        if self.kind != _kind(source):
            return is_seen or (same_name and (source.files[0].is_legacy or not self.origin.table))
        if source.key_name and not mapping.key and not (same_layout or "key" in self.given.model_fields_set):
            return same_name and same_type
        is_own = is_seen and not found.is_of_strangers(expects_renames=False)
        # A narrower file may lack the very headers that tell its vendor.
        if self._is_of_another_vendor(source) and not same_name and not is_own:
            return False
        is_plain = mapping.name or mapping.email or mapping.about or not mapping.key
        if same_layout or (same_type and is_plain):
            return is_seen or not other_name or not found.rows
        if not self.columns <= source.columns:
            return (same_name and same_type) or (is_seen and (found.agrees or found.has_unique_ids))
        # "Record ID, Company Name" may be people who changed jobs, or the companies themselves.
        speaks_for_itself = not same_type and self.likely_type != CONTACT and not mapping.name
        if speaks_for_itself:
            return same_name or (is_seen and found.has_unique_ids)
        return same_name or is_seen or bool(self.given.source)

    def _is_of_another_vendor(self, source: ImportSource) -> bool:
        if not (self.origin.key and source.key_name) or self.columns in source.layouts:
            return False
        return self.origin.key not in (source.origin.key, source.key_name)

    def key_names(self, sources: list[ImportSource]) -> dict[str, list[str]]:
        """The names that the vendor's keys have in the scope, by type."""
        names: dict[str, list[str]] = {}
        profile = self.origin.profile
        # Such a key was named by its cells, whatever the headers beside it suggest.
        issued = {
            vendor.key for vendor in vendors.profiles().values() if vendor.ids and vendor is not profile
        }
        for source in sources:
            key, record_type, table = source.latest.key, source.latest.type, source.origin.table
            if not (key and key.name and record_type) or key.name in issued:
                continue
            word = plain(table.unprefixed(key.column) if table else key.column)
            if source.origin.profile is profile and meanings(profile, record_type).get(word) == "key":
                names.setdefault(record_type, []).append(key.name)
        return names

    def new_source_name(self, mapping: Mapping, sources: list[ImportSource]) -> str:
        """If only the ids show the kind of table, such as leads, it is added to the name, since no id is kept."""
        by_headers = vendors.origin({header: [] for header in self.survey.headers}).table
        suffix = f"-{self.kind}" if self.kind and not (by_headers and by_headers.kind) else ""
        first, taken = (
            digest(mapping.type, sorted(self.columns))[:8],
            {candidate.latest.source for candidate in sources},
        )
        names = (f"{first}{f'.{number}' if number > 1 else ''}{suffix}" for number in count(1))
        return next(name for name in names if name not in taken)


def _kind(source: ImportSource) -> str:
    kinds = {table.kind for profile in vendors.profiles().values() for table in profile.objects}
    suffix = (source.latest.source or "").rpartition("-")[2]
    return suffix if suffix in kinds else source.origin.table.kind if source.origin.table else ""
