"""Reading edges."""

from typing import Annotated

from fastapi import Query

from kith.api.routing import make_router
from kith.records import edges
from kith.records.moment import Moment
from kith.schemas.base import Page, When
from kith.schemas.records import Edge, EdgesQuery
from kith.web.access import Reader, Rt

router = make_router("Edges")


@router.get("/edges")
def list_edges(query: Annotated[EdgesQuery, Query()], rt: Rt, caller: Reader) -> Page[Edge]:
    return edges.page(rt, caller, query)


@router.get("/edges/{id}")
def get_edge(id: str, when: Annotated[When, Query()], rt: Rt, caller: Reader) -> Edge:
    """The edge, whether it holds or has ended."""
    return edges.get(rt, caller, id, Moment(when.as_of, when.known_at))
