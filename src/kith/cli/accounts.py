"""`kith org` and `kith key`. They work on the database, so they need no key themselves."""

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
    from kith.accounts.orgs import create_org
    from kith.cli.database import borrowed

    with borrowed() as engine:
        print(create_org(engine, name))


@key.command("create")
def key_create(
    org: Org = "default",
    role: Literal["read", "write", "admin"] = "write",
    scope: Annotated[str | None, typer.Option(help="The only scope that the key reaches.")] = None,
    label: Annotated[str | None, typer.Option(help="What the key is for.")] = None,
) -> None:
    """Make a key and print it. It cannot be shown again."""
    from kith.accounts.keys import create_key
    from kith.cli.database import borrowed

    with borrowed() as engine:
        print(create_key(engine, org, role, scope, label))


@key.command("list")
def key_list(org: Org = "default") -> None:
    """List an org's keys."""
    from rich.console import Console
    from rich.table import Table

    from kith.accounts.keys import list_keys
    from kith.cli.database import borrowed

    table = Table("id", "role", "scope", "created", "revoked", "label", box=None, pad_edge=False)
    with borrowed() as engine:
        for found in list_keys(engine, org):
            revoked = f"{found.revoked_at:%F}" if found.revoked_at else None
            table.add_row(
                found.key_id, found.role, found.scope, f"{found.created_at:%F}", revoked, found.label
            )
    # Wide enough that no id is ever cut short.
    Console(markup=False, emoji=False, width=10_000).print(table)


@key.command("revoke")
def key_revoke(
    key_id: Annotated[str, typer.Argument(help="As `kith key list` shows it.")], org: Org = "default"
) -> None:
    """Revoke a key."""
    from kith.accounts.keys import revoke_key
    from kith.cli.database import borrowed

    with borrowed() as engine:
        revoke_key(engine, org, key_id)
