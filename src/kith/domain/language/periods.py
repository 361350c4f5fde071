"""The periods in which to look for the answer to a question, by the dates that it names."""

from contextlib import suppress
from datetime import UTC, datetime, time
from typing import NamedTuple

from dateutil.relativedelta import relativedelta

from kith.domain.language.dates import find_dates

_MAX_DATES = 4
# A date with no year most likely means the latest such date, but may mean an earlier one.
_YEARS_BACK = 10
_EARLIER_YEAR_WEIGHT = 0.8


class Period(NamedTuple):
    start: datetime
    end: datetime
    # How likely it is the one meant, up to 1.
    weight: float = 1.0


def question_periods(question: str, now: datetime) -> list[Period]:
    today = now.astimezone(UTC).date()
    mentions = [
        mention
        for mention in dict.fromkeys(find_dates(question, today))
        # Where the tense leaves it open, a question asks about what has happened.
        if mention.is_sure or mention.first <= today
        # "The 2024 budget" and "before 2024" do not say when the answer was saved.
        if mention.unit != "year"
        or mention.is_relative
        or question[: mention.span[0]].lower().split()[-1:] in (["in"], ["during"])
    ]
    found = []
    for mention in mentions[:_MAX_DATES]:
        start, end = (datetime.combine(day, time(), UTC) for day in (mention.first, mention.after))
        found.append(Period(start, end))
        length = relativedelta(end, start)
        for years in range(1, _YEARS_BACK) if mention.is_yearly and mention.first <= today else ():
            # Most years have no 29 February.
            with suppress(ValueError):
                earlier = start.replace(year=start.year - years)
                found.append(Period(earlier, earlier + length, _EARLIER_YEAR_WEIGHT))
    return found
