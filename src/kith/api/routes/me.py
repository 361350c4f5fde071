"""Whose key this is."""

from kith.accounts.keys import describe_caller
from kith.api.access import Reader, Rt
from kith.api.routing import make_router
from kith.schemas.accounts import Me

router = make_router("Scopes")


@router.get("/me")
def get_me(runtime: Rt, caller: Reader) -> Me:
    """The key's org and role, and the scope that this request reaches."""
    return describe_caller(runtime.engine, caller)
