"""Leasing steps to workers. A broker's messages only wake the workers."""

import secrets
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

from sqlalchemy import Connection

from kith.db.sql import Row, as_json, execute, fetch, fetch_one, insert
from kith.queue import ready
from kith.queue.steps import IS_OPEN, IS_PENDING, LeasedStep, NewStep

_DUE_LATER = "due_at = now() + make_interval(secs => :seconds)"
_LEASE = f"UPDATE job_steps SET status = 'running', attempts = attempts + 1, lease = :lease, {_DUE_LATER}"
_LEASED_COLUMNS = ", ".join(LeasedStep._fields)

# It follows `ready.search`, and tells whose turn it was even if that scope had nothing to give.
_CLAIM = f""", claimed AS (
        {_LEASE} WHERE {ready.IN_TURN} AND queue = :queue AND job_id = ANY(ARRAY(TABLE ready))
        RETURNING {_LEASED_COLUMNS})
    SELECT turn.scope, claimed.* FROM turn LEFT JOIN claimed ON TRUE
"""

_HELD = """
    SELECT job_id FROM job_steps
    WHERE scope_id = :scope AND job_id = ANY(:jobs) AND queue = :queue AND lease = :lease FOR UPDATE
"""
# Skipping locked steps avoids deadlocks. Whoever holds the lock is erasing the step or queueing it again.
_STILL_HELD = (
    f"step.scope_id = :scope AND step.queue = :queue AND step.job_id = ANY(ARRAY({_HELD} SKIP LOCKED))"
)
_RETRY = f"""
    UPDATE job_steps SET status = 'queued', attempts = 0, failures = 0, error = NULL, finished_at = NULL,
        throttled_at = NULL, due_at = now()
    WHERE scope_id = :scope AND {IS_OPEN} AND status = 'failed'
"""


def add_again(conn: Connection, scope_id: int, steps: Sequence[NewStep]) -> None:
    """Adds steps to jobs. If a job has the step already, that runs again with the new work added."""
    scope = fetch_one(conn, "SELECT org_id FROM scopes WHERE id = :scope", scope=scope_id) if steps else None
    if scope is None or scope.org_id is None:
        return
    insert(
        conn,
        "job_steps",
        [step.as_row(scope.org_id, scope_id) for step in steps],
        """ON CONFLICT (scope_id, job_id, queue) DO UPDATE SET status = 'queued', lease = NULL, finished_at = NULL,
        attempts = 0, failures = 0, throttled_at = NULL, due_at = excluded.due_at,
        work = job_steps.work || excluded.work""",
    )


def claim(
    conn: Connection, queue: str, org_id: int, *, size: int, after: int, seconds: float, age: float
) -> list[LeasedStep]:
    """Leases steps of one of the org's scopes that have been due for `age` seconds, oldest first."""
    sql, tried = ready.search(queue, lock=True) + _CLAIM, set()
    params = {"queue": queue, "org": org_id, "size": size, "seconds": float(seconds), "age": float(age)}
    while True:
        rows = fetch(conn, sql, after=after, lease=secrets.token_hex(8), **params)
        if rows[0].job_id:
            return _in_order(row[1:] for row in rows)
        if (after := rows[0].scope) is None or after in tried:
            return []
        tried.add(after)


def join(conn: Connection, step: LeasedStep, job_ids: Sequence[str], seconds: float) -> list[LeasedStep]:
    """Adds the steps that follow in its lane to a step's lease. Nobody else can claim them while it runs."""
    sql = f"""{_LEASE} WHERE scope_id = :scope AND queue = :queue AND job_id = ANY(ARRAY(
            SELECT job_id FROM job_steps WHERE scope_id = :scope AND queue = :queue AND job_id = ANY(:jobs)
                AND {IS_PENDING} FOR UPDATE SKIP LOCKED))
        RETURNING {_LEASED_COLUMNS}"""
    params = _lease_params([step]) | {"jobs": list(job_ids), "seconds": float(seconds)}
    return _in_order(fetch(conn, sql, **params)) if job_ids else []


def _in_order(rows: Iterable[Row]) -> list[LeasedStep]:
    return sorted(map(LeasedStep._make, rows), key=lambda step: step.source_id or 0)


