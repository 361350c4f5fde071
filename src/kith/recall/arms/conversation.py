"""The conversation arm: a turn is read with those around it, because an answer seldom repeats its question."""

from collections.abc import Sequence
from itertools import pairwise

from kith.recall.candidates import Candidate, Candidates
from kith.recall.search import RecallSearch

# How many turns on each side count as neighbours.
_REACH = 2


def _neighbours(search: RecallSearch, turns: Sequence[Candidate]) -> list[list[int]]:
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


def measure(search: RecallSearch, candidates: Candidates, best: Sequence[Candidate]) -> None:
    """Adds the neighbours of the best turns, and gives each turn the signals of what was said around it."""
    runs = _neighbours(search, [hit for hit in best if hit.conversation_id is not None])
    candidates.add(memory_id for run in runs for memory_id in run)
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
        turn.signals["topic"] = topics[turn.conversation_id]
        if turn.id not in before and turn.id not in after:
            continue
        earlier, later = _follow(before, turn), _follow(after, turn)
        terms = dict(turn.terms)
        for other in earlier + later:
            for term, score in other.terms.items():
                if score > terms.get(term, 0):
                    terms[term] = score
        turn.signals["nearby_words"] = sum(terms.values())
        if earlier:
            asks = "?" in earlier[0].text or "\uff1f" in earlier[0].text
            turn.note("reply" if asks else "follows", earlier[0].match)
        if len(earlier) > 1:
            turn.note("continues", earlier[1].match)
        if later:
            turn.note("precedes", later[0].match)


def _follow(step: dict[int, Candidate], turn: Candidate) -> list[Candidate]:
    found: list[Candidate] = []
    while len(found) < _REACH and turn.id in step:
        turn = step[turn.id]
        found.append(turn)
    return found
