"""Building a process's Runtime from its settings."""

from collections.abc import Callable, Iterable

from kith.config import Settings
from kith.db.engine import connect
from kith.providers.protocols import Embedder
from kith.providers.select import make_embedder, make_model
from kith.runtime import Runtime


def build_runtime(
    settings: Settings,
    database_url: str,
    wake: Callable[[Iterable[str]], None],
    embedder: Embedder | None = None,
) -> Runtime:
    """Opens no connection and loads no model: both happen on first use."""
    return Runtime(
        settings=settings,
        engine=connect(database_url, settings),
        embedder=embedder or make_embedder(settings),
        model=make_model(settings),
        wake=wake,
    )
