"""What every use case is handed: the process's long-lived parts, and who is calling."""

from collections.abc import Callable, Collection, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from threading import Event, Lock, Timer
from typing import Literal

from sqlalchemy import Connection, Engine

from kith.caches import Caches
from kith.config import Settings
from kith.db.engine import connect
from kith.db.idempotency import IdempotencyKey
from kith.db.registries import Registries
from kith.domain.registry import Registry
from kith.precedence import Precedence
from kith.providers.check import ModelCheck
from kith.providers.factory import make_embedder, make_model
from kith.providers.protocols import Embedder, LanguageModel
from kith.queue.steps import QUEUES
from kith.queue.turns import Scheduler

Role = Literal["read", "write", "admin"]

# No scope has this id, so reads of a scope that nothing was written to find nothing.
NO_SCOPE = 0
# How long `wake_soon` waits. It is short, because background edges should appear within a second.
_GATHER_SECONDS = 0.2


@dataclass(frozen=True)
class Runtime:
    settings: Settings
    engine: Engine
    embedder: Embedder
    model: LanguageModel | None
    # Tells whoever runs jobs that the named queues have work. It never raises: the sweep makes up for a lost call.
    wake: Callable[[Iterable[str]], None]
    registries: Registries = field(default_factory=Registries)
    caches: Caches = field(default_factory=Caches)
    model_check: ModelCheck = field(default_factory=ModelCheck)
    turns: dict[str, Scheduler] = field(default_factory=lambda: {queue: Scheduler(queue) for queue in QUEUES})
    precedence: Precedence = field(default_factory=Precedence)
    # They embed questions. As many as there are for requests, so that a hanging embedder cannot pile up more.
    embedder_threads: ThreadPoolExecutor = field(default_factory=lambda: ThreadPoolExecutor(40, "question"))
    stopping: Event = field(default_factory=Event)
    _delayed: set[str] = field(default_factory=set)
    _delayed_lock: Lock = field(default_factory=Lock)

    def registry(self, conn: Connection, caller: "Caller") -> Registry:
        return self.registries.get(conn, caller.org_id, caller.registry_version)

    def wake_soon(self, queues: Collection[str]) -> None:
        """Wakes after a moment, so that the work of a stream of saves is done in batches."""
        with self._delayed_lock:
            if queues and not self._delayed:
                timer = Timer(_GATHER_SECONDS, self._wake_delayed)
                timer.daemon = True
                timer.start()
            self._delayed.update(queues)

    def _wake_delayed(self) -> None:
        with self._delayed_lock:
            queues = list(self._delayed)
            self._delayed.clear()
        self.wake(queues)


@dataclass(frozen=True)
class Caller:
    key_id: str
    org_id: int
    role: Role
    scope: str
    scope_id: int
    registry_version: int
    # Whether the key reaches this scope alone.
    bound: bool = False
    idempotency_key: IdempotencyKey | None = None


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
