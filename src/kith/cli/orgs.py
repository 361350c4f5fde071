"""`kith org` and `kith key`. They work on the database, so they need no key themselves."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Annotated, Literal

import typer

org = typer.Typer(help="Orgs.", no_args_is_help=True)
key = typer.Typer(help="API keys.", no_args_is_help=True)
app = typer.Typer()
app.add_typer(org, name="org")
app.add_typer(key, name="key")

Org = Annotated[str, typer.Argument(help="The org's name.")]


@org.command("create")
def org_create(name: str) -> None:
    """Make an org and print its admin key."""
    from kith.cli.database import borrowed
    from kith.orgs.orgs import create_org

    with borrowed() as engine:
        print(create_org(engine, name))


@org.command("list")
def org_list() -> None:
    """List the orgs. The log names them by id."""
    from kith.cli.database import borrowed
    from kith.orgs.orgs import list_orgs

    with borrowed() as engine:
        rows = [(str(one.id), f"{one.created_at:%F}", str(one.scopes), one.name) for one in list_orgs(engine)]
    _print_table(("id", "created", "scopes", "name"), rows)


@org.command("delete")
def org_delete(name: str, yes: Annotated[bool, typer.Option("--yes", help="Do not ask.")] = False) -> None:
    """Erase an org with its keys and all of its scopes. If this is stopped, a server finishes it."""
    from rich.console import Console
    from rich.progress import track

    from kith.cli.database import borrowed
    from kith.db import purge
    from kith.index import hnsw
    from kith.orgs.orgs import delete_org

    if not yes:
        typer.confirm(f"Erase the org {name!r} and all that it holds, for good?", abort=True, err=True)
    with borrowed() as engine:
        for scope_id in track(delete_org(engine, name), "Erasing", console=Console(stderr=True)):
            for _ in purge.purge(engine, scope_id):
                pass
        hnsw.drop_left_over(engine)


@key.command("create")
def key_create(
    org: Org = "default",
    role: Literal["read", "write", "admin"] = "write",
    scope: Annotated[str | None, typer.Option(help="The only scope that the key reaches.")] = None,
    label: Annotated[str | None, typer.Option(help="What the key is for.")] = None,
) -> None:
    """Make a key and print it. It cannot be shown again."""
    from kith.cli.database import borrowed
    from kith.orgs.keys import create_key

    with borrowed() as engine:
        print(create_key(engine, org, role, scope, label))


@key.command("list")
def key_list(org: Org = "default") -> None:
    """List an org's keys."""
    from kith.cli.database import borrowed
    from kith.orgs.keys import list_keys

    with borrowed() as engine:
        keys = list_keys(engine, org)
    _print_table(
        ("id", "role", "scope", "created", "revoked", "label"),
        (
            (one.key_id, one.role, one.scope, f"{one.created_at:%F}", _day(one.revoked_at), one.label)
            for one in keys
        ),
    )


@key.command("revoke")
def key_revoke(
    key_id: Annotated[str, typer.Argument(help="As `kith key list` shows it.")], org: Org = "default"
) -> None:
    """Revoke a key."""
    from kith.cli.database import borrowed
    from kith.orgs.keys import revoke_key

    with borrowed() as engine:
        revoke_key(engine, org, key_id)


def _day(moment: datetime | None) -> str | None:
    return f"{moment:%F}" if moment else None


def _print_table(headers: Sequence[str], rows: Iterable[Sequence[str | None]]) -> None:
    from rich.console import Console
    from rich.table import Table

    table = Table(*headers, box=None, pad_edge=False)
    for row in rows:
        table.add_row(*row)
    # Wide enough that no id is ever cut short.
    Console(markup=False, emoji=False, width=10_000).print(table)
