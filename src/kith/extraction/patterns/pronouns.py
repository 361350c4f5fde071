"""Whether "she" or "he" can only be the record that a text was saved on."""

from functools import cached_property

import regex

from kith.extraction.patterns.people import NAME, Subject, without_openers
from kith.extraction.patterns.roles import has_role_word

_NOUNS = (
    "manager|boss|colleague|coworker|assistant|spouse|wife|husband|partner|girlfriend|boyfriend|friend|sister"
    "|brother|mother|father|mum|mom|dad|son|daughter|cousin|neighbou?r|successor|predecessor|mentor|client"
    "|woman|man|guy|lady"
)
# Somebody known by their tie to another: "her manager", "Ines's new boss", "a friend of Ines".
SOMEBODY = (
    rf"(?:(?<=['’])s|(?i:my|our|your|her|his|their)) (?:\p{{Ll}}+ )?(?:{_NOUNS}|C[A-Z]O)"
    rf"|(?i:an?|the) (?:{_NOUNS}) of {NAME.pattern}(?= (?:is|was|works|lives|has)\b)"
)
AFTER_PLACE_WORD = regex.compile(r"(?<=(?:\b(?:at|in|on|joined|joins|left|quit)|@) (?:the )?)")
_PERSON = regex.compile(
    rf"\b(?P<noun>(?i:{_NOUNS}|someone|somebody))\b(?! (?:at|of) \p{{Lu}})|(?P<me>\b(?:I|[Mm]y)\b)|{NAME.pattern}"
)
_PRONOUNS = {"she", "he", "her", "his", "we", "it", "they", "this", "that"}
_NEARBY = 300


class Pronouns:
    def __init__(self, text: str, subject: Subject, speaker: str | None) -> None:
        self._text, self._subject = text, subject
        # Nobody calls themselves "she".
        self._is_speaking = speaker is not None and subject.is_called(speaker)

    def mean_subject(self, place: int) -> bool:
        return not self._is_speaking and place < self._first_other

    def mean_another(self, place: int) -> bool:
        """Whether the subject is speaking, or the sentence before began with somebody else."""
        if self._is_speaking:
            return True
        earlier = regex.split(r"(?<=\w\w[.!?])\s+|\n+", self._text[max(0, place - _NEARBY) : place])
        opening = earlier[-2] if len(earlier) > 1 else ""
        if regex.match(rf"(?:{NAME.pattern}['’])?(?:{SOMEBODY})\b", opening):
            return True
        name = regex.match(rf"({NAME.pattern})(?:,| (?:is|was|has|works|\p{{Ll}}+ed)\b)", opening)
        return bool(name and self._is_another(name[1]))

    def _is_another(self, written: str) -> bool:
        name = without_openers(written)
        return bool(name) and name.lower() not in _PRONOUNS and not self._subject.is_called(name)

    @cached_property
    def _first_other(self) -> int:
        """Where the text first brings in anybody who may be another person."""
        text, is_named = self._text, False
        if regex.search(r"\b[Ss]he\b", text) and regex.search(r"\b[Hh]e\b", text):
            return 0
        for match in _PERSON.finditer(text):
            if match["noun"] or (match["me"] and not is_named):
                return match.start()
            if match["me"] or AFTER_PLACE_WORD.match(text, match.start()):
                continue
            if has_role_word(match[0]):
                # "Ines is the CFO" gives her title, and "Ines met the CFO" another person.
                if not regex.search(
                    r"(?:\bis|\bas|,) (?:the |an? )?$", text[max(0, match.start() - 10) : match.start()]
                ):
                    return match.start()
            elif self._is_another(match[0]):
                return match.start()
            is_named = is_named or self._subject.is_called(match[0])
        return len(text)
