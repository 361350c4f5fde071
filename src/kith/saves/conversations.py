"""Tells a turn that is sent again from a new turn with the same words.

`ChatHistories` does that for a save with `messages`, by comparing them with the stored turns. `TurnOrder` does it for
a save that is one turn, by the turn that was sent before it.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from kith.db.sql import as_json, fetch
from kith.domain.histories import overlap
from kith.domain.roles import PROMPT_ROLES
from kith.ledger.writer import Ledger
from kith.saves.drafts import ChatDraft, Draft
from kith.schemas.base import MAX_MESSAGES

# A conversation, and the timestamp that its turns share, if they have one.
_Thread = tuple[str, datetime | None]

# Enough for the longest history, and for the prompts and replies that it has replaced since.
_LATEST_TURNS = 3 * MAX_MESSAGES

_LATEST = f"""
    SELECT wanted AS conversation_id, s.* FROM unnest(CAST(:conversations AS text[])) AS wanted, LATERAL (
        SELECT id, record_id, public_id, text_digest, role FROM sources
        WHERE scope_id = :scope AND conversation_id = wanted AND withdrawn_at IS NULL AND text_digest IS NOT NULL
        ORDER BY observed_at DESC, id DESC LIMIT {_LATEST_TURNS}) s
    ORDER BY s.id
"""
_THREADS = """
    SELECT probe.place, s.public_id, s.last_sent FROM json_to_recordset(CAST(:probes AS json))
        AS probe(place int, conversation text, at timestamptz),
    LATERAL (
        SELECT id, public_id, greatest(
            CASE WHEN dated THEN recorded_at ELSE observed_at END, text_repeats[cardinality(text_repeats)]) AS last_sent
        FROM sources WHERE scope_id = :scope AND conversation_id = probe.conversation
            AND observed_at BETWEEN coalesce(probe.at, '-infinity') AND coalesce(probe.at, 'infinity')
            AND dated = (probe.at IS NOT NULL) AND content IS NOT NULL AND external_id IS NULL OFFSET 0) s
    ORDER BY s.id
"""
_STARTS_OVER = (
    "A text is the conversation's first turn, and was taken as that turn sent again. If it is a new turn, "
    "give it a timestamp of its own."
)


class _StoredTurn(NamedTuple):
    digest: str
    save_id: str
    role: str | None


class ChatHistories:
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

    def resent(self, record_id: str, chat: ChatDraft, warnings: list[str]) -> dict[int, str]:
        """The saveId of each turn that is sent again, by its position in `messages`."""
        stored = self._turns[record_id, chat.conversation_id]
        spoken = [turn for turn in chat.turns if not _is_prompt(turn.draft.save.role)]
        end, is_doubtful = overlap(
            [turn.digest for turn in stored if not _is_prompt(turn.role)],
            [turn.draft.digest for turn in spoken],
        )
        if is_doubtful and not spoken[0].is_dated:
            warnings.append(_STARTS_OVER)
        # Even with no overlap, a turn with the same words and the same timestamp is a repeat.
        new = {turn.position for turn in spoken[end:] if end or not turn.is_dated}
        save_ids: dict[str, list[str]] = defaultdict(list)
        for known in stored:
            save_ids[known.digest].append(known.save_id)
        found = {}
        # From the end, because a history is trimmed at its start.
        for turn in reversed(chat.turns):
            if turn.position not in new and (same_words := save_ids[turn.draft.digest]):
                found[turn.position] = same_words.pop() if len(same_words) > 1 else same_words[0]
        return found


def _is_prompt(role: str | None) -> bool:
    return (role or "").lower() in PROMPT_ROLES


@dataclass
class _Turns:
    # For each turn's saveId, that of the turn before it.
    before: dict[str, str | None] = field(default_factory=dict)
    # The two turns that were sent last, in order. The earlier one lets a replay continue after one new turn.
    last_sent: list[str] = field(default_factory=list)
    in_this_batch: bool = False

    def add(self, save_id: str) -> None:
        self.before.setdefault(save_id, next(reversed(self.before), None))


def _thread(draft: Draft) -> _Thread | None:
    save = draft.save
    return (
        (save.conversation_id, save.timestamp)
        if save.conversation_id and draft.text and not save.external_id
        else None
    )


class TurnOrder:
    """It decides only where no timestamp or externalId does.

    "Yes" after a new question is a new turn. The same turn twice in a row is a retry, and a conversation that starts
    over is being replayed turn by turn.
    """

    def __init__(self, ledger: Ledger, drafts: Sequence[Draft], with_stored_text: Iterable[Draft]) -> None:
        """Reads only the conversations in which a text is repeated, so most saves need no query."""
        counts = Counter(draft.digest for draft in drafts)
        repeating = [*with_stored_text, *(draft for draft in drafts if counts[draft.digest] > 1)]
        self._turns = {thread: _Turns() for draft in repeating if (thread := _thread(draft))}
        if not self._turns:
            return
        probes = [
            {"place": place, "conversation": name, "at": at} for place, (name, at) in enumerate(self._turns)
        ]
        rows = fetch(ledger.conn, _THREADS, scope=ledger.scope_id, probes=as_json(probes))
        threads = list(self._turns.values())
        for row in rows:
            threads[row.place].add(row.public_id)
        for row in sorted(rows, key=lambda row: row.last_sent):
            threads[row.place].last_sent = [*threads[row.place].last_sent[-1:], row.public_id]

    def resent_among(self, draft: Draft, same_words: Sequence[str]) -> Collection[str]:
        """Of the saves with the draft's words, those that it repeats. Outside a conversation, it repeats them all."""
        thread = _thread(draft)
        if thread is None or thread not in self._turns:
            return same_words
        turns = self._turns[thread]
        for recent in reversed(turns.last_sent):
            if found := [save_id for save_id in same_words if turns.before.get(save_id) == recent]:
                return found
            if recent == turns.last_sent[-1] and recent in same_words:
                return [recent]
        first = next(iter(turns.before), None)
        if first and first in same_words and not turns.in_this_batch:
            draft.warnings.append(_STARTS_OVER)
            return [first]
        return ()

    def note_turn(self, draft: Draft, save_id: str) -> bool:
        """Returns False if the turn's conversation was not loaded."""
        thread = _thread(draft)
        if thread is None or thread not in self._turns:
            return False
        turns = self._turns[thread]
        turns.add(save_id)
        turns.last_sent = [*[other for other in turns.last_sent if other != save_id][-1:], save_id]
        turns.in_this_batch = True
        return True
