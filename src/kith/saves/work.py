"""Plans the background work that a save or a document still needs, and stages it as a job."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from kith.db.sql import fetch
from kith.domain.ids import new_id
from kith.ledger import sources
from kith.ledger.sources import SourceVersion
from kith.ledger.transaction import Transaction
from kith.queue import jobs, leases
from kith.queue.steps import NewStep
from kith.schemas.jobs import Job, JobUsage, Written

RULES = "collection_graph"


@dataclass
class Work:
    kind: str
    source: SourceVersion
    text: SourceVersion | None
    new: bool
    record_id: str | None = None
    # By queue, what its step is to do.
    steps: dict[str, set[str]] = field(default_factory=dict)

    def plan(
        self, tx: Transaction, switches: set[str], properties: Collection[str], *, has_model: bool
    ) -> None:
        """Asks only for what has not been done for the same source already."""
        source, text = self.source, self.text
        if text and (fresh := switches - {RULES, *text.switches}):
            self.steps["model" if has_model else "rules"] = fresh
        if RULES in switches:
            read = any(rule.property in properties for rule in tx.registry.rules.values())
            extracted = text and "extract" in text.switches
            if (read and _rules_due(tx, source)) or (text and extracted and _rules_due(tx, text)):
                self.steps.setdefault("rules", set()).add(RULES)
        for one, done in ((source, switches & {RULES}), (text, switches)):
            if one and done:
                version = tx.registry_version if RULES in done else one.registry_version
                sources.edit(tx, one, switches=sorted({*one.switches, *done}), registry_version=version)
        if self.new and text is source:
            self.steps["embed"] = set()


def _rules_due(tx: Transaction, source: SourceVersion) -> bool:
    return RULES not in source.switches or source.registry_version != tx.registry_version


def stage(tx: Transaction, planned: Sequence[Work], queues: set[str]) -> list[Job | None]:
    """Gives each its job, and adds the queues to wake. A repeat gets the job that is still open, if any."""
    staged: list[Job | None] = []
    by_source: dict[int, Job] = {}
    for work in planned:
        job = None
        if work.steps:
            job = by_source[work.source.id] = Job.model_validate(
                {
                    "job_id": new_id("job"),
                    f"{work.kind}_id": work.source.public_id,
                    "status": "queued",
                    "wrote": Written(),
                    "dropped": [],
                    "usage": JobUsage(),
                    "created_at": tx.stamp,
                }
            )
            text_id = work.text.id if work.text else None
            for name, what in work.steps.items():
                tx.add_step(
                    NewStep(
                        job_id=job.job_id,
                        queue=name,
                        source_id=work.source.id,
                        text_source_id=text_id,
                        work=what,
                        lane=work.record_id if name == "model" else None,
                        due_at=tx.stamp,
                    )
                )
            queues.update(work.steps)
        staged.append(job or by_source.get(work.source.id))
    repeats = [work.source.id for work, job in zip(planned, staged, strict=True) if not job and not work.new]
    earlier = _open_jobs(tx, repeats, queues)
    return [job or earlier.get(work.source.id) for work, job in zip(planned, staged, strict=True)]


def _open_jobs(tx: Transaction, source_ids: Sequence[int], queues: set[str]) -> dict[int, Job]:
    """Sending a save again also retries its failed job."""
    if not source_ids:
        return {}
    rows = fetch(
        tx.conn,
        """SELECT source_id, job_id FROM (
            SELECT source_id, job_id, status FROM job_steps
            WHERE scope_id = :scope AND source_id = ANY(CAST(:ids AS bigint[])) OFFSET 0) steps
        WHERE status <> 'done' ORDER BY job_id""",
        scope=tx.scope_id,
        ids=list(source_ids),
    )
    if not rows:
        return {}
    job_ids = {row.job_id for row in rows}
    queues.update(leases.retry(tx.conn, tx.scope_id, job_ids))
    found = jobs.load(tx.conn, tx.scope_id, job_ids)
    return {row.source_id: found[row.job_id] for row in rows}
