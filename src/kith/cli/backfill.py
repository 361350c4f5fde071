"""`kith backfill`."""

from collections import Counter
from typing import Annotated, Any

import typer

from kith.cli.printing import JsonOption, ScopeOption, say_json
from kith.client import Client
from kith.schemas.backfills import BackfillReply

app = typer.Typer()


@app.command()
def backfill(
    channels: Annotated[
        list[str], typer.Argument(help="Any of extraction, collectionGraph, smartGraph and entityGraph.")
    ],
    type: Annotated[str | None, typer.Option(help="Keep to records of this type.")] = None,
    since: Annotated[str | None, typer.Option(help="Keep to what was said then or later.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Count, and start nothing.")] = False,
    scope: ScopeOption = None,
    as_json: JsonOption = False,
) -> None:
    """Run channels over what is already saved, after a model, rule or relation type was added."""
    request: dict[str, Any] = {"channels": channels, "type": type, "since": since, "dry_run": dry_run}
    with Client(scope=scope) as client:
        replies = [client.backfill(**request)]
        while cursor := replies[-1].next_cursor:
            replies.append(client.backfill(**request, cursor=cursor))
    total = _sum(replies)
    if as_json:
        say_json(total)
        return
    print(f"{'Would start' if dry_run else 'Started'} {total.jobs} jobs, on {total.characters:,} characters.")
    for channel, count in total.channels.items():
        print(f"  {channel}: {count}")
    if total.retried:
        print(f"Failed jobs to run again: {total.retried}")


def _sum(replies: list[BackfillReply]) -> BackfillReply:
    channels = Counter(replies[0].channels)
    for reply in replies[1:]:
        channels.update(reply.channels)
    return BackfillReply(
        jobs=sum(reply.jobs for reply in replies),
        channels=channels,
        characters=sum(reply.characters for reply in replies),
        retried=sum(reply.retried for reply in replies),
        next_cursor=None,
    )
