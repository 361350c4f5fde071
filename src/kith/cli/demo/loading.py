"""Putting the invented CRM into a scope, and taking it out."""

from contextlib import suppress

from kith.cli.demo import crm
from kith.client import Client, NotFound, Refused
from kith.errors import Unavailable
from kith.schemas.documents import DocumentReply
from kith.schemas.saves import Failure, SaveReply


def load(client: Client) -> None:
    """Returns when the background work has ended. Loading again changes nothing."""
    for saves in crm.ROUNDS:
        for reply in client.save_batch(saves, wait=60):
            _finish(client, reply)
    for document in client.save_documents(crm.DOCUMENTS, wait=60):
        _finish(client, document)


def remove(client: Client) -> int:
    """Erases the demo's documents and records, and nothing else in the scope. Gives the number of records."""
    names = {document["name"] for document in crm.DOCUMENTS}
    for document in list(client.list_documents()):
        if document.name in names:
            client.erase_document(document.document_id)
    erased = 0
    for ref in crm.refs():
        with suppress(NotFound):
            erased += client.erase_record(ref).records
    return erased


def _finish(client: Client, reply: SaveReply | DocumentReply | Failure) -> None:
    if isinstance(reply, Failure):
        raise Refused(reply.error)
    job = reply.job
    # A model may be slow, but a job that nothing has picked up in a minute has no worker.
    while job and job.status in ("queued", "running"):
        job = client.get_job(job.job_id, wait=60)
        if job.status == "queued":
            cause = job.waiting or "Is a worker running?"
            raise Unavailable("job_waiting", f"The demo's job {job.job_id} is still queued. {cause}")
    if job and job.status == "failed":
        raise Unavailable("job_failed", f"The demo's job {job.job_id} failed: {job.error}")
