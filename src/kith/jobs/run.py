"""Claims steps and runs them. Threads in the server and Celery workers both come here."""

import logging
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from sqlalchemy.exc import OperationalError, SQLAlchemyError

from kith.db import budget
from kith.db import queue as steps
from kith.db.engine import autocommit
from kith.db.sql import Row
from kith.jobs import embedding, extracting, importing, indexing
from kith.jobs.asking import BudgetSpent
from kith.providers.protocols import ModelError
from kith.runtime import Runtime

log = logging.getLogger(__name__)

# What runs each queue's steps, and how many at once. A batch holds its scope's lock once.
_RUNNERS: dict[str, tuple[Callable[[Runtime, Sequence[Row]], None], int]] = {
    "embed": (embedding.run, 256),
    "import": (importing.run, 1),
    "index": (indexing.run, 16),
    "rules": (extracting.run, 256),
    "model": (extracting.run, 1),
}
# How many batches one process runs at once. Model calls mostly wait; the others use the processor.
SLOTS = {"embed": 1, "import": 1, "index": 1, "rules": 1, "model": 4}
# A step that has taken down this many workers is not tried on another.
_MAX_LOSSES = 20
_MAX_BACKOFF_SECONDS = 300


def run_once(rt: Runtime, queue: str, *, age: float = 0) -> bool:
    """Runs one batch of the steps that have been due for `age` seconds, and says whether there was any."""
    with autocommit(rt.engine) as conn:
        claimed = steps.claim(
            conn,
            queue,
            size=_RUNNERS[queue][1],
            after_scope=rt.turns.get(queue, 0),
            seconds=rt.settings.job_lease,
            age=age,
        )
        if lost := [step for step in claimed if step.attempts - step.failures > _MAX_LOSSES]:
            steps.fail(conn, lost, f"Its worker was lost {_MAX_LOSSES} times.", None)
    if not claimed:
        return False
    rt.turns[queue] = claimed[0].scope_id
    if sound := [step for step in claimed if step not in lost]:
        with _lease_kept(rt, sound):
            _run(rt, sound)
    return True


def drain(rt: Runtime, queue: str, interrupted: Callable[[], bool]) -> None:
    """Runs the steps that are due now. Later ones wait for their own wake-up, so that a stream of saves is
    worked in batches and not chased one by one."""
    woken, age = time.monotonic(), 0.0
    while run_once(rt, queue, age=age) and not interrupted():
        age = time.monotonic() - woken


def due_queues(rt: Runtime) -> list[str]:
    """The sweep: finds work that no wake-up announced."""
    with autocommit(rt.engine) as conn:
        return steps.due(conn)


def _run(rt: Runtime, batch: Sequence[Row]) -> None:
    step = batch[0]
    try:
        _RUNNERS[step.queue][0](rt, batch)
    except OperationalError:
        # The database is away, which is no fault of the step. Its lease runs out and it is claimed again.
        raise
    except BudgetSpent:
        with rt.engine.begin() as conn:
            budget.postpone(conn, batch)
    except ModelError as error:
        _fail(rt, batch, str(error), retry=error.retryable)
    except Exception as error:
        if len(batch) > 1:
            for one in batch:
                _run(rt, [one])
            return
        log.exception("Job %s failed on the %s queue.", step.job_id, step.queue)
        _fail(rt, batch, f"Internal error ({type(error).__name__}). The worker's log has more.", retry=True)


def _fail(rt: Runtime, batch: Sequence[Row], error: str, *, retry: bool) -> None:
    with autocommit(rt.engine) as conn:
        for step in batch:
            again = retry and step.failures + 1 < rt.settings.job_attempts
            backoff = min(rt.settings.job_backoff * 2 ** min(step.failures, 30), _MAX_BACKOFF_SECONDS)
            steps.fail(conn, [step], error.replace("\0", ""), backoff if again else None)


@contextmanager
def _lease_kept(rt: Runtime, batch: Sequence[Row]) -> Iterator[None]:
    """Renews the lease while the work goes on, so that it can be short and a lost step is soon found."""
    finished = threading.Event()

    def renew() -> None:
        while not finished.wait(rt.settings.job_lease / 3):
            try:
                with autocommit(rt.engine) as conn:
                    steps.renew(conn, batch, rt.settings.job_lease)
            except SQLAlchemyError:
                log.warning("Could not renew the lease of job %s.", batch[0].job_id)

    threading.Thread(target=renew, daemon=True).start()
    try:
        yield
    finally:
        finished.set()
