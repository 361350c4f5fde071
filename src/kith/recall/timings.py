"""Where a recall's time went."""

from collections.abc import Iterator
from contextlib import contextmanager
from time import perf_counter


class Timings:
    def __init__(self) -> None:
        self._started = perf_counter()
        self._seconds: dict[str, float] = {}

    @contextmanager
    def of(self, stage: str) -> Iterator[None]:
        started = perf_counter()
        yield
        self._seconds[stage] = self._seconds.get(stage, 0) + perf_counter() - started

    def milliseconds(self) -> dict[str, float]:
        stages = self._seconds | {"total": perf_counter() - self._started}
        return {stage: round(seconds * 1000, 2) for stage, seconds in stages.items()}
