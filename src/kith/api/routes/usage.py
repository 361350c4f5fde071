"""What model calls have cost."""

from typing import Annotated

from fastapi import Query

from kith.api.routing import make_router
from kith.orgs.usage import read_usage
from kith.schemas.accounts import Usage, UsageQuery
from kith.web.access import Reader, Rt

router = make_router("Usage")


@router.get("/usage")
def get_usage(rt: Rt, caller: Reader, query: Annotated[UsageQuery, Query()]) -> Usage:
    """The org's model calls, tokens and cost, by day and channel, oldest first."""
    return read_usage(rt.engine, caller, query)
