"""`kith save`, `kith recall` and `kith status`: clients of the API."""

import json
import re
import sys
from typing import Annotated, Any

import typer

from kith.cli.terminal import JsonOption, ScopeOption, fail, one_line, say, say_json, sentence_of, warn
from kith.client import Client
from kith.errors import Invalid
from kith.schemas.base import MAX_TEXT
from kith.schemas.jobs import Status
from kith.schemas.saves import SaveReply

app = typer.Typer()

_KINDS = ("email", "websiteUrl", "phone", "linkedinUrl", "name")


def _repeated(*names: str, metavar: str, help: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=f"{help} May be repeated.")


@app.command()
def save(
    content: Annotated[str | None, typer.Argument(help="The text. - reads standard input.")] = None,
    email: str | None = None,
    name: str | None = None,
    website_url: str | None = None,
    linkedin_url: str | None = None,
    phone: str | None = None,
    record_id: str | None = None,
    custom_key: Annotated[str | None, typer.Option(metavar="NAME=VALUE", help="As in hubspot=51.")] = None,
    type: Annotated[str | None, typer.Option(help="contact, company or a word of your own.")] = None,
    properties: Annotated[
        list[str] | None,
        _repeated(
            "--property", "-p", metavar="NAME=VALUE", help="NAME:=JSON sends a number, a list or null."
        ),
    ] = None,
    relations: Annotated[
        list[str] | None,
        _repeated(
            "--relation",
            "-r",
            metavar="TYPE=TARGET",
            help="The target is an email, a domain, or KIND:VALUE as in name:Ola or id:rec_1.",
        ),
    ] = None,
    tags: Annotated[list[str] | None, _repeated("--tag", metavar="TAG", help="A label to filter by.")] = None,
    timestamp: Annotated[str | None, typer.Option(help="When this was said. Default: now.")] = None,
    external_id: Annotated[str | None, typer.Option(help="Saving it again makes a new version.")] = None,
    pinned: Annotated[bool | None, typer.Option(help="Show the text in every recall about them.")] = None,
    metadata: Annotated[
        list[str] | None, _repeated(metavar="NAME=VALUE", help="Comes back with the text, as in url=...")
    ] = None,
    extract: Annotated[bool | None, typer.Option(help="Read properties from the text.")] = None,
    collection_graph: Annotated[bool | None, typer.Option(help="Draw edges from properties.")] = None,
    smart_graph: Annotated[bool | None, typer.Option(help="Draw edges from the text.")] = None,
    entity_graph: Annotated[bool | None, typer.Option(help="Also to names alone. Needs a model.")] = None,
    wait: Annotated[int, typer.Option(min=0, max=60, help="Seconds to wait for the background work.")] = 30,
    scope: ScopeOption = None,
    as_json: JsonOption = False,
) -> None:
    """Save text, properties and relations about a record. At least one option must name it."""
    if not any((email, name, website_url, linkedin_url, phone, record_id, custom_key)):
        raise Invalid(
            "no_identity",
            "Say whom this is about, with --email, --name, --website-url, --linkedin-url, --phone, "
            "--record-id or --custom-key.",
        )
    key = _pair(custom_key, "--custom-key") if custom_key else None
    body = _given(
        content=_standard_input() if content == "-" else content,
        email=email,
        name=name,
        website_url=website_url,
        linkedin_url=linkedin_url,
        phone=phone,
        record_id=record_id,
        custom_key=key and {"name": key[0], "value": key[1]},
        type=type,
        properties=dict(_member(pair, "--property") for pair in properties or []),
        relations=list(map(_relation, relations or [])),
        tags=tags,
        timestamp=timestamp,
        external_id=external_id,
        pinned=pinned,
        metadata=dict(_member(pair, "--metadata") for pair in metadata) if metadata else None,
        extract=extract,
        collection_graph=collection_graph,
        smart_graph=smart_graph,
        entity_graph=entity_graph,
    )
    with Client(scope=scope) as client:
        reply = client.save(**body, wait=wait)
    if as_json:
        say_json(reply)
    else:
        _describe_save(reply)
    dropped = reply.dropped + (reply.job.dropped if reply.job else [])
    for note in reply.warnings + [f"Dropped: {item.detail}" for item in dropped]:
        warn(note)
    if reply.job and reply.job.status == "failed":
        fail(f"the save is stored, but its job {reply.job.job_id} failed: {reply.job.error}")


