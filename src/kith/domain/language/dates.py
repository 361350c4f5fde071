"""The calendar's English words and its arithmetic, for the dates in questions and in saved text."""

from datetime import date, timedelta
from typing import TypeVar

from dateutil.relativedelta import relativedelta

Day = TypeVar("Day", bound=date)

_MONTHS = "January February March April May June July August September October November December".split()  # noqa: SIM905
# A pattern for a month's name, whole or short.
MONTH = "|".join(f"{month}|{month[:3]}" for month in _MONTHS) + "|Sept"
WEEKDAYS = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]
NUMBERS = ["a", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"]
UNITS = {
    "day": relativedelta(days=1),
    "week": relativedelta(weeks=1),
    "month": relativedelta(months=1),
    "quarter": relativedelta(months=3),
    "year": relativedelta(years=1),
}


def month_number(name: str) -> int:
    return [month[:3] for month in _MONTHS].index(name[:3].title()) + 1


def count_of(word: str) -> int:
    return int(word) if word.isdigit() else max(1, NUMBERS.index(word))


def first_day(unit: str, within: Day) -> Day:
    """Weeks start on Monday."""
    if unit in ("day", "week"):
        return within - timedelta(days=within.weekday() if unit == "week" else 0)
    months = UNITS[unit].months + 12 * UNITS[unit].years
    return within.replace(month=within.month - (within.month - 1) % months, day=1)
