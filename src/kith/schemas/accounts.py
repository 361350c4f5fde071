"""Keys, scopes, usage and health."""

from datetime import date, datetime
from typing import Literal

from pydantic import Field

from kith.schemas.base import Page, Paging, Reply
from kith.schemas.jobs import JobUsage


class ApiKey(Reply):
    """What is kept of a key. The key itself is shown once, when it is made."""

    key_id: str
    role: str
    scope: str | None
    label: str | None
    created_at: datetime
    revoked_at: datetime | None


class Me(Reply):
    org: str
    role: str
    scope: str
    bound: bool = Field(description="Whether the key reaches this scope alone.")


class Scope(Reply):
    name: str
    created_at: datetime


class DeletedScope(Reply):
    name: str
    records: int
    saves: int
    documents: int
    purged: bool = Field(description="False while its rows, which nothing can read, are still being removed.")


class UsageQuery(Paging):
    since: date = Field(date.min, description="The first day, in UTC.")
    until: date = Field(date.max, description="The last day, in UTC.")


class DayUsage(JobUsage):
    day: date
    channel: str
    edges: int | None = Field(description="On a free channel, how often saves and documents gave an edge.")


class Usage(Page[DayUsage]):
    total: JobUsage = Field(description="The sum over all pages.")


class Health(Reply):
    status: Literal["ok"] = "ok"
