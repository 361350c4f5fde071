"""The index that finds duplicates: each record's profile, and its entries in sorted lists that are called blocks.

`kith.duplicates` decides what they hold. This module lies below the ledger, so that an erasure can remove them.
"""

from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

from sqlalchemy import Connection

from kith.db.sql import as_json, execute, fetch, fetch_as, insert
from kith.domain.identity.employers import WORKPLACE_RELATIONS, WORKS_AT
from kith.domain.registry import COMPANY
from kith.index import backlog

# Among more companies than this, three initials fit some name by chance.
FEW_COMPANIES = 2000
# A word is common once its block has this many positions, which stand for unrelated names.
_UNRELATED = 4
# Sets this advisory lock apart from any others.
_LOCK_CLASS = int.from_bytes(b"kitd")

_IDS = "unnest(CAST(:ids AS text[])) AS wanted"
_BLOCKS = "unnest(CAST(:blocks AS bigint[])) AS wanted"
_IN_BLOCK = "SELECT record_id FROM block_entries WHERE scope_id = :scope AND block = probe.block"
_NEIGHBOURS = f"""
    SELECT probe.record_id, json_agg(near.record_id) AS others
    FROM json_to_recordset(CAST(:probes AS json))
        AS probe (record_id text COLLATE "C", block bigint, position text COLLATE "C", reach integer), LATERAL (
        ({_IN_BLOCK} AND (position, record_id) < (probe.position, probe.record_id)
            ORDER BY position DESC, record_id DESC LIMIT probe.reach)
        UNION ALL ({_IN_BLOCK} AND (position, record_id) > (probe.position, probe.record_id)
            ORDER BY position, record_id LIMIT probe.reach)) near
    GROUP BY probe.record_id
"""
_COMMON = f"""
    WITH RECURSIVE seen (block, position, positions) AS (
        SELECT wanted, CAST('' AS text) COLLATE "C", 0 FROM {_BLOCKS}
        UNION ALL SELECT seen.block, next.position, positions + 1 FROM seen, LATERAL (
            SELECT position FROM block_entries WHERE scope_id = :scope AND block = seen.block
                AND position > seen.position ORDER BY position LIMIT 1) next
        WHERE positions < {_UNRELATED})
    SELECT block FROM seen WHERE positions = {_UNRELATED}
"""
_WORDS = f"""
    SELECT e.block, e.position, e.record_id FROM {_IDS}, LATERAL (
        SELECT * FROM block_entries WHERE scope_id = :scope AND record_id = wanted OFFSET 0) e
    WHERE is_word AND position <> ''
"""
_HOLDERS = f"""
    SELECT DISTINCT record_id FROM {_BLOCKS}, LATERAL (
        SELECT record_id FROM block_entries WHERE scope_id = :scope AND block = wanted OFFSET 0) e
"""
_IS_PAIRED = " OR ".join(
    f"EXISTS (SELECT FROM duplicate_pairs WHERE scope_id = :scope AND {end} = e.record_id OFFSET 0)"
    for end in ("first_id", "second_id")
)
_COUNT = """
    INSERT INTO profile_counts (scope_id, type, profiles)
    SELECT :scope, key, CAST(value AS integer) FROM json_each_text(CAST(:added AS json))
    ON CONFLICT (scope_id, type) DO UPDATE SET profiles = profile_counts.profiles + excluded.profiles
    RETURNING type, profiles
"""
_PAIRED_COMPANIES = (
    f"SELECT first_id FROM duplicate_pairs WHERE scope_id = :scope AND type || '' = '{COMPANY}'"
)
# Edges that have ended count too, because a profile may be older than their end.
_DEPENDENTS = f"""
    WITH employees AS (
        SELECT from_id FROM {_IDS}, LATERAL (
            SELECT from_id FROM edges
            WHERE scope_id = :scope AND to_id = wanted AND relation_type = '{WORKS_AT}' OFFSET 0) e
    ), dependents AS (
        SELECT from_id AS id FROM employees
        UNION SELECT to_id FROM unnest(CAST(:ids AS text[]) || ARRAY(SELECT from_id FROM employees)) AS wanted,
        LATERAL (SELECT to_id FROM edges WHERE scope_id = :scope AND from_id = wanted
            AND relation_type = ANY(CAST(:relations AS text[])) OFFSET 0) e)
    SELECT id FROM dependents
    WHERE EXISTS (SELECT FROM profiles WHERE scope_id = :scope AND record_id = dependents.id OFFSET 0)
"""


class StoredProfile(NamedTuple):
    record_id: str
    type: str
    profile: str


class BlockEntry(NamedTuple):
    block: int
    position: str
    record_id: str
    is_word: bool


class BlockProbe(NamedTuple):
    """Asks for the records that stand up to `reach` places before and after a position in a block."""

    record_id: str
    block: int
    position: str
    reach: int


def lock(conn: Connection, scope_id: int) -> bool:
    """Locks the scope's profiles and pairs until the transaction ends. A save never takes this lock.

    It gives False for a deleted scope. A deletion waits for the lock on the scope's row, and no other write does.
    """
    sql = f"""SELECT pg_advisory_xact_lock({_LOCK_CLASS}, id)
        FROM (SELECT id FROM scopes WHERE id = :scope AND org_id IS NOT NULL FOR KEY SHARE) AS scope"""
    return bool(fetch(conn, sql, scope=scope_id))


