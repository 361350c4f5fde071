"""History, conflicts and the change feed."""

from typing import Annotated

from fastapi import Query

from kith.api.routing import make_router
from kith.records import history
from kith.schemas.base import Paging
from kith.schemas.history import Changes, Versions, VersionsQuery
from kith.web.access import Reader, Rt

router = make_router("History")


@router.get("/records/{ref}/history")
def list_history(ref: str, query: Annotated[VersionsQuery, Query()], rt: Rt, caller: Reader) -> Versions:
    """Every value and edge that the record has had, in the order recorded."""
    return history.history(rt, caller, ref, query)


@router.get("/conflicts")
def list_conflicts(query: Annotated[VersionsQuery, Query()], rt: Rt, caller: Reader) -> Versions:
    """The stated values and edges that an extracted claim disagrees with."""
    return history.in_conflict(rt, caller, query)


@router.get("/changes")
def list_changes(query: Annotated[Paging, Query()], rt: Rt, caller: Reader) -> Changes:
    """The scope's changes in commit order. Keep `resumeCursor` to poll from."""
    return history.feed(rt, caller, query)
