"""Shortest paths."""

from kith.api.access import Reader, Rt
from kith.api.routing import make_router
from kith.browse.shortest import between
from kith.schemas.base import Page
from kith.schemas.graph import Path
from kith.schemas.paths import Between

router = make_router("Graph")


@router.post("/graph/path")
def find_paths(body: Between, rt: Rt, caller: Reader) -> Page[Path]:
    """The shortest paths between two records, along edges in either direction."""
    return between(rt, caller, body)
