"""Keeps track of which addresses (emails and LinkedIn profiles) are current and which are former."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import datetime
from itertools import groupby
from typing import NamedTuple

from sqlalchemy import Connection

from kith.db.sql import fetch, insert
from kith.domain.identity.addresses import ADDRESS_KINDS, Assignment, Holding, holder_statuses, replacement

_ADDRESS = f"i.scope_id = :scope AND i.removed_at IS NULL AND i.kind IN {ADDRESS_KINDS}"
_KEYS_AT_ONCE = 2_000

# Sending a save again gives its address again, unless a timestamp or an externalId shows that it is a repeat.
_HOLDINGS = f"""
    SELECT i.id, i.record_id, r.type, i.kind, i.key, r.removed_at IS NOT NULL AS is_unused,
        latest.is_current IS NOT FALSE AS is_current, latest.recorded_at AS changed_at, s.*
    FROM unnest(CAST(:ids AS text[])) AS wanted,
    LATERAL (SELECT * FROM identities i WHERE {_ADDRESS} AND record_id = wanted OFFSET 0) i
    LEFT JOIN LATERAL (
        SELECT * FROM address_changes WHERE scope_id = :scope AND identity_id = i.id
        ORDER BY recorded_at DESC LIMIT 1) latest ON TRUE,
    LATERAL (SELECT type, removed_at FROM records WHERE scope_id = :scope AND id = i.record_id LIMIT 1) r,
    LATERAL (SELECT source_id FROM identity_evidence WHERE scope_id = :scope AND identity_id = i.id OFFSET 0) v,
    LATERAL (
        SELECT id AS source_id, recorded_at, record_id = i.record_id AS is_own,
            CASE WHEN external_id IS NOT NULL THEN public_id END AS series,
            CASE WHEN dated THEN least(observed_at, recorded_at)
                WHEN external_id IS NULL THEN greatest(observed_at, repeats[cardinality(repeats)])
                ELSE observed_at END AS at
        FROM sources WHERE scope_id = :scope AND id = v.source_id LIMIT 1) s
    ORDER BY i.id, s.source_id
"""
_HOLDERS = f"""
    SELECT DISTINCT i.record_id FROM unnest(CAST(:keys AS text[])) AS wanted,
    LATERAL (SELECT record_id FROM identities i WHERE {_ADDRESS} AND key = wanted OFFSET 0) i
"""
_UNSETTLED = f"""
    WITH erased AS (DELETE FROM address_changes WHERE scope_id = :scope AND source_id IS NULL RETURNING identity_id)
    SELECT (SELECT key FROM identities WHERE scope_id = :scope AND id = identity_id) AS key FROM erased
    UNION SELECT i.key FROM unnest(CAST(:ids AS text[])) AS wanted, LATERAL (
        SELECT key FROM identities i WHERE {_ADDRESS} AND record_id = wanted AND (
            EXISTS (SELECT FROM address_changes WHERE scope_id = :scope AND identity_id = i.id OFFSET 0)
            OR EXISTS (SELECT FROM identities WHERE scope_id = :scope AND key = i.key AND id <> i.id OFFSET 0))
        OFFSET 0) i
