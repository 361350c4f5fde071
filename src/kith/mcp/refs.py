"""The words with which an agent names the user and relation types."""

from collections.abc import Iterable

from kith.domain.registry import CONTACT
from kith.errors import Invalid
from kith.orgs.registry import read_registry
from kith.runtime import Caller, Runtime

# A key and no name, so that the user's real name can be given at any time.
USER = f"{CONTACT}:kith:user"


def spelled_out(ref: str) -> str:
    return USER if ref.casefold() in ("me", "user", "the user") else ref


def check_relations(rt: Runtime, caller: Caller, names: Iterable[str]) -> None:
    types = read_registry(rt, caller).relation_types
    for name in names:
        if name not in types:
            raise Invalid(
                "unknown_relation_type",
                f"There is no relation type {name[:100]!r}. Use one of relationTypes.",
                relationTypes=sorted(types),
            )
