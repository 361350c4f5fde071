"""The command line. Commands import the server only when they run, so that clients start quickly."""

import sys

import typer
from pydantic import ValidationError

from kith.cli import accounts, backfill, exports, imports, memory, processes, reindex
from kith.errors import KithError

app = typer.Typer(
    help="A memory service for AI agents and CRM sync jobs.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.add_typer(processes.app)
app.add_typer(memory.app)
app.add_typer(reindex.app)
app.add_typer(backfill.app)
app.add_typer(imports.app)
app.add_typer(exports.app)
app.add_typer(accounts.org, name="org")
app.add_typer(accounts.key, name="key")


def main() -> None:
    try:
        app(prog_name="kith")
    except (KithError, OSError) as error:
        sys.exit(f"kith: {error}")
    except ValidationError as error:
        sys.exit("\n".join(_explain(error)))


def _explain(error: ValidationError) -> list[str]:
    lines = []
    for fault in error.errors():
        name = ".".join(map(str, fault["loc"]))
        if error.title == "Settings":
            name = f"KITH_{name.upper()}"
        lines.append(f"kith: {name or error.title}: {fault['msg']}")
    return lines
