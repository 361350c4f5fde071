"""Reports the state of a scope's background work, and retries its failed jobs."""

from kith.db.engine import autocommit
from kith.duplicates import comparison
from kith.errors import Conflict
from kith.index import spaces
from kith.ledger.writer import write
from kith.local import disk
from kith.queue import budget, jobs, leases
from kith.runtime import Caller, Runtime
from kith.schemas.jobs import Job, LlmCheck, Models, Retried, Status, StatusQuery


def retry_job(rt: Runtime, caller: Caller, job_id: str) -> Job:
    with write(rt, caller) as ledger:
        queues = leases.retry(ledger.conn, ledger.scope_id, [job_id])
        job = jobs.get(ledger.conn, ledger.scope_id, job_id)
        if not queues:
            raise Conflict(
                "job_not_failed", f"Only a failed job can be retried, and this one is {job.status}."
            )
        ledger.wake(queues)
        return ledger.reply(job)


def retry_jobs(rt: Runtime, caller: Caller) -> Retried:
    with write(rt, caller) as ledger:
        failed = jobs.failed(ledger.conn, ledger.scope_id)
        ledger.wake(leases.retry(ledger.conn, ledger.scope_id, failed))
        return ledger.reply(Retried(jobs=len(failed)))


def get_job(rt: Runtime, caller: Caller, job_id: str) -> Job:
    with autocommit(rt.engine) as conn:
        return jobs.get(conn, caller.scope_id, job_id)


def status(rt: Runtime, caller: Caller, query: StatusQuery) -> Status:
    with autocommit(rt.engine) as conn:
        counts = jobs.counts(conn, caller.scope_id)
        pending = counts.pending or int(comparison.is_behind(conn, caller.scope_id))
        out_of_tokens = rt.model and budget.is_spent(conn, caller.scope_id)
        vector_spaces = spaces.of_scope(conn, caller.scope_id)
    llm = rt.model.name if rt.model else None
    check = None
    if query.check and rt.model:
        problem = rt.model_check.problem(rt.model)
        check = LlmCheck(answers=problem is None, problem=problem)
    return Status(
        pending_jobs=pending,
        waiting_jobs=counts.waiting,
        failed_jobs=counts.failed,
        oldest_job_age_seconds=counts.oldest_age_seconds,
        models=Models(embedder=rt.embedder.name, llm=llm, extractor=llm or jobs.BUILT_IN),
        llm_check=check,
        stale_embedders=spaces.stale(vector_spaces, rt.embedder),
        warnings=spaces.warnings(vector_spaces, rt.embedder)
        + disk.warnings(rt.settings)
        + counts.outages
        + ([budget.WAITING] if out_of_tokens else []),
    )
