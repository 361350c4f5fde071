"""The processes of one Postgres cluster: making it, starting it and stopping it."""

import ctypes
import fcntl
import logging
import os
import pwd
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import CancelledError, Future
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from threading import Event, Thread
from typing import IO

from kith.errors import Conflict, Unavailable
from kith.local import locks

USER = "kith"
WAL = "pg_wal"
# Postgres rewrites this file in place, so every copy made of links shares it.
_CONTROL = "global/pg_control"

# Long enough to replay the write-ahead log after a crash.
_TIMEOUT_SECONDS = 300
_POLL_SECONDS = 0.02
_WATCH_SECONDS = 0.2
_CLAIM_SECONDS = 1
_PR_SET_PDEATHSIG = 1
# A new cluster takes about 40 MB.
_SCARCE_MB = 64

log = logging.getLogger(__name__)


@contextmanager
def run(
    programs: Path, folder: Path, options: Mapping[str, str], sleep: Callable[[float], None]
) -> Iterator[None]:
    """Runs the cluster in `folder`, which is made if need be. The caller must be its only owner."""
    stopping, lost, started = Event(), Event(), Future[None]()
    supervisor = Thread(
        target=_supervise, args=(programs, folder, options, started, stopping, lost), name="postgres"
    )
    supervisor.start()
    try:
        while not started.done():
            sleep(_POLL_SECONDS)
        started.result()
        yield
    finally:
        stopping.set()
        supervisor.join()
        if lost.is_set():
            raise _failure("be started again", folder)


def _supervise(
    programs: Path,
    folder: Path,
    options: Mapping[str, str],
    started: Future[None],
    stopping: Event,
    lost: Event,
) -> None:
    """Starts Postgres, and again whenever it dies. Postgres ends with the thread that started it."""
    try:
        with suppress(CancelledError), folder.with_suffix(".log").open("w") as output:
            while not stopping.is_set():
                with _running(programs, folder, options, output, stopping) as server:
                    if not started.done():
                        started.set_result(None)
                    while server.poll() is None and not stopping.wait(_WATCH_SECONDS):
                        pass
                if not stopping.is_set():
                    log.error("Postgres has ended, and is being started again.")
    except Exception as error:
        if not started.done():
            return started.set_exception(error)
        # Kith is of no use without Postgres, so it exits and lets its own supervisor restart both.
        log.exception("Postgres could not be started again.")
        lost.set()
        os.kill(os.getpid(), signal.SIGTERM)


@contextmanager
def _running(
    programs: Path, folder: Path, options: Mapping[str, str], output: IO[str], stopping: Event
) -> Iterator[subprocess.Popen[bytes]]:
    with folder.with_suffix(".alive").open("w") as alive, ExitStack() as held:
        _stop_orphans(folder, alive, stopping)
        if not folder.exists():
            _create(programs, folder, output, stopping, durable=options.get("fsync") != "off")
        claims = [held.enter_context(locks.hold(folder.parent, shared=True))]
        claims += [_claim(folder / part, held) for part in (_CONTROL, WAL)]
        for stale in (folder / "postmaster.pid", *folder.glob(".s.PGSQL.*")):
            stale.unlink(missing_ok=True)
        flags = [f"--{name}={value}" for name, value in options.items()]
        server = _spawn(programs / "postgres", flags, folder, output, inherit=[alive.fileno(), *claims])
    try:
        deadline = time.monotonic() + _TIMEOUT_SECONDS
        while _pid_file(folder)[7:8] != ["ready"]:
            if server.poll() is not None or time.monotonic() > deadline:
                raise _failure("start", folder)
            _pause(stopping)
        yield server
    finally:
        server.send_signal(signal.SIGINT)
        server.wait()
        # A killed server leaves its pid behind, which may go to another process.
        if _pid_file(folder)[:1] == [str(server.pid)]:
            (folder / "postmaster.pid").unlink(missing_ok=True)


def _pause(stopping: Event) -> None:
    """Gives up the start if the owner no longer waits for it."""
    if stopping.wait(_POLL_SECONDS):
        raise CancelledError


def _claim(part: Path, held: ExitStack) -> int:
    """Locks a part of the cluster itself, since links may lead there from several data folders."""
    # A process that is just ending gives up its locks one after another.
    deadline = time.monotonic() + _CLAIM_SECONDS
    while time.monotonic() < deadline:
        with suppress(BlockingIOError):
            return held.enter_context(locks.hold(part, shared=False, wait=False))
        time.sleep(_POLL_SECONDS)
    raise _shared(part)


