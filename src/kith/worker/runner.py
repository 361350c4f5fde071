"""Claims steps and runs them. Threads in the server and Celery workers both come here."""

import logging
import random
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from http import HTTPStatus
from typing import Literal

from sqlalchemy import Connection

from kith.db.engine import autocommit, is_locked_out, is_outage, is_timeout
from kith.extraction import conversations, pipeline
from kith.extraction.model_calls import BudgetSpent
from kith.imports import importer
from kith.index import tasks
from kith.local import disk
from kith.providers import check
from kith.providers.protocols import ModelError
from kith.queue import budget, leases, outages
from kith.queue.steps import LeasedStep
from kith.runtime import Runtime

log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class _QueueRunner:
    run: Callable[[Runtime, Sequence[LeasedStep]], None]
    # A batch takes its scope's lock once for all of its steps.
    batch_size: int
    # How many batches of one org a process runs at once.
    per_org: int = 1
    # Bulk work pauses for other orgs' short work. Work that mostly waits, for a model or Postgres, is neither.
    precedence: Literal["short", "bulk"] | None = None
    # Whether the steps of a batch build on each other, so that none may run before an earlier one has ended.
    is_ordered: bool = False
    # The jobs whose steps are to run together with a claimed one, though they wait behind it in its lane.
    following: Callable[[Connection, LeasedStep], list[str]] | None = None
    # Runs in the transaction that records a step's failure.
    on_failure: Callable[[Connection, LeasedStep], None] | None = None


_RUNNERS = {
    "embed": _QueueRunner(run=tasks.run_embed, batch_size=256, precedence="short"),
    "import": _QueueRunner(
        run=importer.run, batch_size=1, precedence="bulk", on_failure=importer.discard_if_failed
    ),
    "index": _QueueRunner(run=tasks.run_index, batch_size=16),
    "rules": _QueueRunner(run=pipeline.run, batch_size=256, precedence="short"),
    "model": _QueueRunner(
        run=pipeline.run, batch_size=1, per_org=4, is_ordered=True, following=conversations.following_jobs
    ),
}
# Batches that one process runs at once. However much one org has queued, a slot is left for the others.
SLOTS = {queue: runner.per_org + 1 for queue, runner in _RUNNERS.items()}
# A batch of this many steps comes from a backlog, so it is bulk work on any queue.
_BULK_STEPS = 64
# A step that has taken down this many workers is not tried on another.
_MAX_LOSSES = 20
_MAX_BACKOFF_SECONDS = 300
# A quota that is just used up refuses texts by chance, so a throttled step gets this many more tries.
_THROTTLED_TRIES = 10
# Steps whose scope is locked by a long write come back after this time.
_LOCKED_OUT_SECONDS = 1


class _Outage(Exception):
    """A provider fails for everybody, or asks for a pause. The message says how."""


class Worker:
    """Answers wake-ups. A pool of `size` threads, the server's or Celery's, calls `drain` for each of them."""

    def __init__(self, rt: Runtime, queues: Iterable[str]) -> None:
        self._rt = rt
        self._slots = {queue: threading.Semaphore(SLOTS[queue]) for queue in queues}
        self._woken = {queue: threading.Event() for queue in self._slots}
        # The spare thread takes wake-ups while all slots are busy.
        self.size = sum(SLOTS[queue] for queue in self._slots) + 1

    def drain(self, queue: str) -> None:
        """Runs the steps that are due by now.

        If the queue's slots are taken, their threads get that work, so that no queue can fill the pool.
        """
        rt, slots, woken = self._rt, self._slots[queue], self._woken[queue]
        rt.turns[queue].wake()
        woken.set()
        while woken.is_set() and slots.acquire(blocking=False):
            try:
                woken.clear()
                with logging_failures(queue):
                    while not rt.stopping.is_set() and _run_next(rt, queue):
                        pass
            finally:
                slots.release()


def run_once(rt: Runtime, queue: str) -> bool:
    """Runs one batch of the steps that are due, and says whether there was any."""
    rt.turns[queue].wake()
    return _run_next(rt, queue)


@contextmanager
def logging_failures(work: str) -> Iterator[None]:
    """Logs a failure of work that will be tried again anyway, and keeps its thread alive."""
    try:
        yield
    except Exception as error:
        if is_outage(error):
            log.warning("The database is unavailable.", extra={"fields": {"work": work}})
        else:
            log.exception("Background work failed.", extra={"fields": {"work": work}})


def _run_next(rt: Runtime, queue: str) -> bool:
    if disk.missing_megabytes(rt.settings):
        return False
    runner, lease = _RUNNERS[queue], rt.settings.job_lease
    scheduler = rt.turns[queue]
    with scheduler.batch(rt.engine, size=runner.batch_size, per_org=runner.per_org, lease=lease) as batch:
        claimed = batch.steps
        if claimed and runner.following:
            with autocommit(rt.engine) as conn:
                claimed += leases.join(conn, claimed[0], runner.following(conn, claimed[0]), lease)
        lost = [step for step in claimed if step.attempts - step.failures > _MAX_LOSSES]
        for step in lost:
            _fail(rt, step, f"Its worker was lost {_MAX_LOSSES} times.", retry=False)
        if runnable := [step for step in claimed if step not in lost]:
            with _renewing_lease(rt, runnable), _precedence(rt, runnable):
                _run_or_pause(rt, runnable, is_trial=batch.is_trial)
    return bool(claimed)


