"""Finding the steps that may run now, without reading the backlog that waits behind them in their lanes."""

from collections.abc import Collection, Iterator
from functools import cache
from typing import NamedTuple

from sqlalchemy import Connection

from kith.db.sql import fetch, fetch_as
from kith.queue.steps import IS_PENDING, QUEUES_WITH_LANES

_IS_DUE = "due_at <= now() - make_interval(secs => :age)"
_DUE_STEPS = f"job_steps WHERE queue = :queue AND {IS_PENDING} AND {_IS_DUE}"

# The next org after :after, wrapping round. It probes after each skipped org too, so their steps are never read.
_NEXT_ORG = f"""
    SELECT org_id, EXISTS (SELECT FROM outages WHERE queue = :queue) AS has_outage
    FROM unnest(CAST(:skip AS integer[]) || ARRAY[CAST(:after AS integer), 0]) AS start,
        LATERAL (SELECT org_id FROM {_DUE_STEPS} AND org_id > start ORDER BY org_id LIMIT 1) next
    WHERE org_id <> ALL(CAST(:skip AS integer[])) ORDER BY org_id <= :after, org_id LIMIT 1
"""
_SCOPE_AFTER = (
    f"SELECT scope_id FROM {_DUE_STEPS} AND org_id = :org AND scope_id > {{}} ORDER BY scope_id LIMIT 1"
)
_TURN = f"turn AS (SELECT coalesce(({_SCOPE_AFTER.format(':after')}), ({_SCOPE_AFTER.format(0)})) AS scope)"
IN_TURN = "scope_id = (TABLE turn)"
_BY_AGE = f"{_DUE_STEPS} AND org_id = :org AND {IN_TURN} ORDER BY due_at"

_FIRST_IN_LANE = f"""SELECT lane, job_id, queue, due_at, source_id FROM job_steps
    WHERE {IN_TURN} AND {IS_PENDING} AND {{}} ORDER BY lane, source_id, job_id LIMIT 1"""
# Another worker may have taken a step since it was found, so it is checked again under its lock.
_IF_FREE = f"""SELECT job_id FROM job_steps
    WHERE {IN_TURN} AND job_id = step.job_id AND queue = :queue AND status || '' IN ('queued', 'running')
        AND {_IS_DUE} AND (step.lane IS NULL OR step.job_id = (
            SELECT job_id FROM ({_FIRST_IN_LANE.format("lane = step.lane")}) first)) LIMIT 1 {{lock}}"""
# Steps in one lane of a scope run one at a time, in order. Reading steps by age is slow behind a long lane, and
# jumping from lane to lane is slow where there are many. So it reads by age until that has taken more steps than
# there are lanes, which it asks at each power of two. Postgres makes only as many `firsts` as are asked for.
# Only the model queue also has steps with no lane, which are documents'.
_OLDEST_FIRST_IN_LANE = f"""
    firsts AS (
        ({_FIRST_IN_LANE.format("lane IS NOT NULL")}) UNION ALL
        SELECT next.* FROM firsts, LATERAL ({_FIRST_IN_LANE.format("lane > firsts.lane")}) next
    ), by_age AS (
        SELECT free.job_id FROM (
            SELECT *, row_number() OVER () AS place FROM (SELECT job_id, lane FROM {_BY_AGE}) due) step
        LEFT JOIN LATERAL ({_IF_FREE}) free ON TRUE
        WHERE CASE WHEN free.job_id IS NOT NULL THEN TRUE
            WHEN place & (place - 1) = 0 THEN NOT EXISTS (SELECT FROM firsts OFFSET place) END
        LIMIT 1
    ), by_lane AS (
        SELECT * FROM (
            (SELECT free.job_id, due_at, source_id FROM (
                SELECT * FROM firsts WHERE queue = :queue AND {_IS_DUE} ORDER BY due_at, source_id) step,
                LATERAL ({_IF_FREE}) free LIMIT 1)
            UNION ALL
            SELECT * FROM (SELECT job_id, due_at, source_id FROM job_steps
                WHERE :queue = 'model' AND {IN_TURN} AND queue = 'model' AND lane IS NULL AND {IS_PENDING} AND {_IS_DUE}
                ORDER BY due_at LIMIT 1 {{lock}}) document) found
        ORDER BY due_at, source_id LIMIT 1
    ), ready AS (
        SELECT * FROM (SELECT coalesce(job_id, (SELECT job_id FROM by_lane)) AS job_id FROM by_age) found
        WHERE job_id IS NOT NULL
    )"""
_OLDEST = f"ready AS (SELECT job_id FROM {_BY_AGE} LIMIT :size {{lock}})"

_ANY_DUE = f"""
    SELECT wanted AS queue FROM unnest(CAST(:queues AS text[])) AS wanted, LATERAL (
        SELECT FROM job_steps WHERE queue = wanted AND {IS_PENDING} AND due_at <= now() ORDER BY org_id LIMIT 1) due
"""


class DueOrg(NamedTuple):
    id: int
    # Whether the queue's provider is down. It comes with the org, which spares each claim a statement.
    has_outage: bool


@cache
def search(queue: str, *, lock: bool) -> str:
    """WITH clauses. `turn` is the next scope after :after that has steps due, and `ready` the oldest that may run.

    A queue with lanes gives one step, and any other up to :size. With `lock`, it passes over locked steps.
    """
    ready = _OLDEST_FIRST_IN_LANE if queue in QUEUES_WITH_LANES else _OLDEST
    return f"WITH RECURSIVE {_TURN}, {ready.format(lock='FOR UPDATE SKIP LOCKED' if lock else '')}"


def orgs(conn: Connection, queue: str, *, after: int, skip: Collection[int], age: float) -> Iterator[DueOrg]:
    """The orgs that have a step due for `age` seconds, in the order of their turns. Skipped ones are not scanned."""
    seen = set()
    while found := fetch_as(
        DueOrg, conn, _NEXT_ORG, queue=queue, after=after, skip=list(skip), age=float(age)
    ):
        if (after := found[0].id) in seen:
            return
        seen.add(after)
        yield found[0]


def due(conn: Connection, queues: Collection[str]) -> list[str]:
    """The queues that have a step that may run, or whose worker was lost."""
    found = [row.queue for row in fetch(conn, _ANY_DUE, queues=list(queues))]
    return [queue for queue in found if queue not in QUEUES_WITH_LANES or _has_ready_step(conn, queue)]


def _has_ready_step(conn: Connection, queue: str) -> bool:
    sql = f"{search(queue, lock=False)} SELECT scope, EXISTS (TABLE ready) AS is_ready FROM turn"
    for org in orgs(conn, queue, after=0, skip=(), age=0):
        after = 0
        while True:
            (turn,) = fetch(conn, sql, queue=queue, org=org.id, after=after, age=0.0)
            # After the org's last scope, the turn wraps round to its first.
            if turn.scope is None or turn.scope <= after:
                break
            if turn.is_ready:
                return True
            after = turn.scope
    return False
