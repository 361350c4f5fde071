"""`kith backup`."""

from pathlib import Path
from typing import Annotated

import typer

from kith.config import Settings
from kith.errors import Invalid
from kith.local import backups

backup = typer.Typer(help="Backups of the embedded database, with all orgs and keys.", no_args_is_help=True)
app = typer.Typer()
app.add_typer(backup, name="backup")


@backup.command()
def create(file: Path) -> None:
    """Write a backup. The server may be running."""
    backups.create(_embedded(), file)
    print(f"Backed up to {file}.")


@backup.command()
def restore(file: Annotated[Path, typer.Argument(exists=True, dir_okay=False)]) -> None:
    """Put a backup into a data folder that has no database yet."""
    settings = _embedded()
    backups.restore(settings, file)
    print(
        f"Restored into {settings.data_dir}. Start `kith serve`. The backup's keys work as before: "
        "put one in KITH_API_KEY, or make one with `kith key create`."
    )


def _embedded() -> Settings:
    settings = Settings()
    if settings.database_url:
        raise Invalid(
            "not_embedded",
            "KITH_DATABASE_URL is set. Back that database up with its host's tools, or pg_dump.",
        )
    return settings
