"""`kith demo`."""

import shlex
from typing import Annotated

import typer

from kith.cli.demo import crm
from kith.cli.demo.tour import Scene, scenes
from kith.cli.printing import JsonOption, say, say_json
from kith.client import Client, NotFound
from kith.errors import Conflict
from kith.schemas.base import Reply

app = typer.Typer()

SCOPE = "demo"


class Tour(Reply):
    scope: str
    records: int
    edges: int
    scenes: list[Scene]
    commands: list[str]
    console: str
    remove: str


class Removed(Reply):
    scope: str
    records: int


@app.command()
def demo(
    scope: Annotated[
        str | None, typer.Option(help=f"Where the invented data goes. Default: {SCOPE}.")
    ] = None,
    remove: Annotated[bool, typer.Option("--remove", help="Erase the demo's records and documents.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Load a small invented CRM into a scope of its own, and show what Kith makes of it."""
    name = SCOPE if scope is None else scope
    with Client(scope=name) as client:
        if remove:
            removed = Removed(scope=name, records=crm.remove(client))
            if as_json:
                say_json(removed)
            else:
                say(f"Erased {removed.records} records from the scope {name}.")
            return
        if scope is None and _holds_other_data(client):
            raise Conflict("scope_in_use", f"The scope {SCOPE} holds other data. Choose one with --scope.")
        crm.load(client)
        tour = _tour(client, name)
    if as_json:
        say_json(tour)
    else:
        _narrate(tour)


def _holds_other_data(client: Client) -> bool:
    try:
        client.get_record(crm.refs()[0])
    except NotFound:
        return any(client.list_records(page_size=1)) or any(client.list_documents(page_size=1))
    return False


def _tour(client: Client, scope: str) -> Tour:
    shape = client.get_shape()
    option = f"--scope {shlex.quote(scope)}"
    return Tour(
        scope=scope,
        records=shape.nodes,
        edges=shape.entity_edges,
        scenes=list(scenes(client)),
        commands=[
            f'kith recall "What is blocking the Larkfield deal?" --limit 3 {option}',
            f'kith recall "Where does Priya Venn work?" --as-of {crm.BEFORE_THE_MOVE} --limit 3 {option}',
            f"kith recall --about {crm.INES} {option}",
        ],
        console=f"{client.url}/console",
        remove="kith demo --remove" + ("" if scope == SCOPE else f" {option}"),
    )


def _narrate(tour: Tour) -> None:
    say(f"An invented CRM is in the scope {tour.scope}: {tour.records} records and {tour.edges} edges.")
    for number, scene in enumerate(tour.scenes, 1):
        say(f"\n{number}. {scene.title}", bold=True)
        say(f"   {scene.call}", dim=True)
        for result in scene.results or ["Nothing came of it."]:
            say(f"     {result}", fg="green")
    say("\nTry next", bold=True)
    for command in tour.commands:
        say(f"   {command}")
    say(f"\nOr open {tour.console} and choose the scope {tour.scope}.")
    say(f"To take the demo out again: {tour.remove}")
