"""The Postgres that Kith runs in its data folder when no database URL is set."""

import re
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

from filelock import FileLock, Timeout

from kith.config import Settings
from kith.errors import Conflict
from kith.local import cluster, disk, files
from kith.local.programs import install

# Whoever holds it runs the cluster.
LOCK = "postgres.lock"

# Stored data depends on the major version.
_PACKAGES = ("postgresql 18.*", "pgvector >=0.8")

_OPTIONS = {
    # No TCP. The socket lies in the cluster's folder, which only its owner can enter.
    "listen_addresses": "",
    "unix_socket_directories": ".",
    "shared_buffers": "512MB",
    "work_mem": "16MB",
    "maintenance_work_mem": "256MB",
    "min_wal_size": f"{disk.MIN_WAL_MB}MB",
    "random_page_cost": "1.1",
    "jit": "off",
    # Plans are kept until the statistics change, and an import outgrows them in seconds.
    "autovacuum_naptime": "5s",
    # Containers often have a /dev/shm of 64 MB, which a parallel index build would overrun.
    "dynamic_shared_memory_type": "mmap",
    # The details of an error quote rows, and rows hold users' text.
    "log_error_verbosity": "terse",
    "log_checkpoints": "off",
}

_POLL_SECONDS = 0.05
_MIN_CONNECTIONS = 200
# For workers and commands.
_SPARE_CONNECTIONS = 128

# A socket's whole path ends at about 100 bytes, and a URL's host gives commas and colons a meaning.
_PLAIN_SHORT_PATH = re.compile(r"[\w/.-]{1,85}", re.ASCII)


def programs(settings: Settings) -> Path:
    return install(settings.cache_dir, "postgresql-18", _PACKAGES)


def max_connections(settings: Settings, processes: int) -> str:
    return str(max(_MIN_CONNECTIONS, processes * settings.database_connections + _SPARE_CONNECTIONS))


@contextmanager
def serve(
    settings: Settings, sleep: Callable[[float], None] = time.sleep, /, **options: str
) -> Iterator[str]:
    """Runs Postgres for as long as a server needs it, lets commands find it, and gives its URL.

    It waits for the start by calling `sleep`, which may raise to call the start off.
    """
    home = files.home(settings.data_dir)
    cluster.refuse_shared(home / files.POSTGRES)
    try:
        only_server = FileLock(home / "serve.lock").acquire(timeout=0)
    except Timeout:
        raise Conflict(
            "already_serving", f"Another `kith serve` is using {home}. Stop it, or set another KITH_DATA_DIR."
        ) from None
    with only_server, ExitStack() as stack:
        owner = FileLock(home / LOCK)
        while not owner.is_locked:
            try:
                stack.enter_context(owner.acquire(timeout=0))
            except Timeout:
                sleep(_POLL_SECONDS)
        url = stack.enter_context(_run(settings, options, sleep))
        stack.enter_context(files.announce(home, files.POSTGRES_URL, url))
        yield url


def find(data_dir: Path) -> str | None:
    """The URL of the Postgres that a server runs on this folder."""
    cluster.refuse_shared(data_dir / files.POSTGRES)
    url = files.announced(data_dir, files.POSTGRES_URL)
    if (
        url
        and Path(parse_qs(urlsplit(url).query)["host"][0]).resolve() != (data_dir / files.POSTGRES).resolve()
    ):
        raise Conflict("folder_moved", f"{data_dir} was moved while its server ran. Restart `kith serve`.")
    return url


@contextmanager
def borrow(settings: Settings) -> Iterator[str]:
    """The URL of the running server's Postgres, or else of one that runs until the block ends."""
    home = files.home(settings.data_dir)
    owner = FileLock(home / LOCK)
    while not (url := find(home)):
        with suppress(Timeout):
            owner.acquire(timeout=_POLL_SECONDS)
            break
    if url:
        yield url
        return
    try:
        with _run(settings, {}, time.sleep) as url:
            yield url
    finally:
        owner.release()


@contextmanager
def _run(settings: Settings, options: dict[str, str], sleep: Callable[[float], None]) -> Iterator[str]:
    folder = files.home(settings.data_dir) / files.POSTGRES
    folder.with_name(files.POSTGRES_URL).unlink(missing_ok=True)
    wal = disk.wal_megabytes(folder if folder.exists() else folder.parent)
    options = {"max_wal_size": f"{wal}MB", "max_connections": max_connections(settings, 1)} | options
    with cluster.run(programs(settings), folder, _OPTIONS | options, sleep), _short_path(folder) as host:
        yield f"postgresql://{cluster.USER}@/postgres?host={host}&port=5432"


@contextmanager
def _short_path(folder: Path) -> Iterator[Path]:
    if _PLAIN_SHORT_PATH.fullmatch(str(folder)):
        yield folder
        return
    # Not under TMPDIR, which may be just as long.
    with tempfile.TemporaryDirectory(prefix="kith-", dir="/tmp") as private:
        link = Path(private, "postgres")
        link.symlink_to(folder)
        yield link
