"""Walks through the graph."""

from kith.api.access import Reader, Rt
from kith.api.routing import make_router
from kith.browse.traverse import traverse
from kith.schemas.base import Page
from kith.schemas.graph import Path, Traverse

router = make_router("Graph")


@router.post("/graph/traverse")
def traverse_graph(runtime: Rt, caller: Reader, body: Traverse) -> Page[Path]:
    """Follows steps from a record, and pages through the records that they reach, nearest first."""
    return traverse(runtime, caller, body)
