"""Output for terminals. All text that came from a server or a user goes through here."""

import re
import sys
from typing import TYPE_CHECKING, Annotated, Any, NoReturn

import typer

if TYPE_CHECKING:
    from pydantic import BaseModel
    from rich.progress import Progress

    from kith.schemas.records import Edge, RecordSummary

ScopeOption = Annotated[str | None, typer.Option(help="The scope to work in.")]
JsonOption = Annotated[bool, typer.Option("--json", help="Print the reply as JSON.")]

# Control characters, and the marks that reverse the direction of text. Tabs and line feeds are harmless.
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def escape_controls(text: str) -> str:
    """Writes control characters as JSON escapes, so that a terminal shows them and does not act on them."""
    return _CONTROL.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def say(text: str = "", **style: Any) -> None:
    """The style is dropped where the output is not a terminal."""
    typer.secho(escape_controls(text), **style)


def warn(text: str) -> None:
    print(escape_controls(text), file=sys.stderr)


def fail(message: str) -> NoReturn:
    sys.exit(escape_controls(f"kith: {message}"))


def say_json(reply: "BaseModel") -> None:
    say(reply.model_dump_json(by_alias=True, indent=2))


def progress_bar(*columns: Any, **options: Any) -> "Progress":
    """Drawn on standard error. rich is imported here because it is slow to load."""
    from rich.console import Console
    from rich.progress import Progress

    return Progress(*columns, console=Console(stderr=True), **options)


def one_line(text: str) -> str:
    return " ".join(text.split())


def name_of(record: "RecordSummary") -> str:
    name = one_line(record.name or record.record_id)
    return f"{name} (stub)" if record.is_stub else name


def sentence_of(edge: "Edge") -> str:
    return f"{name_of(edge.from_)} {edge.relation_type} {name_of(edge.to)}"
