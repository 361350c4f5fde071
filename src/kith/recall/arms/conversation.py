"""The conversation arm: a turn is read with those around it, because an answer seldom repeats its question."""

from collections.abc import Sequence
from itertools import pairwise

from kith.recall.candidates import NEARBY_WORDS, TOPIC, Candidate, Candidates
from kith.recall.search import RecallSearch

# How many turns on each side count as neighbours.
_REACH = 2
# A turn gets these shares of the match of a question just before it, and of the turn before that.
_REPLY = 0.6
_CONTINUATION = 0.2
# A turn shorter than this, in characters, loses up to a point: it is more often small talk.
_SUBSTANTIAL = 200


def neighbours(search: RecallSearch, turns: Sequence[Candidate]) -> list[list[int]]:
    """For each turn, the memories around it and itself, in the order in which they were said."""
    if not turns:
        return []

    def side(beyond: str, order: str) -> str:
        return f"""ARRAY(SELECT (SELECT {"min" if order == "ASC" else "max"}(m.id + 0) FROM memories m
                WHERE m.scope_id = :scope AND m.source_id = s.id AND m.kind = 'passage')
            FROM sources s WHERE s.scope_id = :scope AND s.conversation_id = turn.conversation
            AND (s.observed_at, s.id) {beyond} (turn.at, turn.source) AND {search.moment.current("s")}
            ORDER BY s.observed_at {order}, s.id {order} LIMIT {_REACH})"""

    rows = search.fetch(
        f"""SELECT turn.id, {side("<", "DESC")} AS before, {side(">", "ASC")} AS after
        FROM unnest(CAST(:ids AS bigint[]), CAST(:sources AS bigint[]), CAST(:conversations AS text[]),
            CAST(:times AS timestamptz[])) AS turn (id, source, conversation, at)""",
        ids=[turn.id for turn in turns],
        sources=[turn.source_id for turn in turns],
        conversations=[turn.conversation_id for turn in turns],
        times=[turn.observed_at for turn in turns],
    )
    return [[id_ for id_ in (*reversed(row.before), row.id, *row.after) if id_] for row in rows]


def add_gains(candidates: Candidates, runs: Sequence[Sequence[int]]) -> None:
    """Scores each turn by its neighbours and its conversation, in place of its `solo_bonus`."""
    before: dict[int, Candidate] = {}
    after: dict[int, Candidate] = {}
    for run in runs:
        for first, second in pairwise(run):
            if first in candidates and second in candidates:
                before[second], after[first] = candidates[first], candidates[second]
    turns = [candidate for candidate in candidates.values() if candidate.conversation_id is not None]
    topics: dict[str | None, float] = {}
    for turn in turns:
        topics[turn.conversation_id] = max(topics.get(turn.conversation_id, 0), turn.match)
    for turn in turns:
        earlier = _follow(before, turn) if turn.id in before else []
        words = turn.words
        if earlier or turn.id in after:
            terms = dict(turn.terms)
            for other in earlier + _follow(after, turn):
                for term, score in other.terms.items():
                    if score > terms.get(term, 0):
                        terms[term] = score
            words = sum(terms.values())
        gain = NEARBY_WORDS * words + TOPIC * topics[turn.conversation_id] - turn.solo_bonus
        if earlier and ("?" in earlier[0].text or "\uff1f" in earlier[0].text):
            gain += _REPLY * earlier[0].match
        if len(earlier) > 1:
            gain += _CONTINUATION * earlier[1].match
        turn.gains["conversation"] = gain + min(len(turn.text) / _SUBSTANTIAL, 1) - 1


def _follow(step: dict[int, Candidate], turn: Candidate) -> list[Candidate]:
    found: list[Candidate] = []
    while len(found) < _REACH and turn.id in step:
        turn = step[turn.id]
        found.append(turn)
    return found
