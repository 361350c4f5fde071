"""The time arm: text that is from the period which a question names, text that tells of it, and the newest text."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

from kith.domain.language.dates import Period
from kith.index.periods import LONGEST
from kith.recall.arms import keyword
from kith.recall.candidates import Candidates
from kith.recall.search import RecallSearch
from kith.recall.selection import is_insider
from kith.records.memories import has_text

# People tell of things some days after they happen, so text from just after a period counts a little.
_AFTERMATH = timedelta(days=7)
_TOLD_LATER = 0.25
_END_OF_TIME = datetime.max.replace(tzinfo=UTC)


def memories(search: RecallSearch, asked: keyword.QueryTerms) -> list[int]:
    question = search.question
    found = _saved_in(search, asked, question.periods) + _telling_of(search) if question.periods else []
    if question.asks_for_newest:
        found += _saved_in(search, None, [Period(datetime.min.replace(tzinfo=UTC), question.now)])
    return found


def measure(search: RecallSearch, candidates: Candidates) -> None:
    question = search.question
    for period in question.periods:
        for candidate in candidates.values():
            candidate.note("in_period", _fit(candidate.observed_at, period))
    if candidates and (question.periods or question.asks_when):
        sql = """SELECT memory_id, starts_at, ends_at FROM memory_periods
            WHERE scope_id = :scope AND memory_id = ANY(CAST(:ids AS bigint[]))"""
        for memory_id, start, end in search.fetch(sql, ids=list(candidates)):
            candidate = candidates[memory_id]
            # A time in the text helps only as far as the text matches the question.
            candidate.note("gives_time", question.asks_when * min(1, 2 * candidate.match))
            for period in question.periods:
                # A text that tells of a whole year says little of one week in it.
                shared = min(end, period.end) - max(start, period.start)
                candidate.note("tells_of_period", period.weight * (shared / (end - start)))
    if candidates and question.asks_for_newest:
        own = [one for one in candidates.values() if is_insider(one)] or list(candidates.values())
        thread = max(own, key=lambda one: (one.observed_at, one.id)).thread
        for candidate in candidates.values():
            candidate.signals.pop("newest", None)
            candidate.note("newest", candidate.thread == thread)


def _saved_in(search: RecallSearch, asked: keyword.QueryTerms | None, periods: list[Period]) -> list[int]:
    """If the memories of these periods are too many, it gives the latest, and the best by the `asked` terms."""
    most = 2 * search.depth
    rows = search.fetch(
        f"""SELECT m.id, s.observed_at
        FROM unnest(CAST(:starts AS timestamptz[]), CAST(:ends AS timestamptz[])) AS period (first, last),
        LATERAL (SELECT id, observed_at FROM sources s WHERE scope_id = :scope AND observed_at >= period.first
            AND observed_at < period.last AND kind <> 'correction' AND {has_text("s", search.moment)}
            ORDER BY observed_at DESC LIMIT :most) AS s,
        LATERAL (SELECT id FROM memories WHERE scope_id = :scope AND source_id = s.id OFFSET 0) AS m LIMIT :most""",
        starts=[period.start for period in periods],
        ends=[period.end for period in periods],
        most=most,
    )
    latest = [row.id for row in rows]
    if len(rows) < most or asked is None:
        return latest
    period = next(period for period in periods if period.start <= rows[0].observed_at < period.end)
    narrowed = replace(
        search, request=search.request.model_copy(update={"since": period.start, "until": period.end})
    )
    return [*latest[: search.depth], *keyword.memories(narrowed, asked)]


def _telling_of(search: RecallSearch) -> list[int]:
    """The memories that tell of the question's likeliest period, those nearest to its start first."""
    period = search.question.periods[0]
    return list(
        search.best_memories(
            """SELECT memory_id AS id, -abs(date_part('epoch', starts_at - :first)) AS score FROM memory_periods
            WHERE scope_id = :scope AND ends_at > :first AND ends_at <= :farthest AND starts_at < :last""",
            first=period.start,
            last=period.end,
            farthest=period.end + min(LONGEST, _END_OF_TIME - period.end),
        )
    )


def _fit(observed_at: datetime, period: Period) -> float:
    if observed_at < period.start or observed_at - period.end >= _AFTERMATH:
        return 0
    return period.weight * (1 if observed_at < period.end else _TOLD_LATER)
