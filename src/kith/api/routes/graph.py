"""Walks through the graph."""

from typing import Annotated

from fastapi import Query

from kith.api.routing import make_router
from kith.graph.paths import traverse
from kith.graph.shape import shape
from kith.graph.shortest import between
from kith.records.moment import Moment
from kith.schemas.base import Page, When
from kith.schemas.graph import Between, Path, Traverse
from kith.schemas.memories import Shape
from kith.web.access import Reader, Rt

router = make_router("Graph")


@router.post("/graph/traverse")
def traverse_graph(rt: Rt, caller: Reader, body: Traverse) -> Page[Path]:
    """Follows steps from a record, and pages through the records that they reach, nearest first."""
    return traverse(rt, caller, body)


@router.get("/graph/shape")
def get_shape(when: Annotated[When, Query()], rt: Rt, caller: Reader) -> Shape:
    """Counts, hubs and the longest shortest path. It reads the whole graph."""
    return shape(rt, caller, Moment(when.as_of, when.known_at))


@router.post("/graph/path")
def find_paths(body: Between, rt: Rt, caller: Reader) -> Page[Path]:
    """The shortest paths between two records, along edges in either direction."""
    return between(rt, caller, body)
