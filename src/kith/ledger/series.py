"""Changes a save's series of versions as a whole: retires what they state, dates them back, or erases some."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from datetime import datetime
from itertools import groupby
from operator import attrgetter
from typing import Any

from kith.db.sql import Row, as_json
from kith.ledger import merges
from kith.ledger.erasure.sources import erase_sources
from kith.ledger.transaction import SLOT_COLUMNS, Transaction

_OF_SERIES = "a.scope_id = :scope AND a.series = ANY(CAST(:series AS text[]))"
_BACKDATE = """
    UPDATE sources s SET observed_at = least(observed_at, given.at),
        until = CASE WHEN until IS NOT NULL THEN least(until, given.at) END
    FROM json_to_recordset(CAST(:given AS json)) AS given (id text, at timestamptz)
    WHERE s.scope_id = :scope AND s.public_id = ANY(CAST(:series AS text[])) AND s.public_id = given.id
"""
_VERSIONS = """
    SELECT id, public_id, observed_at, recorded_at FROM sources WHERE scope_id = :scope AND public_id = ANY(ARRAY(
        SELECT public_id FROM sources WHERE scope_id = :scope AND id = ANY(CAST(:ids AS bigint[]))))
    ORDER BY public_id, observed_at, id
"""
_GIVEN = "json_to_recordset(CAST(:given AS json)) AS given (id bigint, last bigint, until timestamptz)"
_RETIME_SOURCES = f"""
    UPDATE sources s SET until = given.until, repeats = '{{}}' FROM {_GIVEN}
    WHERE s.scope_id = :scope AND s.id = ANY(CAST(:ids AS bigint[])) AND s.id = given.id
"""
_RETIME_ASSERTIONS = f"""
    UPDATE assertions a SET last_source_id = given.last, until = given.until FROM {_GIVEN}
    WHERE {_OF_SERIES} AND a.last_source_id + 0 = given.id
        AND (a.last_source_id, a.until) IS DISTINCT FROM (given.last, given.until) RETURNING {SLOT_COLUMNS}
"""
_REVIVE = f"""
    UPDATE assertions a SET dismissed_at = NULL
    FROM json_to_recordset(CAST(:given AS json)) AS given (id text, at timestamptz)
    WHERE {_OF_SERIES} AND a.series = given.id AND a.dismissed_at >= given.at RETURNING {SLOT_COLUMNS}
"""
_BY_MERGED_ROW = (
    "(SELECT import_mark ->> 'kind' FROM sources WHERE scope_id = :scope AND id = m.source_id) = 'merged'"
)


def retire(tx: Transaction, public_ids: Collection[str]) -> None:
    """Nothing that these saves have stated counts from now on, so it no longer hides what others state."""
    sql = f"""UPDATE assertions a SET dismissed_at = :now WHERE {_OF_SERIES} AND dismissed_at IS NULL
        RETURNING {SLOT_COLUMNS}"""
    tx.assertions_changed(tx.fetch(sql, series=list(public_ids), now=tx.now))


def backdate(tx: Transaction, latest: Mapping[str, datetime]) -> None:
    """Moves each save's versions back to the given time at the latest, so that a version of that time follows them.

    No slot is folded again, so the versions must hold only text.
    """
    tx.execute(_BACKDATE, given=_as_times(latest), series=list(latest))


def erase_versions(tx: Transaction, source_ids: Collection[int]) -> None:
    """Erases versions, and lets each one before them last until the next that stays.

    With any version, give all of its save that arrived later. Give all of a save whose text they replaced.
    """
    erased = set(source_ids)
    ends: list[dict[str, Any]] = []
    erased_since = {}
    for public_id, group in groupby(tx.fetch(_VERSIONS, ids=list(erased)), key=attrgetter("public_id")):
        versions = list(group)
        erased_since[public_id] = min(version.recorded_at for version in versions if version.id in erased)
        ends += _new_ends(versions, erased)
    tx.execute(_RETIME_SOURCES, given=as_json(ends), ids=[end["id"] for end in ends])
    tx.assertions_changed(tx.fetch(_RETIME_ASSERTIONS, series=list(erased_since), given=as_json(ends)))
    tx.assertions_changed(tx.fetch(_REVIVE, series=list(erased_since), given=_as_times(erased_since)))
    unmerged: set[str] = set()
    for merge in merges.caused_by(tx, erased, _BY_MERGED_ROW):
        unmerged |= {merge.record_id, merges.unmerge(tx, merge, as_if_never=True)}
    erase_sources(tx, erased, also=unmerged)


def _new_ends(versions: Sequence[Row], erased: Collection[int]) -> Iterator[dict[str, Any]]:
    """For each version of one save, the `last_source_id` and `until` of the assertions that ended with it."""
    kept = [index for index, version in enumerate(versions) if version.id not in erased]
    for index, following in zip(kept, [*kept[1:], None], strict=False):
        until = None if following is None else versions[following].observed_at
        last = until and versions[index].id
        yield from ({"id": version.id, "last": last, "until": until} for version in versions[index:following])


def _as_times(by_save: Mapping[str, datetime]) -> str:
    return as_json([{"id": public_id, "at": at} for public_id, at in by_save.items()])
