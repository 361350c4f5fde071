"""The index step: builds or extends a large scope's HNSW indexes. Until it ends, the scope has a pending job."""

from collections.abc import Sequence

from sqlalchemy import Connection

from kith.db import queue
from kith.db.sql import Row, fetch
from kith.domain.ids import new_id
from kith.runtime import Runtime
from kith.search import hnsw

_WAITING = """
    SELECT now() AS now, ARRAY(SELECT name FROM unnest(ARRAY['embed', 'index']) AS name WHERE EXISTS (
        SELECT FROM job_steps WHERE queue = name AND scope_id = :scope AND status = 'queued' OFFSET 0)) AS queues
    FROM scopes WHERE id = :scope FOR KEY SHARE
"""


def stage(rt: Runtime, conn: Connection, scope_id: int) -> bool:
    """Adds a step if the scope needs one, and says so."""
    for waiting in fetch(conn, _WAITING, scope=scope_id):
        if "index" not in waiting.queues and hnsw.behind(
            conn, scope_id, rt.embedder.name, rt.settings.hnsw_from, loading="embed" in waiting.queues
        ):
            queue.add_again(conn, scope_id, [queue.step(new_id("job"), "index", None, None, (), waiting.now)])
            return True
    return False


def run(rt: Runtime, steps: Sequence[Row]) -> None:
    hnsw.tend(rt.engine, steps[0].scope_id, rt.embedder.name, rt.settings.hnsw_from)
    with rt.engine.begin() as conn:
        queue.finish(conn, steps, {})
