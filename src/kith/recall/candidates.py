"""The memories that the arms found. Each is scored by keywords and by meaning, whichever arm found it."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime
from operator import attrgetter

from kith.recall.arms import keyword
from kith.recall.arms.vector import similarity_of
from kith.recall.search import RecallSearch, in_corpus

# Cosines are scaled by their range. This floor keeps small differences from looking large.
_LEAST_SPREAD = 0.15
# Weights for the question's words in a turn or its neighbours, and for the best match in its conversation.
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
    # The keyword and vector scores, scaled so that each arm's best has 1. `terms` splits `words` by term.
    words: float
    meaning: float
    terms: dict[int, float]
    # The points that each of the other arms adds.
    gains: dict[str, float] = field(default_factory=dict)
    match: float = field(init=False)
    # A note has no neighbouring turns. This bonus lets it compete with turns, which score for theirs.
    solo_bonus: float = field(init=False)

    def __post_init__(self) -> None:
        self.match = self.words + max(self.meaning, 0)
        self.solo_bonus = NEARBY_WORDS * self.words + TOPIC * self.match

    @property
    def points(self) -> float:
        return self.words + self.meaning + self.solo_bonus + sum(self.gains.values())


class Candidates(dict[int, Candidate]):
    """By id. It holds only memories of one corpus that pass the request's filters."""

    def __init__(
        self,
        search: RecallSearch,
        terms: keyword.QueryTerms,
        matched: dict[int, float],
        near: dict[int, float],
    ) -> None:
        super().__init__()
        self._search, self._terms = search, terms
        self._best_words = max(matched.values(), default=1.0)
        self._nearest = max(near.values(), default=None)
        self._spread = max((self._nearest or 0) - min(near.values(), default=0), _LEAST_SPREAD)

    def ranked(self) -> list[Candidate]:
        return sorted(self.values(), key=attrgetter("points", "observed_at", "id"), reverse=True)

    def by_record(self) -> Counter[str]:
        return Counter(record_id for candidate in self.values() for record_id in candidate.record_ids)

    def add(self, memory_ids: Iterable[int]) -> None:
        if not (ids := sorted(set(memory_ids) - self.keys())):
            return
        search = self._search
        embedding = {} if self._nearest is None else search.question.embedding.params
        rows = search.fetch(
            f"""SELECT m.id, m.text, m.source_id, s.record_id, s.conversation_id, s.observed_at,
                CASE WHEN s.record_id IS NULL THEN ARRAY(
                    SELECT record_id FROM links WHERE scope_id = :scope AND source_id = m.source_id) END AS linked,
                {similarity_of("m.id") if embedding else "NULL"} AS similarity,
                CAST(NULL AS bigint) AS place, CAST(NULL AS float8) AS score
            FROM memories m, LATERAL (SELECT record_id, conversation_id, observed_at FROM sources s
                WHERE s.scope_id = :scope AND s.id = m.source_id AND {search.text_filter("m", "s")} LIMIT 1) AS s
            WHERE m.scope_id = :scope AND m.id = ANY(CAST(:ids AS bigint[]))
            AND {in_corpus("m", self._terms.corpus)}
            UNION ALL SELECT memory_id, NULL, NULL, NULL, NULL, NULL, NULL, NULL, place, score
            FROM ({keyword.term_scores(self._terms, "CAST(:ids AS bigint[])")}) AS scores""",
            ids=ids,
            **self._terms.params,
            **embedding,
        )
        by_term: dict[int, dict[int, float]] = {memory_id: {} for memory_id in ids}
        for row in rows:
            if row.place:
                by_term[row.id][row.place - 1] = row.score / self._best_words
        for row in rows:
            if not row.place:
                meaning = 0 if row.similarity is None else 1 - (self._nearest - row.similarity) / self._spread
                self[row.id] = Candidate(
                    id=row.id,
                    text=row.text,
                    source_id=row.source_id,
                    record_ids=[row.record_id] if row.record_id else row.linked,
                    conversation_id=row.conversation_id,
                    observed_at=row.observed_at,
                    words=sum(by_term[row.id].values()),
                    meaning=max(meaning, -1),
                    terms=by_term[row.id],
                )
