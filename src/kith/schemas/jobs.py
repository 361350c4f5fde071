"""Jobs and the state of the service."""

from datetime import datetime
from typing import Literal

from kith.schemas.base import Dropped, Paging, Reply
from kith.schemas.records import Origin

JobStatus = Literal["queued", "running", "done", "failed"]


class Written(Reply):
    memories: int = 0
    properties: int = 0
    edges: int = 0
    links: int = 0
    stubs: int = 0


class JobUsage(Reply):
    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost_usd: float = 0.0


class Job(Origin):
    job_id: str
    status: JobStatus
    error: str | None = None
    extractor: str | None = None
    attempts: int = 0
    wrote: Written
    dropped: list[Dropped]
    usage: JobUsage
    created_at: datetime
    finished_at: datetime | None = None


class JobsQuery(Paging):
    status: JobStatus | None = None


class Models(Reply):
    embedder: str
    llm: str | None
    extractor: str


class Status(Reply):
    pending_jobs: int
    failed_jobs: int
    oldest_job_age_seconds: float | None
    models: Models
    # The embedders whose vectors wait for `kith reindex`.
    stale_embedders: list[str]
    warnings: list[str]