def profiles(conn: Connection, scope_id: int, record_ids: Collection[str]) -> list[StoredProfile]:
    sql = f"""SELECT record_id, type, profile FROM {_IDS}, LATERAL (
        SELECT * FROM profiles WHERE scope_id = :scope AND record_id = wanted LIMIT 1) p"""
    return fetch_as(StoredProfile, conn, sql, scope=scope_id, ids=list(record_ids)) if record_ids else []


def counts(conn: Connection, scope_id: int) -> Counter[str]:
    """The number of profiles of each record type."""
    sql = "SELECT type, profiles FROM profile_counts WHERE scope_id = :scope"
    return Counter(dict(fetch(conn, sql, scope=scope_id)))


def neighbours(conn: Connection, scope_id: int, probes: Sequence[BlockProbe]) -> dict[str, list[str]]:
    return dict(
        fetch(conn, _NEIGHBOURS, scope=scope_id, probes=as_json([probe._asdict() for probe in probes]))
    )


def common(conn: Connection, scope_id: int, word_blocks: Collection[int]) -> set[int]:
    """Those of the blocks whose word is in many unrelated names."""
    rows = fetch(conn, _COMMON, scope=scope_id, blocks=list(word_blocks)) if word_blocks else ()
    return {row.block for row in rows}


def dependents(conn: Connection, scope_id: int, record_ids: Collection[str]) -> set[str]:
    """The people whose profile may have its employer from one of these records."""
    these = {"scope": scope_id, "ids": list(record_ids), "relations": list(WORKPLACE_RELATIONS)}
    return {row.id for row in fetch(conn, _DEPENDENTS, **these)} if record_ids else set()


def replace(
    conn: Connection,
    scope_id: int,
    old_ids: Collection[str],
    new: Sequence[StoredProfile] = (),
    entries: Sequence[BlockEntry] = (),
) -> None:
    """Removes and adds profiles. Records whose scores that affects, through a word or a count, join the backlog."""
    old = {"scope": scope_id, "ids": list(old_ids)}
    words_before = set(map(tuple, fetch(conn, _WORDS, **old)))
    words_after = {
        (entry.block, entry.position, entry.record_id)
        for entry in entries
        if entry.is_word and entry.position
    }
    lost = {block for block, _, _ in words_before - words_after}
    gained = {block for block, _, _ in words_after - words_before}
    was_common = common(conn, scope_id, lost | gained)

    execute(conn, _deletion("block_entries", "record_id"), **old)
    added = Counter(profile.type for profile in new)
    added.subtract(
        row.type for row in fetch(conn, f"{_deletion('profiles', 'record_id')} RETURNING type", **old)
    )
    for table, rows in (("profiles", new), ("block_entries", sorted(entries))):
        insert(conn, table, [row._asdict() | {"scope_id": scope_id} for row in rows])

    undecided = (lost & was_common) | (gained - was_common)
    is_common = common(conn, scope_id, undecided)
    # A common word only ever counts against a pair, so a record that has none need not be compared again.
    for sql, blocks in (
        (_HOLDERS, (undecided & was_common) - is_common),
        (f"{_HOLDERS} WHERE {_IS_PAIRED}", is_common - was_common),
    ):
        if blocks:
            backlog.add(
                conn, scope_id, [row[0] for row in fetch(conn, sql, scope=scope_id, blocks=list(blocks))]
            )
    companies = dict(fetch(conn, _COUNT, scope=scope_id, added=as_json(added))).get(COMPANY, 0)
    if (companies > FEW_COMPANIES) != (companies - added[COMPANY] > FEW_COMPANIES):
        backlog.add(conn, scope_id, {row.first_id for row in fetch(conn, _PAIRED_COMPANIES, scope=scope_id)})


def drop_pairs(conn: Connection, scope_id: int, record_ids: Collection[str]) -> set[str]:
    """Deletes the pairs of these records, and gives the other records that were in them."""
    these = {"scope": scope_id, "ids": list(record_ids)}
    return {
        row[0]
        for end, other in (("first_id", "second_id"), ("second_id", "first_id"))
        for row in fetch(conn, f"{_deletion('duplicate_pairs', end)} RETURNING {other}", **these)
    }.difference(record_ids)


def forget(conn: Connection, scope_id: int, record_ids: Collection[str]) -> None:
    """Removes at once all that was drawn from these records. Those that still exist join the backlog."""
    if record_ids and lock(conn, scope_id):
        affected = {*record_ids, *dependents(conn, scope_id, record_ids)}
        replace(conn, scope_id, affected)
        backlog.remove(conn, scope_id, affected)
        backlog.add(conn, scope_id, affected | drop_pairs(conn, scope_id, affected))


def _deletion(table: str, column: str) -> str:
    return f"""DELETE FROM {table} WHERE ctid = ANY(ARRAY(SELECT found.ctid FROM {_IDS}, LATERAL (
        SELECT ctid FROM {table} WHERE scope_id = :scope AND {column} = wanted OFFSET 0) found))"""
