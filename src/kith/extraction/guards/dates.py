"""Whether a date that a model worked out agrees with the text. The model reads the tense, and code the calendar."""

import calendar
from contextlib import suppress
from datetime import date, timedelta
from typing import NamedTuple

import regex
from dateutil.relativedelta import relativedelta

from kith.domain.identity.names import words
from kith.domain.language.dates import DateMention, find_dates, possible_dates
from kith.domain.language.terms import language_of

_ISO = regex.compile(r"(\d{4})(?:-(\d\d)(?:-(\d\d)(?:[T ]\d\d:.*)?)?)?")
_NUMBER = regex.compile(r"(?<!\d)\d{1,4}(?!\d)")
_DAY_AND_MONTH = regex.compile(r"(?<![\d.])(\d\d?)(?:\.(?=\d\d?\.)|/)(\d\d?)(?!\d)")
_RECENT = timedelta(days=200)
_DAY = timedelta(days=1)
_YEAR = timedelta(days=366)
_MIDDLE = 15
# How far a weekday reaches, and a word for a time in a language that the grammar does not know.
_FORTNIGHT = timedelta(days=14)
# A mail may have its own dates, and those of the mails that it quotes, to count from.
_ANCHORS = 3


class Days(NamedTuple):
    """A day, a month or a year: from `first` up to but without `after`."""

    first: date
    after: date

    def __str__(self) -> str:
        length = self.after - self.first
        return self.first.isoformat()[: 10 if length == _DAY else 7 if length.days <= 31 else 4]


def parse(written: str) -> Days | None:
    if match := _ISO.fullmatch(written):
        year, month, day = match.groups()
        with suppress(ValueError, OverflowError):
            first = date(int(year), int(month or 1), int(day or 1))
            return Days(first, first + (_DAY if day else relativedelta(months=1 if month else 12)))
    return None


def cut_out(sentence: str, today: date) -> tuple[list[Days], str]:
    """The days and months that a sentence gives with their year, and the rest of the sentence."""
    found = [
        mention
        for mention in possible_dates(sentence, today)
        if not mention.is_relative and mention.unit in ("day", "month")
    ]
    return [Days(mention.first, mention.after) for mention in found], _without(sentence, found)


def agrees(days: Days, text: str, today: date) -> bool:
    """Whether any reading of the text gives this date."""
    mentions = possible_dates(text, today)
    anchors = [
        mention.first
        for mention in mentions
        if mention.unit == "day" and not mention.is_relative and mention.first < today
    ]
    return any(
        _agrees_from(days, text, day, mentions if day == today else possible_dates(text, day))
        for day in (today, *anchors[:_ANCHORS])
    )


def _agrees_from(days: Days, text: str, today: date, mentions: list[DateMention]) -> bool:
    first, is_day = days.first, days.after - days.first == _DAY
    is_foreign = language_of(text) is not None or not regex.search(r"\p{Latin}{3}", text)
    if first <= today < days.after:
        return True
    if today - first > _RECENT and not is_foreign and f"{first.year % 100:02}" not in text:
        # With no year, a day so far back is meant only where the text is in the past tense.
        return any(mention.is_sure and _fits(days, mention) for mention in find_dates(text, today))
    if any(_fits(days, mention) for mention in mentions):
        return True
    if pairs := [
        pair for pair in (tuple(map(int, pair)) for pair in _DAY_AND_MONTH.findall(text)) if first.day in pair
    ]:
        return sorted((first.day, first.month)) in map(sorted, pairs) and (
            abs(first - today) <= _YEAR or f"{first.year % 100:02}" in text
        )
    # The grammar has read these to the day. Other dates are checked by their parts.
    rest = _without(
        text,
        [
            mention
            for mention in mentions
            if mention.unit == "day" and (mention.is_yearly or not mention.is_relative)
        ],
    )
    said, numbers = set(words(rest)), set(map(int, _NUMBER.findall(rest)))
    if abs(first - today) > _YEAR and numbers.isdisjoint((first.year, first.year % 100)):
        return False
    is_named = _names(said, calendar.month_name[first.month]) or f"q{(first.month + 2) // 3}" in said
    if not is_day:
        return is_named or first.month in numbers or is_foreign
    is_near = abs(first - today) <= _FORTNIGHT
    is_edge_of_month = 1 in (first.day, days.after.day)
    return (
        first.day in numbers
        or (is_edge_of_month and (is_named or is_foreign or {"end", "month"} <= said or "eom" in said))
        or (first.day == _MIDDLE and "mid" in said)
        or (is_near and (is_foreign or _names(said, calendar.day_name[first.weekday()])))
        or (is_near and first.weekday() >= calendar.SATURDAY and "weekend" in said)
    )


def _fits(days: Days, mention: DateMention) -> bool:
    """A longer period gives its first and last day and its months, and a week any of its days."""
    if days.first <= mention.first and mention.after <= days.after:
        return True
    is_exact = days.after - days.first > _DAY or mention.first == days.first or mention.after == days.after
    return mention.holds(days.first) and (is_exact or mention.unit in ("week", None))


def _names(said: set[str], name: str) -> bool:
    return any(name.lower()[:length] in said for length in range(3, len(name) + 1))


def _without(text: str, mentions: list[DateMention]) -> str:
    for start, end in {mention.span for mention in mentions}:
        text = text[:start] + " " * (end - start) + text[end:]
    return text
