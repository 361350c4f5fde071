"""Recall, and walks through the graph."""

from kith.api.routing import make_router
from kith.graph.paths import between, traverse
from kith.graph.shape import shape
from kith.recall import answer
from kith.records.moment import Moment
from kith.schemas.base import Page, When
from kith.schemas.graph import Between, Path, Traverse
from kith.schemas.memories import Shape
from kith.schemas.recall import Recall, RecallReply
from kith.web.access import InQuery, Reader, Rt

recall_router = make_router("Recall")
graph_router = make_router("Graph")


@recall_router.post("/recall")
def recall(rt: Rt, caller: Reader, body: Recall) -> RecallReply:
    """Finds the records, memories, document passages and paths that bear on a question or a record."""
    return answer.recall(rt, caller, body)


@graph_router.post("/graph/traverse")
def traverse_graph(rt: Rt, caller: Reader, body: Traverse) -> Page[Path]:
    """Follows steps from a record, and pages through the records that they reach, nearest first."""
    return traverse(rt, caller, body)


@graph_router.get("/graph/shape")
def get_shape(when: InQuery[When], rt: Rt, caller: Reader) -> Shape:
    """Counts, hubs and the longest shortest path. It reads the whole graph."""
    return shape(rt, caller, Moment(when.as_of, when.known_at))


@graph_router.post("/graph/path")
def find_paths(body: Between, rt: Rt, caller: Reader) -> Page[Path]:
    """The shortest paths between two records, along edges in either direction."""
    return between(rt, caller, body)
