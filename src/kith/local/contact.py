"""Files in the data folder through which commands find the local server and its key."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from kith.local.files import drafted

SERVER_URL = "server.url"
ADMIN_KEY = "admin.key"
POSTGRES_URL = "postgres.url"


def write(data_dir: Path, name: str, value: str) -> None:
    with drafted(data_dir / name) as draft:
        draft.write_text(value)


def read(data_dir: Path, name: str) -> str | None:
    try:
        return (data_dir / name).read_text().strip()
    except FileNotFoundError:
        return None


@contextmanager
def announce(data_dir: Path, name: str, url: str) -> Iterator[None]:
    write(data_dir, name, url)
    try:
        yield
    finally:
        # Another server on the same folder may have put its own there since.
        if read(data_dir, name) == url:
            (data_dir / name).unlink(missing_ok=True)


def home(data_dir: Path) -> Path:
    """Makes the data folder if it is missing. One that exists keeps its permissions."""
    data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
    return data_dir.resolve()
