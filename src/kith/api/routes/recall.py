"""Recall."""

from kith.api.routing import make_router
from kith.recall import answer
from kith.schemas.recall import Recall, RecallReply
from kith.web.access import Reader, Rt

router = make_router("Recall")


@router.post("/recall")
def recall(rt: Rt, caller: Reader, body: Recall) -> RecallReply:
    """Finds the records, memories, document passages and paths that bear on a question or a record."""
    return answer.recall(rt, caller, body)
