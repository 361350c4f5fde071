"""Gives each row of a file an externalId that is the same each night, even where the file has no ids."""

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import Any, NamedTuple

from sqlalchemy import Connection

from kith.db.sql import fetch
from kith.domain.identity.employers import COMPANY_NAME
from kith.domain.identity.keys import make_name
from kith.domain.identity.likeness import are_strangers, is_nickname_of
from kith.domain.ids import digest
from kith.domain.registry import COMPANY, CONTACT
from kith.imports.cells import Cells, by_header, emails_of, is_deleted, key_of, name_of
from kith.imports.row_versions import prefix_of
from kith.imports.spellings import as_date
from kith.imports.survey import MAX_EXAMPLES, Survey
from kith.imports.tables import FileLine
from kith.schemas.imports import Mapping

# In the externalId of a deal or the like that has no id, this stands between its name and its company.
_AT_COMPANY = "@"
_ONLY_NAMESAKE = """
    SELECT start, min(external_id) AS external_id FROM unnest(CAST(:starts AS text[])) AS start, LATERAL (
        SELECT external_id FROM imported_rows
        WHERE scope_id = :scope AND external_id > start AND external_id < start || '~' LIMIT 2) r
    GROUP BY start HAVING count(*) = 1
"""


class FileRow(NamedTuple):
    """A row, with what only the whole file could tell about it."""

    number: int
    cells: list[Any]
    fault: str | None
    external_id: str
    shared_emails: list[str]
    # Stands in for an id, where other rows have this one's name.
    row_key: str | None = None
    # Whether an earlier row is about the same record and time.
    repeats: bool = False
    # Whether the row is known by its name and company alone.
    by_title: bool = False
    # Whether the row is known by its name because others have its email too.
    by_name: bool = False
    # For a row that is known by its email: the id that it had if that could not be read.
    id_by_name: str | None = None


def file_rows(survey: Survey, mapping: Mapping) -> Iterator[FileRow]:
    """A record's second row gets another externalId than its first, so that both count."""
    shared, titles = _shared_emails(survey, mapping), _shared_titles(survey, mapping)
    by_email = bool(mapping.email and mapping.name and not mapping.key)
    prefix = prefix_of(mapping.source)
    usable = _told_apart_by_name(survey, mapping, shared)

    def identity_of(line: FileLine) -> tuple[str, int]:
        cells = by_header(survey.headers, line.cells)
        own = next((email for email in emails_of(mapping, cells) if email not in shared), None)
        return _row_identity(mapping, cells, own), line.number

    identities = survey.occurrences(map(identity_of, survey.lines()))
    for line, (identity, occurrence) in zip(survey.lines(), identities, strict=True):
        cells = by_header(survey.headers, line.cells) if shared or titles or by_email else {}
        emails = emails_of(mapping, cells) if shared else []
        external_id = f"{prefix}{identity}:{occurrence}"
        row_key = digest(external_id)[:16] if titles and _title(mapping, cells) in titles else None
        yield FileRow(
            *line,
            external_id=external_id,
            shared_emails=[email for email in emails if email in shared and email not in usable],
            by_name=bool(emails) and shared.issuperset(emails),
            row_key=row_key,
            repeats=occurrence > 1 and not row_key,
            by_title=_AT_COMPANY in identity,
            id_by_name=f"{prefix}{_row_identity(mapping, cells, None)}:1" if by_email else None,
        )


def with_earlier_ids(conn: Connection, scope_id: int, rows: Sequence[FileRow]) -> Sequence[FileRow]:
    """The only deal of its name is the same row as before, even if its company has changed."""
    starts = {
        row.number: row.external_id.rpartition(_AT_COMPANY)[0] + _AT_COMPANY
        for row in rows
        if row.by_title and not (row.row_key or row.repeats)
    }
    if not starts:
        return rows
    only = dict(fetch(conn, _ONLY_NAMESAKE, scope=scope_id, starts=list(set(starts.values()))))
    return [row._replace(external_id=only.get(starts.get(row.number), row.external_id)) for row in rows]


def id_of_key(mapping: Mapping, key: str) -> str:
    return (
        f"{prefix_of(mapping.source)}{digest(mapping.type, [mapping.key and mapping.key.name, key], None)}:1"
    )


