"""The stored pairs, and their places in the list of suggestions."""

from collections.abc import Collection
from typing import NamedTuple

from sqlalchemy import Connection

from kith.db.sql import fetch, fetch_as, insert
from kith.duplicates.scoring import FIRM, Pair, suggested

# A pair's score depends on the groups at its ends, and on how many other groups fit those. So a change reaches
# the pairs of its own group and of the next, and to score those takes the pairs of two groups more.
_STEPS_CHANGED, _STEPS_READ = 2, 4
# Groups are followed to this many further records, so that thousands of namesakes do not make each change costly.
_MAX_MEMBERS = 2000

_OF_RECORD = """(SELECT * FROM duplicate_pairs WHERE scope_id = :scope AND first_id = {id}
    UNION ALL SELECT * FROM duplicate_pairs WHERE scope_id = :scope AND second_id = {id} OFFSET 0)"""
# Firm pairs join records into a group.
_OF_GROUPS = f"""
    WITH RECURSIVE members (id) AS (
        SELECT unnest(CAST(:ids AS text[])) COLLATE "C"
        UNION SELECT CASE first_id WHEN members.id THEN second_id ELSE first_id END
        FROM members, LATERAL {_OF_RECORD.format(id="members.id")} p WHERE likeness >= {FIRM})
    SELECT DISTINCT first_id, second_id, likeness, reason, type, score
    FROM (SELECT id FROM members LIMIT :most) members, LATERAL {_OF_RECORD.format(id="members.id")} p
"""
_KEPT_APART_FROM = """
    SELECT second_id FROM dismissals WHERE scope_id = :scope AND first_id = member.id
    UNION ALL SELECT first_id FROM dismissals WHERE scope_id = :scope AND second_id = member.id
    UNION ALL SELECT into_id FROM merges WHERE scope_id = :scope AND record_id = member.id AND undone_at > merged_at
    UNION ALL SELECT record_id FROM merges WHERE scope_id = :scope AND into_id = member.id AND undone_at > merged_at
"""
# A dismissal or an undone merge also holds for the records that the two have since been merged into.
_APART = f"""
    SELECT wanted, (SELECT coalesce(canonical_id, id) FROM records WHERE scope_id = :scope AND id = other.id)
    FROM unnest(CAST(:ids AS text[])) AS wanted, LATERAL (
        SELECT wanted COLLATE "C" UNION ALL SELECT id FROM records WHERE scope_id = :scope AND canonical_id = wanted
        OFFSET 0) member (id), LATERAL ({_KEPT_APART_FROM} OFFSET 0) other (id)
"""


class StoredPair(NamedTuple):
    record_type: str
    # With the score of the two records alone.
    pair: Pair
    # Its score in the list, once rivals are counted. None if it is not listed.
    listed_score: float | None


def rank(pair: Pair) -> str:
    """A sort key that puts the best first. As a cursor, it keeps its place while pairs are merged away."""
    return f"{1 - pair.score:.2f} {pair.first} {pair.second}"


def listed(
    conn: Connection, scope_id: int, *, record_type: str | None, record_id: str | None, after: str, limit: int
) -> list[Pair]:
    """In the order of their `rank`."""
    table = _OF_RECORD.format(id=":record") if record_id else "duplicate_pairs"
    sql = f"""SELECT first_id, second_id, score, reason FROM {table} p
        WHERE scope_id = :scope AND rank > :after {"AND type = :type" if record_type else ""}
        ORDER BY rank LIMIT :limit"""
    return fetch_as(
        Pair, conn, sql, scope=scope_id, type=record_type, record=record_id, after=after, limit=limit
    )


def apart(conn: Connection, scope_id: int, record_ids: Collection[str]) -> set[tuple[str, str]]:
    """The pairs with these records that were dismissed or unmerged, each with its lesser id first."""
    rows = fetch(conn, _APART, scope=scope_id, ids=list(record_ids)) if record_ids else ()
    return {(min(row), max(row)) for row in rows}


def store(conn: Connection, scope_id: int, found: Collection[StoredPair]) -> None:
    rows = [
        {
            "scope_id": scope_id,
            "first_id": pair.first,
            "second_id": pair.second,
            "type": record_type,
            "reason": pair.reason,
            "likeness": pair.score,
            "score": score,
            "rank": score and rank(pair._replace(score=score)),
        }
        for record_type, pair, score in found
    ]
    conflict = "ON CONFLICT (scope_id, first_id, second_id) DO UPDATE SET score = excluded.score, rank = excluded.rank"
    insert(conn, "duplicate_pairs", rows, conflict)


def rescore(conn: Connection, scope_id: int, record_ids: Collection[str]) -> None:
    """Counts the rivals again around these records, which have gained or lost pairs."""
    read: dict[Pair, StoredPair] = {}
    affected: list[StoredPair] = []
    seen: set[str] = set()
    frontier = set(record_ids)
    for step in range(_STEPS_READ):
        these = {"ids": list(frontier), "most": len(frontier) + _MAX_MEMBERS}
        rows = fetch(conn, _OF_GROUPS, scope=scope_id, **these) if frontier else ()
        found = {(pair := Pair(*row[:4])): StoredPair(row.type, pair, row.score) for row in rows}
        read |= found
        if step < _STEPS_CHANGED:
            affected = list(read.values())
        seen |= frontier | {id_ for pair in found if pair.score >= FIRM for id_ in pair.ids}
        frontier = {id_ for pair in found for id_ in pair.ids} - seen
    scores = {pair.ids: pair.score for pair in suggested(read)}
    changed = [
        stored._replace(listed_score=score)
        for stored in affected
        if (score := scores.get(stored.pair.ids)) != stored.listed_score
    ]
    store(conn, scope_id, changed)
