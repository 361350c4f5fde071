"""Programs from conda-forge, downloaded once into the cache folder."""

import asyncio
import os
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

from filelock import FileLock

from kith.errors import Unavailable


def install(cache_dir: Path, name: str, specs: Sequence[str]) -> Path:
    """Gives the `bin` folder of an environment that holds these packages."""
    prefix = cache_dir.absolute() / name
    complete = prefix / ".complete"
    if not complete.exists():
        # Another user may have to run these programs, whatever the caller's umask.
        umask = os.umask(0o022)
        try:
            prefix.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(prefix.parent / "install.lock"):
                if not complete.exists():
                    shutil.rmtree(prefix, ignore_errors=True)
                    asyncio.run(_download(prefix, name, specs))
                    complete.touch()
        finally:
            os.umask(umask)
    return prefix / "bin"


async def _download(prefix: Path, name: str, specs: Sequence[str]) -> None:
    # Only the first run pays for this import.
    import rattler
    from rattler.exceptions import GatewayError, InstallerError, SolverError

    _say(f"Looking up {name} on conda-forge (first run only)...")
    try:
        records = await rattler.solve(
            ["conda-forge"],
            specs,
            gateway=rattler.Gateway(cache_dir=prefix.parent / "index"),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        megabytes = sum(record.size or 0 for record in records) / 1e6
        _say(f"Downloading {len(records)} packages ({megabytes:.0f} MB) into {prefix}...")
        await rattler.install(
            records, prefix, cache_dir=prefix.parent / "packages", show_progress=sys.stderr.isatty()
        )
    except (GatewayError, InstallerError, SolverError) as error:
        raise Unavailable("download_failed", f"Could not get {name} from conda-forge: {error}") from error


def _say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)
