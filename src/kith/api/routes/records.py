"""Reading and searching records."""

from typing import Annotated

from fastapi import Query

from kith.api.routing import make_router
from kith.graph import neighbours
from kith.records import memories, records
from kith.records.moment import Moment
from kith.records.search import search
from kith.schemas.base import Page, When
from kith.schemas.memories import MemoriesQuery, Memory, Neighbour, NeighboursQuery
from kith.schemas.records import Record, RecordsQuery
from kith.schemas.search import Matches, Search
from kith.web.access import Reader, Rt

router = make_router("Records")


@router.get("/records")
def list_records(query: Annotated[RecordsQuery, Query()], rt: Rt, caller: Reader) -> Page[Record]:
    return records.page(rt, caller, query)


@router.get("/records/{ref}")
def get_record(ref: str, when: Annotated[When, Query()], rt: Rt, caller: Reader) -> Record:
    """The ref is a record id, an email, a domain, `TYPE:KEYNAME:VALUE`, or a name or alias."""
    return records.get(rt, caller, ref, Moment(when.as_of, when.known_at))


@router.get("/records/{ref}/memories")
def list_memories(ref: str, query: Annotated[MemoriesQuery, Query()], rt: Rt, caller: Reader) -> Page[Memory]:
    """All that is saved on the record or names it, newest first."""
    return memories.page(rt, caller, ref, query)


@router.get("/records/{ref}/neighbours")
def list_neighbours(
    ref: str, query: Annotated[NeighboursQuery, Query()], rt: Rt, caller: Reader
) -> Page[Neighbour]:
    """The records one edge away, then those that are only mentioned together with it."""
    return neighbours.page(rt, caller, ref, query)


@router.post("/records/search")
def search_records(body: Search, rt: Rt, caller: Reader) -> Matches:
    """Records by property, relation and mention. All that is given must hold."""
    return search(rt, caller, body)
