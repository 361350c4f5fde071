"""What every use case is handed: the process's long-lived parts, and who is calling."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Literal

from sqlalchemy import Engine

from kith.config import Settings
from kith.db.registries import Registries
from kith.providers.protocols import Embedder, LanguageModel

Role = Literal["read", "write", "admin"]

# No scope has this id, so reads of a scope that nothing was written to find nothing.
NO_SCOPE = 0


@dataclass(frozen=True)
class Runtime:
    settings: Settings
    engine: Engine
    embedder: Embedder
    model: LanguageModel | None
    # Tells whoever runs jobs that the named queues have work. Never raises: the sweep finds the rest.
    wake: Callable[[Iterable[str]], None]
    registries: Registries = field(default_factory=Registries)


@dataclass(frozen=True)
class Caller:
    org_id: int
    role: Role
    scope: str
    scope_id: int
    registry_version: int
    # Whether the key reaches this scope alone.
    bound: bool = False
