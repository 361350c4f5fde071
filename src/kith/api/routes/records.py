"""Reading records, their edges and their history."""

from kith.api.routing import make_router
from kith.graph import neighbours
from kith.records import changes, edges, history, memories, records
from kith.records.aggregate import aggregate
from kith.records.moment import Moment
from kith.records.search import search
from kith.schemas.base import Page, Paging, When
from kith.schemas.history import Changes, Versions, VersionsQuery
from kith.schemas.memories import MemoriesQuery, Memory, Neighbour, NeighboursQuery
from kith.schemas.records import Edge, EdgesQuery, MergedRecord, Record, RecordsQuery
from kith.schemas.search import Aggregate, Groups, Matches, Search
from kith.web.access import InQuery, Reader, Rt

record_router = make_router("Records")
edge_router = make_router("Edges")
history_router = make_router("History")


@record_router.get("/records")
def list_records(query: InQuery[RecordsQuery], rt: Rt, caller: Reader) -> Page[Record]:
    return records.page(rt, caller, query)


@record_router.get("/records/{ref}")
def get_record(ref: str, when: InQuery[When], rt: Rt, caller: Reader) -> Record:
    """The ref is a record id, an email, a domain, `TYPE:KEYNAME:VALUE`, or a name or alias."""
    return records.get(rt, caller, ref, Moment(when.as_of, when.known_at))


@record_router.get("/records/{ref}/memories")
def list_memories(ref: str, query: InQuery[MemoriesQuery], rt: Rt, caller: Reader) -> Page[Memory]:
    """All that is saved on the record or names it, newest first."""
    return memories.page(rt, caller, ref, query)


@record_router.get("/records/{ref}/neighbours")
def list_neighbours(ref: str, query: InQuery[NeighboursQuery], rt: Rt, caller: Reader) -> Page[Neighbour]:
    """The records one edge away, then those that are only mentioned together with it."""
    return neighbours.page(rt, caller, ref, query)


@record_router.get("/records/{ref}/merged")
def list_merged(ref: str, query: InQuery[Paging], rt: Rt, caller: Reader) -> Page[MergedRecord]:
    """The records that were merged into this one, each with its own name and keys."""
    return records.merged(rt, caller, ref, query)


@record_router.post("/records/search")
def search_records(body: Search, rt: Rt, caller: Reader) -> Matches:
    """Records by property, relation and mention. All that is given must hold."""
    return search(rt, caller, body)


@record_router.post("/records/aggregate")
def aggregate_records(body: Aggregate, rt: Rt, caller: Reader) -> Groups:
    """Counts, sums, averages and extremes of the records that pass search's filters, by group."""
    return aggregate(rt, caller, body)


@edge_router.get("/edges")
def list_edges(query: InQuery[EdgesQuery], rt: Rt, caller: Reader) -> Page[Edge]:
    return edges.page(rt, caller, query)


@edge_router.get("/edges/{id}")
def get_edge(id: str, when: InQuery[When], rt: Rt, caller: Reader) -> Edge:
    """The edge, whether it holds or has ended."""
    return edges.get(rt, caller, id, Moment(when.as_of, when.known_at))


@history_router.get("/records/{ref}/history")
def list_history(ref: str, query: InQuery[VersionsQuery], rt: Rt, caller: Reader) -> Versions:
    """Every value and edge that the record has had, in the order recorded."""
    return history.history(rt, caller, ref, query)


@history_router.get("/conflicts")
def list_conflicts(query: InQuery[VersionsQuery], rt: Rt, caller: Reader) -> Versions:
    """The stated values and edges that an extracted claim disagrees with."""
    return history.in_conflict(rt, caller, query)


@history_router.get("/changes")
def list_changes(query: InQuery[Paging], rt: Rt, caller: Reader) -> Changes:
    """The scope's changes in commit order. Keep `resumeCursor` to poll from."""
    return changes.page(rt, caller, query)
