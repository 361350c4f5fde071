"""The interpreter's settings for a process that serves requests or runs jobs."""

import ctypes
import gc
import platform
import sys

from kith import logs
from kith.config import Settings

# A request releases the GIL at each query. To get it back, it waits this long for each busy thread.
_SWITCH_SECONDS = 0.0003
# By default glibc spreads threads over eight arenas a core. What one arena frees, no other can use, so a process with
# many threads keeps growing.
_MALLOC_ARENAS = 2
_M_ARENA_MAX = -8  # From glibc's malloc.h.


def set_up(settings: Settings) -> None:
    """Call it before threads start, because glibc keeps the arenas that it has already made."""
    logs.start(settings.log_level)
    sys.setswitchinterval(_SWITCH_SECONDS)
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, _MALLOC_ARENAS)


def tune_garbage_collector() -> None:
    """Collects rarely: what start-up allocated is never freed, and a batch makes many objects but few cycles."""
    gc.freeze()
    gc.set_threshold(100_000)
