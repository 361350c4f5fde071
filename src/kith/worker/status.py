"""What callers ask of the background work: how it stands, and that a failed job be run again."""

from kith.db.engine import autocommit
from kith.db.sql import fetch
from kith.errors import Conflict
from kith.index import spaces
from kith.queue import budget, jobs, leases
from kith.queue.jobs import _WAITS, BUILT_IN
from kith.runtime import Caller, Runtime
from kith.schemas.jobs import Job, LlmCheck, Models, Status, StatusQuery


def retry_job(rt: Runtime, caller: Caller, job_id: str) -> Job:
    with rt.engine.begin() as conn:
        queues = leases.retry(conn, caller.scope_id, [job_id])
    job = jobs.get(rt.engine, caller.scope_id, job_id)
    if not queues:
        raise Conflict("job_not_failed", f"Only a failed job can be retried, and this one is {job.status}.")
    rt.wake(queues)
    return job


def status(rt: Runtime, caller: Caller, query: StatusQuery) -> Status:
    with autocommit(rt.engine) as conn:
        (row,) = fetch(
            conn,
            f"""SELECT count(*) FILTER (WHERE NOT failed) AS pending, count(*) FILTER (WHERE failed) AS failed,
                count(*) FILTER (WHERE waits) AS waiting, {budget.SPENT} AS spent,
                extract(epoch FROM now() - min(least(created_at, now())) FILTER (WHERE NOT failed)) AS age
            FROM (SELECT bool_and(status = 'failed') AS failed, bool_or({_WAITS}) AS waits,
                    min(created_at) AS created_at
                FROM job_steps WHERE scope_id = :scope AND status <> 'done' GROUP BY job_id) open""",
            scope=caller.scope_id,
        )
        held = spaces.of_scope(conn, caller.scope_id)
    llm = rt.model.name if rt.model else None
    check = None
    if query.check and rt.model:
        problem = rt.model_check.problem(rt.model)
        check = LlmCheck(answers=problem is None, problem=problem)
    return Status(
        pending_jobs=row.pending,
        waiting_jobs=row.waiting,
        failed_jobs=row.failed,
        oldest_job_age_seconds=row.age,
        models=Models(embedder=rt.embedder.name, llm=llm, extractor=llm or BUILT_IN),
        llm_check=check,
        stale_embedders=spaces.stale(held, rt.embedder),
        warnings=spaces.warnings(held, rt.embedder) + ([budget.WAITING] if llm and row.spent else []),
    )
