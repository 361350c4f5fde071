"""The state of one recall: its question, the filters that every arm applies, and its timings."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import cached_property
from time import perf_counter
from typing import Any, ParamSpec, TypeVar

from kith.db.sql import Row
from kith.domain.roles import MACHINE_ROLES
from kith.index import spaces
from kith.recall.focus import Focus
from kith.recall.fusion import Fused
from kith.recall.question import Question
from kith.records.moment import NOW, Moment
from kith.records.reader import ScopeReader
from kith.schemas.recall import Arm, Recall, Source

P = ParamSpec("P")
T = TypeVar("T")


class Timings:
    """Stages that run together overlap, so their times may add up to more than the total."""

    def __init__(self) -> None:
        self._started = perf_counter()
        self._seconds: dict[str, float] = {}

    @contextmanager
    def of(self, stage: str) -> Iterator[None]:
        started = perf_counter()
        yield
        self._seconds[stage] = self._seconds.get(stage, 0) + perf_counter() - started

    def timed(
        self, stage: str, work: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs
    ) -> Callable[[], T]:
        """The call, to be made later."""

        def call() -> T:
            with self.of(stage):
                return work(*args, **kwargs)

        return call

    def milliseconds(self) -> dict[str, float]:
        stages = self._seconds | {"total": perf_counter() - self._started}
        return {stage: round(seconds * 1000, 2) for stage, seconds in stages.items()}


@dataclass(frozen=True)
class RecallSearch:
    reader: ScopeReader
    request: Recall
    question: Question
    focus: Focus | None
    contents: spaces.IndexContents
    timings: Timings
    people_only: bool = False

    @property
    def moment(self) -> Moment:
        return self.reader.moment

    @property
    def is_of_the_present(self) -> bool:
        return self.moment == NOW

    @property
    def subject(self) -> str | None:
        """The id of the record in `about`."""
        return self.focus.record_ids[0] if self.focus else None

    @property
    def depth(self) -> int:
        """How many results each arm returns."""
        return 2 * self.request.limit + 30

    def uses(self, arm: Arm) -> bool:
        return arm in self.request.arms

    def wants(self, source: Source) -> bool:
        """Only memories belong to a conversation."""
        return source in self.request.sources and (
            source == "memories" or self.request.conversation_id is None
        )

    def admits(self, result: Fused[Any]) -> bool:
        return result.relevance >= self.request.min_relevance

    def at_time_asked(self) -> "RecallSearch":
        """The same search as of the end of a past period that the question names."""
        periods = self.question.periods
        if not periods or periods[0].end > self.question.now:
            return self
        reader = copy(self.reader)
        reader.moment = replace(self.moment, as_of=periods[0].end - timedelta(microseconds=1))
        return replace(self, reader=reader)

    def shelves(self, corpus: int) -> list[int]:
        """Those of the corpus's shelves that hold text which the request can find."""
        wanted = spaces.shelves_of(corpus, replaced=self.moment.known_at is not None)
        return [shelf for shelf in wanted if shelf in self.contents.shelves]

    def within(self, corpus: int) -> list[int] | None:
        """The only memories that can be found, where `about` leaves few."""
        return self.focus.memory_ids[corpus] if self.focus and self.focus.memory_ids else None

    @property
    def hides_archived(self) -> bool:
        return not self.request.include_archived and self.contents.has_archived

    def is_hidden(self, record_id: str) -> str:
        """SQL for whether the record is archived, and is not the one in `about`."""
        other = f"{record_id} <> (CAST(:focus AS text[]))[1] AND " if self.focus else ""
        return f"({other}{self.moment.archived(record_id)})"

    @cached_property
    def params(self) -> dict[str, Any]:
        """The parameters of the question's terms and of the filters."""
        request = self.request
        return {
            "depth": self.depth,
            "terms": list(self.question.terms),
            "types": request.types,
            "tags": request.tags,
            "conversation": request.conversation_id,
            "since": request.since,
            "until": request.until,
            "focus": self.focus and self.focus.record_ids,
            "focus_mentions": self.focus and self.focus.mentions,
        }

    def fetch(self, sql: str, /, **params: Any) -> Sequence[Row]:
        return self.reader.fetch(sql, **self.params, **params)

    def best_records(self, scored: str, /, *, condition: str = "TRUE", **params: Any) -> dict[str, float]:
        """The best records that pass the filters and a condition on `r`, from a query of `id` and `score`."""
        # Filtering comes before the limit, so a strict filter still leaves an arm enough results.
        rows = self.fetch(
            f"""SELECT scored.id, scored.score
            FROM (SELECT * FROM ({scored}) AS c ORDER BY score DESC, id DESC) AS scored,
            LATERAL (SELECT FROM records r WHERE r.scope_id = :scope AND r.id = scored.id
                AND {self.record_filter("r")} AND {condition} LIMIT 1) AS wanted
            ORDER BY scored.score DESC, scored.id DESC LIMIT :depth""",
            **params,
        )
        return {row.id: row.score for row in rows}

    def record_filter(self, record: str) -> str:
        """The request's filters, as a condition on a record that is looked up by its id."""
        typed = f" AND {record}.type || '' = ANY(CAST(:types AS text[]))" if self.request.types else ""
        live = f" AND NOT {self.is_hidden(f'{record}.id')}" if self.hides_archived else ""
        return self.moment.canonical(record) + typed + live

    def text_filter(self, memory: str, source: str) -> str:
        """The request's filters, as a condition on a memory and its source."""
        request, moment = self.request, self.moment
        owner, linked = moment.owner(source), moment.owner("l")
        conditions = [moment.current(source), moment.recorded(memory)]
        if self.focus:
            conditions.append(
                f"""({owner} IN (SELECT unnest(CAST(:focus AS text[])))
                OR {memory}.id IN (SELECT unnest(CAST(:focus_mentions AS bigint[])))
                OR EXISTS (SELECT FROM links l WHERE l.scope_id = :scope AND l.source_id = {source}.id
                    AND {moment.recorded("l")}
                    AND {linked} || '' IN (SELECT unnest(CAST(:focus AS text[]))) OFFSET 0))"""
            )
        if self.hides_archived:
            # A save does not belong to those whom it only names.
            conditions.append(
                f"""(SELECT bool_and({self.is_hidden("owner.id")}) FROM (
                SELECT {owner} WHERE {source}.record_id IS NOT NULL
                UNION ALL SELECT {linked} FROM links l WHERE l.scope_id = :scope AND l.source_id = {source}.id
                    AND {moment.recorded("l")} AND ({source}.record_id IS NULL OR l.channel = 'declared')
                ) AS owner (id)) IS NOT TRUE"""
            )
        if request.as_of:
            # Text from a later day still counts where it says what was true then.
            conditions.append(
                f"""({source}.observed_at <= :as_of OR EXISTS (
                SELECT FROM assertions a WHERE a.scope_id = :scope AND a.source_id = {source}.id
                AND a.memory_id = {memory}.id AND a.valid_from <= :as_of OFFSET 0))"""
            )
        if request.since:
            conditions.append(f"{source}.observed_at >= :since")
        if request.until:
            conditions.append(f"{source}.observed_at < :until")
        if request.conversation_id is not None:
            conditions.append(f"{source}.conversation_id || '' = :conversation")
        if self.people_only:
            conditions.append(f"lower(coalesce({source}.role, '')) NOT IN {tuple(sorted(MACHINE_ROLES))}")
        if request.tags:
            conditions.append(f"{source}.tags <> '{{}}' AND {source}.tags && CAST(:tags AS text[])")
        if request.types:
            conditions.append(
                f"""CAST(:types AS text[]) && (ARRAY[{source}.type] || ARRAY(
                SELECT r.type COLLATE "default" FROM records r WHERE r.scope_id = :scope AND r.id = ANY(
                    {owner} || ARRAY(SELECT {linked} FROM links l WHERE scope_id = :scope AND source_id = {source}.id)
                )))"""
            )
        return " AND ".join(conditions)


def in_corpus(memory: str, corpus: int) -> str:
    return f"{memory}.kind {'=' if corpus == spaces.DOCUMENTS else '<>'} 'section'"
