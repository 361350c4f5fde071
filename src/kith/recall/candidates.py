"""The memories that some arm put forward, each measured against the question in the same ways."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime

from kith.index.spaces import DOCUMENTS, IN_SPACE
from kith.recall.arms import keyword
from kith.recall.nearest import SIMILARITY
from kith.recall.search import Search

# Where all that was found is about equally near, small differences must not look large.
_LEAST_SPREAD = 0.15
# Points for the question's words anywhere within reach of a turn, and for the best match of its conversation.
NEARBY_WORDS = 1.0
TOPIC = 0.8


@dataclass(slots=True)
class Candidate:
    id: int
    text: str
    source_id: int
    # The record that it was saved on, or those that its document is linked to.
    record_ids: list[str]
    conversation_id: str | None
    observed_at: datetime
    # By keywords and by meaning, each 1 for its arm's best. `terms` has the first by term.
    words: float
    meaning: float
    terms: dict[int, float]
    # What each further arm adds.
    gains: dict[str, float] = field(default_factory=dict)
    match: float = field(init=False)
    # What it gains as its own surroundings, so that text outside conversations is at no loss.
    alone: float = field(init=False)

    def __post_init__(self) -> None:
        self.match = self.words + max(self.meaning, 0)
        self.alone = NEARBY_WORDS * self.words + TOPIC * self.match

    @property
    def points(self) -> float:
        return self.words + self.meaning + self.alone + sum(self.gains.values())


class Candidates(dict[int, Candidate]):
    """By id. Only memories of the shelf that pass the request's filters get in."""

    def __init__(
        self, search: Search, asked: keyword.Asked, matched: dict[int, float], near: dict[int, float]
    ) -> None:
        super().__init__()
        self._search, self._asked = search, asked
        self._best_words = max(matched.values(), default=1.0)
        self._nearest = max(near.values(), default=None)
        self._spread = max((self._nearest or 0) - min(near.values(), default=0), _LEAST_SPREAD)

    def admit(self, memory_ids: Iterable[int]) -> None:
        if not (ids := sorted(set(memory_ids) - self.keys())):
            return
        search = self._search
        similarity = f"""(SELECT {SIMILARITY} FROM (SELECT * FROM memory_vectors
            WHERE scope_id = :scope AND memory_id = m.id LIMIT 1) AS v WHERE {IN_SPACE})"""
        rows = search.fetch(
            f"""SELECT m.id, m.text, m.source_id, s.record_id, s.conversation_id, s.observed_at,
                CASE WHEN s.record_id IS NULL THEN ARRAY(
                    SELECT record_id FROM links WHERE scope_id = :scope AND source_id = m.source_id) END AS linked,
                {"NULL" if self._nearest is None else similarity} AS similarity,
                CAST(NULL AS bigint) AS place, CAST(NULL AS float8) AS score
            FROM memories m, LATERAL (SELECT record_id, conversation_id, observed_at FROM sources s
                WHERE s.scope_id = :scope AND s.id = m.source_id AND {search.admits_text()} LIMIT 1) AS s
            WHERE m.scope_id = :scope AND m.id = ANY(CAST(:ids AS bigint[]))
            AND m.kind {"=" if self._asked.shelf == DOCUMENTS else "<>"} 'section'
            UNION ALL SELECT memory_id, NULL, NULL, NULL, NULL, NULL, NULL, NULL, place, score
            FROM ({keyword.term_scores("CAST(:ids AS bigint[])")}) AS scores""",
            ids=ids,
            **self._asked.params,
        )
        terms: dict[int, dict[int, float]] = {memory_id: {} for memory_id in ids}
        for row in rows:
            if row.place:
                terms[row.id][row.place - 1] = row.score / self._best_words
        for row in rows:
            if not row.place:
                meaning = 0 if row.similarity is None else 1 - (self._nearest - row.similarity) / self._spread
                self[row.id] = Candidate(
                    row.id,
                    row.text,
                    row.source_id,
                    [row.record_id] if row.record_id else row.linked,
                    row.conversation_id,
                    row.observed_at,
                    sum(terms[row.id].values()),
                    max(meaning, -1),
                    terms[row.id],
                )
