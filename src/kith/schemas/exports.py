"""Export and restore."""

from typing import Literal

from pydantic import AwareDatetime, Field

from kith.domain.registry import Registry
from kith.schemas.base import Reply, Request

Extent = Literal["org", "scope"]


class OneScope(Request):
    scope: str | None = Field(None, description="Keep to this scope. Kith-Scope and a bound key do the same.")


class ExportHeader(Request):
    version: int
    extent: Extent
    exported_at: AwareDatetime
    registry: Registry


class Restored(Reply):
    extent: Extent
    scope: str | None = Field(description="Where a one-scope export went.")
    counts: dict[str, int] = Field(description="The file's rows, by kind.")
    registry: Literal["replaced", "kept"]
    vectors_queued: int = Field(description="Vectors of another embedder, which jobs now make anew.")
    warnings: list[str]
