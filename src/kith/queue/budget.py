"""An org's monthly token budget, and the model steps that wait for it."""

from collections.abc import Sequence

from sqlalchemy import Connection

from kith.db.sql import execute, fetch
from kith.queue import leases
from kith.queue.steps import LeasedStep

WAITING = (
    "The org has used its monthlyTokenBudget. Model work goes on when it is raised, or when the month turns."
)

# Whether the org of :scope has used up this month's tokens.
SPENT = """EXISTS (
    SELECT FROM scopes own JOIN orgs org ON org.id = own.org_id
    WHERE own.id = :scope AND CAST(org.registry #>> '{settings,monthly_token_budget}' AS numeric) <= (
        SELECT coalesce(sum(input_tokens + output_tokens), 0) FROM usage
        WHERE org_id = org.id AND day >= CAST(date_trunc('month', now()) AS date)))"""

# Skipping locked steps avoids deadlocks.
_RESCHEDULE = """
    UPDATE job_steps SET due_at = {to} WHERE scope_id = :scope AND queue = 'model' AND job_id = ANY(ARRAY(
        SELECT job_id FROM job_steps
        WHERE queue = 'model' AND org_id = :org AND scope_id = :scope AND status = 'queued'
            AND {where} FOR UPDATE SKIP LOCKED))
"""
_SCOPES_WAITING = """
    SELECT DISTINCT scope_id FROM job_steps
    WHERE queue = 'model' AND org_id = :org AND status = 'queued' AND due_at > now()
"""
# Waiting steps are tried each hour, in case `resume` had to skip one that was locked.
_NEXT_HOUR = "date_trunc('hour', now()) + interval '1 hour'"


def is_spent(conn: Connection, scope_id: int) -> bool:
    return bool(fetch(conn, f"SELECT {SPENT} AS spent", scope=scope_id)[0].spent)


def postpone(conn: Connection, steps: Sequence[LeasedStep]) -> None:
    """Hands the steps back, and puts off all of their scope's model work, so that no worker keeps asking."""
    org_id, scope_id = steps[0].org_id, steps[0].scope_id
    # With this lock, a raise of the budget is either seen here or finds these steps put off.
    execute(conn, "SELECT FROM orgs WHERE id = :org FOR SHARE", org=org_id)
    leases.release(conn, steps)
    if is_spent(conn, scope_id):
        execute(conn, _RESCHEDULE.format(to=_NEXT_HOUR, where="due_at <= now()"), org=org_id, scope=scope_id)


def resume(conn: Connection, org_id: int) -> None:
    """Makes the org's waiting steps due. The caller holds the org's row."""
    sql = _RESCHEDULE.format(to="now()", where="due_at > now()")
    for waiting in fetch(conn, _SCOPES_WAITING, org=org_id):
        execute(conn, sql, org=org_id, scope=waiting.scope_id)
