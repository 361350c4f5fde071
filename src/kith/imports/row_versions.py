"""Reads what earlier imports have stored of a source's rows, and notes what this one has seen."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from sqlalchemy import Connection

from kith.db.sql import as_json, execute, fetch, fetch_as, insert
from kith.imports.entries import RowMark

_PAGE = 10_000
_COLUMNS = (
    "id, public_id, external_id, record_id, given_record_id, observed_at, until, import_id, import_mark"
)
_VERSIONS = f"""
    SELECT s.* FROM json_to_recordset(CAST(:probes AS json)) AS probe (id text, since timestamptz), LATERAL (
        SELECT {_COLUMNS} FROM sources
        WHERE scope_id = :scope AND starts_with(external_id, 'import:') AND external_id = probe.id
            AND ((until < probe.since) IS NOT TRUE OR import_mark ->> 'kind' = 'merged') OFFSET 0) s
    ORDER BY s.observed_at, s.id
"""
_ON_RECORDS = f"""
    SELECT s.* FROM unnest(CAST(:ids AS text[])) AS wanted, LATERAL (
        SELECT {_COLUMNS} FROM sources WHERE scope_id = :scope AND record_id = wanted OFFSET 0) s
    WHERE until IS NULL AND starts_with(external_id, :prefix)
"""
_LAST_SEEN = """
    SELECT wanted, r.digest, r.source_id, s.* FROM unnest(CAST(:ids AS text[])) AS wanted, LATERAL (
        SELECT digest, source_id FROM imported_rows WHERE scope_id = :scope AND external_id = wanted OFFSET 0) r,
    LATERAL (SELECT external_id, registry_version, import_mark ? 'has_bad_email' FROM sources
        WHERE scope_id = :scope AND id = r.source_id OFFSET 0) s
"""
_ROWS = f"""
    SELECT external_id, source_id FROM imported_rows
    WHERE scope_id = :scope AND external_id > :after AND external_id < :prefix || '~' ORDER BY external_id LIMIT {_PAGE}
"""
_REPLACE = """ON CONFLICT (scope_id, external_id)
    DO UPDATE SET digest = excluded.digest, source_id = excluded.source_id"""


class RowVersion(NamedTuple):
    id: int
    public_id: str
    external_id: str
    record_id: str
    given_record_id: str
    observed_at: datetime
    until: datetime | None
    import_id: str | None
    # None for a version that Kith 0.1.0 stored.
    mark: RowMark | None

    @property
    def is_gone(self) -> bool:
        return self.mark is not None and self.mark.is_gone


class LastSeen(NamedTuple):
    """What became of the row that was last known by an id."""

    row_id: str
    # Of its entry and of its cells, with a space between.
    digest: str
    version_id: int
    # That of its save. It differs from `row_id` if the row was first known by something else.
    external_id: str
    registry_version: int
    has_bad_email: bool | None


class StoredRow(NamedTuple):
    """What to remember of a row. With an empty digest, its next entry is stored whatever it says."""

    row_id: str
    version_id: int
    digest: str = ""


def prefix_of(source: str | None) -> str:
    return f"import:{source}:"


def load(
    conn: Connection, scope_id: int, since: Mapping[str, datetime | None]
) -> dict[str, list[RowVersion]]:
    """The versions of each externalId, oldest first. With a time, those that were replaced before it are left out."""
    found: dict[str, list[RowVersion]] = defaultdict(list)
    probes = as_json([{"id": external_id, "since": time} for external_id, time in since.items()])
    for version in fetch_as(_version, conn, _VERSIONS, scope=scope_id, probes=probes) if since else ():
        found[version.external_id].append(version)
    return found


def current(versions: Sequence[RowVersion]) -> RowVersion | None:
    """A note that has moved has a save on each record that it was on, and the last to be written counts."""
    latest = [
        version
        for version in versions
        if version.until is None and not (version.mark and version.mark.kind == "moved")
    ]
    return max(latest, key=lambda version: version.id, default=None)


def on_records(
    conn: Connection, scope_id: int, source: str | None, record_ids: Collection[str]
) -> list[RowVersion]:
    """The current versions of the source's rows that are about these records."""
    params = {"scope": scope_id, "ids": list(record_ids), "prefix": prefix_of(source)}
    return fetch_as(_version, conn, _ON_RECORDS, **params) if record_ids else []


def last_seen(conn: Connection, scope_id: int, row_ids: Collection[str]) -> dict[str, LastSeen]:
    found = fetch_as(LastSeen, conn, _LAST_SEEN, scope=scope_id, ids=list(row_ids)) if row_ids else ()
    return {row.row_id: row for row in found}


def row_ids_of(conn: Connection, scope_id: int, version_ids: Collection[int]) -> dict[str, int]:
    """The ids of the rows that last came to these versions, each with its version."""
    sql = """SELECT r.* FROM unnest(CAST(:ids AS bigint[])) AS wanted, LATERAL (
        SELECT external_id, source_id FROM imported_rows WHERE scope_id = :scope AND source_id = wanted OFFSET 0) r"""
    return dict(fetch(conn, sql, scope=scope_id, ids=list(version_ids)))


def all_rows(conn: Connection, scope_id: int, source: str | None) -> Iterator[tuple[str, int]]:
    """The id of each row that the source has ever had, with the version that it last came to."""
    after = prefix = prefix_of(source)
    while rows := fetch(conn, _ROWS, scope=scope_id, after=after, prefix=prefix):
        yield from rows
        after = rows[-1].external_id


def remember(conn: Connection, scope_id: int, rows: Iterable[StoredRow]) -> None:
    values = [
        {"scope_id": scope_id, "external_id": row.row_id, "digest": row.digest, "source_id": row.version_id}
        for row in {row.row_id: row for row in rows}.values()
    ]
    insert(conn, "imported_rows", values, _REPLACE)


def forget(conn: Connection, scope_id: int, row_ids: Collection[str]) -> None:
    if row_ids:
        sql = "DELETE FROM imported_rows WHERE scope_id = :scope AND external_id = ANY(CAST(:ids AS text[]))"
        execute(conn, sql, scope=scope_id, ids=list(row_ids))


def note_sightings(
    conn: Connection, scope_id: int, import_id: str, number: int, versions: Sequence[int]
) -> None:
    """Records which versions a file had rows for. An id is negated where the row could not be used."""
    if versions:
        row = {"scope_id": scope_id, "import_id": import_id, "number": number, "versions": sorted(versions)}
        insert(conn, "import_sightings", [row])


def sighted(conn: Connection, scope_id: int, import_id: str) -> set[int]:
    """The versions of all the rows that were in an import's file."""
    sql = "SELECT versions FROM import_sightings WHERE scope_id = :scope AND import_id = :id"
    return {
        abs(version) for row in fetch(conn, sql, scope=scope_id, id=import_id) for version in row.versions
    }


def _version(*columns: Any) -> RowVersion:
    *others, mark = columns
    return RowVersion._make([*others, mark and RowMark.model_validate(mark)])
