"""The time arm: text from the time that a question names, and text that gives a time where it asks for one."""

import re
from dataclasses import replace

from kith.domain.language.periods import fit
from kith.recall.arms import keyword
from kith.recall.candidates import Candidate
from kith.recall.search import Search

_IN_PERIOD = 3.0
_GIVES_A_TIME = 1.2
_TIME_WORDS = re.compile(
    r"\b(?:yesterday|today|tomorrow|tonight|ago|recently|since|(?:19|20)\d\d|(?:mon|tues|wednes|thurs|fri|satur|sun)day"
    r"|(?:last|next|this) (?:week|weekend|month|year|night|morning|spring|summer|autumn|fall|winter))\b"
)


def memories(search: Search, asked: keyword.Asked) -> list[int]:
    """All that the periods hold. Where that is too much, their latest and their best by keywords."""
    periods = search.question.periods
    if not periods:
        return []
    most = 2 * search.depth
    rows = search.fetch(
        """SELECT m.id, s.observed_at
        FROM unnest(CAST(:starts AS timestamptz[]), CAST(:ends AS timestamptz[])) AS period (first, last),
        LATERAL (SELECT id, observed_at FROM sources WHERE scope_id = :scope AND observed_at >= period.first
            AND observed_at < period.last AND kind <> 'correction'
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


def gain(search: Search, candidate: Candidate) -> float:
    question = search.question
    in_period = fit(candidate.observed_at, question.periods) if question.periods else 0
    gives = question.asks_when and _TIME_WORDS.search(candidate.text.lower()) is not None
    # To give a time is worth nothing in a text about something else.
    return _IN_PERIOD * in_period + _GIVES_A_TIME * gives * min(1, 2 * candidate.match)
