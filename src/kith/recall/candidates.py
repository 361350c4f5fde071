"""The memories that the arms found. Each is measured by keywords and by meaning, whichever arm found it."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from operator import attrgetter

import numpy as np
from numpy.typing import NDArray

from kith.db.sql import Row
from kith.domain.roles import is_machine
from kith.index.spaces import IN_SPACE
from kith.recall import scoring
from kith.recall.arms import keyword
from kith.recall.search import RecallSearch, in_corpus

# Closeness is scaled by its range among the nearest texts. This floor keeps small differences from looking large.
_LEAST_SPREAD = 0.6
# A text shorter than this, in characters, is more often small talk.
_SUBSTANTIAL = 200
_MANY = 50


@dataclass(slots=True, eq=False)
class Candidate:
    id: int
    text: str
    is_fact: bool
    source_id: int
    # The record that it was saved on, or those that its document is linked to.
    record_ids: list[str]
    conversation_id: str | None
    speaker: str | None
    by_machine: bool
    observed_at: datetime
    vector: NDArray[np.float32] | None
    # Its keyword score for each term of the question, by the term's place.
    terms: dict[int, float]
    # Whether it has the name of a record that the question names.
    has_name: bool
    signals: dict[str, float]
    # How well it matches the question by itself.
    match: float
    points: float = 0.0

    @property
    def thread(self) -> str | int:
        """What it is read together with: its conversation, or else its save or document."""
        return self.source_id if self.conversation_id is None else self.conversation_id

    def note(self, signal: str, value: float) -> None:
        """Keeps the highest value that a signal is given. One that is never above 0 stays absent."""
        if value > self.signals.get(signal, 0):
            self.signals[signal] = float(value)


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
        self._search, self._terms, self._by_meaning = search, terms, bool(near)
        self._best_words = max(matched.values(), default=1.0)
        closeness = [search.question.embedding.closeness(cosine) for cosine in near.values()] or [0.0]
        self._nearest = max(closeness)
        self._spread = max(self._nearest - min(closeness), _LEAST_SPREAD)
        # It is high where the embedder finds many texts close, as in a language that it does not know.
        self.crowding = min(max(min(closeness), 0), 1) * len(near) / search.depth
        # Among few texts, it is less likely that one is close by chance.
        self.fewness = max(1 - len(near) / _MANY, 0) if near else 0

    def ranked(self) -> list[Candidate]:
        for candidate in self.values():
            candidate.points = scoring.points(candidate.signals)
        return sorted(self.values(), key=attrgetter("points", "observed_at", "id"), reverse=True)

    def by_record(self) -> Counter[str]:
        return Counter(record_id for candidate in self.values() for record_id in candidate.record_ids)

    def add(self, memory_ids: Iterable[int]) -> None:
        if not (ids := sorted(set(memory_ids) - self.keys())):
            return
        search = self._search
        vector = f"""(SELECT halfvec_send(vector) FROM (SELECT * FROM memory_vectors
            WHERE scope_id = :scope AND memory_id = m.id LIMIT 1) AS v WHERE {IN_SPACE})"""
        rows = search.fetch(
            f"""SELECT m.id, m.text, m.kind, m.source_id, s.*,
                CASE WHEN s.record_id IS NULL THEN ARRAY(
                    SELECT record_id FROM links WHERE scope_id = :scope AND source_id = m.source_id) END AS linked,
                {vector if self._by_meaning else "NULL"} AS vector,
                CAST(NULL AS bigint) AS place, CAST(NULL AS float8) AS score
            FROM memories m, LATERAL (SELECT record_id, conversation_id, speaker, role, observed_at FROM sources s
                WHERE s.scope_id = :scope AND s.id = m.source_id AND {search.text_filter("m", "s")} LIMIT 1) AS s
            WHERE m.scope_id = :scope AND m.id = ANY(CAST(:ids AS bigint[]))
            AND {in_corpus("m", self._terms.corpus)}
            UNION ALL SELECT memory_id, {"NULL, " * 10} place, score
            FROM ({keyword.term_scores(self._terms, "CAST(:ids AS bigint[])")}) AS scores""",
            ids=ids,
            **self._terms.params,
            **search.question.embedding.params,
        )
        by_term: dict[int, dict[int, float]] = {memory_id: {} for memory_id in ids}
        texts = []
        for row in rows:
            if place := row.place:
                by_term[row.id][place - 1] = row.score / self._best_words
            else:
                texts.append(row)
        for row in texts:
            self[row.id] = self._measured(row, by_term[row.id])

    def _measured(self, row: Row, terms: dict[int, float]) -> Candidate:
        memory_id, text, kind, source_id, record_id, conversation_id, speaker, role, at, linked, sent, *_ = (
            row
        )
        question, embedding = self._search.question, self._search.question.embedding
        words, coverage = sum(terms.values()), self._terms.coverage(terms)
        # A text that has no vector yet is taken to be as close as its words make it.
        vector, closeness, meaning = None, coverage, 0.0
        if sent is not None and embedding.array is not None:
            # pgvector sends four bytes of header, and then big-endian halves.
            vector = np.frombuffer(sent, ">f2", offset=4).astype(np.float32)
            closeness = embedding.closeness(float(vector @ embedding.array))
            meaning = max(1 - (self._nearest - closeness) / self._spread, -1)
        match, machine = words + max(meaning, 0), is_machine(role)
        signals = {
            "words": words,
            "coverage": coverage,
            "meaning": meaning,
            "crowded_meaning": meaning * self.crowding,
            "closeness": closeness,
            # The conversation arm replaces these two for a turn. A note is its own surroundings.
            "nearby_words": words,
            "topic": match,
        }
        if machine:
            signals["machine_asked" if question.asks_what_was_said else "machine"] = 1.0
        if conversation_id is not None:
            signals["short"] = 1 - min(len(text) / _SUBSTANTIAL, 1)
        return Candidate(
            id=memory_id,
            text=text,
            is_fact=kind == "fact",
            source_id=source_id,
            record_ids=[record_id] if record_id else linked,
            conversation_id=conversation_id,
            speaker=role if machine else speaker,
            by_machine=machine,
            observed_at=at,
            vector=vector,
            terms=terms,
            has_name=not self._terms.names.isdisjoint(terms),
            signals=signals,
            match=match,
        )
