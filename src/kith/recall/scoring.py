"""Turns named signals into a rank and a relevance. `benchmarks.fit` writes the weights."""

from collections.abc import Mapping
from importlib.resources import files
from math import log
from typing import Any

import numpy as np
from pydantic import BaseModel

from kith.recall.candidates import Column, Signals

# A smaller corpus counts as one of this size.
FEWEST = 50


class Weights(BaseModel, frozen=True):
    # By the signal of a text. docs/ranking.md says what each measures.
    rank: dict[str, float]
    # By the signal of a question and its best results.
    answer: dict[str, float]
    # Relevance falls to 1/e over this many points, times the logarithm of the number of texts.
    scale: float


WEIGHTS = Weights.model_validate_json(files(__package__).joinpath("weights.json").read_bytes())


def points(signals: Signals) -> Column:
    """The difference between two texts' points is the log odds that the first, not the second, is the evidence."""
    weights = [WEIGHTS.rank[name] for name in signals]
    return np.asarray(
        np.vecmat(weights, np.concatenate([*signals.values()], dtype=float).reshape(len(weights), -1))
    )


def weight(behind: Column) -> Column:
    """From 0 to 1, how a text compares with one that is this many points ahead. It is a result's `score`."""
    return np.exp(-behind / 2)


def share(behind: Column, size: int) -> Column:
    """What a text keeps of the best one's relevance. Among more texts, more are ahead of the evidence by chance."""
    return np.exp(-behind / (WEIGHTS.scale * log(max(size, FEWEST))))


def chance_of_answer(signals: Mapping[str, Any]) -> Any:
    """From 0 to 1, how likely it is that results with these signals, as numbers or columns, bear on the question."""
    weights = WEIGHTS.answer
    return 1 / (1 + np.exp(-weights["bias"] - sum(weights[name] * value for name, value in signals.items())))
