"""Reciprocal rank fusion: one ranking from several whose scores cannot be compared."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

K = TypeVar("K", bound=Hashable)

# The usual 60 flattens the ranks so far that a middling place in two arms beats first place in one.
_SMOOTHING = 10


@dataclass(slots=True)
class Fused(Generic[K]):
    key: K
    score: float = 0.0
    relevance: float = 1.0
    # By arm, from 1.
    ranks: dict[str, int] = field(default_factory=dict)
    signals: dict[str, float] | None = None

    def reported(self, explain: bool) -> dict[str, Any]:
        """The fields that a reply adds to each result."""
        return {"score": self.score, "relevance": self.relevance} | (
            {"ranks": self.ranks, "signals": self.signals} if explain else {}
        )


def fuse(rankings: Mapping[str, Sequence[K]], weights: Mapping[str, float]) -> list[Fused[K]]:
    """Best first. Ties keep the order in which the arms gave them, and an arm counts a key once."""
    found: dict[K, Fused[K]] = {}
    for arm, ranking in rankings.items():
        for rank, key in enumerate(dict.fromkeys(ranking), 1):
            if (result := found.get(key)) is None:
                result = found[key] = Fused(key)
            result.score += weights[arm] / (_SMOOTHING + rank)
            result.ranks[arm] = rank
    return sorted(found.values(), key=lambda result: -result.score)
