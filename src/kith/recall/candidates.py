"""The memories that the arms found, as a table. A signal is a column of it, with a number for each memory."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Set
from datetime import datetime
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kith.domain.roles import is_machine
from kith.recall.search import RecallSearch, in_corpus

Column = NDArray[Any]
Signals = dict[str, Column]


class Candidate(NamedTuple):
    id: int
    text: str
    is_fact: bool
    source_id: int
    # The record that it was saved on, or those that its document or imported note is linked to.
    record_ids: list[str]
    conversation_id: str | None
    speaker: str | None
    role: str | None
    observed_at: datetime
    # The start and end of each time that it tells of. They are read only for a question about time.
    periods: list[list[datetime]] | None
    vector: bytes | None


# Each half-precision number, by its two bytes as pgvector sends them. A look-up is faster than a conversion.
_HALVES = np.arange(2**16, dtype=np.uint16).view(">f2").astype(np.float32)
_HEADER_BYTES = 4


class Candidates:
    """It holds only memories of one corpus that pass the request's filters.

    An arm gives its search as SQL, so that one statement both finds the memories and loads them.
    """

    def __init__(self, search: RecallSearch, corpus: int) -> None:
        self._search, self._corpus = search, corpus
        self.rows: list[Candidate] = []
        # The row numbers by memory id, and by record id.
        self.places: dict[int, int] = {}
        self.by_record: dict[str, list[int]] = defaultdict(list)
        self._numbers: dict[Hashable, int] = {}
        self.ids: Column = np.zeros(0, int)
        self.times: Column = np.zeros(0)
        self.lengths: Column = np.zeros(0, int)
        self.is_turn: Column = np.zeros(0, bool)
        self.is_question: Column = np.zeros(0, bool)
        self.by_machine: Column = np.zeros(0, bool)
        # A number for each one's records, and for what it is read with: its conversation, save or document.
        self.owners: Column = np.zeros(0, int)
        self.threads: Column = np.zeros(0, int)
        self.is_embedded: Column = np.zeros(0, bool)
        # A memory that has no vector yet has zeros.
        self.vectors: Column = np.zeros((0, 0), np.float32)

    def add(self, memory_ids: Iterable[int]) -> None:
        if ids := sorted(set(memory_ids) - self.places.keys()):
            self.add_all("SELECT unnest(CAST(:ids AS bigint[])) AS id, 0 AS value", ids=ids)

    def add_all(self, query: str, /, **params: Any) -> list[tuple[int, Any]]:
        """Adds the memories of a query of `id` and `value`, and gives its rows."""
        return self._add(self._search, f"({query})", "", params)

    def add_best(self, search: RecallSearch, scored: str, /, **params: Any) -> dict[int, float]:
        """Adds the best memories of a query of `id` and `score`, and gives their scores.

        The filters of `search` come before the limit, so a strict one still leaves an arm enough results.
        """
        ranked = f"(SELECT id, score AS value FROM ({scored}) AS scored ORDER BY score DESC, id DESC)"
        best = """WHERE loaded.id IS NOT NULL OR given.id = ANY(CAST(:held AS bigint[]))
            ORDER BY given.value DESC, given.id DESC LIMIT :depth"""
        return dict(self._add(search, ranked, best, params))

    def row(self, memory_id: int) -> Candidate:
        return self.rows[self.places[memory_id]]

    def of_memories(self, values: Mapping[int, float]) -> Column:
        column = np.zeros(len(self.rows))
        for memory_id in values.keys() & self.places.keys():
            column[self.places[memory_id]] = values[memory_id]
        return column

    def of_records(self, values: Mapping[str, float]) -> Column:
        """For each memory, the highest value among its records, and at least 0."""
        column = [0.0] * len(self.rows)
        for record_id, value in values.items():
            for place in self.by_record.get(record_id, ()):
                if value > column[place]:
                    column[place] = value
        return np.array(column)

    def belongs_only_to(self, record_ids: Set[str]) -> Column:
        """Whether each memory has records, and all of them are among these."""
        column = np.zeros(len(self.rows), bool)
        for place in {place for id_ in record_ids for place in self.by_record.get(id_, ())}:
            column[place] = all(id_ in record_ids for id_ in self.rows[place].record_ids)
        return column

    def best_in_thread(self, column: Column) -> Column:
        best = np.zeros(len(self._numbers))
        np.maximum.at(best, self.threads, column)
        return best[self.threads]

    def closeness(self, places: Column, others: Column | slice = slice(None)) -> Column:
        """A row for each of these memories, with its closeness to the others."""
        # A product of two matrices would wake the threads of BLAS, which then spin.
        cosines = np.matvec(self.vectors[others], self.vectors[places])
        return np.asarray(self._search.question.embedding.closeness(cosines))

    def ordered(self, points: Column) -> Column:
        """The places of the memories, highest first, and the newer of two that tie."""
        return np.lexsort((self.ids, self.times, points))[::-1]

    def _add(
        self, search: RecallSearch, given: str, ending: str, params: dict[str, Any]
    ) -> list[tuple[int, Any]]:
        question, moment = search.question, search.moment
        about_time = search.uses("time") and (question.periods or question.asks_when)
        periods = """ARRAY(SELECT ARRAY[starts_at, ends_at] FROM memory_periods
            WHERE scope_id = :scope AND memory_id = m.id)"""
        vector = """(SELECT halfvec_send(vector) FROM (SELECT * FROM memory_vectors
            WHERE scope_id = :scope AND memory_id = m.id LIMIT 1) AS v WHERE embedder = :embedder)"""
        rows = search.fetch(
            f"""SELECT given.id AS given_id, given.value, loaded.* FROM {given} AS given LEFT JOIN LATERAL (
                SELECT m.id, m.text, m.kind = 'fact', m.source_id,
                    CASE WHEN s.record_id IS NOT NULL AND s.type IS NULL THEN ARRAY[s.record_id] ELSE ARRAY(
                        SELECT {moment.owner("l")} FROM links l
                        WHERE scope_id = :scope AND source_id = m.source_id AND {moment.recorded("l")}) END,
                    s.conversation_id, s.speaker, s.role, s.observed_at,
                    {periods if about_time else "NULL"}, {vector if search.uses("vector") else "NULL"}
                FROM memories m, LATERAL (
                    SELECT {moment.owner("s")} AS record_id, type, conversation_id, speaker, role, observed_at
                    FROM sources s
                    WHERE s.scope_id = :scope AND s.id = m.source_id AND {search.text_filter("m", "s")} LIMIT 1) AS s
                WHERE m.scope_id = :scope AND m.id = given.id AND {in_corpus("m", self._corpus)}
                    AND given.id <> ALL(CAST(:held AS bigint[])) LIMIT 1) AS loaded ON true {ending}""",
            # What is held may not pass the filters of a narrower search.
            held=list(self.places) if search is self._search else [],
            **params | {"embedder": search.reader.rt.embedder.name},
        )
        new = {row.id: row for row in rows if row.id is not None and row.id not in self.places}
        if new:
            self._append([Candidate._make(row[2:]) for row in new.values()])
        return [row[:2] for row in rows]

    def _append(self, new: list[Candidate]) -> None:
        for place, row in enumerate(new, len(self.rows)):
            self.places[row.id] = place
            for record_id in row.record_ids:
                self.by_record[record_id].append(place)

        def extended(column: Column, values: list[Any]) -> Column:
            return np.concatenate([column, np.array(values, column.dtype)])

        def numbered(values: list[Hashable]) -> list[int]:
            return [self._numbers.setdefault(value, len(self._numbers)) for value in values]

        self.ids = extended(self.ids, [row.id for row in new])
        self.times = extended(self.times, [row.observed_at.timestamp() for row in new])
        self.lengths = extended(self.lengths, [len(row.text) for row in new])
        self.is_turn = extended(self.is_turn, [row.conversation_id is not None for row in new])
        self.is_question = extended(self.is_question, [row.text.rstrip().endswith("?") for row in new])
        self.by_machine = extended(self.by_machine, [is_machine(row.role) for row in new])
        self.owners = extended(self.owners, numbered([tuple(row.record_ids) for row in new]))
        self.threads = extended(self.threads, numbered([row.conversation_id or row.source_id for row in new]))
        vectors, is_embedded = _unpacked(
            [row.vector for row in new], self._search.question.embedding.dimensions
        )
        self.vectors = np.concatenate([self.vectors, vectors]) if self.rows else vectors
        self.is_embedded = extended(self.is_embedded, is_embedded)
        self.rows += new


def _unpacked(sent: list[bytes | None], dimensions: int) -> tuple[Column, list[bool]]:
    """A row for each vector, and whether it is one of these dimensions. Any other row has zeros."""
    size = _HEADER_BYTES + 2 * dimensions
    fitting = [vector if vector and len(vector) == size else None for vector in sent]
    halves = np.frombuffer(b"".join([vector or bytes(size) for vector in fitting]), np.uint16)
    rows = halves.reshape(len(sent), -1)[:, _HEADER_BYTES // 2 :]
    return _HALVES.take(rows), [vector is not None for vector in fitting]
