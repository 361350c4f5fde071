"""The grammar of English dates. It finds the dates in a text, and the periods that it tells of or asks about."""

from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, time, timedelta
from itertools import islice
from typing import Literal, NamedTuple

import regex
from dateutil.relativedelta import relativedelta

from kith.domain.language.sentences import Span, sentence_around

_MAX_EXPRESSIONS = 50
_MAX_QUESTION_DATES = 4
# A date with no year most likely means the latest such date, but may mean an earlier one.
_YEARS_BACK = 10
_EARLIER_YEAR_WEIGHT = 0.8
# With no tense to go by, a date this few days back is that day, and any other is the coming one.
_JUST_PAST = timedelta(days=90)
_ABOUT_TO_COME = timedelta(days=31)
# What "coming up" covers: days from today, and how likely they are meant.
_COMING = ((0, 31, 1.0), (31, 92, 0.5))

_MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
_SHORT_MONTHS = [month[:3] for month in _MONTHS]
_WEEKDAYS = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]
_COUNTS = ["a", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"]
_UNITS = {
    "day": relativedelta(days=1),
    "week": relativedelta(weeks=1),
    "month": relativedelta(months=1),
    "quarter": relativedelta(months=3),
    "year": relativedelta(years=1),
}
_STEPS = {"last": -1, "this": 0, "next": 1}
_NEAR_DAYS = {
    word: offset
    for offset, listed in {
        -2: "the day before yesterday,vorgestern,anteayer,avant-hier",
        -1: "yesterday,last night,ieri,gestern,ayer,ontem,gisteren",
        0: "today,tonight,this morning,this afternoon,this evening,oggi,heute,hoy,hoje,aujourd'hui,vandaag",
        1: "tomorrow,domani,demain,amanhã",
        2: "the day after tomorrow,dopodomani,übermorgen,après-demain",
    }.items()
    for word in listed.split(",")
}

_COUNT = r"(?P<count>\d{1,3}|\L<counts>)"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_MONTH = r"(?P<month>\L<months>)"
_UNIT = r"(?P<unit>\L<units>)"
_WEEKDAY = r"(?P<weekday>\L<weekdays>)"
_ABBREVIATION_DOT = r"(?:(?<=\b(?!may)(?:\p{L}{3}|sept))\.)?"
_EXPRESSION = regex.compile(
    rf"""(?<![\p{{Latin}}\d_/@.]|(?<!\bmid)-)  # Not inside a word, an address or an id.
    (?:(?P<year>\d{{4}})-(?P<month_number>\d\d)(?:-(?P<day>\d\d))?
    |q(?P<quarter>[1-4])\ (?:of\ )?(?P<year>\d{{4}})
    |(?P<near>\L<near_days>)
    |(?P<until_today>past|(?<=\bthe\ )last|last(?=\ {_COUNT}\ ))\ (?:{_COUNT}\ )?{_UNIT}s?(?!\ of\b)
    |(?<!\b(?:the|her|his|my|our|its|their|['’]s)\ )(?P<step>last|this|next)
        \ (?:{_UNIT}|{_WEEKDAY}|{_MONTH})(?!\ of\b|\.?\ \d)
    |(?<=\b(?:on|since|by|until|due|for|coming|(?:moved|pushed|postponed|rescheduled)\ to)\ ){_WEEKDAY}
        (?!,?\ (?:\d|the\ \d|\L<months>\b|last|next))
    |(?<!\b(?:half|twenty|thirty)\ ){_COUNT}\ {_UNIT}s?\ (?P<ago>ago)
    |(?<=\bin\ ){_COUNT}\ {_UNIT}s?
    |(?:{_DAY}\ (?:of\ )?)?{_MONTH}(?:{_ABBREVIATION_DOT}\ {_DAY}\b)?
        (?:{_ABBREVIATION_DOT}(?:,\ ?|\ )(?:of\ )?(?P<year>\d{{4}}))?
    |(?P<year>(?:19|20)\d\d))
    (?!(?!T\d\d:)[\p{{Latin}}\d_@/]|\.\w)""",
    regex.IGNORECASE | regex.VERBOSE,
    near_days=_NEAR_DAYS,
    months=[*_MONTHS, *_SHORT_MONTHS, "sept"],
    weekdays=_WEEKDAYS,
    units=_UNITS,
    counts=_COUNTS,
)
_BEFORE_MONTH = regex.compile(
    r"(?i)(?<=\b(?:in|since|until|till|during|early|late|mid"
    r"|(?:as|start|beginning|middle|half|end|weeks?|weekend|month) of)[ -])"
)
_BEFORE_DAY = regex.compile(r"(?i)(?<=\b(?:on|by|of|the|from|before|after) )")
_FUTURE_TENSE = regex.compile(
    r"(?i)\b(?:will|going to|starts|starting|begins|joins|joining|leaves|leaving|moves|moving|due|expires|ends"
    r"|renews|launches|plans?|planned|planning|scheduled|expected|booked|upcoming|coming up)\b|['’]ll\b"
)
_PAST_TENSE = regex.compile(
    r"(?i)\b(?:was|were|had|did|since|met|left|quit|went|got|began|spoke|sent|won|lost|bought|took|became"
    r"|(?!planned|scheduled|expected|booked|\w*eed)\p{L}{2,}ed)\b"
)
# A sentence that tells of something recurring, or names a year elsewhere, does not count from today.
_NOT_FROM_TODAY = regex.compile(
    r"(?i)\b(?:every|each|always|usually|annually|yearly|weekly|birthday|anniversary|born|(?:19|20)\d\d)\b"
)
# After these words a date is a target, whatever the tense: "we moved it to 3 June", "promised by Friday".
_BEFORE_TARGET = regex.compile(r"(?i)(?<=\b(?:to|for|by|until|till|due|due on|coming) (?:the )?)")
_ASKS_AHEAD = regex.compile(
    r"(?i)\b(?:upcoming|forthcoming|coming up(?! with)|(?<!as )soon|due(?! to| diligence)|near future"
    r"|(?:coming|next few) (?:days|weeks|months)|(?:lies?|is|days|weeks|months) ahead(?! of)|what(?:['’]s| is) next"
    r"|(?:have|got|anything|is|are) (?:planned|scheduled)|on my (?:calendar|agenda|schedule))\b"
)

# What may settle whether a date is the last or the next: any tense, only the future, or nothing.
_Trust = Literal["tense", "future", "either"]
# Finding them is slow and needs no clock, so it is a step of its own.
DateExpressions = list["regex.Match[str]"]


@dataclass(frozen=True, kw_only=True)
class DateMention:
    """Where a date stands in a text, and the days that it means: from `first` up to but without `after`."""

    span: Span
    first: date
    after: date
    # None for a stretch that ends today, such as "the past week".
    unit: str | None
    # Whether it counts from today, because it gives no year.
    is_relative: bool
    # Whether the same words fit every year, as "3 June" does.
    is_yearly: bool = False
    # False where the tense does not tell the last such date from the next. Both are then given, in that order.
    is_sure: bool = True

    def holds(self, day: date) -> bool:
        return self.first <= day < self.after


def is_month(word: str) -> bool:
    return word in _MONTHS or word in _SHORT_MONTHS or word == "sept"


def is_weekday(word: str) -> bool:
    return word in _WEEKDAYS


def date_expressions(text: str) -> DateExpressions:
    return list(islice(_EXPRESSION.finditer(text), _MAX_EXPRESSIONS))


def find_dates(text: str, today: date) -> list[DateMention]:
    return [mention for match in date_expressions(text) for mention in _readings(match, today)]


def possible_dates(text: str, today: date) -> list[DateMention]:
    """Every reading of each date, whatever the tense."""
    return [mention for match in date_expressions(text) for mention in _readings(match, today, "either")]


def _readings(match: regex.Match[str], today: date, trust: _Trust = "tense") -> list[DateMention]:
    try:
        return _read(match, today, trust)
    except (ValueError, OverflowError, LookupError):
        # A day that no calendar has, such as 31 June, is no date.
        return []


def _read(match: regex.Match[str], today: date, trust: _Trust) -> list[DateMention]:
    parts = {name: value.lower() for name, value in match.groupdict().items() if value}
    text, span = match.string, match.span()
    start, end = sentence_around(text, span)
    if _is_ordinary_word(match, text[start : span[0]]):
        return []

    def whole(unit: str, within: date) -> DateMention:
        first = _first_day(unit, within)
        after = first + _UNITS[unit]
        return DateMention(span=span, first=first, after=after, unit=unit, is_relative="year" not in parts)

    if "quarter" in parts:
        return [whole("quarter", date(int(parts["year"]), 3 * int(parts["quarter"]), 1))]
    if "near" in parts:
        return [whole("day", today + timedelta(days=_NEAR_DAYS[parts["near"]]))]
    day, step = int(parts.get("day", 1)), _STEPS.get(parts.get("step", ""))
    month = _SHORT_MONTHS.index(parts["month"][:3]) + 1 if "month" in parts else parts.get("month_number")
    unit = parts.get("unit") or ("day" if {"day", "weekday"} & set(parts) else "month" if month else "year")
    if "year" in parts:
        return [whole(unit, date(int(parts["year"]), int(month or 1), day))]
    is_future, is_past = (bool(tense.search(text, start, end)) for tense in (_FUTURE_TENSE, _PAST_TENSE))
    if "unit" in parts:
        count = parts.get("count", "1")
        length = _UNITS[unit] * (int(count) if count.isdigit() else max(1, _COUNTS.index(count)))
        if "until_today" in parts:
            return [replace(whole("day", today), first=today - length, unit=None)]
        if step is not None or "ago" in parts:
            return [whole(unit, today + length * (-1 if step is None else step))]
        # "Built it in two weeks" is a length of time.
        return [whole(unit, today + length)] if (is_future and not is_past) or trust == "either" else []
    if month:
        fitting = [
            replace(whole(unit, first), is_yearly=not step) for first in _yearly(int(month), day, today)
        ]
    else:
        this_week = today + timedelta(days=_WEEKDAYS.index(parts["weekday"]) - today.weekday())
        fitting = [whole(unit, this_week + timedelta(weeks=weeks)) for weeks in (-1, 0, 1)]
    # Said in May, "in May" is this month. "Last May" is not, and "on Friday" is never today.
    current = [mention for mention in fitting if mention.is_yearly and mention.holds(today)]
    last = (current or [mention for mention in fitting if mention.after <= today])[-1]
    upcoming = (current or [mention for mention in fitting if mention.first > today])[0]
    if step:
        return [upcoming if step > 0 else last]
    is_open = is_future == is_past or trust == "either" or (is_past and trust == "future")
    if is_open or _NOT_FROM_TODAY.search(text, start, end):
        return [replace(last, is_sure=False), replace(upcoming, is_sure=False)]
    return [upcoming if is_future else last]


def _is_ordinary_word(match: regex.Match[str], sentence_before: str) -> bool:
    """Whether a word of the calendar is a name or a verb here: "USA Today", "ask April", "all 3 may go"."""
    text, start = match.string, match.start()
    if match["near"]:
        return match[0][0].isupper() and sentence_before.rstrip()[-1:].isalpha() and not text.isupper()
    if not match["month"] or match["year"] or _BEFORE_MONTH.match(text, start):
        return False
    may_be_verb = match["month"] in ("may", "march", "mar")
    if match["step"]:
        return may_be_verb and match["step"].lower() == "this"
    return not match["day"] or (may_be_verb and not _BEFORE_DAY.match(text, start))


def _yearly(month: int, day: int, today: date) -> list[date]:
    """That day in the years around today, which reach a 29 February on either side."""
    found = []
    for year in range(today.year - 4, today.year + 5):
        with suppress(ValueError):
            found.append(date(year, month, day))
    return found


def _first_day(unit: str, within: date) -> date:
    """Weeks start on Monday."""
    if unit in ("day", "week"):
        return within - timedelta(days=within.weekday() if unit == "week" else 0)
    months = _UNITS[unit].months + 12 * _UNITS[unit].years
    return within.replace(month=within.month - (within.month - 1) % months, day=1)


class Period(NamedTuple):
    start: datetime
    end: datetime
    # How likely it is the one meant, up to 1.
    weight: float = 1.0


def mentioned_periods(expressions: DateExpressions, said_at: datetime, utc_offset: int) -> set[Period]:
    """The periods that a text tells of. They count from its writer's day, `utc_offset` minutes from UTC."""
    found = set()
    with suppress(OverflowError):
        today = (said_at + timedelta(minutes=utc_offset)).date()
        for match in expressions:
            is_target = _BEFORE_TARGET.match(match.string, match.start())
            readings = _readings(match, today, "future" if is_target else "tense")
            if len(readings) > 1:
                last, upcoming = readings
                sentence = sentence_around(match.string, match.span())
                if not _NOT_FROM_TODAY.search(match.string, *sentence):
                    readings = [last if last.is_yearly and today - last.after < _JUST_PAST else upcoming]
            found |= {_period(mention) for mention in readings if _is_a_time(mention, match.string)}
    return found


def _period(mention: DateMention) -> Period:
    return Period(datetime.combine(mention.first, time(), UTC), datetime.combine(mention.after, time(), UTC))


def _is_a_time(mention: DateMention, text: str) -> bool:
    """A year by itself may be a name or a number, as in "the 2024 budget" and "2000 seats"."""
    before = text[: mention.span[0]].lower().split()[-1:]
    return mention.unit != "year" or mention.is_relative or before in (["in"], ["during"])


def question_periods(question: str, now: datetime) -> list[Period]:
    today = now.astimezone(UTC).date()
    dates = find_dates(question, today)
    asks_ahead = bool(_ASKS_AHEAD.search(question)) and not _PAST_TENSE.search(question)
    if asks_ahead and not dates:
        midnight = datetime.combine(today, time(), UTC)
        with suppress(OverflowError):
            return [
                Period(midnight + timedelta(first), midnight + timedelta(after), weight)
                for first, after, weight in _COMING
            ]
    if not _PAST_TENSE.search(question):
        asks_ahead = asks_ahead or any(
            not mention.is_sure and today < mention.first <= today + _ABOUT_TO_COME
            for mention in dates
            if mention.is_yearly
        )
    mentions = [
        mention
        for mention in dict.fromkeys(dates)
        # Where the tense leaves it open, a question asks about what has happened, unless the date is about to come.
        if mention.is_sure or (mention.after > today if asks_ahead else mention.first <= today)
        if _is_a_time(mention, question)
    ]
    found = []
    for mention in mentions[:_MAX_QUESTION_DATES]:
        start, end, _ = _period(mention)
        found.append(Period(start, end))
        length = relativedelta(end, start)
        for years in range(1, _YEARS_BACK) if mention.is_yearly and mention.first <= today else ():
            # Most years have no 29 February.
            with suppress(ValueError):
                earlier = start.replace(year=start.year - years)
                found.append(Period(earlier, earlier + length, _EARLIER_YEAR_WEIGHT))
    return found
