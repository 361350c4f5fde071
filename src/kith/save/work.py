"""Plans the background work that a save or a document still needs, and stages it as a job."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from kith.browse import jobs
from kith.db import queue
from kith.db.sql import fetch
from kith.domain.ids import new_id
from kith.ledger import sources
from kith.ledger.book import Book
from kith.ledger.sources import Source
from kith.schemas.jobs import Job, JobUsage, Written

RULES = "collection_graph"


@dataclass
class Work:
    kind: str
    source: Source
    text: Source | None
    new: bool
    record_id: str | None = None
    # By queue, what its step is to do.
    steps: dict[str, set[str]] = field(default_factory=dict)

    def plan(self, book: Book, switches: set[str], properties: Collection[str], *, has_model: bool) -> None:
        """Asks only for what has not been done for the same source already."""
        source, text = self.source, self.text
        if text and (fresh := switches - {RULES, *text.switches}):
            self.steps["model" if has_model else "rules"] = fresh
        if RULES in switches:
            read = any(rule.property in properties for rule in book.registry.rules.values())
            extracted = text and "extract" in text.switches
            if (read and _rules_due(book, source)) or (text and extracted and _rules_due(book, text)):
                self.steps.setdefault("rules", set()).add(RULES)
        for one, done in ((source, switches & {RULES}), (text, switches)):
            if one and done:
                version = book.registry_version if RULES in done else one.registry_version
                sources.edit(book, one, switches=sorted({*one.switches, *done}), registry_version=version)
        if self.new and text is source:
            self.steps["embed"] = set()


def _rules_due(book: Book, source: Source) -> bool:
    return RULES not in source.switches or source.registry_version != book.registry_version


def stage(book: Book, planned: Sequence[Work], queues: set[str]) -> list[Job | None]:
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
                    "created_at": book.stamp,
                }
            )
            text_id = work.text.id if work.text else None
            for name, what in work.steps.items():
                book.add_step(
                    queue.step(job.job_id, name, work.source.id, text_id, what, book.stamp, work.record_id)
                )
            queues.update(work.steps)
        staged.append(job or by_source.get(work.source.id))
    repeats = [work.source.id for work, job in zip(planned, staged, strict=True) if not job and not work.new]
    earlier = _open_jobs(book, repeats, queues)
    return [job or earlier.get(work.source.id) for work, job in zip(planned, staged, strict=True)]


def _open_jobs(book: Book, source_ids: Sequence[int], queues: set[str]) -> dict[int, Job]:
    """Sending a save again also retries its failed job."""
    if not source_ids:
        return {}
    rows = fetch(
        book.conn,
        """SELECT source_id, job_id FROM (
            SELECT source_id, job_id, status FROM job_steps
            WHERE scope_id = :scope AND source_id = ANY(CAST(:ids AS bigint[])) OFFSET 0) steps
        WHERE status <> 'done' ORDER BY job_id""",
        scope=book.scope_id,
        ids=list(source_ids),
    )
    if not rows:
        return {}
    job_ids = {row.job_id for row in rows}
    queues.update(queue.retry(book.conn, book.scope_id, job_ids))
    found = jobs.load(book.conn, book.scope_id, job_ids)
    return {row.source_id: found[row.job_id] for row in rows}