@app.command()
def recall(
    query: Annotated[str | None, typer.Argument(help="A question or keywords.")] = None,
    about: Annotated[
        str | None, typer.Option(help="Keep to this record: an id, email, domain or name.")
    ] = None,
    alias_expansion: Annotated[
        bool, typer.Option("--alias-expansion", help="Widen --about to its company and colleagues.")
    ] = False,
    tags: Annotated[
        list[str] | None, _repeated("--tag", metavar="TAG", help="Keep to text with this tag.")
    ] = None,
    limit: Annotated[int | None, typer.Option(help="Results from each source.")] = None,
    max_tokens: Annotated[int | None, typer.Option(help="The size of the answer.")] = None,
    as_of: Annotated[str | None, typer.Option(help="Answer with what was true then.")] = None,
    known_at: Annotated[str | None, typer.Option(help="Answer with what Kith knew then.")] = None,
    scope: ScopeOption = None,
    as_json: JsonOption = False,
) -> None:
    """Print what Kith knows, as cited Markdown."""
    if not query and not about:
        raise Invalid("no_query", 'Ask something, as in `kith recall "Who keeps bees?"`, or give --about.')
    options = _given(
        about=about, tags=tags, limit=limit, max_tokens=max_tokens, as_of=as_of, known_at=known_at
    )
    with Client(scope=scope) as client:
        reply = client.recall(query, alias_expansion=alias_expansion, **options)
    if as_json:
        say_json(reply)
    elif reply.context:
        _describe_context(reply.context)
    else:
        say("Nothing found.")
    for warning in reply.warnings:
        warn(warning)


@app.command()
def status(
    check: Annotated[bool, typer.Option(help="Try the model with one tiny call.")] = True,
    scope: ScopeOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show the background work and the models in use."""
    with Client(scope=scope) as client:
        reply = client.status(check=check)
    if as_json:
        say_json(reply)
    else:
        _describe_status(client.url, reply)


def _describe_save(reply: SaveReply) -> None:
    done = "Created" if reply.created else "Promoted the stub" if reply.promoted else "Saved on"
    say(f"{done} {reply.record_id}", bold=True)
    for edge in reply.edges:
        say(f"  {sentence_of(edge)}")
    if reply.job and reply.job.status in ("queued", "running"):
        say(f"  Its job {reply.job.job_id} is {reply.job.status}. {reply.job.waiting or ''}".rstrip())
    elif reply.job and (wrote := [f"{kind} {count}" for kind, count in reply.job.wrote if count]):
        say(f"  In the background: {', '.join(wrote)}")


def _describe_context(context: str) -> None:
    for line in context.split("\n"):
        text, bracket, citation = line.rpartition(" [")
        if bracket and citation.endswith("]"):
            say(text, nl=False)
            say(bracket + citation, dim=True)
        else:
            say(line, bold=line.startswith("## "))


def _describe_status(url: str, reply: Status) -> None:
    age = reply.oldest_job_age_seconds
    say(f"Server:       {url}")
    say(f"Pending jobs: {reply.pending_jobs}" + (f" (the oldest for {age:.0f} s)" if age else ""))
    if reply.waiting_jobs:
        say(f"Waiting jobs: {reply.waiting_jobs}", fg="yellow")
    say(f"Failed jobs:  {reply.failed_jobs}", fg="red" if reply.failed_jobs else None)
    say(f"Embedder:     {reply.models.embedder}")
    say(f"Extractor:    {reply.models.extractor}")
    if reply.llm_check:
        problem = reply.llm_check.problem
        say(f"Model:        {f'does not answer. {one_line(problem)}' if problem else 'answers'}")
    for warning in reply.warnings:
        say(warning, fg="yellow")


def _standard_input() -> str:
    # A character takes at most four bytes.
    given = sys.stdin.buffer.read(4 * MAX_TEXT + 1)
    if len(given) > 4 * MAX_TEXT:
        raise Invalid("text_too_long", f"A text may have at most {MAX_TEXT:,} characters.")
    try:
        return given.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise Invalid("invalid_text", f"Standard input is not UTF-8 text, at byte {error.start}.") from error


def _given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def _pair(given: str, option: str) -> tuple[str, str]:
    name, equals, value = given.partition("=")
    if not (name and equals):
        raise typer.BadParameter(f"{given!r} needs a name and then =", param_hint=option)
    return name, value


def _member(given: str, option: str) -> tuple[str, Any]:
    name, value = _pair(given, option)
    if not name.endswith(":"):
        return name, value
    try:
        return name[:-1], json.loads(value)
    except ValueError as error:
        raise typer.BadParameter(f"{value!r} is not JSON", param_hint=option) from error


def _relation(given: str) -> dict[str, Any]:
    relation, target = _pair(given, "--relation")
    kind, _, value = target.partition(":")
    if kind == "id":
        return {"relation_type": relation, "to_record_id": value}
    if kind not in _KINDS:
        if not re.fullmatch(r"[^\s.]+(\.[^\s.]+)+", target):
            raise typer.BadParameter(
                f"{target!r} is no email or domain. Put its kind first: {':, '.join(_KINDS)}: or id:",
                param_hint="--relation",
            )
        # Imported here because it is slow to load, and most commands do not need it.
        from kith.domain.identity.identifiers import address_kind

        kind, value = address_kind(target), target
    return {"relation_type": relation, "to_identity": {"kind": kind, "value": value}}
