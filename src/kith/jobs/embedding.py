"""The embed step: vectors for new memories, and for records whose description has changed."""

from collections.abc import Collection, Sequence

from kith.db import queue
from kith.db.sql import Row
from kith.jobs import indexing
from kith.runtime import Runtime
from kith.search import vectors

# Bounds the memory that one long document takes, and the work that a crash loses.
_TEXTS_AT_ONCE = 512


def run(rt: Runtime, steps: Sequence[Row]) -> None:
    scope_id = steps[0].scope_id
    source_ids = {step.text_source_id for step in steps if step.text_source_id}
    embed(rt, scope_id, source_ids, {record_id for step in steps for record_id in step.work})
    # Together, so that the scope never looks idle between the two.
    with rt.engine.begin() as conn:
        staged = indexing.stage(rt, conn, scope_id)
        queue.finish(conn, steps, {})
    if staged:
        rt.wake(["index"])


def embed(rt: Runtime, scope_id: int, source_ids: Collection[int], record_ids: Collection[str]) -> int:
    """Gives the number of texts that needed a vector."""
    embedder = rt.embedder
    with rt.engine.begin() as conn:
        items = vectors.pending(conn, scope_id, embedder.name, source_ids, record_ids)
    for start in range(0, len(items), _TEXTS_AT_ONCE):
        some = items[start : start + _TEXTS_AT_ONCE]
        embedded = embedder.embed([item.text for item in some])
        with rt.engine.begin() as conn:
            vectors.store(conn, scope_id, embedder.name, some, embedded)
    return len(items)
