"""Scopes, and the one that a key reaches."""

from typing import Annotated

from fastapi import Query

from kith.api.routing import make_router
from kith.orgs import scopes
from kith.orgs.keys import describe_caller
from kith.schemas.accounts import DeletedScope, Me, Scope
from kith.schemas.base import Page, Paging
from kith.web.access import Admin, Reader, Rt

router = make_router("Scopes")


@router.get("/scopes")
def list_scopes(rt: Rt, caller: Reader, paging: Annotated[Paging, Query()]) -> Page[Scope]:
    """The org's scopes, by name. A key that is bound to a scope sees only that one."""
    return scopes.list_scopes(rt.engine, caller, paging)


@router.delete("/scopes/{name}")
def delete_scope(rt: Rt, caller: Admin, name: str) -> DeletedScope:
    """Erases all that the scope holds, history included."""
    return scopes.delete_scope(rt.engine, caller, name)


@router.get("/me")
def get_me(rt: Rt, caller: Reader) -> Me:
    """The key's org and role, and the scope that this request reaches."""
    return describe_caller(rt.engine, caller)
