"""Whom the words at some place in a text are about."""

from bisect import bisect_right
from collections.abc import Iterator
from functools import cached_property
from typing import Literal, NamedTuple

import regex

from kith.domain.language.sentences import Span, sentence_around
from kith.extraction.patterns.fields import OTHERS_HEADING, about_subject
from kith.extraction.patterns.people import NAME, Subject, is_full_name, without_openers
from kith.extraction.patterns.roles import FIRM, has_role_word
from kith.extraction.patterns.speakers import AFTER_PLACE_WORD, SOMEBODY, Pronouns, TextLine, read_lines

Owner = Literal["subject", "other", "unknown"]

_SIGNATURE_LINES = 5
_REFERENCE = regex.compile(
    rf"\b(?:(?P<somebody>{SOMEBODY})|(?P<me>I|[Ww]e|[Mm]y|[Oo]ur)|(?P<you>[Yy]our?)"
    rf"|(?P<pronoun>[Ss]he|[Hh]e|[Hh]er|[Hh]is))\b|(?P<name>{NAME.pattern})"
)
_ACTS = regex.compile(
    r"(?:['’]s\b| (?:now |also |still )?(?:is|was|has|works?|runs|leads|heads|joined|joins|left|lives|moved|became"
    r"|got|reports|wants|needs)\b)"
)
_LABELS = {"title", "role", "employer", "job", "position", "it", "this", "that", "there", "they", "budget"}
# After these, a title or a firm is somebody whom one deals with, not one's own.
_DEALS_WITH = regex.compile(
    r"(?i)\b(?:met|meets?|meeting|(?:spoke|speaks?|speaking|talk\w*|reports?|reporting|sells?|sold) (?:to|with)"
    r"|call(?:s|ed)|emailed|asked|knows|visit\w+|buys?|bought|uses?|using|likes?|loves?|tried|trial\w+|evaluat\w+"
    r"|(?:customer|client|fan) of|compet\w+)\b(?!.*\b(?:and|but|as)\b)"
)
_BELONGS = regex.compile(
    r"(?i)\b(?:work\w*|at|join\w*|employ\w+|as|is|am|are|was|of|from|in|to|left|quit|runs|leads)\b|['’]m|[,(|@–—-]"
)
_HOLDER_FOLLOWS = regex.compile(rf"(?: (?:at|of) {FIRM}|['’]s [\w ]{{1,30}}?)?(?:,| is)? ({NAME.pattern})")


class _Reference(NamedTuple):
    owner: Owner
    start: int
    end: int
    # A noun such as "manager", which stands for another person and may yet describe the subject's relation.
    is_noun: bool = False


class Attribution:
    def __init__(self, text: str, subject: Subject, speaker: str | None) -> None:
        self._text, self._subject = text, subject
        self._lines = read_lines(text, subject, speaker)
        self._pronouns = Pronouns(text, subject, speaker)

    def holder(self, span: Span) -> Owner:
        """Whom the title, employer or town at this span belongs to."""
        if (owner := self.signer(span)) != "unknown":
            return owner
        line = self._line(span[0])
        start, end = sentence_around(self._text, span)
        before = [reference for reference in self._references(start, end) if reference.end <= span[0]]
        named = _HOLDER_FOLLOWS.match(self._text, span[1], end)
        # "Larkfield's CTO, Ines Okafor" names the holder last.
        if before and not (named and self._text.endswith(("'s ", "’s "), 0, span[0])):
            last = before[-1]
            gap = self._text[last.end : span[0]]
            if last.owner != "subject":
                return last.owner
            if _DEALS_WITH.search(gap):
                return "other"
            return "subject" if _BELONGS.search(gap) else "unknown"
        if named and self._subject.is_called(named[1]):
            return "subject"
        if line.in_others_mail or (named and is_full_name(named[1])):
            return "other"
        if line.label and line.body.startswith(self._text[slice(*span)]):
            is_own = line.start in self._own_fields and not OTHERS_HEADING.search(line.label)
            return "subject" if is_own else "other"
        first_person = self._references(span[1], end, only="me")
        return "other" if any(reference.owner == "other" for reference in first_person) else "unknown"

    def topic(self, span: Span) -> Owner:
        """Whom the sentence tells of, for a value that is not the person's own, such as their manager."""
        if (owner := self.signer(span)) != "unknown":
            return owner
        found = list(self._references(*sentence_around(self._text, span)))
        if any(reference.owner == "subject" for reference in found):
            return "subject"
        # The name right before an address is its owner's.
        limit = span[0] - len(" at (")
        leading = any(not reference.is_noun and reference.end < limit for reference in found)
        return "other" if leading and all(reference.owner == "other" for reference in found) else "unknown"

    def signer(self, span: Span) -> Owner:
        """Whose signature this is part of."""
        index = self._index(span[0])
        following = None
        for line in reversed(self._lines[max(0, index - _SIGNATURE_LINES) : index + 1]):
            is_apart = following and self._text.count("\n", line.start, following.start) > 1
            if is_apart or len(line.text) > 100 or _ACTS.search(line.text):
                break
            if following and NAME.fullmatch(line.text):
                if self._subject.is_called(line.text):
                    return "subject"
                # A firm's name looks like a person's, but no title follows it.
                if not has_role_word(line.text) and has_role_word(following.text) and not following.label:
                    return "other"
            following = line
        return "unknown"

    def _references(self, start: int, end: int, only: str | None = None) -> Iterator[_Reference]:
        for match in _REFERENCE.finditer(self._text, start, end):
            if only in (None, match.lastgroup) and (owner := self._owner_of(match)):
                yield _Reference(owner, *match.span(), is_noun=bool(match["somebody"]))

    def _owner_of(self, match: regex.Match[str]) -> Owner | None:
        """None for words that stand for no person."""
        text, line = self._text, self._line(match.start())
        if match["somebody"]:
            return "other"
        if match["me"]:
            return "subject" if line.by_subject else "other"
        if match["you"]:
            return "other" if line.by_subject else "unknown"
        if match["pronoun"]:
            if self._pronouns.mean_subject(match.start()):
                return "subject"
            return "other" if self._pronouns.mean_another(match.start()) else "unknown"
        name = without_openers(match[0])
        # In a transcript, the label names the speaker, who need not be the topic.
        if line.label and match.start() < line.start + len(line.label):
            return None
        if name and self._subject.is_called(name):
            return "subject"
        if not name or name.lower() in _LABELS or has_role_word(name):
            return None
        if AFTER_PLACE_WORD.match(text, match.start()):
            return None
        end = match.end()
        is_titled = text.startswith((", ", " ("), end) and has_role_word(text[end : end + 30])
        is_addressed = regex.match(r" [(<]\S{1,64}@", text, pos=end)
        return "other" if is_titled or is_addressed or _ACTS.match(text, end) else None

    def _index(self, place: int) -> int:
        return max(bisect_right(self._lines, place, key=lambda line: line.start) - 1, 0)

    def _line(self, place: int) -> TextLine:
        if self._lines:
            return self._lines[self._index(place)]
        return TextLine(text="", label=None, body="", by_subject=False, in_others_mail=False, start=0)

    @cached_property
    def _own_fields(self) -> set[int]:
        return {line.start for line in about_subject(self._lines, self._subject)}
