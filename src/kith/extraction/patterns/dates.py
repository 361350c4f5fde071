"""The days that a text speaks of, worked out in code because models miscount."""

from bisect import bisect_right
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from itertools import islice
from typing import NamedTuple

import regex

from kith.domain.language.dates import MONTH, NUMBERS, UNITS, WEEKDAYS, count_of, first_day, month_number
from kith.extraction.patterns.sentences import Span, sentence_around

_MAX_EXPRESSIONS = 50
_STEPS = {"last": -1, "this": 0, "next": 1}
_DAYS = {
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
_EXPRESSION = regex.compile(
    rf"""(?<![\w/@.-])(?:(?P<year>\d{{4}})-(?P<number>\d\d)(?:-(?P<day>\d\d))?
    |(?P<near>\L<days>)
    |(?<!\b(?:the|her|his|my|our|its|their|['’]s)\ )(?P<step>last|this|next)
        \ (?:(?P<unit>\L<units>)|(?P<weekday>\L<weekdays>)|(?P<month>(?-i:{MONTH})))(?!\ of\b|\.?\ \d)
    |(?<=\b(?:on|since|by|until)\ )(?P<weekday>\L<weekdays>)(?!,?\ (?:\d|the\ \d|{MONTH}|last|next))
    |(?<!\b(?:half|twenty|thirty)\ )(?P<count>\d{{1,3}}|\L<counts>)\ (?P<unit>\L<units>)s?\ (?P<ago>ago)
    |(?<=\b(?:in)\ )(?P<count>\d{{1,3}}|\L<counts>)\ (?P<unit>\L<units>)s?
    |(?:(?P<day>\d\d?)(?:st|nd|rd|th)?\ (?:of\ )?)?(?P<month>(?-i:{MONTH}))
        (?:\.?\ (?P<day>\d\d?)(?:st|nd|rd|th)?\b)?(?:,?\ (?:of\ )?(?P<year>\d{{4}}))?
    |(?P<year>(?:19|20)\d\d))(?![\w@/]|\.\w)""",
    regex.IGNORECASE | regex.VERBOSE,
    days=_DAYS,
    units=UNITS,
    weekdays=WEEKDAYS,
    counts=NUMBERS,
)
# By itself, "May" or "April" may be a person.
_BEFORE_MONTH = regex.compile(r"(?i)\b(?:in|since|until|till|during|early|late|mid|end of|as of)[ -]$")
_AHEAD = regex.compile(
    r"(?i)\b(?:will|going to|starts|starting|begins|joins|joining|leaves|leaving|moves|moving|due|expires|ends"
    r"|renews|launches|plans?|planned|planning|scheduled|expected|booked)\b|['’]ll\b"
)
_BEHIND = regex.compile(
    r"(?i)\b(?:was|were|had|did|since|met|left|quit|went|got|began|spoke|sent|won|lost|bought|took|became"
    r"|(?!planned|scheduled|expected|booked|\w*eed)\p{L}{2,}ed)\b"
)
_RECURS = regex.compile(
    r"(?i)\b(?:every|each|always|usually|annually|yearly|weekly|birthday|anniversary|born)\b"
)
_HEADER = regex.compile(r"(?m)^[>* ]{0,8}(?:(?:Date|Sent)\**:(.{1,60})|On (.{1,60}).{0,120} wrote:)")
_STARTS = regex.compile(
    r"(?i)\b(?:start\w*|begin\w*|join\w*|mov\w+|becom\w+|effective|as of|will (?:be|work))\b"
)


class Days(NamedTuple):
    """An expression, and the days from `first` up to but without `after`."""

    span: Span
    first: date
    after: date
    unit: str
    is_relative: bool
    # False where the tense does not tell which of two it is. Both are then given.
    is_sure: bool = True

    @property
    def label(self) -> str:
        if self.unit == "week":
            return f"week of {self.first}"
        if self.unit == "quarter":
            return f"Q{self.first.month // 3 + 1} {self.first.year}"
        return self.first.isoformat()[: {"day": 10, "month": 7, "year": 4}[self.unit]]

    def holds(self, day: date) -> bool:
        return self.first <= day < self.after


class Calendar:
    """The dates of one text. They count from when it was observed, or from a mail's or note's own date line."""

    def __init__(self, text: str, observed_at: datetime) -> None:
        self._text, self._now = text, observed_at
        self._anchors = [(0, observed_at.date())]
        for header in _HEADER.finditer(text):
            found = _find(header[1] or header[2], observed_at.date())
            # A later day is that of an appointment, not of the writing.
            self._anchors += [
                (header.start(), days.first)
                for days in found[:1]
                if days.unit == "day" and not days.is_relative and days.first <= observed_at.date()
            ]

    def today(self, place: int) -> date:
        return self._anchors[bisect_right(self._anchors, place, key=lambda anchor: anchor[0]) - 1][1]

    def dated(self, fact: str, span: Span) -> str:
        """The fact with a date after each relative time, and with the model's own dates put right."""
        meant = _only(self._stated(span))
        for days in reversed(_find(fact, self.today(span[0]))):
            start, end = days.span
            if days.is_relative:
                if days.is_sure and not regex.match(r"(?:['’]s)?,? \(?(?:week of )?\d{4}", fact[end:]):
                    end += 2 * fact.startswith(("'s", "’s"), end)
                    fact = f"{fact[:end]} ({days.label}){fact[end:]}"
            elif (
                meant
                and meant.is_relative
                and days.unit != "year"
                and not self._is_borne_out(days, meant, span)
            ):
                fact = f"{fact[:start]}{meant.label}{fact[end:]}"
        return fact

    def checked(self, written: str, span: Span) -> Days | None:
        """The days of the text that a model's date stands for. None where the text gives none."""
        given = next(iter(_find(written, self.today(span[0]))), None)
        if given is None:
            return None
        stated = self._stated(span)
        fitting = [days for days in stated if days.holds(given.first) or given.holds(days.first)]
        if not fitting:
            return _only(stated)
        # A bare year may be part of a date in another language, which the model has read.
        return given if fitting[0].unit == "year" and given.first != fitting[0].first else fitting[0]

    def start(self, written: str, span: Span) -> datetime | None:
        """When something begins. With no date from the model, only a start that is still to come is taken."""
        days = self.checked(written, span)
        if days is None and _STARTS.search(self._text, *sentence_around(self._text, span)):
            days = _only(self._stated(span))
            days = days if days and days.first > self._now.date() else None
        # The text's own time is more exact than its day.
        return None if days is None or days.first == self._now.date() else self._midnight(days.first)

    def end(self, written: str, span: Span) -> datetime | None:
        """When something stops: after the last day that is meant. None for the time of the text."""
        days = self.checked(written, span)
        return None if days is None or days.holds(self._now.date()) else self._midnight(days.after)

    def _stated(self, span: Span) -> list[Days]:
        start, end = sentence_around(self._text, span)
        return _find(self._text[start:end], self.today(start))

    def _is_borne_out(self, days: Days, meant: Days, span: Span) -> bool:
        nearby = _find(self._text[max(0, span[0] - 2000) : span[1] + 2000], self.today(span[0]))
        is_written = any(one.first == days.first and not one.is_relative for one in nearby)
        return is_written or meant.holds(days.first) or days.holds(meant.first)

    def _midnight(self, day: date) -> datetime:
        return datetime.combine(day, time(), self._now.tzinfo)


def _only(found: list[Days]) -> Days | None:
    return found[0] if len(found) == 1 and found[0].is_sure else None


def _find(text: str, today: date) -> list[Days]:
    found: list[Days] = []
    for match in islice(_EXPRESSION.finditer(text), _MAX_EXPRESSIONS):
        # A day that no calendar has, such as 31 June, is no time.
        with suppress(ValueError, OverflowError, KeyError):
            found += _read(match, today)
    return found


def _read(match: regex.Match[str], today: date) -> list[Days]:
    parts = {name: value.lower() for name, value in match.groupdict().items() if value}
    text, span = match.string, match.span()

    def whole(unit: str, within: date, is_sure: bool = True) -> Days:
        first = first_day(unit, within)
        return Days(span, first, first + UNITS[unit], unit, "year" not in parts, is_sure)

    month = month_number(parts["month"]) if "month" in parts else int(parts.get("number", 0))
    unit = parts.get("unit") or ("day" if {"day", "weekday"} & set(parts) else "month" if month else "year")
    if "year" in parts:
        return [whole(unit, date(int(parts["year"]), month or 1, int(parts.get("day", 1))))]
    start, end = sentence_around(text, span)
    if "near" in parts:
        # With a capital inside a sentence, it is part of a name.
        is_name = match[0][0].isupper() and text[start : span[0]].rstrip()[-1:].isalpha()
        return [] if is_name else [whole("day", today + timedelta(days=_DAYS[parts["near"]]))]
    step = _STEPS.get(parts.get("step", ""))
    if "unit" in parts and step is not None:
        return [whole(unit, today + UNITS[unit] * step)]
    ahead, behind = (bool(tense.search(text, start, end)) for tense in (_AHEAD, _BEHIND))
    if "count" in parts:
        count = count_of(parts["count"])
        if "ago" in parts:
            return [whole(unit, today - UNITS[unit] * count)]
        # "Built it in two weeks" is a length of time.
        return [whole(unit, today + UNITS[unit] * count)] if ahead and not behind else []
    if month and step is None and "day" not in parts and not _BEFORE_MONTH.search(text, start, span[0]):
        return []
    if month:
        period, here = UNITS["year"], whole(unit, date(today.year, month, int(parts.get("day", 1))))
    else:
        period = UNITS["week"]
        here = whole(unit, today + timedelta(days=WEEKDAYS.index(parts["weekday"]) - today.weekday()))
    if here.holds(today) and month and not step:
        earlier = later = here.first
    else:
        earlier = here.first if here.after <= today else here.first - period
        later = here.first if here.first > today else here.first + period
    is_open = _RECURS.search(text, start, end) or regex.search(r"\b(?:19|20)\d\d\b", text[start:end])
    if not step and (ahead == behind or is_open):
        return [whole(unit, earlier, False), whole(unit, later, False)]
    return [whole(unit, later if (step == 1 if step else ahead) else earlier)]
