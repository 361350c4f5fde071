"""Finds the rows that a complete file lacks."""

from collections.abc import Callable, Sequence
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import Connection

from kith.db.sql import fetch, fetch_as
from kith.domain.identity.keys import custom_key
from kith.errors import Invalid
from kith.imports import row_versions
from kith.imports.entries import CompleteFile, ImportRun
from kith.imports.row_versions import RowVersion
from kith.schemas.imports import Mapping

# A file that lacks more than this share of its source, and more than this many rows, was probably filtered or cut.
_MOST_SHARE = 0.2
_MOST_ROWS = 5
_AT_ONCE = 2_000


class Absences(NamedTuple):
    external_ids: list[str]
    # How many more rows it lacks, but that have changed since its latest row did. The file may be an old one.
    too_new: int
    # How many rows the source has, these included.
    rows: int

    @property
    def refusal(self) -> Invalid | None:
        """The error for a file that lacks too many. It holds unless the import is forced."""
        missing = len(self.external_ids)
        if missing <= max(_MOST_ROWS, _MOST_SHARE * self.rows):
            return None
        return Invalid(
            "too_many_missing",
            f"The file lacks {missing:,} of its source's {self.rows:,} rows, which `complete` would archive. "
            "Check that the export is whole. If it is, add force=true.",
            missing=missing,
        )


def find(
    conn: Connection, scope_id: int, run: ImportRun, is_there: Callable[[str, int], bool], *, forced: bool
) -> Absences:
    """`is_there` gets a row's id and a version of it, and says whether the file has that row."""
    there, missing = 0, []
    for row_id, version_id in row_versions.all_rows(conn, scope_id, run.mapping.source):
        if is_there(row_id, version_id):
            there += 1
        else:
            missing.append(row_id)
    is_kept: dict[str, bool] = {}
    for start in range(0, len(missing), _AT_ONCE):
        seen = row_versions.last_seen(conn, scope_id, missing[start : start + _AT_ONCE])
        saves = row_versions.load(conn, scope_id, dict.fromkeys(row.external_id for row in seen.values()))
        for external_id, versions in _with_key(conn, scope_id, run.mapping, saves).items():
            if is_live(versions) and not any(is_there(external_id, version.id) for version in versions):
                is_kept[external_id] = not forced and is_too_new(versions, run.latest_change)
    gone = [external_id for external_id in is_kept if not is_kept[external_id]]
    return Absences(gone, too_new=len(is_kept) - len(gone), rows=there + len(is_kept))


def _with_key(
    conn: Connection, scope_id: int, mapping: Mapping, saves: dict[str, list[RowVersion]]
) -> dict[str, list[RowVersion]]:
    """Leaves out records with another key, since Kith 0.1.0 gave two systems with the same columns one source."""
    if not mapping.key or mapping.about:
        return saves
    sql = """SELECT wanted FROM unnest(CAST(:ids AS text[])) AS wanted WHERE NOT (SELECT bool_or(starts_with(key, :key))
        FROM identities WHERE scope_id = :scope AND record_id = wanted AND kind || '' = 'customKey')"""
    ids = [versions[-1].record_id for versions in saves.values()]
    others = {
        row.wanted for row in fetch(conn, sql, scope=scope_id, ids=ids, key=custom_key(mapping.key.name, ""))
    }
    return {id_: versions for id_, versions in saves.items() if versions[-1].record_id not in others}


def newer_complete(conn: Connection, scope_id: int, run: ImportRun, job_id: str) -> CompleteFile | None:
    """The source's newest complete file that came before this import, is newer, and was not undone before this job."""
    if run.latest_change is None:
        return None
    sql = """SELECT id, latest_change FROM imports WHERE scope_id = :scope AND id < :id AND latest_change > :latest
        AND mapping ->> 'source' = :source AND progress ->> 'is_complete' = 'true' AND (undo_id > :until) IS NOT FALSE
        ORDER BY latest_change DESC, id LIMIT 1"""
    params = {"id": run.import_id, "source": run.mapping.source, "latest": run.latest_change, "until": job_id}
    return next(iter(fetch_as(CompleteFile, conn, sql, scope=scope_id, **params)), None)


def is_live(versions: Sequence[RowVersion]) -> bool:
    current = row_versions.current(versions)
    return current is not None and not current.is_gone and not (current.mark and current.mark.is_retired)


def is_too_new(versions: Sequence[RowVersion], latest_change: datetime | None) -> bool:
    marks = [version.mark for version in versions if version.mark]
    return latest_change is not None and any(
        mark.modified_at and mark.modified_at > latest_change for mark in marks
    )
