"""The settings of a process that serves requests or runs jobs."""

import platform
import subprocess
import sys

import pytest

THREADS_THAT_ALLOCATE = """
import ctypes
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

from kith.cli import interpreter
from kith.config import Settings

interpreter.set_up(Settings())
all_running = Barrier(8)
with ThreadPoolExecutor(8) as pool:
    list(pool.map(lambda _: (bytearray(10_000), all_running.wait()), range(8)))
ctypes.CDLL(None).malloc_stats()
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="Only glibc has these arenas")
def test_threads_share_two_malloc_arenas():
    ran = subprocess.run(
        [sys.executable, "-c", THREADS_THAT_ALLOCATE], capture_output=True, text=True, check=True
    )
    assert ran.stderr.count("Arena ") == 2