"""
_OVERWRITE = """ON CONFLICT (scope_id, identity_id, recorded_at)
    DO UPDATE SET is_current = excluded.is_current, source_id = excluded.source_id"""


class VersionPosition(NamedTuple):
    """Orders the versions of a sync."""

    at: datetime
    source_id: int


class SyncedAddresses(NamedTuple):
    """The addresses that a new version of a sync gives, as ids of identities."""

    record_id: str
    series: str
    position: VersionPosition
    identity_ids: frozenset[int]
    # For a version that came late: the one after it.
    next_version: VersionPosition | None


def is_current(identity: str, known_at: str | None = None) -> str:
    """SQL that says whether an identity is current, or was taken to be so at a time."""
    return f"""((
        SELECT is_current FROM address_changes WHERE scope_id = :scope AND identity_id = {identity}.id
            {f"AND recorded_at <= {known_at}" if known_at else ""}
        ORDER BY recorded_at DESC LIMIT 1) IS NOT FALSE)"""


def holdings(conn: Connection, scope_id: int, record_ids: Collection[str]) -> list[Holding]:
    """All the addresses of these records."""
    found = []
    rows = fetch(conn, _HOLDINGS, scope=scope_id, ids=list(record_ids)) if record_ids else []
    for _, group in groupby(rows, key=lambda row: row.id):
        given = {Assignment(row.at, row.source_id, row.recorded_at, row.series): row for row in group}
        first, row = next(iter(given.items()))
        own = sorted(assignment for assignment, source in given.items() if source.is_own)
        found.append(
            Holding(
                id=row.id,
                record_id=row.record_id,
                record_type=row.type,
                kind=row.kind,
                key=row.key,
                is_current=row.is_current,
                changed_at=row.changed_at,
                first=first,
                is_unused=row.is_unused,
                assignments=own,
            )
        )
    return found


def store_versions(conn: Connection, scope_id: int, versions: Sequence[SyncedAddresses]) -> set[str]:
    """Adds evidence for the versions whose addresses differ from those before. Gives the addresses concerned."""
    keys: dict[int, str] = {}
    # By sync and version, the identities that it is evidence for.
    stated: dict[str | None, dict[VersionPosition, set[int]]] = defaultdict(lambda: defaultdict(set))
    for holding in holdings(conn, scope_id, {version.record_id for version in versions}):
        keys[holding.id] = holding.key
        for assignment in holding.assignments:
            stated[assignment.series][VersionPosition(assignment.at, assignment.source_id)].add(holding.id)
    added: list[tuple[int, int]] = []
    touched: set[int] = set()
    for version in versions:
        known, own, following = stated[version.series], version.position, version.next_version
        earlier = [other for other in known if other.at <= own.at and other.source_id != own.source_id]
        before = known[max(earlier)] if earlier else set()
        if before == version.identity_ids:
            continue
        changes = {own: set(version.identity_ids)}
        # The next version added no evidence because it changed nothing. Now it does.
        if before and following and all(other.source_id != following.source_id for other in known):
            changes[following] = before
        known.update(changes)
        added += [(id_, position.source_id) for position, ids in changes.items() for id_ in ids]
        touched |= before | version.identity_ids
    rows = [
        {"scope_id": scope_id, "identity_id": id_, "source_id": source_id, "names": False}
        for id_, source_id in added
    ]
    insert(conn, "identity_evidence", rows, "ON CONFLICT DO NOTHING")
    return {keys[id_] for id_ in touched if id_ in keys}


def settle(conn: Connection, scope_id: int, keys: Collection[str], now: datetime | None = None) -> set[str]:
    """Stores what has changed about who has these addresses, and gives the records concerned.

    Without `now`, a change counts as known since the save that decides it.
    """
    if not keys:
        return set()
    by_record: dict[str, list[Holding]] = defaultdict(list)
    by_address: dict[tuple[str, str], list[Holding]] = defaultdict(list)
    holders = [row.record_id for row in fetch(conn, _HOLDERS, scope=scope_id, keys=list(keys))]
    for holding in holdings(conn, scope_id, holders):
        by_record[holding.record_id].append(holding)
        if holding.key in keys:
            by_address[holding.record_type, holding.key].append(holding)
    rows, changed = [], set()
    for rivals in by_address.values():
        replaced = {rival: replacement(rival, by_record[rival.record_id]) for rival in rivals}
        for holding, (current, cause) in holder_statuses(rivals, replaced).items():
            if current != holding.is_current:
                changed.add(holding.record_id)
                rows.append(
                    {
                        "scope_id": scope_id,
                        "identity_id": holding.id,
                        "recorded_at": now or max(cause.recorded_at, holding.changed_at or cause.recorded_at),
                        "is_current": current,
                        "source_id": cause.source_id,
                    }
                )
    insert(conn, "address_changes", rows, _OVERWRITE)
    return changed


def settle_again(conn: Connection, scope_id: int, record_ids: Collection[str]) -> set[str]:
    """After these records have lost sources: settles their addresses, and those that an erased save had changed."""
    rows = fetch(conn, _UNSETTLED, scope=scope_id, ids=list(record_ids))
    return settle(conn, scope_id, {row.key for row in rows})


def find_former(conn: Connection, scope_id: int) -> None:
    """An upgrade. Each stored version of a sync is evidence for its emails, which shows those that were replaced."""
    sql = f"""SELECT unnest(array_agg(key)) AS key FROM identities i WHERE {_ADDRESS} AND kind = 'email'
        GROUP BY record_id HAVING count(*) > 1"""
    keys = [row.key for row in fetch(conn, sql, scope=scope_id)]
    for start in range(0, len(keys), _KEYS_AT_ONCE):
        settle(conn, scope_id, set(keys[start : start + _KEYS_AT_ONCE]))
