"""The embed step: vectors for new memories, and for records whose description has changed."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import accumulate

from kith.index import hnsw_steps, vectors
from kith.index.vectors import Item, MemoryText
from kith.queue import leases
from kith.queue.steps import Step
from kith.runtime import Runtime

# Bounds the memory that one long document takes, and the work that a crash loses.
_TEXTS_AT_ONCE = 512
# In characters, with a charge for each text: about a second of one core.
_TURN = 30_000
_OVERHEAD = 50


def run(rt: Runtime, steps: Sequence[Step]) -> None:
    """Takes one turn. Steps that need more go back in the queue, so a long document holds up nobody."""
    scope_id = steps[0].scope_id
    source_ids = {step.text_source_id for step in steps if step.text_source_id}
    items = _pending(rt, scope_id, source_ids, {record_id for step in steps for record_id in step.work})
    backlog = Counter(map(_owner, items))
    items.sort(key=lambda item: backlog[_owner(item)])
    taken = bisect_left(list(accumulate(len(item.text) + _OVERHEAD for item in items)), _TURN) + 1
    _store(rt, scope_id, items[:taken])
    owed = set(map(_owner, items[taken:]))
    unfinished = {step.job_id for step in steps if not owed.isdisjoint([step.text_source_id, *step.work])}
    # Together, so that the scope never looks idle between the two.
    with rt.engine.begin() as conn:
        staged = hnsw_steps.stage(rt, conn, scope_id)
        if done := [step for step in steps if step.job_id not in unfinished]:
            leases.finish(conn, done, {})
        if unfinished:
            leases.release(conn, [step for step in steps if step.job_id in unfinished])
    rt.wake([name for name, wanted in (("index", staged), ("embed", unfinished)) if wanted])


def embed(rt: Runtime, scope_id: int, source_ids: Collection[int], record_ids: Collection[str]) -> int:
    """Does all the work at once, and gives the number of texts that needed a vector."""
    items = _pending(rt, scope_id, source_ids, record_ids)
    for start in range(0, len(items), _TEXTS_AT_ONCE):
        _store(rt, scope_id, items[start : start + _TEXTS_AT_ONCE])
    return len(items)


def _owner(item: Item) -> int | str:
    return item.source_id if isinstance(item, MemoryText) else item.record_id


def _pending(
    rt: Runtime, scope_id: int, source_ids: Collection[int], record_ids: Collection[str]
) -> list[Item]:
    with rt.engine.begin() as conn:
        return vectors.pending(conn, scope_id, rt.embedder.name, source_ids, record_ids)


def _store(rt: Runtime, scope_id: int, items: Sequence[Item]) -> None:
    if items:
        embedded = rt.embedder.embed([item.text for item in items])
        with rt.engine.begin() as conn:
            vectors.store(conn, scope_id, rt.embedder.name, items, embedded)