def refuse_shared(folder: Path) -> None:
    """Raises if a Postgres runs on these files from another data folder, whose locks and log may be shared too."""
    deadline = time.monotonic() + _CLAIM_SECONDS
    while locks.is_held(folder / _CONTROL, shared=True) and not locks.is_held(folder.parent, shared=False):
        if time.monotonic() > deadline:
            raise _shared(folder)
        time.sleep(_POLL_SECONDS)


def _shared(folder: Path) -> Conflict:
    return Conflict(
        "folder_shared",
        f"{folder} is shared, through links, with a server that runs on another data folder. "
        "Copy the files themselves, as `cp -RL` does.",
    )


def _stop_orphans(folder: Path, alive: IO[str], stopping: Event) -> None:
    """Stops what a killed owner left running.

    Every process of the cluster inherits the lock on `alive`. That tells whether one still runs, which a
    pid cannot: it may be a zombie's, or have gone to another process.
    """
    deadline = time.monotonic() + _TIMEOUT_SECONDS
    is_signalled = False
    while True:
        with suppress(BlockingIOError):
            fcntl.flock(alive, fcntl.LOCK_EX | fcntl.LOCK_NB)
            break
        if time.monotonic() > deadline:
            raise Unavailable("postgres_failed", f"An earlier Postgres on {folder} does not stop.")
        if not is_signalled and (lines := _pid_file(folder)):
            is_signalled = True
            with suppress(ProcessLookupError):
                os.kill(int(lines[0]), signal.SIGINT)
        _pause(stopping)


def _create(programs: Path, folder: Path, output: IO[str], stopping: Event, *, durable: bool) -> None:
    # Built aside, so that an interrupted first start leaves no half of a cluster.
    draft = folder.with_suffix(".new")
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir(mode=0o700)
    flags = [f"--username={USER}", "--auth=trust", "--encoding=UTF8", "--locale=C"]
    flags += ["--locale-provider=builtin", "--builtin-locale=C.UTF-8", *([] if durable else ["--no-sync"])]
    with _spawn(programs / "initdb", flags, draft, output) as initdb:
        try:
            while initdb.poll() is None:
                _pause(stopping)
        finally:
            initdb.terminate()
    if initdb.returncode != 0:
        raise _failure("create its files", folder)
    draft.rename(folder)


def _spawn(
    program: Path, flags: Sequence[str], folder: Path, output: IO[str], inherit: Sequence[int] = ()
) -> subprocess.Popen[bytes]:
    linux = sys.platform == "linux"
    # Postgres refuses to run as root. The child enters the folder before it gives up root, and then names it
    # through /proc, so the folders above may stay closed to it.
    user = pwd.getpwnam("nobody") if os.geteuid() == 0 else None
    if user:
        _chown(folder, user)
    prctl = ctypes.CDLL(None).prctl if linux else None
    try:
        return subprocess.Popen(
            [program, "-D", "/proc/self/cwd" if user and linux else folder, *flags],
            cwd=folder,
            env={"PATH": os.defpath, "LC_ALL": "C"},
            user=user.pw_uid if user else None,
            group=user.pw_gid if user else None,
            extra_groups=[] if user else None,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            pass_fds=inherit,
            # Ctrl-C must reach only the owner, which stops Postgres last. If the owner dies, Postgres ends.
            start_new_session=True,
            preexec_fn=(lambda: prctl(_PR_SET_PDEATHSIG, int(signal.SIGINT))) if prctl else None,
        )
    except PermissionError as error:
        raise Unavailable(
            "postgres_failed",
            f"The user that runs Postgres may not run {program}. "
            "Set KITH_CACHE_DIR to a folder that this user can read.",
        ) from error


def _chown(folder: Path, user: pwd.struct_passwd) -> None:
    """A new cluster belongs to root, and so does one that root copied from a backup."""
    if folder.stat().st_uid != user.pw_uid:
        for path in (*folder.rglob("*"), folder):
            os.chown(path, user.pw_uid, user.pw_gid, follow_symlinks=False)


def _pid_file(folder: Path) -> list[str]:
    """The first line is the server's pid, and the eighth its state."""
    try:
        return [line.strip() for line in (folder / "postmaster.pid").read_text().splitlines()]
    except FileNotFoundError:
        return []


def _failure(action: str, folder: Path) -> Unavailable:
    file = folder.with_suffix(".log")
    tail = file.read_text(errors="replace")[-2000:]
    # On a full disk, the log has no room for the cause.
    free = shutil.disk_usage(folder if folder.exists() else folder.parent).free // 2**20
    room = f" Its disk has only {free} MB free." if free < _SCARCE_MB else ""
    return Unavailable("postgres_failed", f"Postgres could not {action}.{room} From {file}:\n{tail}")
