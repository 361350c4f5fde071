"""The registry that a new org starts with."""

import tomllib
from functools import cache
from importlib.resources import files

from kith.domain.registry import Registry


@cache
def default_registry() -> Registry:
    text = files("kith.domain").joinpath("defaults.toml").read_text(encoding="utf-8")
    return Registry.model_validate(tomllib.loads(text))
