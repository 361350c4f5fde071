"""Claims steps and runs them. Threads in the server and Celery workers both come here."""

import logging
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import NamedTuple

from kith.db.engine import autocommit, is_outage, is_timeout
from kith.db.sql import Row
from kith.extraction import pipeline
from kith.extraction.model_calls import BudgetSpent
from kith.imports import importer
from kith.index import embedding, hnsw_steps
from kith.providers.protocols import ModelError
from kith.queue import budget, leases
from kith.queue.steps import Step
from kith.runtime import Runtime

log = logging.getLogger(__name__)


class _Runner(NamedTuple):
    run: Callable[[Runtime, Sequence[Row]], None]
    # Steps in a batch, which holds its scope's lock once.
    size: int
    # Batches of one org at once. Model calls mostly wait; the others use the processor.
    share: int


_RUNNERS = {
    "embed": _Runner(embedding.run, 256, 1),
    "import": _Runner(importer.run, 1, 1),
    "index": _Runner(hnsw_steps.run, 16, 1),
    "rules": _Runner(pipeline.run, 256, 1),
    "model": _Runner(pipeline.run, 1, 4),
}
# Batches that one process runs at once. However much one org has queued, a slot is left for the others.
SLOTS = {queue: runner.share + 1 for queue, runner in _RUNNERS.items()}
# A batch of this many comes from a backlog.
_BULK_STEPS = 64
# A step that has taken down this many workers is not tried on another.
_MAX_LOSSES = 20
_MAX_BACKOFF_SECONDS = 300
# Quotas are by the minute, and a backfill runs into them. This many throttled tries do not count.
_THROTTLED_TRIES = 7


def run_once(rt: Runtime, queue: str) -> bool:
    """Runs one batch of the steps that are due, and says whether there was any."""
    rt.turns[queue].wake()
    return _run_next(rt, queue)


def drain(rt: Runtime, queue: str) -> None:
    """Runs the steps that were due when the queue was last woken."""
    with logging_failures(queue):
        while not rt.stopping.is_set() and _run_next(rt, queue):
            pass


@contextmanager
def logging_failures(work: str) -> Iterator[None]:
    """Logs a failure of work that comes round again by itself, so that its thread lives on."""
    try:
        yield
    except Exception as error:
        if is_outage(error):
            log.warning("The database is unavailable.", extra={"fields": {"work": work}})
        else:
            log.exception("Background work failed.", extra={"fields": {"work": work}})


def _run_next(rt: Runtime, queue: str) -> bool:
    _, size, share = _RUNNERS[queue]
    with rt.turns[queue].batch(rt.engine, size=size, share=share, lease=rt.settings.job_lease) as claimed:
        if lost := [step for step in claimed if step.attempts - step.failures > _MAX_LOSSES]:
            _fail(rt, lost, f"Its worker was lost {_MAX_LOSSES} times.", retry=False)
        if sound := [step for step in claimed if step not in lost]:
            with _lease_kept(rt, sound), _ranked(rt, sound):
                _run(rt, sound)
    return bool(claimed)


def _ranked(rt: Runtime, batch: Sequence[Step]) -> AbstractContextManager[None]:
    step = batch[0]
    if step.queue == "import" or len(batch) >= _BULK_STEPS:
        return rt.precedence.bulk(step.org_id)
    # The others mostly wait, for a model or for Postgres.
    return rt.precedence.short(step.org_id) if step.queue in ("embed", "rules") else nullcontext()


def _run(rt: Runtime, batch: Sequence[Step]) -> None:
    step = batch[0]
    try:
        _RUNNERS[step.queue].run(rt, batch)
    except BudgetSpent:
        with rt.engine.begin() as conn:
            budget.postpone(conn, batch)
    except ModelError as error:
        _fail(rt, batch, str(error), retry=error.retryable, throttled=error.throttled)
    except Exception as error:
        if is_outage(error):
            # That is no fault of the step. Its lease runs out and it is claimed again.
            raise
        if len(batch) > 1:
            for one in batch:
                _run(rt, [one])
        elif is_timeout(error):
            _fail(rt, batch, "A query took longer than KITH_QUERY_TIMEOUT allows.", retry=True)
        else:
            log.exception("A step met an internal error.", extra=_about(step))
            cause = f"Internal error ({type(error).__name__}). The worker's log has more."
            _fail(rt, batch, cause, retry=True)


def _about(step: Step, **more: object) -> dict[str, object]:
    return {"fields": {"jobId": step.job_id, "queue": step.queue, "orgId": step.org_id, **more}}


def _fail(rt: Runtime, batch: Sequence[Step], error: str, *, retry: bool, throttled: bool = False) -> None:
    with rt.engine.begin() as conn:
        for step in batch:
            spare = min((step.result or {}).get("throttled", 0) + throttled, _THROTTLED_TRIES)
            if throttled:
                leases.note(conn, step, {"throttled": spare})
            again = retry and step.failures + 1 < rt.settings.job_attempts + spare
            backoff = min(rt.settings.job_backoff * 2 ** min(step.failures, 30), _MAX_BACKOFF_SECONDS)
            leases.fail(conn, [step], error.replace("\0", ""), backoff if again else None)
            if step.queue == "import":
                importer.discard_if_failed(conn, step)
            # Without the error, in which a model's server may have quoted the text.
            log.warning("A step failed.", extra=_about(step, willRetry=again))


@contextmanager
def _lease_kept(rt: Runtime, batch: Sequence[Step]) -> Iterator[None]:
    """Renews the lease while the work goes on, so that it can be short and a lost step is soon found."""
    finished = threading.Event()

    def renew() -> None:
        while not finished.wait(rt.settings.job_lease / 3):
            with logging_failures("lease"), autocommit(rt.engine) as conn:
                leases.renew(conn, batch, rt.settings.job_lease)

    threading.Thread(target=renew, daemon=True).start()
    try:
        yield
    finally:
        finished.set()
