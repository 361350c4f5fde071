"""`kith export` and `kith restore`."""

import gzip
import json
from contextlib import nullcontext
from pathlib import Path
from types import SimpleNamespace
from typing import TYPE_CHECKING, Annotated

import typer

from kith.cli.printing import JsonOption, ScopeOption, say, say_json
from kith.client import Client
from kith.local.files import atomic_write

if TYPE_CHECKING:
    from rich.progress import Progress

app = typer.Typer()


@app.command()
def export(
    file: Annotated[Path, typer.Argument(help="Where to write. A name that ends in .gz is compressed.")],
    scope: Annotated[str | None, typer.Option(help="Export this scope alone.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Write the whole org, or one scope, to a file. The file appears only when it is whole."""
    from kith.exports.file_format import verify

    with (
        atomic_write(file) as draft,
        Client(scope=scope) as client,
        _progress() as progress,
        draft.open("w+b") as raw,
    ):
        task = progress.add_task("Exporting", total=None)
        with gzip.open(raw, "wb", compresslevel=3) if file.suffix == ".gz" else nullcontext(raw) as out:
            client.export(SimpleNamespace(write=lambda chunk: progress.advance(task, out.write(chunk))))
        progress.update(task, description="Checking")
        _, counts = verify(raw)
    print(json.dumps({"counts": counts}, indent=2) if as_json else f"Exported {_summary(counts)} to {file}.")


@app.command()
def restore(
    file: Annotated[Path, typer.Argument(help="An export, plain or gzipped.", exists=True, dir_okay=False)],
    scope: ScopeOption = None,
    as_json: JsonOption = False,
) -> None:
    """Put an export into an empty org, or a one-scope export into an empty scope."""
    with Client(scope=scope) as client, file.open("rb") as raw, _progress() as progress:
        # This reports a bad key before the upload and not after it.
        client.status()
        restored = client.restore(progress.wrap_file(raw, file.stat().st_size, description="Restoring"))
    if as_json:
        say_json(restored)
        return
    print(f"Restored {_summary(restored.counts)}{f' into {restored.scope}' if restored.scope else ''}.")
    if restored.registry == "replaced":
        print("The org now has the export's registry and settings.")
    if restored.vectors_queued:
        print(f"This server has another embedder, so jobs now embed {restored.vectors_queued:,} texts again.")
    for warning in restored.warnings:
        say(warning)


def _summary(counts: dict[str, int]) -> str:
    words = {"scope": "scopes", "record": "records", "source": "sources", "memory": "memories"}
    return ", ".join(
        f"{counts.get(kind, 0):,} {kind if counts.get(kind) == 1 else plural}"
        for kind, plural in words.items()
    )


def _progress() -> "Progress":
    from rich.console import Console
    from rich.progress import BarColumn, FileSizeColumn, Progress, TimeElapsedColumn

    columns = ("{task.description}", BarColumn(), FileSizeColumn(), TimeElapsedColumn())
    return Progress(*columns, console=Console(stderr=True), transient=True)
