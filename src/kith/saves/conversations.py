"""Tells a turn that is sent again from a new turn with the same words, where no timestamp or externalId does.

"Yes" after a new question is a new turn. The same turn again is a retry, and a conversation that starts over is
being sent again, turn by turn.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from kith.db.sql import as_json, fetch
from kith.ledger.writer import Ledger
from kith.saves.drafts import Draft

# A conversation, and the timestamp that its turns share, if they have one.
_Thread = tuple[str, datetime | None]

_TURNS = """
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
STARTS_OVER = (
    "A text is the conversation's first turn, and was taken as that turn sent again. If it is a new turn, "
    "give it a timestamp of its own."
)


@dataclass
class _Turns:
    # For each turn's saveId, that of the turn before it.
    before: dict[str, str | None] = field(default_factory=dict)
    # The two turns that were sent last, the later one last. With two, a resending goes on after a turn that is new.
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


class Conversations:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._turns: dict[_Thread, _Turns] = {}

    def load(self, drafts: Sequence[Draft], with_stored_text: Iterable[Draft]) -> None:
        """Reads only the conversations in which some words come again, which most saves do not need."""
        counts = Counter(draft.digest for draft in drafts)
        repeating = [*with_stored_text, *(draft for draft in drafts if counts[draft.digest] > 1)]
        self._turns = {thread: _Turns() for draft in repeating if (thread := _thread(draft))}
        if not self._turns:
            return
        probes = [
            {"place": place, "conversation": name, "at": at} for place, (name, at) in enumerate(self._turns)
        ]
        rows = fetch(self._ledger.conn, _TURNS, scope=self._ledger.scope_id, probes=as_json(probes))
        threads = list(self._turns.values())
        for row in rows:
            threads[row.place].add(row.public_id)
        for row in sorted(rows, key=lambda row: row.last_sent):
            threads[row.place].last_sent = [*threads[row.place].last_sent[-1:], row.public_id]

    def resent_among(self, draft: Draft, same_words: Sequence[str]) -> Collection[str]:
        """Of the saves with the draft's words, those that it sends again. Outside a conversation, that is any."""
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
            draft.warnings.append(STARTS_OVER)
            return [first]
        return ()

    def note_turn(self, draft: Draft, save_id: str) -> bool:
        """Says whether the turn's conversation is being followed."""
        thread = _thread(draft)
        if thread is None or thread not in self._turns:
            return False
        turns = self._turns[thread]
        turns.add(save_id)
        turns.last_sent = [*[other for other in turns.last_sent if other != save_id][-1:], save_id]
        turns.in_this_batch = True
        return True
