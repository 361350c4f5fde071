"""Reading conversations."""

from kith.api.routing import make_router
from kith.records import conversations
from kith.schemas.base import Page, Paging
from kith.schemas.conversations import Conversation, ConversationsQuery, Turn
from kith.web.access import InQuery, Reader, Rt

router = make_router("Conversations")


@router.get("/conversations")
def list_conversations(query: InQuery[ConversationsQuery], rt: Rt, caller: Reader) -> Page[Conversation]:
    """The one with the latest turn comes first."""
    return conversations.page(rt, caller, query)


@router.get("/conversations/{id}")
def list_turns(id: str, query: InQuery[Paging], rt: Rt, caller: Reader) -> Page[Turn]:
    """One conversation's turns, oldest first."""
    return conversations.turns(rt, caller, id, query)
