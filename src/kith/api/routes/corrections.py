"""Correcting, erasing, and reviewing likely duplicates."""

from typing import Annotated

from fastapi import Path

from kith.api.routing import make_router
from kith.corrections import edges, erasures, merges
from kith.duplicates import suggestions
from kith.schemas.base import Page
from kith.schemas.duplicates import Dismissal, Dismissed, Duplicate, DuplicatesQuery
from kith.schemas.erasures import Erased, ErasedRecord
from kith.schemas.records import Edge, Ending, Merge, Record, Unmerged
from kith.web.access import InQuery, Reader, Rt, Writer

correction_router = make_router("Correcting and erasing")
duplicate_router = make_router("Duplicates")


@correction_router.post("/edges/{id}/end")
def end_edge(id: str, rt: Rt, caller: Writer, ending: Ending | None = None) -> Edge:
    """The edge stopped being true. History keeps it."""
    return edges.end_edge(rt, caller, id, ending.at if ending else None)


@correction_router.delete("/edges/{id}")
def reject_edge(id: str, rt: Rt, caller: Writer) -> Erased:
    """The edge was never true. Inference does not bring it back; declaring it does."""
    return edges.reject_edge(rt, caller, id)


@correction_router.post("/records/{ref}/merge")
def merge_record(
    ref: Annotated[str, Path(examples=["marek@larkfield.example"])], merge: Merge, rt: Rt, caller: Writer
) -> Record:
    """Joins this record to another of its type. Both ids keep working."""
    return merges.merge_records(rt, caller, ref, merge.into)


@correction_router.post("/records/{id}/unmerge")
def unmerge_record(id: str, rt: Rt, caller: Writer) -> Unmerged:
    """Undoes a merge, by the id of the record that was merged."""
    return merges.unmerge_record(rt, caller, id)


@correction_router.delete("/memories/{id}")
def erase_memory(id: str, rt: Rt, caller: Writer) -> Erased:
    """Erases a memory, the words that it came from, and all that was drawn from them."""
    return erasures.erase_memory(rt, caller, id)


@correction_router.delete("/records/{ref}")
def erase_record(ref: str, rt: Rt, caller: Writer) -> ErasedRecord:
    """Erases a record, its saves and what others state about it, and lists the texts that still name it."""
    return erasures.erase_record(rt, caller, ref)


@duplicate_router.get("/duplicates")
def list_duplicates(query: InQuery[DuplicatesQuery], rt: Rt, caller: Reader) -> Page[Duplicate]:
    """Pairs of records that are likely to be one, best first."""
    return suggestions.page(rt, caller, query)


@duplicate_router.post("/duplicates/dismiss")
def dismiss_duplicate(dismissal: Dismissal, rt: Rt, caller: Writer) -> Dismissed:
    """These records are two, and are not suggested again."""
    return suggestions.dismiss(rt, caller, dismissal)