def _lease_params(steps: Sequence[LeasedStep]) -> dict[str, Any]:
    first = steps[0]
    return {
        "scope": first.scope_id,
        "queue": first.queue,
        "lease": first.lease,
        "jobs": [step.job_id for step in steps],
    }


def _update(conn: Connection, steps: Sequence[LeasedStep], changes: str, **params: Any) -> None:
    """Changes the steps that are still this worker's."""
    execute(
        conn, f"UPDATE job_steps step SET {changes} WHERE {_STILL_HELD}", **params, **_lease_params(steps)
    )


def renew(conn: Connection, steps: Sequence[LeasedStep], seconds: float) -> None:
    _update(conn, steps, _DUE_LATER, seconds=float(seconds))


def hold(conn: Connection, steps: Sequence[LeasedStep]) -> set[str]:
    """Locks the steps that are still this worker's, and gives their job ids."""
    return {row.job_id for row in fetch(conn, _HELD, **_lease_params(steps))}


def finish(conn: Connection, steps: Sequence[LeasedStep], results: Mapping[str, Any]) -> None:
    changes = """status = 'done', lease = NULL, error = NULL, finished_at = clock_timestamp(),
        result = coalesce(step.result, '{}') || coalesce(CAST(:results AS jsonb) -> step.job_id, '{}')"""
    _update(conn, steps, changes, results=as_json(results))


def release(conn: Connection, steps: Sequence[LeasedStep], seconds: float = 0) -> None:
    """Hands back steps that have more to do. This does not count as an attempt."""
    changes = f"status = 'queued', lease = NULL, attempts = attempts - 1, {_DUE_LATER}"
    _update(conn, steps, changes, seconds=float(seconds))


def throttle(conn: Connection, steps: Sequence[LeasedStep]) -> bool:
    """Notes when the steps were first throttled, and says whether a step of their queue has been done since."""
    sql = f"""UPDATE job_steps step SET throttled_at = coalesce(throttled_at, now()) WHERE {_STILL_HELD}
        RETURNING (SELECT TRUE FROM job_steps WHERE status = 'done' AND finished_at > step.throttled_at
            AND queue || '' = step.queue ORDER BY finished_at DESC LIMIT 1) AS is_overtaken"""
    return any(row.is_overtaken for row in fetch(conn, sql, **_lease_params(steps)))


def note(conn: Connection, step: LeasedStep, result: Mapping[str, Any]) -> None:
    """Adds to a running step's result."""
    changes = "result = coalesce(step.result, '{}') || CAST(:result AS jsonb)"
    _update(conn, [step], changes, result=as_json(result))


def fail(conn: Connection, steps: Sequence[LeasedStep], error: str, retry_in: float | None) -> None:
    """Queues the steps again, or with no `retry_in` ends them as failed."""
    outcome = "'failed', finished_at = now()" if retry_in is None else f"'queued', {_DUE_LATER}"
    changes = (
        f"status = {outcome}, lease = NULL, throttled_at = NULL, failures = failures + 1, error = :error"
    )
    _update(conn, steps, changes, error=error, seconds=float(retry_in or 0))


def retry(conn: Connection, scope_id: int, job_ids: Collection[str]) -> set[str]:
    """Queues the failed steps of these jobs again, and gives their queues."""
    sql = f"{_RETRY} AND job_id = ANY(:jobs) RETURNING queue"
    return {row.queue for row in fetch(conn, sql, scope=scope_id, jobs=list(job_ids))}


def retry_all(conn: Connection, scope_id: int, queue: str) -> None:
    execute(conn, f"{_RETRY} AND queue = :queue", scope=scope_id, queue=queue)


def prune(conn: Connection, days: float, most: int) -> int:
    """Deletes old steps that are done. A job with a failed step stays whole, because it can still be retried."""
    return execute(
        conn,
        """DELETE FROM job_steps WHERE ctid = ANY(ARRAY(
            SELECT ctid FROM job_steps old
            WHERE status = 'done' AND finished_at < now() - :days * interval '1 day' AND NOT EXISTS (
                SELECT FROM job_steps WHERE scope_id = old.scope_id AND job_id = old.job_id
                AND (status <> 'done' OR finished_at >= now() - :days * interval '1 day') OFFSET 0)
            ORDER BY finished_at LIMIT :most FOR UPDATE SKIP LOCKED))""",
        days=float(days),
        most=most,
    )
