"""A step is the part of a job that runs on one queue."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

QUEUES = ("embed", "import", "index", "rules", "model")
# These are claimed one step at a time.
QUEUES_WITH_LANES = ("import", "model")
IS_PENDING = "status IN ('queued', 'running')"
# SQL for a step that is queued, running or failed. Only this wording finds the index `job_steps_open`.
IS_OPEN = "status || '' <> 'done'"


@dataclass(frozen=True, slots=True, kw_only=True)
class NewStep:
    """A step that is about to be queued. The fields are explained at the table `job_steps`."""

    job_id: str
    queue: str
    due_at: datetime
    source_id: int | None = None
    text_source_id: int | None = None
    work: Collection[str] = ()
    lane: str | None = None

    def as_row(self, org_id: int, scope_id: int) -> dict[str, Any]:
        return {
            "org_id": org_id,
            "scope_id": scope_id,
            "job_id": self.job_id,
            "queue": self.queue,
            "source_id": self.source_id,
            "text_source_id": self.text_source_id,
            "lane": self.lane,
            "due_at": self.due_at,
            "work": sorted(self.work),
            "created_at": self.due_at,
        }


class LeasedStep(NamedTuple):
    """A step that a worker has leased."""

    org_id: int
    scope_id: int
    job_id: str
    queue: str
    source_id: int | None
    text_source_id: int | None
    work: list[str]
    attempts: int
    failures: int
    lease: str
    result: dict[str, Any] | None
