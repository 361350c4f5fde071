"""Guards for the dates that a model proposes. Models miscount, so code works out which days a text means."""

from bisect import bisect_right
from datetime import date, datetime, time

import regex

from kith.domain.language.dates import DateMention, find_dates
from kith.domain.language.sentences import Span, sentence_around

_HEADER = regex.compile(r"(?m)^[>* ]{0,8}(?:(?:Date|Sent)\**:(.{1,60})|On (.{1,60}).{0,120} wrote:)")
_STARTS = regex.compile(
    r"(?i)\b(?:start\w*|begin\w*|join\w*|mov\w+|becom\w+|effective|as of|will (?:be|work))\b"
)


class TextDates:
    """The dates of one text. They count from when it was observed, or from a mail's or note's own date line."""

    def __init__(self, text: str, observed_at: datetime) -> None:
        self._text, self._now = text, observed_at
        self._anchors = [(0, observed_at.date())]
        for header in _HEADER.finditer(text):
            found = _find(header[1] or header[2], observed_at.date())
            # A later day is that of an appointment, not of the writing.
            self._anchors += [
                (header.start(), mention.first)
                for mention in found[:1]
                if mention.unit == "day" and not mention.is_relative and mention.first <= observed_at.date()
            ]

    def today(self, place: int) -> date:
        return self._anchors[bisect_right(self._anchors, place, key=lambda anchor: anchor[0]) - 1][1]

    def dated(self, fact: str, span: Span) -> str:
        """The fact with a date after each relative time, and with the model's own dates corrected."""
        meant = _only(self._stated(span))
        for mention in reversed(_find(fact, self.today(span[0]))):
            start, end = mention.span
            if mention.is_relative:
                if mention.is_sure and not regex.match(r"(?:['’]s)?,? \(?(?:week of )?\d{4}", fact[end:]):
                    end += 2 * fact.startswith(("'s", "’s"), end)
                    fact = f"{fact[:end]} ({_label(mention)}){fact[end:]}"
            elif (
                meant
                and meant.is_relative
                and mention.unit != "year"
                and not self._is_supported(mention, meant, span)
            ):
                fact = f"{fact[:start]}{_label(meant)}{fact[end:]}"
        return fact

    def checked(self, written: str, span: Span) -> DateMention | None:
        """The date in the text that a model's date stands for. None where the text gives none."""
        given = next(iter(_find(written, self.today(span[0]))), None)
        if given is None:
            return None
        stated = self._stated(span)
        fitting = [mention for mention in stated if mention.holds(given.first) or given.holds(mention.first)]
        if not fitting:
            return _only(stated)
        # A bare year may be part of a date in another language, which the model has read.
        return given if fitting[0].unit == "year" and given.first != fitting[0].first else fitting[0]

    def start(self, written: str, span: Span) -> datetime | None:
        """When something begins. With no date from the model, only a start that is still to come is taken."""
        mention = self.checked(written, span)
        if mention is None and _STARTS.search(self._text, *sentence_around(self._text, span)):
            mention = _only(self._stated(span))
            mention = mention if mention and mention.first > self._now.date() else None
        # The text's own time is more exact than its day.
        return None if mention is None or mention.first == self._now.date() else self._midnight(mention.first)

    def end(self, written: str, span: Span) -> datetime | None:
        """When something stops: after the last day that is meant. None for the time of the text."""
        mention = self.checked(written, span)
        return None if mention is None or mention.holds(self._now.date()) else self._midnight(mention.after)

    def _stated(self, span: Span) -> list[DateMention]:
        start, end = sentence_around(self._text, span)
        return _find(self._text[start:end], self.today(start))

    def _is_supported(self, mention: DateMention, meant: DateMention, span: Span) -> bool:
        nearby = _find(self._text[max(0, span[0] - 2000) : span[1] + 2000], self.today(span[0]))
        is_written = any(other.first == mention.first and not other.is_relative for other in nearby)
        return is_written or meant.holds(mention.first) or mention.holds(meant.first)

    def _midnight(self, day: date) -> datetime:
        return datetime.combine(day, time(), self._now.tzinfo)


def _only(found: list[DateMention]) -> DateMention | None:
    return found[0] if len(found) == 1 and found[0].is_sure else None


def _find(text: str, today: date) -> list[DateMention]:
    """Leaves out stretches such as "the past week", since no one date can stand for them."""
    return [mention for mention in find_dates(text, today) if mention.unit]


def _label(mention: DateMention) -> str:
    first = mention.first
    if mention.unit == "week":
        return f"week of {first}"
    if mention.unit == "quarter":
        return f"Q{first.month // 3 + 1} {first.year}"
    return first.isoformat()[: {"month": 7, "year": 4}.get(mention.unit or "")]
