"""Listing and deleting scopes."""

from typing import Annotated

from fastapi import Query

from kith.accounts import scopes
from kith.api.access import Admin, Reader, Rt
from kith.api.routing import make_router
from kith.schemas.accounts import DeletedScope, Scope
from kith.schemas.base import Page, Paging

router = make_router("Scopes")


@router.get("/scopes")
def list_scopes(runtime: Rt, caller: Reader, paging: Annotated[Paging, Query()]) -> Page[Scope]:
    """The org's scopes, by name. A key that is bound to a scope sees only that one."""
    return scopes.list_scopes(runtime.engine, caller, paging)


@router.delete("/scopes/{name}")
def delete_scope(runtime: Rt, caller: Admin, name: str) -> DeletedScope:
    """Erases all that the scope holds, history included."""
    return scopes.delete_scope(runtime.engine, caller, name)
