"""The index step: builds or extends a large scope's HNSW indexes. Until it ends, the scope has a pending job."""

from collections.abc import Sequence
from datetime import datetime

from sqlalchemy import Connection

from kith.db.sql import fetch_one
from kith.domain.ids import new_id
from kith.index import hnsw
from kith.queue import leases
from kith.queue.steps import NewStep, Step
from kith.runtime import Runtime

# With this many embed steps waiting, a load is under way, and an index would soon be out of date.
_BACKLOG = 256
_QUEUED = "SELECT FROM job_steps WHERE org_id = scopes.org_id AND scope_id = :scope AND status = 'queued'"
_WAITING = f"""
    SELECT now() AS now, EXISTS ({_QUEUED} AND queue = 'index' OFFSET 0) AS staged,
        EXISTS ({_QUEUED} AND queue = 'embed' OFFSET {_BACKLOG}) AS loading
    FROM scopes WHERE id = :scope FOR KEY SHARE
"""
# A fast embedder leaves no backlog. A load then shows as a thousand saves within the last seconds.
_BURST = """
    SELECT now() + interval '3 seconds' AS again FROM scopes, LATERAL (
        SELECT recorded_at FROM sources WHERE scope_id = :scope
        ORDER BY id DESC OFFSET 999 LIMIT 1) AS burst
    WHERE id = :scope AND recorded_at > now() - interval '3 seconds' FOR KEY SHARE OF scopes
"""


def stage(rt: Runtime, conn: Connection, scope_id: int) -> bool:
    """Adds a step if the scope needs one, and says so."""
    scope = fetch_one(conn, _WAITING, scope=scope_id)
    if scope is None or scope.staged:
        return False
    if not hnsw.behind(conn, scope_id, rt.embedder.name, rt.settings.hnsw_from, loading=scope.loading):
        return False
    _add(conn, scope_id, scope.now)
    return True


def _add(conn: Connection, scope_id: int, due: datetime) -> None:
    leases.add_again(conn, scope_id, [NewStep(job_id=new_id("job"), queue="index", due_at=due)])


def run(rt: Runtime, steps: Sequence[Step]) -> None:
    scope_id, name, least = steps[0].scope_id, rt.embedder.name, rt.settings.hnsw_from
    with rt.engine.begin() as conn:
        burst = fetch_one(conn, _BURST, scope=scope_id)
        if burst and not hnsw.behind(conn, scope_id, name, least, loading=True):
            # A new step, because each claim of the old one would count as a lost worker.
            leases.finish(conn, steps, {})
            _add(conn, scope_id, burst.again)
            return
    hnsw.tend(rt.engine, scope_id, name, least)
    with rt.engine.begin() as conn:
        leases.finish(conn, steps, {})
