"""What a scope's earlier imports say about each of its sources."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from sqlalchemy import Connection

from kith.db.sql import fetch
from kith.imports import vendors
from kith.imports.spellings import plain, property_name
from kith.schemas.imports import Mapping

READING_OPTIONS = ("encoding", "delimiter", "sheet", "header_row")
_SETTINGS = ("type", "source", "blanks", "extract", "smart_graph", "entity_graph")
_SPELLINGS = ("date_order", "decimal")
_SINGLE = (
    "website_url",
    "linkedin_url",
    "valid_from",
    "valid_to",
    "modified_at",
    "deleted",
    "merged_ids",
    "timestamp",
)
_LISTS = ("name", "email", "phone", "merged_into", "content", "ignore")
_TARGETS = ("relations", "about")
_MAX_PAST_FILES = 500
# The words of a file's name that say when or how it was made, and not what it holds.
_INCIDENTAL = re.compile(
    r"""\w?|(?=.*\d)[0-9a-f]+|te?mp\w*|csv|tsv|txt|xlsx|jsonl?|ndjson|vcf|gz|zip|am|pm|utc|st|nd|rd|th
    |all|full|complete|delta|diff|changes?|changed|updates?|updated|incremental|new|old|latest|late|final|fixed|copy
    |data|file|upload|stdin|exports?|import|extract|dump|report|sync|part|page|batch|night(ly)?|day|daily|week(ly)?
    |today|tonight|yesterday|(mon|tues?|wed(nes)?|thu(rs)?|fri|sat(ur)?|sun)(day)?
    |jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(tember)?|(octo?|nov|dec)(ber|ember)?""",
    re.VERBOSE,
)

_PAST_FILES = """
    SELECT mapping, headers, file_name FROM imports WHERE scope_id = :scope AND id IN (
        SELECT max(id) FROM imports WHERE scope_id = :scope AND undo_id IS NULL
        GROUP BY mapping ->> 'source', mapping ->> 'type', mapping -> 'key' ->> 'name', headers,
            regexp_replace(file_name, '[0-9]+', '', 'g'))
    ORDER BY id DESC LIMIT :limit
"""


def name_words(file_name: str | None) -> frozenset[str]:
    """What stays of a file's name from one night to the next."""
    if not file_name:
        return frozenset()
    parts = (part for part in property_name(file_name).split("_") if not _INCIDENTAL.fullmatch(part))
    return frozenset(
        word for part in parts for word in re.split(r"\d+", part) if not _INCIDENTAL.fullmatch(word)
    )


class PastFile(NamedTuple):
    """The latest file that had these headers and this name."""

    mapping: Mapping
    headers: list[str]
    name: frozenset[str]
    # Whether Kith 0.1.0 imported it. That knew fewer headers, so the properties that it guessed are guessed again.
    is_legacy: bool


@dataclass
class ImportSource:
    """One table of one system, whose files are versions of each other."""

    # The newest first.
    files: list[PastFile]

    @property
    def latest(self) -> Mapping:
        return self.files[0].mapping

    @cached_property
    def layouts(self) -> list[frozenset[str]]:
        return [frozenset(map(plain, past.headers)) for past in self.files]

    @cached_property
    def columns(self) -> frozenset[str]:
        return frozenset().union(*self.layouts)

    @cached_property
    def origin(self) -> vendors.FileOrigin:
        return vendors.origin({header: [] for past in self.files for header in past.headers})

    @property
    def key_name(self) -> str | None:
        return next((file.mapping.key.name for file in self.files if file.mapping.key), None)

    @property
    def reading_options(self) -> dict[str, Any]:
        return self.latest.model_dump(include=set(READING_OPTIONS), exclude_none=True)

    def fits_columns(self, columns: frozenset[str]) -> bool:
        """Whether a file has only columns of this source, or all those of one of its files."""
        return columns <= self.columns or any(layout <= columns for layout in self.layouts)

    def has_name(self, name: frozenset[str]) -> bool:
        return bool(name) and any(name == past.name for past in self.files)

    def has_other_names(self, name: frozenset[str]) -> bool:
        return not any(name <= past.name or past.name <= name for past in self.files)

    def remembered_mapping(self, given: Mapping, headers: list[str]) -> tuple[Mapping, frozenset[str]]:
        """Adds to the given mapping the role that each other column last had. Also gives those columns."""
        mapping, fixed = given.model_copy(deep=True), given.model_fields_set
        for setting in _SETTINGS:
            if setting not in fixed or (setting in ("type", "source") and not getattr(given, setting)):
                setattr(mapping, setting, getattr(self.latest, setting))
        spelled = {plain(header): header for header in headers}
        claimed = given.model_copy(update={"name": given.name if len(given.name) == 1 else []}).columns()
        # The columns to which each newer file gave a role.
        newer: list[set[str]] = []
        for past in self.files:
            here = {
                column: column if column in headers else spelled.get(plain(column)) for column in past.headers
            }
            earlier = with_columns(past.mapping, here.get)
            columns = earlier.columns()
            if past.is_legacy:
                columns -= {
                    column
                    for column, mapped in earlier.properties.items()
                    if mapped.name == property_name(column)
                }
            # A file with half of a name does not rename its record.
            parts = set(earlier.name)
            is_whole = len(earlier.name) == len(past.mapping.name) and parts.isdisjoint(given.ignore)
            is_settled = mapping.name or "name" in fixed or any(parts <= mapped for mapped in newer)
            if is_whole and not is_settled:
                mapping.name = earlier.name
            for spelling in _SPELLINGS:
                setattr(mapping, spelling, getattr(mapping, spelling) or getattr(earlier, spelling))
            _add_roles(mapping, earlier, columns.difference(claimed, *newer), given)
            newer.append(columns)
        if mapping.key and not mapping.key.name:
            mapping.key.name = self.key_name
        return mapping, frozenset().union(*newer) - claimed


