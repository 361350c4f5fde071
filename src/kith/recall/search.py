"""One recall under way: its question, and the bounds that every arm keeps to."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from sqlalchemy import Connection

from kith.db.sql import Row, fetch
from kith.index import spaces
from kith.index.postings import PostingLists
from kith.providers.protocols import Embedder
from kith.recall.focus import Focus
from kith.recall.question import Question
from kith.records.moment import Moment
from kith.schemas.recall import Arm, Recall


@dataclass(frozen=True)
class Search:
    conn: Connection
    scope_id: int
    request: Recall
    question: Question
    moment: Moment
    focus: Focus | None
    embedder: Embedder
    postings: PostingLists

    @cached_property
    def stock(self) -> spaces.CorpusSize:
        return spaces.stock(self.conn, self.scope_id)

    @property
    def depth(self) -> int:
        """How many results each arm offers."""
        return 2 * self.request.limit + 30

    def uses(self, arm: Arm) -> bool:
        return arm in self.request.arms

    def within(self, shelf: int) -> list[int] | None:
        """The only memories that can be found, where `about` leaves few."""
        return self.focus.memory_ids[shelf] if self.focus and self.focus.memory_ids else None

    def fetch(self, sql: str, /, **params: Any) -> Sequence[Row]:
        """Runs a query that may use the parameters of the question and of the bounds."""
        request, question = self.request, self.question
        # Only a query that needs the question's vector waits for it.
        if ":vector" in sql:
            meaning = question.meaning
            params |= {
                "vector": meaning.vector,
                "embedder": meaning.embedder,
                "dimensions": meaning.dimensions,
            }
        return fetch(
            self.conn,
            sql,
            scope=self.scope_id,
            depth=self.depth,
            terms=list(question.terms),
            types=request.types,
            tags=request.tags,
            since=request.since,
            until=request.until,
            focus=self.focus and self.focus.record_ids,
            focus_mentions=self.focus and self.focus.mentions,
            **self.moment.params,
            **params,
        )

    def best_memories(self, scored: str, /, **params: Any) -> dict[int, float]:
        """The best memories within the bounds and their scores, from a query of `id` and `score`."""
        wanted = f"""SELECT FROM memories m, LATERAL (
            SELECT FROM sources s WHERE s.scope_id = :scope AND s.id = m.source_id AND {self.admits_text()}
            LIMIT 1) AS s WHERE m.scope_id = :scope AND m.id = scored.id"""
        return {row.id: row.score for row in self._best(scored, wanted, params)}

    def best_records(self, scored: str, /, **params: Any) -> list[str]:
        """The best records within the bounds, from a query of `id` and `score`."""
        wanted = f"""SELECT FROM records r WHERE r.scope_id = :scope AND r.id = scored.id
            AND {self.moment.stands("r")}"""
        if self.request.types:
            wanted += " AND r.type = ANY(CAST(:types AS text[]))"
        return [row.id for row in self._best(scored, wanted, params)]

    def admits_text(self) -> str:
        """The request's filters, on a memory `m` and its source `s`."""
        request = self.request
        conditions = [self.moment.current("s")]
        if self.focus:
            known = "AND l.recorded_at <= :known_at" if request.known_at else ""
            conditions.append(
                f"""(s.record_id IN (SELECT unnest(CAST(:focus AS text[])))
                OR m.id IN (SELECT unnest(CAST(:focus_mentions AS bigint[])))
                OR EXISTS (SELECT FROM links l WHERE l.scope_id = :scope AND l.source_id = s.id {known}
                    AND l.record_id || '' IN (SELECT unnest(CAST(:focus AS text[]))) OFFSET 0))"""
            )
        if request.known_at:
            conditions.append("m.recorded_at <= :known_at")
        if request.as_of:
            # Text from a later day still counts where it says what was true then.
            conditions.append(
                """(s.observed_at <= :as_of OR EXISTS (
                SELECT FROM assertions a WHERE a.scope_id = :scope AND a.source_id = s.id
                AND a.memory_id = m.id AND a.valid_from <= :as_of OFFSET 0))"""
            )
        if request.since:
            conditions.append("s.observed_at >= :since")
        if request.until:
            conditions.append("s.observed_at < :until")
        if request.tags:
            conditions.append("s.tags <> '{}' AND s.tags && CAST(:tags AS text[])")
        if request.types:
            conditions.append(
                """CAST(:types AS text[]) && (ARRAY[s.type] || ARRAY(
                SELECT r.type COLLATE "default" FROM records r WHERE r.scope_id = :scope AND r.id = ANY(
                    s.record_id
                    || ARRAY(SELECT record_id FROM links WHERE scope_id = :scope AND source_id = s.id)
                )))"""
            )
        return " AND ".join(conditions)

    def _best(self, scored: str, wanted: str, params: dict[str, Any]) -> Sequence[Row]:
        # Candidates are checked in order until there are enough, so no filter leaves an arm short.
        return self.fetch(
            f"""SELECT scored.id, scored.score
            FROM (SELECT * FROM ({scored}) AS c ORDER BY score DESC, id DESC OFFSET 0) AS scored,
            LATERAL ({wanted} LIMIT 1) AS wanted ORDER BY scored.score DESC, scored.id DESC LIMIT :depth""",
            **params,
        )
