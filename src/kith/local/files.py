"""Files that appear only when they are whole, and that only their owner can read."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from kith.errors import Invalid
from kith.local import locks


@contextmanager
def atomic_write(file: Path) -> Iterator[Path]:
    """Gives the path to write to. It replaces `file` if the block ends well."""
    target = file.resolve()
    if not target.parent.is_dir() or (target.exists() and not target.is_file()):
        raise Invalid("invalid_file", f"{file} must be an ordinary file, in a folder that exists.")
    with TemporaryDirectory(prefix=".kith-", dir=target.parent) as folder:
        draft = Path(folder, "draft")
        draft.touch(0o600)
        yield draft
        with draft.open("rb") as written:
            os.fsync(written.fileno())
        draft.replace(target)


POSTGRES = "postgres"
SERVER_URL = "server.url"
ADMIN_KEY = "admin.key"
POSTGRES_URL = "postgres.url"


def write(data_dir: Path, name: str, value: str) -> None:
    with atomic_write(data_dir / name) as draft:
        draft.write_text(value)


def read(data_dir: Path, name: str) -> str | None:
    try:
        return (data_dir / name).read_text().strip()
    except FileNotFoundError:
        return None


@contextmanager
def announce(data_dir: Path, name: str, url: str) -> Iterator[None]:
    """Locks both the file and the folder, because a copy made of links shares the file."""
    with ExitStack() as held:
        held.enter_context(locks.hold(data_dir, shared=True))
        with atomic_write(data_dir / name) as draft:
            draft.write_text(url)
            held.enter_context(locks.hold(draft, shared=False))
        try:
            yield
        finally:
            # Another server on the same folder may have put its own there since.
            if read(data_dir, name) == url:
                (data_dir / name).unlink(missing_ok=True)


def announced(data_dir: Path, name: str) -> str | None:
    """The URL of a server that runs on this very folder, never one that was copied here or left by a kill."""
    is_live = locks.is_held(data_dir / name, shared=True) and locks.is_held(data_dir, shared=False)
    return read(data_dir, name) if is_live else None


def home(data_dir: Path) -> Path:
    """Makes the data folder if it is missing. One that exists keeps its permissions."""
    data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
    return data_dir.resolve()