def _add_roles(mapping: Mapping, earlier: Mapping, columns: Collection[str], given: Mapping) -> None:
    """Gives these columns the roles that they had, unless the role is filled or the caller has set it."""
    fixed = given.model_fields_set
    if earlier.key and earlier.key.column in columns and not (mapping.key or "key" in fixed):
        mapping.key = earlier.key
    for role in set(_SINGLE) - fixed:
        if not getattr(mapping, role) and getattr(earlier, role) in columns:
            setattr(mapping, role, getattr(earlier, role))
    for role in set(_LISTS) - fixed - {"name"}:
        getattr(mapping, role).extend(column for column in getattr(earlier, role) if column in columns)
    for role in set(_TARGETS) - fixed:
        held = {target.column: target for target in getattr(mapping, role)}
        for target in getattr(earlier, role):
            for part in ("name_column", "label_column"):
                beside = getattr(target, part, None)
                if beside in given.ignore:
                    setattr(target, part, None)
                elif beside in columns and target.column in held:
                    setattr(held[target.column], part, beside)
            if target.column in columns:
                getattr(mapping, role).append(target)
    names = {mapped.name for mapped in mapping.properties.values()}
    mapping.properties |= {
        column: mapped
        for column, mapped in earlier.properties.items()
        if column in columns and mapped.name not in names
    }


def with_columns(mapping: Mapping, rename: Callable[[str], str | None]) -> Mapping:
    """A copy whose columns are renamed, and that lacks those for which there is no name."""
    copy = mapping.model_copy(deep=True)
    changes: dict[str, Any] = {role: (column := getattr(copy, role)) and rename(column) for role in _SINGLE}
    changes |= {role: list(filter(None, map(rename, getattr(copy, role)))) for role in _LISTS}
    changes["properties"] = {new: mapped for old, mapped in copy.properties.items() if (new := rename(old))}
    for target in filter(None, (copy.key, *copy.relations, *copy.about)):
        for part in ("column", "name_column", "label_column"):
            if column := getattr(target, part, None):
                setattr(target, part, rename(column))
    changes |= {role: [target for target in getattr(copy, role) if target.column] for role in _TARGETS}
    changes["key"] = copy.key if copy.key and copy.key.column else None
    # Only what differs is set, so that the copy still tells which fields its caller gave.
    return copy.model_copy(update={role: new for role, new in changes.items() if new != getattr(copy, role)})


def load(conn: Connection, scope_id: int) -> list[ImportSource]:
    """The one that was used last comes first."""
    found: list[ImportSource] = []
    for row in fetch(conn, _PAST_FILES, scope=scope_id, limit=_MAX_PAST_FILES):
        mapping = Mapping.model_validate(row.mapping)
        is_legacy = "modified_at" not in row.mapping
        past = PastFile(mapping, row.headers, name_words(row.file_name), is_legacy=is_legacy)
        same = (
            source
            for source in found
            if (source.latest.source, source.latest.type) == (mapping.source, mapping.type)
            and not _has_another_key(source, mapping)
        )
        if source := next(same, None):
            source.files.append(past)
        else:
            found.append(ImportSource([past]))
    return found


def _has_another_key(source: ImportSource, mapping: Mapping) -> bool:
    """Version 0.1.0 gave one name to two systems with the same columns, and told them apart by their keys."""
    key, keys = mapping.key, (file.mapping.key for file in source.files)
    return any(key and other and other.column == key.column and other.name != key.name for other in keys)