def _precedence(rt: Runtime, batch: Sequence[LeasedStep]) -> AbstractContextManager[None]:
    org_id, precedence = batch[0].org_id, _RUNNERS[batch[0].queue].precedence
    if precedence == "bulk" or len(batch) >= _BULK_STEPS:
        return rt.precedence.bulk(org_id)
    return rt.precedence.short(org_id) if precedence == "short" else nullcontext()


def _run_or_pause(rt: Runtime, batch: Sequence[LeasedStep], *, is_trial: bool) -> None:
    queue = batch[0].queue
    try:
        _run(rt, batch, is_trial=is_trial)
    except _Outage as outage:
        with rt.engine.begin() as conn:
            outages.begin(conn, batch, str(outage), rt.settings.job_backoff)
        log.warning("A queue is paused.", extra={"fields": {"queue": queue, "cause": str(outage)}})
        return
    if is_trial:
        with autocommit(rt.engine) as conn:
            outages.end(conn, queue)
        rt.wake([queue])


def _run(rt: Runtime, batch: Sequence[LeasedStep], *, is_trial: bool = False) -> bool:
    """Gives True if the batch has ended, and False if it is to run again later."""
    try:
        _RUNNERS[batch[0].queue].run(rt, batch)
        return True
    except BudgetSpent:
        with rt.engine.begin() as conn:
            budget.postpone(conn, batch)
        return False
    except Exception as error:
        if is_locked_out(error):
            return _postpone(rt, batch, _LOCKED_OUT_SECONDS)
        if is_outage(error):
            # That is no fault of the step. Its lease runs out and it is claimed again.
            raise
        if isinstance(error, ModelError) and error.retryable:
            if error.status == HTTPStatus.TOO_MANY_REQUESTS:
                return _throttled(rt, batch, error, is_trial=is_trial)
            if symptom := check.outage(error, rt.embedder, rt.model):
                raise _Outage(symptom) from error
            if is_trial:
                # The provider may have come back only after this call.
                return _postpone(rt, batch)
        return _run_singly(rt, batch) if len(batch) > 1 else _count_failure(rt, batch[0], error)


def _throttled(rt: Runtime, batch: Sequence[LeasedStep], error: ModelError, *, is_trial: bool) -> bool:
    """Pauses the queue, so that the quota can refill.

    A quota of tokens may let a tiny call through while it refuses all real work. So a try counts only if
    another step has got through while this one was throttled, and that makes only one try count.
    """
    with autocommit(rt.engine) as conn:
        is_overtaken = leases.throttle(conn, batch)
    if len(batch) > 1 and (is_trial or is_overtaken):
        # The first that is throttled stops the rest, so the same one must not always come first.
        is_ordered = _RUNNERS[batch[0].queue].is_ordered
        return _run_singly(rt, batch if is_ordered else random.sample(batch, len(batch)))
    if is_overtaken and not check.outage(error, rt.embedder, rt.model):
        message = f"This text is throttled while others pass. {error}"
        _fail(rt, batch[0], message, retry=True, more_tries=_THROTTLED_TRIES)
    raise _Outage(check.symptom(error)) from error


def _run_singly(rt: Runtime, batch: Sequence[LeasedStep]) -> bool:
    """Runs each step alone and in order, so that only the one at fault fails."""
    for step in batch:
        if not _run(rt, [step]) and _RUNNERS[step.queue].is_ordered:
            return _postpone(rt, batch)
    return True


def _postpone(rt: Runtime, batch: Sequence[LeasedStep], seconds: float = 0) -> Literal[False]:
    with rt.engine.begin() as conn:
        leases.release(conn, batch, seconds)
    return False


def _count_failure(rt: Runtime, step: LeasedStep, error: Exception) -> bool:
    """Says whether the step has now failed for good."""
    if isinstance(error, ModelError):
        return _fail(rt, step, str(error), retry=error.retryable)
    if is_timeout(error):
        return _fail(rt, step, "A query took longer than KITH_QUERY_TIMEOUT allows.", retry=True)
    log.error("A step met an internal error.", exc_info=error, extra=_log_fields(step))
    return _fail(rt, step, f"Internal error ({type(error).__name__}). The worker's log has more.", retry=True)


def _log_fields(step: LeasedStep, **more: object) -> dict[str, object]:
    return {"fields": {"jobId": step.job_id, "queue": step.queue, "orgId": step.org_id, **more}}


def _fail(rt: Runtime, step: LeasedStep, error: str, *, retry: bool, more_tries: int = 0) -> bool:
    again = retry and step.failures + 1 < rt.settings.job_attempts + more_tries
    backoff = min(rt.settings.job_backoff * 2 ** min(step.failures, 30), _MAX_BACKOFF_SECONDS)
    with rt.engine.begin() as conn:
        leases.fail(conn, [step], error.replace("\0", ""), backoff if again else None)
        if on_failure := _RUNNERS[step.queue].on_failure:
            on_failure(conn, step)
    # The error is not logged, because a model's server may have quoted a user's text in it.
    log.warning("A step failed.", extra=_log_fields(step, willRetry=again))
    return not again


@contextmanager
def _renewing_lease(rt: Runtime, batch: Sequence[LeasedStep]) -> Iterator[None]:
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
