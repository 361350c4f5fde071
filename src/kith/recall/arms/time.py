"""The time arm favours text from the period that a question names, and text with a time if it asks when."""

import re
from dataclasses import replace
from datetime import datetime, timedelta

from kith.domain.language.dates import Period
from kith.recall.arms import keyword
from kith.recall.candidates import Candidate
from kith.recall.search import RecallSearch
from kith.records.memories import has_text

_IN_PERIOD = 3.0
# People tell of things some days after they happen, so text from just after a period counts a little.
_AFTERMATH = timedelta(days=7)
_TOLD_LATER = 0.25
_GIVES_A_TIME = 1.2
_TIME_WORDS = re.compile(
    r"\b(?:yesterday|today|tomorrow|tonight|ago|recently|since|(?:19|20)\d\d|(?:mon|tues|wednes|thurs|fri|satur|sun)day"
    r"|(?:last|next|this) (?:week|weekend|month|year|night|morning|spring|summer|autumn|fall|winter))\b"
)


def memories(search: RecallSearch, asked: keyword.QueryTerms) -> list[int]:
    """The memories saved in the question's periods. If they are too many, the latest and the best by keyword."""
    periods = search.question.periods
    if not periods:
        return []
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
    if len(rows) < most:
        return [row.id for row in rows]
    period = next(period for period in periods if period.start <= rows[0].observed_at < period.end)
    narrowed = replace(
        search, request=search.request.model_copy(update={"since": period.start, "until": period.end})
    )
    return [*(row.id for row in rows[: search.depth]), *keyword.memories(narrowed, asked)]


def gain(search: RecallSearch, candidate: Candidate) -> float:
    question = search.question
    in_period = max((_fit(candidate.observed_at, period) for period in question.periods), default=0)
    gives = question.asks_when and _TIME_WORDS.search(candidate.text.lower()) is not None
    # A time in the text helps only as far as the text matches the question.
    return _IN_PERIOD * in_period + _GIVES_A_TIME * gives * min(1, 2 * candidate.match)


def _fit(observed_at: datetime, period: Period) -> float:
    if observed_at < period.start or observed_at - period.end >= _AFTERMATH:
        return 0
    return period.weight * (1 if observed_at < period.end else _TOLD_LATER)
