"""Reads a file as its source's earlier files were read, and guesses only what they leave open."""

import codecs
import sqlite3
from contextlib import closing
from typing import IO, Any, NamedTuple

from sqlalchemy import Connection

from kith.db.engine import autocommit
from kith.domain.registry import DEAL, Registry
from kith.errors import Invalid
from kith.imports import formats, guessing, overlaps, source_memory
from kith.imports.mapping_draft import MappingDraft, Precedent
from kith.imports.recognition import IncomingFile
from kith.imports.source_memory import READING_OPTIONS, ImportSource
from kith.imports.spellings import plain
from kith.imports.survey import Survey
from kith.runtime import Runtime
from kith.schemas.imports import Mapping

_MAX_CANDIDATES = 5
_SAMPLE_BYTES = 1024 * 1024


class Upload(NamedTuple):
    file: IO[bytes]
    name: str | None
    given: Mapping


class MappedFile(NamedTuple):
    survey: Survey
    # It has every column, and its `source`.
    mapping: Mapping
    warnings: list[str]


def read(
    rt: Runtime, scope_id: int, upload: Upload, registry: Registry, disk: sqlite3.Connection
) -> MappedFile:
    with autocommit(rt.engine) as conn:
        sources = source_memory.load(conn, scope_id)
    name = source_memory.name_words(upload.name)
    given = upload.given.model_copy(update=_remembered_options(upload, name, sources))
    survey = Survey(formats.read(upload.file, given, disk), disk)
    if missing := sorted(given.columns() - set(survey.headers)):
        raise guessing.invalid_mapping(f"The file has no column {missing[0][:200]!r}.", survey)
    given = _without_ignored(given)
    incoming = IncomingFile(survey, given, name)
    with autocommit(rt.engine) as conn:
        source = incoming.find_source(conn, scope_id, sources)
    known, columns = source.remembered_mapping(given, survey.headers) if source else (given, frozenset[str]())
    draft = MappingDraft(
        given, Precedent(known, columns, incoming.key_names(sources)), survey, incoming.origin, registry
    )
    guessing.complete(draft)
    mapping = draft.mapping
    with autocommit(rt.engine) as conn:
        if guessing.is_nameless(draft) and not (
            mapping.key and (known.key or _has_own_ids(conn, scope_id, draft))
        ):
            raise guessing.refusal(draft)
        if not (known.key and known.key.name):
            draft.warnings += overlaps.rename_clashing_key(
                conn, scope_id, mapping, survey, of_vendor=bool(incoming.origin.key)
            )
    guessing.settle(draft)
    mapping.source = mapping.source or incoming.new_source_name(mapping, sources)
    return MappedFile(survey, mapping, survey.table.warnings + draft.warnings)


def _without_ignored(given: Mapping) -> Mapping:
    """`ignore` wins over any other role of a column."""
    kept = source_memory.with_columns(given, lambda column: None if column in given.ignore else column)
    return kept.model_copy(update={"ignore": given.ignore}) if given.ignore else kept


def _has_own_ids(conn: Connection, scope_id: int, draft: MappingDraft) -> bool:
    """Whether the ids of a file with no names are those of records, and not of an unknown table's rows."""
    # A table with `Id` and `OpportunityId` is about deals, and is no table of deals.
    if len(draft.columns_meaning("key")) > 1:
        return False
    describes_deals = draft.type == DEAL and draft.columns_meaning("stage", "amount", "close_date")
    if describes_deals or draft.given.type or not draft.survey.rows:
        return True
    found = overlaps.measure(conn, scope_id, draft.mapping, draft.survey, of_vendor=False)
    return 2 * found.held > found.rows


def _remembered_options(upload: Upload, name: frozenset[str], sources: list[ImportSource]) -> dict[str, Any]:
    """Tries the reading options of sources, and gives the first with which the file has that source's columns."""
    given = upload.given
    chosen = given.model_dump(include=set(READING_OPTIONS), exclude_none=True)
    candidates: dict[tuple[tuple[str, Any], ...], list[ImportSource]] = {}
    for source in sorted(
        sources, key=lambda candidate: (not candidate.has_name(name), bool(candidate.reading_options))
    ):
        if given.source in (None, source.latest.source) and given.type in (None, source.latest.type):
            candidates.setdefault(tuple(sorted((source.reading_options | chosen).items())), []).append(source)
    if all(dict(reading) == chosen for reading in candidates):
        return {}
    for reading, its_sources in list(candidates.items())[:_MAX_CANDIDATES]:
        options = dict(reading)
        if not given.encoding and _shows_utf8(upload.file):
            options.pop("encoding", None)
        columns = _columns(upload.file, given.model_copy(update=options))
        if columns and any(source.fits_columns(columns) for source in its_sources):
            return options
    return {}


def _shows_utf8(file: IO[bytes]) -> bool:
    """A source that has moved to UTF-8 is not read in its old code page."""
    file.seek(0)
    try:
        return not codecs.getincrementaldecoder("utf-8")().decode(file.read(_SAMPLE_BYTES)).isascii()
    except UnicodeDecodeError:
        return False


def _columns(file: IO[bytes], options: Mapping) -> frozenset[str]:
    with closing(sqlite3.connect("")) as disk:
        try:
            table = formats.read(file, options, disk)
            # JSON Lines tell their headers only with a row.
            next(table.lines, None)
        except Invalid:
            return frozenset()
    return frozenset(map(plain, table.headers))