def _title(mapping: Mapping, cells: Cells) -> str | None:
    """The name of a deal or the like, where the row has nothing else to be known by."""
    if mapping.type in (CONTACT, COMPANY) or mapping.about or _is_history(mapping):
        return None
    linked = mapping.website_url in cells or mapping.linkedin_url in cells
    if linked or key_of(mapping, cells) or emails_of(mapping, cells) or is_deleted(mapping, cells):
        return None
    name = name_of(mapping, cells)
    return name and make_name(name, mapping.type).key


def _shared_titles(survey: Survey, mapping: Mapping) -> set[str]:
    """Many deals are called "Renewal". Rows that share a name but differ are separate records, except in a history."""
    if mapping.type in (CONTACT, COMPANY):
        return set()
    pairs = ((title, digest(cells)) for _, cells in survey.records() if (title := _title(mapping, cells)))
    return {title for title, _ in survey.disagreeing(pairs)}


def _row_identity(mapping: Mapping, cells: Cells, email: str | None) -> str:
    """A digest of whom the row is about, and from when. Give an email only if it is the row's own."""
    who: Any = key_of(mapping, cells)
    who = who and [mapping.key and mapping.key.name, who]
    who = who or email or cells.get(mapping.linkedin_url or "")
    if not who and mapping.about:
        named = [mapped.column for mapped in (*mapping.about, *mapping.relations)]
        who = list(map(cells.get, [*named, *mapping.content, mapping.timestamp or ""]))
    if not who:
        where = _company_columns(mapping) if mapping.type == CONTACT else [mapping.website_url or ""]
        name = name_of(mapping, cells)
        who = [name and name.casefold(), *map(cells.get, where if name else [*where, *mapping.phone])]
    identity = digest(mapping.type, who, _start(mapping, cells))
    if _title(mapping, cells):
        return f"{identity}{_AT_COMPANY}{digest(list(map(cells.get, _company_columns(mapping))))[:16]}"
    return identity


def _company_columns(mapping: Mapping) -> list[str]:
    named = [column for column, mapped in mapping.properties.items() if mapped.name == COMPANY_NAME]
    return named + [
        mapped.column for mapped in mapping.relations if mapped.relation_type in ("works_at", "deal_with")
    ]


def _is_history(mapping: Mapping) -> bool:
    """Whether a record has a row for each time. Rows that date from their last change replace each other."""
    return mapping.valid_from not in (None, mapping.modified_at)


def _start(mapping: Mapping, cells: Cells) -> str | None:
    if not _is_history(mapping):
        return None
    try:
        return as_date(cells[mapping.valid_from], mapping.date_order) if mapping.valid_from in cells else None
    except ValueError:
        # The row is refused when it is read.
        return None


def _shared_emails(survey: Survey, mapping: Mapping) -> set[str]:
    """An office's or a family's address would make one record of several people who have no key."""
    if not (mapping.email and mapping.name):
        return set()
    pairs = (
        (email, name.split()[0].casefold().rstrip(".,"))
        for _, cells in survey.records()
        if (name := name_of(mapping, cells)) and not (key_of(mapping, cells) or is_deleted(mapping, cells))
        for email in emails_of(mapping, cells)
    )
    return {
        email
        for email, names in survey.disagreeing(pairs)
        if not all(_same_person(*pair) for pair in combinations(names, 2))
    }


def _told_apart_by_name(survey: Survey, mapping: Mapping, shared: set[str]) -> set[str]:
    """The shared emails that can stay keys, since a save takes their few people for different ones anyway."""
    if not shared or mapping.type != CONTACT:
        return set()
    pairs = (
        (email, name.casefold())
        for _, cells in survey.records()
        if (name := name_of(mapping, cells))
        for email in shared.intersection(emails_of(mapping, cells))
    )
    return {
        email
        for email, names in survey.disagreeing(pairs)
        if len(names) < MAX_EXAMPLES
        and all(are_strangers([first], [other]) for first, other in combinations(names, 2))
    }


def _same_person(name: str, other: str) -> bool:
    short, long = sorted((name, other), key=len)
    return (len(short) == 1 and long.startswith(short)) or is_nickname_of(short, long)
