"""Likely duplicates."""

from typing import Annotated

from fastapi import Query

from kith.api.access import Reader, Rt, Writer
from kith.api.routing import make_router
from kith.browse import duplicates
from kith.curate import dismissals
from kith.schemas.base import Page
from kith.schemas.duplicates import Dismissal, Dismissed, Duplicate, DuplicatesQuery

router = make_router("Duplicates")


@router.get("/duplicates")
def list_duplicates(query: Annotated[DuplicatesQuery, Query()], rt: Rt, caller: Reader) -> Page[Duplicate]:
    """Pairs of records that are likely to be one, best first."""
    return duplicates.page(rt, caller, query)


@router.post("/duplicates/dismiss")
def dismiss_duplicate(dismissal: Dismissal, rt: Rt, caller: Writer) -> Dismissed:
    """These records are two, and are not suggested again."""
    return dismissals.dismiss(rt, caller, dismissal)
