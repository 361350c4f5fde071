"""Saves as a kind of batch item: how much work each is, and the reply that it gets."""

from collections.abc import Sequence

from kith.domain.claims import ARCHIVED
from kith.errors import KithError
from kith.ledger.writer import Ledger
from kith.saves.batches import BatchKind, declared_edges, dropped_of
from kith.saves.drafts import ChatDraft, Draft, length_of, make_draft
from kith.saves.storage import StoredSave, store_all
from kith.schemas.records import Edge
from kith.schemas.saves import Save, SavedTurn, SaveReply


def _store_and_reply(ledger: Ledger, drafts: Sequence[Draft], has_model: bool) -> list[SaveReply | KithError]:
    results = store_all(ledger, drafts, has_model)
    saves = [result for result in results if isinstance(result, StoredSave)]
    replies = map(_reply, saves, declared_edges(ledger, [save.outcome for save in saves]))
    return [result if isinstance(result, KithError) else next(replies) for result in results]


def _reply(stored: StoredSave, edges: list[Edge]) -> SaveReply:
    draft = stored.draft
    reply = SaveReply(
        save_id=stored.plan.source.public_id,
        record_id=stored.about.record.id,
        created=stored.created,
        promoted=stored.promoted,
        edges=edges,
        dropped=dropped_of(stored.outcome),
        warnings=list(dict.fromkeys(draft.warnings)),
        job=stored.job,
    )
    if draft.chat:
        reply.conversation_id, reply.turns = draft.chat.conversation_id, _turns(stored, draft.chat)
    if reply.turns:
        # Where the save has no facts or no job of its own, its last turn stands for it.
        if not (draft.save.properties or ARCHIVED in draft.properties or draft.save.relations):
            reply.save_id = reply.turns[-1].save_id
        reply.job = reply.job or reply.turns[-1].job
    return reply


def _turns(stored: StoredSave, chat: ChatDraft) -> list[SavedTurn]:
    turns = []
    for turn in chat.turns:
        new = stored.new_turns.get(turn.position)
        save_id = new.plan.source.public_id if new else stored.resent_turns[turn.position]
        job = new.job if new else None
        turns.append(SavedTurn(index=turn.position, save_id=save_id, created=bool(new), job=job))
    return turns


def _weight(save: Save) -> int:
    """A rough count of the work: 2 for any save or turn, and 1 for each four entries and each 400 characters."""
    entries = (save.relations, save.properties, save.aliases, save.remove_identities)
    texts = [save.content or "", *(message.content or "" for message in save.messages or ())]
    characters = sum(map(len, texts)) + length_of(save.properties)
    return 2 * len(texts) + sum(map(len, entries)) // 4 + characters // 400


SAVES = BatchKind(SaveReply, _weight, make_draft, _store_and_reply)
