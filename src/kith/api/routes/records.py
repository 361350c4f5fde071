from typing import Annotated

from fastapi import Query

from kith.api.access import Reader, Rt
from kith.api.routing import make_router
from kith.browse import records
from kith.browse.moment import Moment
from kith.schemas.base import Page, When
from kith.schemas.records import Record, RecordsQuery

router = make_router("Records")


@router.get("/records")
def list_records(query: Annotated[RecordsQuery, Query()], rt: Rt, caller: Reader) -> Page[Record]:
    return records.page(rt, caller, query)


@router.get("/records/{ref}")
def get_record(ref: str, when: Annotated[When, Query()], rt: Rt, caller: Reader) -> Record:
    """The ref is a record id, an email, a domain, `TYPE:KEYNAME:VALUE`, or a name or alias."""
    return records.get(rt, caller, ref, Moment(when.as_of, when.known_at))
