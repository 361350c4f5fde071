"""Client commands that work on much data at once: `kith backfill`, `import`, `undo`, `export` and `restore`."""

import gzip
import json
import sys
from collections import Counter
from contextlib import nullcontext
from pathlib import Path
from types import SimpleNamespace
from typing import TYPE_CHECKING, Annotated, Any

import typer

from kith.cli.terminal import JsonOption, ScopeOption, fail, progress_bar, say, say_json, warn
from kith.client import Client
from kith.local.files import atomic_write
from kith.schemas.backfills import BackfillReply
from kith.schemas.imports import Import

if TYPE_CHECKING:
    from rich.progress import Progress

app = typer.Typer()

_SHOWN_REJECTIONS = 20
# An import that has not moved for this many polls may wait for something that the server's status names.
_STALLED_POLLS = 10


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
    """Run channels over what is already saved. Use it after adding a model, rule or relation type."""
    request: dict[str, Any] = {"channels": channels, "type": type, "since": since, "dry_run": dry_run}
    with Client(scope=scope) as client:
        replies = [client.backfill(**request)]
        while cursor := replies[-1].next_cursor:
            replies.append(client.backfill(**request, cursor=cursor))
    total = _sum_backfills(replies)
    if as_json:
        say_json(total)
        return
    print(f"{'Would start' if dry_run else 'Started'} {total.jobs} jobs, on {total.characters:,} characters.")
    for channel, count in total.channels.items():
        print(f"  {channel}: {count}")
    if total.retried:
        print(f"Failed jobs to run again: {total.retried}")


def _sum_backfills(replies: list[BackfillReply]) -> BackfillReply:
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


@app.command("import")
def import_file(
    file: Annotated[Path, typer.Argument(help="CSV, TSV, XLSX, JSON Lines or vCard.")],
    type: Annotated[str | None, typer.Option(help="contact, company, deal or a word of your own.")] = None,
    mapping: Annotated[Path | None, typer.Option(help="A JSON file that says what the columns are.")] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show what would change, and store nothing.")
    ] = False,
    complete: Annotated[
        bool, typer.Option("--complete", help="Archive the records that the file lacks.")
    ] = False,
    force: Annotated[bool, typer.Option("--force", help="With --complete: however many they are.")] = False,
    scope: ScopeOption = None,
    as_json: JsonOption = False,
) -> None:
    """Load a file of records. Run it again whenever the file has changed."""
    columns = mapping.read_bytes() if mapping else b"{}"
    with Client(scope=scope) as client, file.open("rb") as content:
        started = client.start_import(
            content, columns, type=type, dry_run=dry_run, complete=complete, force=force
        )
        report = _wait_with_progress(client, started)
    if as_json:
        say_json(report)
    else:
        _describe_import(report)
    if report.status == "failed":
        fail(f"the import failed after {report.rows_done:,} rows: {report.error}")
    if report.rejected_rows and report.rejected_rows + report.skipped == report.rows:
        fail("no row could be imported.")


@app.command()
def undo(
    import_id: Annotated[str, typer.Argument(help="The id that `kith import` printed.")],
    scope: ScopeOption = None,
    as_json: JsonOption = False,
) -> None:
    """Take an import back, as if it had never come."""
    with Client(scope=scope) as client:
        report = _wait_with_progress(client, client.undo_import(import_id))
    if as_json:
        say_json(report)
    if report.status == "failed":
        fail(f"the undo failed: {report.error} Run it again to go on.")
    if not as_json:
        print(f"Undid the import of {_rows(report)}.")


def _wait_with_progress(client: Client, report: Import) -> Import:
    with progress_bar(transient=True, disable=not sys.stderr.isatty()) as bar:
        task = bar.add_task(_activity(report), total=report.rows)
        stalled = 0
        while report.import_id and report.status in ("queued", "running", "undoing"):
            before, report = report, client.get_import(report.import_id, wait=0.5)
            stalled = stalled + 1 if report == before else 0
            if stalled == _STALLED_POLLS:
                for warning in client.status().warnings:
                    warn(warning)
            bar.update(task, completed=report.rows_done, description=_activity(report))
    return report


def _activity(report: Import) -> str:
    if report.status == "undoing":
        return "Undoing"
    return "Importing" if report.rows_done < report.rows else "Running rules"


def _rows(report: Import) -> str:
    return f"{report.rows:,} {'row' if report.rows == 1 else 'rows'} of type {report.mapping.type}"


def _describe_import(report: Import) -> None:
    counts = {name: getattr(report, name) for name in ("created", "updated", "unchanged", "skipped")}
    more = {"archived": report.archived, "merged": report.merged, "values or edges ended": report.ended}
    counts |= {"rejected": report.rejected_rows} | {name: count for name, count in more.items() if count}
    outcome = ", ".join(f"{count:,} {name}" for name, count in counts.items())
    notes = [
        f"Row {rejection.row}{f', {rejection.column}' if rejection.column else ''}: {rejection.reason}"
        + (" The rest of the row stands." if rejection.row_stored else "")
        for rejection in report.rejected[:_SHOWN_REJECTIONS]
    ]
    if (unlisted := report.rejected_rows + report.rejected_cells - len(notes)) > 0:
        notes.append(f"And {unlisted:,} more rejected rows and cells. --json lists them.")
    notes += report.warnings
    if report.dry_run:
        # Standard output is the mapping alone, ready for --mapping.
        say_json(report.mapping)
        notes.append(f"{_rows(report)}: {outcome}. Nothing was stored.")
    else:
        print(f"{_rows(report)}: {outcome}.")
        notes.append(f"To take it back: kith undo {report.import_id}")
    for note in notes:
        warn(note)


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
        _file_progress() as progress,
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
    """Load an export. An org's needs an empty org, and a scope's an empty scope."""
    with Client(scope=scope) as client, file.open("rb") as raw, _file_progress() as progress:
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


def _file_progress() -> "Progress":
    from rich.progress import BarColumn, FileSizeColumn, TimeElapsedColumn

    columns = ("{task.description}", BarColumn(), FileSizeColumn(), TimeElapsedColumn())
    return progress_bar(*columns, transient=True)
