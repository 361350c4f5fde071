"""Record search."""

from kith.api.access import Reader, Rt
from kith.api.routing import make_router
from kith.browse.search import search
from kith.schemas.search import Matches, Search

router = make_router("Records")


@router.post("/records/search")
def search_records(body: Search, rt: Rt, caller: Reader) -> Matches:
    """Records by property, relation and mention. All that is given must hold."""
    return search(rt, caller, body)
