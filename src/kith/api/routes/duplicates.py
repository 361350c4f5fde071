"""Likely duplicates."""

from typing import Annotated

from fastapi import Query

from kith.api.routing import make_router
from kith.duplicates import suggestions
from kith.schemas.base import Page
from kith.schemas.duplicates import Dismissal, Dismissed, Duplicate, DuplicatesQuery
from kith.web.access import Reader, Rt, Writer

router = make_router("Duplicates")


@router.get("/duplicates")
def list_duplicates(query: Annotated[DuplicatesQuery, Query()], rt: Rt, caller: Reader) -> Page[Duplicate]:
    """Pairs of records that are likely to be one, best first."""
    return suggestions.page(rt, caller, query)


@router.post("/duplicates/dismiss")
def dismiss_duplicate(dismissal: Dismissal, rt: Rt, caller: Writer) -> Dismissed:
    """These records are two, and are not suggested again."""
    return suggestions.dismiss(rt, caller, dismissal)
