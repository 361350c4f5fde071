"""The room on the embedded Postgres's disk. On a full disk, Postgres stops and cannot start again."""

import shutil
from pathlib import Path

from kith.config import Settings
from kith.errors import Unavailable
from kith.local import cluster, files

_MB = 2**20
_SEGMENT_MB = 16
# Postgres needs two segments.
MIN_WAL_MB = 2 * _SEGMENT_MB
_MAX_WAL_MB = 2048
_MAX_RESERVE_MB = 1024


def wal_megabytes(folder: Path) -> int:
    return _wal_megabytes(shutil.disk_usage(folder).total)


def _wal_megabytes(disk_bytes: int) -> int:
    """The size to which the write-ahead log may grow, which is less on a small disk."""
    return max(MIN_WAL_MB, min(_MAX_WAL_MB, disk_bytes // _MB // 16))


def missing_megabytes(settings: Settings) -> int:
    """How much must be freed before the data may grow. Another database's disk is not Kith's to watch."""
    if settings.database_url:
        return 0
    folder = settings.data_dir / files.POSTGRES
    try:
        disk = shutil.disk_usage(folder)
        reserve = settings.disk_reserve_mb or min(_MAX_RESERVE_MB, disk.total // _MB // 8)
        spare, wal = disk.free // _MB - reserve, _wal_megabytes(disk.total)
        if spare >= wal:
            return 0
        # The log reuses the segments that it has, so only its further growth needs room.
        written = _SEGMENT_MB * sum(entry.is_file() for entry in (folder / cluster.WAL).iterdir())
    except FileNotFoundError:
        return 0
    return max(0, max(0, wal - written) - spare)


def warnings(settings: Settings) -> list[str]:
    if not (missing := missing_megabytes(settings)):
        return []
    return [
        f"The database's disk is nearly full, so writes are refused and jobs wait until {missing:,} MB more "
        "are free. Reads and erasures still work."
    ]


def require_room(settings: Settings) -> None:
    for warning in warnings(settings):
        raise Unavailable("no_room", warning)
