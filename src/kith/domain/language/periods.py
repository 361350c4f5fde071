"""The times that a question speaks of: "on 3 June 2023", "in May", "last week". English and ISO dates."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from itertools import islice
from typing import NamedTuple

from kith.domain.language.dates import MONTH, NUMBERS, UNITS, WEEKDAYS, count_of, first_day, month_number

_MAX_EXPRESSIONS = 4
# A date with no year most likely means the latest such date, but may mean an earlier one.
_YEARS_BACK = 10
_EARLIER_YEAR = 0.8
# People tell of things some days after they happen.
_AFTERMATH = timedelta(days=7)
_TOLD_LATER = 0.25

_UNIT = "|".join(UNITS)
_COUNT = rf"\d{{1,3}}|{'|'.join(NUMBERS)}"
_YEAR = r"(?:19|20)\d\d"
_EXPRESSION = re.compile(
    rf"""\b(?:(?P<iso>{_YEAR}-\d\d-\d\d)
    |(?:(?P<cue>in|during|last|this|of|early|late|mid)\s)?(?:(?P<day>\d\d?)(?:st|nd|rd|th)?\s(?:of\s)?)?
        (?P<month>{MONTH})\b\.?(?:\s(?P<day_after>\d\d?)(?:st|nd|rd|th)?\b)?(?:,?\s?(?P<year>{_YEAR}))?
    |q(?P<quarter>[1-4])\s(?P<quarter_year>{_YEAR})
    |(?:in|during)\s(?P<whole_year>{_YEAR})(?!-)
    |(?P<near>yesterday|today)
    |(?:last|past)\s(?P<span>{_COUNT})\s(?P<span_unit>{_UNIT})s?
    |(?P<which>last|this|past)\s(?P<unit>{_UNIT})
    |(?:last|on)\s(?P<weekday>{"|".join(WEEKDAYS)})
    |(?P<ago>{_COUNT})\s(?P<ago_unit>{_UNIT})s?\sago)\b""",
    re.IGNORECASE | re.VERBOSE | re.ASCII,
)


class Period(NamedTuple):
    start: datetime
    end: datetime
    # How likely it is the one meant, up to 1.
    weight: float = 1.0


def periods(question: str, now: datetime) -> list[Period]:
    found: list[Period] = []
    for match in islice(_EXPRESSION.finditer(question), _MAX_EXPRESSIONS):
        parts = {name: value.lower() for name, value in match.groupdict().items() if value}
        # A day that no calendar has, such as 31 June, is no time.
        with suppress(ValueError, OverflowError):
            today = now.astimezone(UTC).replace(hour=0, minute=0, second=0, microsecond=0)
            found += _dated(parts, today) if "month" in parts else [_other(parts, today)]
    return found


def fit(time: datetime, wanted: list[Period]) -> float:
    """How well text of this time fits, from 0 to 1."""
    return max(
        (
            period.weight * (1 if time < period.end else _TOLD_LATER)
            for period in wanted
            if period.start <= time and time - period.end < _AFTERMATH
        ),
        default=0.0,
    )


def _dated(parts: dict[str, str], today: datetime) -> Iterator[Period]:
    month = month_number(parts["month"])
    day = parts.get("day") or parts.get("day_after")
    # By itself, "May" or "April" may be a verb or a person.
    if not (day or "year" in parts or "cue" in parts):
        return
    latest = today.year - ((month, int(day or 1)) > (today.month, today.day))
    years = [int(parts["year"])] if "year" in parts else range(latest, latest - _YEARS_BACK, -1)
    for year in years:
        with suppress(ValueError):
            start = datetime(year, month, int(day or 1), tzinfo=UTC)
            yield Period(
                start, start + UNITS["day" if day else "month"], 1 if year == years[0] else _EARLIER_YEAR
            )


def _other(parts: dict[str, str], today: datetime) -> Period:
    if "iso" in parts:
        return _whole("day", datetime.fromisoformat(parts["iso"]).replace(tzinfo=UTC))
    if "quarter" in parts:
        return _whole(
            "quarter", datetime(int(parts["quarter_year"]), 3 * int(parts["quarter"]), 1, tzinfo=UTC)
        )
    if "whole_year" in parts:
        return _whole("year", datetime(int(parts["whole_year"]), 1, 1, tzinfo=UTC))
    if "near" in parts:
        return _whole("day", today - timedelta(days=parts["near"] == "yesterday"))
    if "weekday" in parts:
        return _whole(
            "day", today - timedelta(days=(today.weekday() - WEEKDAYS.index(parts["weekday"])) % 7 or 7)
        )
    if "ago" in parts:
        return _whole(parts["ago_unit"], today - UNITS[parts["ago_unit"]] * count_of(parts["ago"]))
    if "span" in parts or parts["which"] == "past":
        length = UNITS[parts.get("span_unit") or parts["unit"]] * count_of(parts.get("span", "1"))
        return Period(today - length, today + UNITS["day"])
    return _whole(parts["unit"], today - UNITS[parts["unit"]] * (parts["which"] == "last"))


def _whole(unit: str, within: datetime) -> Period:
    start = first_day(unit, within)
    return Period(start, start + UNITS[unit])
