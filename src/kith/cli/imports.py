"""`kith import`."""

from pathlib import Path
from typing import Annotated

import typer

from kith.cli.printing import JsonOption, ScopeOption, fail, say_json, warn
from kith.client import Client
from kith.schemas.imports import Import

app = typer.Typer()

_SHOWN = 20


@app.command("import")
def import_file(
    file: Annotated[Path, typer.Argument(help="CSV, TSV, XLSX or JSON Lines.")],
    type: Annotated[str | None, typer.Option(help="contact, company, deal or a word of your own.")] = None,
    mapping: Annotated[Path | None, typer.Option(help="A JSON file that says what the columns are.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show the mapping, and store nothing.")] = False,
    scope: ScopeOption = None,
    as_json: JsonOption = False,
) -> None:
    """Load a file of records. Run it again whenever the file has changed."""
    columns = mapping.read_bytes() if mapping else b"{}"
    with Client(scope=scope) as client, file.open("rb") as content:
        started = client.start_import(content, columns, type=type, dry_run=dry_run)
        report = _wait_with_progress(client, started)
    if as_json:
        say_json(report)
    else:
        _describe(report)
    if report.status == "failed":
        fail(f"the import failed after {report.rows_done:,} rows: {report.error}")
    if report.rejected_rows and report.rejected_rows + report.skipped == report.rows:
        fail("no row could be imported.")


def _wait_with_progress(client: Client, report: Import) -> Import:
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task("Importing", total=report.rows)
        while report.import_id and report.status in ("queued", "running"):
            report = client.get_import(report.import_id, wait=0.5)
            doing = "Importing" if report.rows_done < report.rows else "Running rules"
            bar.update(task, completed=report.rows_done, description=doing)
    return report


def _describe(report: Import) -> None:
    left_out = f"{report.skipped:,} skipped, {report.rejected_rows:,} rejected"
    notes = [
        f"Row {rejection.row}{f', {rejection.column}' if rejection.column else ''}: {rejection.reason}"
        + (" The rest of the row stands." if rejection.row_stored else "")
        for rejection in report.rejected[:_SHOWN]
    ]
    if (more := report.rejected_rows + report.rejected_cells - len(notes)) > 0:
        notes.append(f"And {more:,} more rejected rows and cells. --json lists them.")
    notes += report.warnings
    if report.dry_run:
        # Standard output is the mapping alone, ready for --mapping.
        say_json(report.mapping)
        notes.append(f"{report.rows:,} rows of type {report.mapping.type}: {left_out}. Nothing was stored.")
    else:
        print(
            f"{report.rows:,} rows of type {report.mapping.type}: {report.created:,} created, "
            f"{report.updated:,} updated, {report.unchanged:,} unchanged, {left_out}."
        )
    for note in notes:
        warn(note)
