"""Keeps the suggested duplicates up as records change. A worker does it, and a reader does the little that is left."""

from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import Connection, Engine, exc

from kith.db.engine import autocommit, is_locked_out, is_outage, is_timeout
from kith.db.sql import execute, fetch_as
from kith.domain.registry import COMPANY
from kith.duplicates import blocking, pairs, profiles
from kith.duplicates.pairs import StoredPair
from kith.duplicates.profiles import Profile
from kith.duplicates.scoring import FIRM, compare
from kith.index import backlog, blocks
from kith.local import disk
from kith.runtime import Runtime

# Records in one transaction. An erasure may have to wait for that long.
BATCH = 1000
# A reader leaves more changes than this to the worker. A batch of a thousand saves makes fewer.
READER_LIMIT = 8000
# Up to this many changes are quick for a reader to compare, and fit in the reserve of a disk that is nearly full.
FEW_CHANGES = 200
# How long to wait for a batch that somebody else has under way.
LOCK_TIMEOUT = "3s"

# A scope waits while it has an import or a backlog of rules. Those change records faster than they are compared,
# and need the cores.
_DUE_SCOPES = """
    SELECT id, org_id, last_number FROM scopes s WHERE compare_at <= now() AND org_id + 0 IS NOT NULL AND NOT EXISTS (
        SELECT FROM job_steps WHERE queue = 'import' AND org_id = s.org_id AND scope_id = s.id
            AND status IN ('queued', 'running') OFFSET 0)
    AND NOT EXISTS (
        SELECT FROM job_steps WHERE queue = 'rules' AND org_id = s.org_id AND scope_id = s.id
            AND status IN ('queued', 'running') AND due_at < now() - interval '1 second' OFFSET 0)
    ORDER BY compare_at
"""
# A write that has come since, or is under way, leaves the scope due.
_MARK_COMPARED = """
    UPDATE scopes SET compare_at = (SELECT min(due_at) FROM duplicate_backlog WHERE scope_id = :scope)
    WHERE id = (SELECT id FROM scopes WHERE id = :scope AND last_number = :seen FOR NO KEY UPDATE SKIP LOCKED)
"""
# What a crash loses is found again from the change feed, so the commit need not wait for the disk.
_SETTINGS = "SELECT set_config('lock_timeout', :timeout, true), set_config('synchronous_commit', 'off', true)"


class DueScope(NamedTuple):
    id: int
    org_id: int
    last_number: int


def due_scopes(engine: Engine) -> list[DueScope]:
    with autocommit(engine) as conn:
        return fetch_as(DueScope, conn, _DUE_SCOPES)


def run_in_background(engine: Engine, scope: DueScope) -> bool:
    """Compares one batch, and says whether that is all that can be done for now."""
    try:
        is_done = _run_batch(engine, scope.id)
    except exc.DBAPIError as error:
        # A long erasure or another worker has the scope, which stays due.
        if is_locked_out(error):
            return True
        raise
    if is_done:
        with autocommit(engine) as conn:
            execute(conn, _MARK_COMPARED, scope=scope.id, seen=scope.last_number)
    return is_done


