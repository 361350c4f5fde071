"""Turns named signals into a rank and a relevance. `benchmarks.fit` writes the weights."""

from collections.abc import Mapping
from importlib.resources import files
from math import exp

from pydantic import BaseModel


class Weights(BaseModel, frozen=True):
    # By the signal of a text. docs/ranking.md says what each measures.
    rank: dict[str, float]
    # By the signal of a question and its best results.
    bearing: dict[str, float]
    # Relevance falls to 1/e over this many points.
    scale: float


WEIGHTS = Weights.model_validate_json(files(__package__).joinpath("weights.json").read_bytes())


def points(signals: Mapping[str, float]) -> float:
    """The difference between two texts' points is the log odds that the first, not the second, is the evidence."""
    weights = WEIGHTS.rank
    return sum([weights[name] * value for name, value in signals.items()])


def share(behind: float) -> float:
    """What a text keeps of the best one's relevance, if it is this many points behind."""
    return exp(-behind / WEIGHTS.scale)


def bearing(signals: Mapping[str, float]) -> float:
    """From 0 to 1, how likely it is that the best results bear on the question at all."""
    weights = WEIGHTS.bearing
    return 1 / (1 + exp(-weights["bias"] - sum(weights[name] * value for name, value in signals.items())))
