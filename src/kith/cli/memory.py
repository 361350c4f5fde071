"""`kith save`, `kith recall` and `kith status`: clients of the API."""

import sys
from typing import Annotated, Any

import typer

from kith.client import Client
from kith.config import Settings
from kith.schemas.base import Reply
from kith.schemas.recall import Recall
from kith.schemas.saves import Save

app = typer.Typer()

Scope = Annotated[str | None, typer.Option(help="The scope to work in.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print the server's reply.")]


@app.command()
def save(
    content: Annotated[str | None, typer.Argument(help="The text. - reads standard input.")] = None,
    email: str | None = None,
    name: str | None = None,
    website_url: str | None = None,
    linkedin_url: str | None = None,
    phone: str | None = None,
    record_id: str | None = None,
    type: Annotated[str | None, typer.Option(help="contact, company or a word of your own.")] = None,
    properties: Annotated[
        list[str] | None, typer.Option("--property", "-p", metavar="NAME=VALUE", help="May be repeated.")
    ] = None,
    timestamp: Annotated[str | None, typer.Option(help="When this was said. Default: now.")] = None,
    collection_graph: Annotated[bool | None, typer.Option(help="Draw edges from properties.")] = None,
    smart_graph: Annotated[bool | None, typer.Option(help="Draw edges from the text.")] = None,
    wait: Annotated[int, typer.Option(help="Seconds to wait for the background work.")] = 30,
    scope: Scope = None,
    as_json: AsJson = False,
) -> None:
    """Save text and properties about a record, which at least one option must name."""
    body = _given(
        content=sys.stdin.read() if content == "-" else content,
        email=email,
        name=name,
        website_url=website_url,
        linkedin_url=linkedin_url,
        phone=phone,
        record_id=record_id,
        type=type,
        properties=dict(map(_property, properties or [])),
        timestamp=timestamp,
        collection_graph=collection_graph,
        smart_graph=smart_graph,
    )
    with Client.find(Settings(), scope) as client:
        reply = client.save(Save.model_validate(body), wait)
    _show(reply, as_json, f"{'Created' if reply.created else 'Saved on'} {reply.record_id}")
    dropped = reply.dropped + (reply.job.dropped if reply.job else [])
    for note in reply.warnings + [f"Dropped: {item.detail}" for item in dropped]:
        print(note, file=sys.stderr)
    if reply.job and reply.job.status == "failed":
        sys.exit(f"kith: the save is stored, but its job {reply.job.job_id} failed: {reply.job.error}")


@app.command()
def recall(
    query: Annotated[str | None, typer.Argument(help="A question or keywords.")] = None,
    about: Annotated[
        str | None, typer.Option(help="Keep to this record: an id, email, domain or name.")
    ] = None,
    limit: Annotated[int | None, typer.Option(help="Results from each source.")] = None,
    as_of: Annotated[str | None, typer.Option(help="Answer with what was true then.")] = None,
    scope: Scope = None,
    as_json: AsJson = False,
) -> None:
    """Print what Kith knows, as cited Markdown."""
    with Client.find(Settings(), scope) as client:
        reply = client.recall(
            Recall.model_validate(_given(query=query, about=about, limit=limit, as_of=as_of))
        )
    _show(reply, as_json, reply.context or "Nothing found.")


@app.command()
def status(
    check: Annotated[bool, typer.Option(help="Try the model with one tiny call.")] = True,
    scope: Scope = None,
    as_json: AsJson = False,
) -> None:
    """Show the background work and the models in use."""
    with Client.find(Settings(), scope) as client:
        reply = client.status(check=check)
    age = reply.oldest_job_age_seconds
    lines = [
        f"Pending jobs: {reply.pending_jobs}" + (f" (the oldest for {age:.0f} s)" if age else ""),
        f"Failed jobs:  {reply.failed_jobs}",
        f"Embedder:     {reply.models.embedder}",
        f"Extractor:    {reply.models.extractor}",
    ]
    if reply.llm_check:
        problem = reply.llm_check.problem
        lines.append(f"Model:        {f'does not answer. {problem}' if problem else 'answers'}")
    if reply.waiting_jobs:
        lines.append(f"Waiting jobs: {reply.waiting_jobs}")
    _show(reply, as_json, "\n".join(lines + reply.warnings))


def _given(**fields: Any) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}


def _property(pair: str) -> tuple[str, str]:
    name, equals, value = pair.partition("=")
    if not equals:
        raise typer.BadParameter(f"{pair!r} is not NAME=VALUE", param_hint="--property")
    return name, value


def _show(reply: Reply, as_json: bool, text: str) -> None:
    print(reply.model_dump_json(by_alias=True, exclude_unset=True, indent=2) if as_json else text)
