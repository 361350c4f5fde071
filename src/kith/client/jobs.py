"""Background work, and files in and out."""

from collections.abc import Mapping
from typing import IO, Any, Unpack

from kith.client import fields
from kith.client.calls import Call, Sink, Steps, download, encode, exchange, get, key_of, segment, write
from kith.client.lists import Listing
from kith.client.methods import operation, paged
from kith.schemas import imports
from kith.schemas.backfills import BackfillReply
from kith.schemas.base import Page
from kith.schemas.exports import Restored
from kith.schemas.imports import Import
from kith.schemas.jobs import Job, Status


class Jobs:
    @operation
    def status(self, *, check: bool = False) -> Steps[Status]:
        """The background work and the models in use. `check` tries the model with one tiny call."""
        return get(Status, "/v1/status", {"check": check})

    @operation
    def get_job(self, job_id: str, *, wait: float = 0) -> Steps[Job]:
        return get(Job, f"/v1/jobs/{segment(job_id)}", {"wait": wait})

    @paged
    def list_jobs(self, **query: Unpack[fields.JobsQuery]) -> Listing[Job, Page[Job]]:
        return Listing(Page[Job], "/v1/jobs", query)

    @operation
    def retry_job(self, job_id: str, **options: Unpack[fields.Writing]) -> Steps[Job]:
        return write(Job, "POST", f"/v1/jobs/{segment(job_id)}/retry", options)

    @operation
    def backfill(self, **body: Unpack[fields.Backfill]) -> Steps[BackfillReply]:
        """Runs channels over what is saved. Call it again with the reply's `next_cursor`, if any."""
        return write(BackfillReply, "POST", "/v1/backfills", body)

    @operation
    def start_import(
        self,
        file: IO[bytes],
        mapping: imports.Mapping | Mapping[str, Any] | bytes = b"{}",
        **options: Unpack[fields.ImportQuery],
    ) -> Steps[Import]:
        """Sends a whole file. `mapping` is a report's, a dict, or JSON."""
        query: dict[str, Any] = dict(options)
        key = key_of(query.pop("idempotency_key", None))
        form = {"mapping": mapping if isinstance(mapping, bytes) else encode(mapping)}
        return exchange(Import, Call("POST", "/v1/imports", query, None, key, upload=file, form=form))

    @operation
    def get_import(self, import_id: str, *, wait: float = 0) -> Steps[Import]:
        return get(Import, f"/v1/imports/{segment(import_id)}", {"wait": wait})

    @paged
    def list_imports(self, **query: Unpack[fields.Paging]) -> Listing[Import, Page[Import]]:
        return Listing(Page[Import], "/v1/imports", query)

    @operation
    def export(self, file: Sink) -> Steps[None]:
        """Writes the whole org to `file`; on a client with a scope, that scope alone."""
        return download("/v1/export", file)

    @operation
    def restore(self, file: IO[bytes], *, idempotency_key: str | None = None) -> Steps[Restored]:
        """Puts an export into an empty org, or a one-scope export into an empty scope."""
        return exchange(
            Restored, Call("POST", "/v1/restore", idempotency_key=key_of(idempotency_key), upload=file)
        )
