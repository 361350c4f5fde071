"""Tells which turns of a save's `messages` are stored already."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from kith.db.sql import fetch
from kith.domain.histories import overlap
from kith.domain.roles import PROMPT_ROLES
from kith.ledger.writer import Ledger
from kith.saves.conversations import STARTS_OVER
from kith.saves.drafts import Chat, Draft
from kith.schemas.base import MAX_MESSAGES

# Beside the turns of the longest history, this has room for the prompts and replies that it has since replaced.
_LATEST_TURNS = 3 * MAX_MESSAGES

_LATEST = f"""
    SELECT wanted AS conversation_id, s.* FROM unnest(CAST(:conversations AS text[])) AS wanted, LATERAL (
        SELECT id, record_id, public_id, text_digest, role FROM sources
        WHERE scope_id = :scope AND conversation_id = wanted AND withdrawn_at IS NULL AND text_digest IS NOT NULL
        ORDER BY observed_at DESC, id DESC LIMIT {_LATEST_TURNS}) s
    ORDER BY s.id
"""


class _StoredTurn(NamedTuple):
    digest: str
    save_id: str
    role: str | None


class StoredTurns:
    def __init__(self, ledger: Ledger, drafts: Iterable[Draft]) -> None:
        # By record and conversation, in the order of arrival.
        self._turns: dict[tuple[str, str | None], list[_StoredTurn]] = defaultdict(list)
        names = list({draft.chat.conversation_id for draft in drafts if draft.chat})
        for row in fetch(ledger.conn, _LATEST, scope=ledger.scope_id, conversations=names) if names else ():
            turn = _StoredTurn(row.text_digest, row.public_id, row.role)
            self._turns[row.record_id, row.conversation_id].append(turn)

    def add(self, record_id: str, draft: Draft, save_id: str) -> None:
        if draft.text_digest and draft.save.conversation_id:
            turn = _StoredTurn(draft.text_digest, save_id, draft.save.role)
            self._turns[record_id, draft.save.conversation_id].append(turn)

    def among(self, record_id: str, chat: Chat, warnings: list[str]) -> dict[int, str]:
        """The saveId of each turn that is sent again, by its place in `messages`."""
        stored = self._turns[record_id, chat.conversation_id]
        spoken = [turn for turn in chat.turns if not _is_prompt(turn.draft.save.role)]
        end, is_doubtful = overlap(
            [turn.digest for turn in stored if not _is_prompt(turn.role)],
            [turn.draft.digest for turn in spoken],
        )
        if is_doubtful and not spoken[0].is_dated:
            warnings.append(STARTS_OVER)
        # Where nothing overlaps, the same words at the same time are still the same turn.
        new = {turn.place for turn in spoken[end:] if end or not turn.is_dated}
        save_ids: dict[str, list[str]] = defaultdict(list)
        for known in stored:
            save_ids[known.digest].append(known.save_id)
        found = {}
        # From the end, because a history is trimmed at its start.
        for turn in reversed(chat.turns):
            if turn.place not in new and (same_words := save_ids[turn.draft.digest]):
                found[turn.place] = same_words.pop() if len(same_words) > 1 else same_words[0]
        return found


def _is_prompt(role: str | None) -> bool:
    return (role or "").lower() in PROMPT_ROLES