def run_for_reader(rt: Runtime, scope_id: int) -> bool:
    """Compares what has changed unless that is a lot, and says whether the suggestions are now up to date."""
    with autocommit(rt.engine) as conn:
        waiting = backlog.size(conn, scope_id, READER_LIMIT + 1)
    if not waiting or waiting > (FEW_CHANGES if disk.missing_megabytes(rt.settings) else READER_LIMIT):
        return not waiting
    try:
        # A batch can add to the backlog, as when a company's new name changes its people.
        return any(_run_batch(rt.engine, scope_id) for _ in range(READER_LIMIT // BATCH + 2))
    except exc.SQLAlchemyError as error:
        # A database that is busy, full or read-only can still give the pairs that it has.
        if is_outage(error) or is_timeout(error):
            return False
        raise


def is_behind(conn: Connection, scope_id: int) -> bool:
    """Whether enough changes wait for it to be worth waiting for the worker."""
    return backlog.size(conn, scope_id, FEW_CHANGES + 1) > FEW_CHANGES


def _run_batch(engine: Engine, scope_id: int) -> bool:
    with engine.begin() as conn:
        execute(conn, _SETTINGS, timeout=LOCK_TIMEOUT)
        if not blocks.lock(conn, scope_id):
            return True
        is_all = backlog.collect(conn, scope_id)
        if taken := backlog.take(conn, scope_id, BATCH):
            _update(conn, scope_id, taken)
        return is_all and not (taken and backlog.count_due(conn, scope_id, 1))


def _update(conn: Connection, scope_id: int, is_forced: dict[str, bool]) -> None:
    """Compares the records whose profiles have changed, and those that are forced."""
    current, times = profiles.read(conn, scope_id, is_forced)
    backlog.add_later(conn, scope_id, times)
    old = {stored.record_id: stored for stored in blocks.profiles(conn, scope_id, is_forced)}
    new = {profile.id: profiles.packed(profile) for profile in current}
    changed = {id_ for id_ in is_forced if old.get(id_) != new.get(id_)}
    compared = [profile for profile in current if profile.id in changed or is_forced[profile.id]]
    if not changed and not compared:
        return
    backlog.add(
        conn, scope_id, blocks.dependents(conn, scope_id, changed) - is_forced.keys(), is_forced=False
    )
    # The neighbours of a record that has gone may now be each other's.
    backlog.add(conn, scope_id, blocks.drop_pairs(conn, scope_id, changed - new.keys()) - changed)
    partners = blocks.drop_pairs(conn, scope_id, [profile.id for profile in compared])

    counts = blocks.counts(conn, scope_id)
    coming = len(new) + backlog.count_due(conn, scope_id, blocking.MANY_RECORDS)
    places = {
        profile.id: blocking.place(profile, blocking.reach_among(counts[profile.type] + coming))
        for profile in compared
    }
    added = changed & new.keys()
    entries = [entry for id_ in added for entry in places[id_].entries]
    blocks.replace(conn, scope_id, changed & old.keys(), [new[id_] for id_ in sorted(added)], entries)
    near = blocks.neighbours(conn, scope_id, [probe for place in places.values() for probe in place.probes])

    found = _matching(conn, scope_id, compared, near)
    pairs.store(conn, scope_id, found)
    forced = (id_ for id_ in new if is_forced[id_])
    pairs.rescore(conn, scope_id, {*forced, *partners, *(id_ for stored in found for id_ in stored.pair.ids)})


def _matching(
    conn: Connection, scope_id: int, compared: Sequence[Profile], near: dict[str, list[str]]
) -> list[StoredPair]:
    """The pairs among these neighbours. Only firm ones are listed before their rivals are counted."""
    candidates = {
        (first, other) if first < other else (other, first)
        for first in near
        for other in near[first]
        if first != other
    }
    known = {profile.id: profile for profile in compared}
    others = blocks.profiles(conn, scope_id, {id_ for ids in near.values() for id_ in ids} - known.keys())
    known |= {stored.record_id: profiles.unpacked(stored) for stored in others}
    # A common word only ever counts against a pair, so only the words of those that match without are looked up.
    alike = {(first, other) for first, other in candidates if compare(known[first], known[other])}
    alike -= pairs.apart(conn, scope_id, {first for first, _ in alike})
    words = {
        id_: {
            blocking.word_block(known[id_].type, word): word
            for name in known[id_].names
            for word in name.words
        }
        for id_ in {id_ for ids in alike for id_ in ids}
    }
    common = blocks.common(conn, scope_id, {block for own in words.values() for block in own})
    many_companies = bool(alike) and blocks.counts(conn, scope_id)[COMPANY] > blocks.FEW_COMPANIES
    found = []
    for first, other in sorted(alike):
        shared = frozenset(word for block, word in (words[first] | words[other]).items() if block in common)
        if pair := compare(known[first], known[other], shared, many_companies=many_companies):
            found.append(StoredPair(known[first].type, pair, pair.score if pair.score >= FIRM else None))
    return found
