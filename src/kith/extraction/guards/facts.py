"""Guards for the facts that a model proposes, and for the earlier memories that they are to retire."""

import calendar
from collections.abc import Sequence

import regex

from kith.domain.identity.keys import Party
from kith.domain.identity.names import words
from kith.domain.language.sentences import sentence_around
from kith.extraction.answers import ProposedFact
from kith.extraction.chunks import Piece
from kith.extraction.contract import Fact
from kith.extraction.guards.grounds import Grounds
from kith.extraction.patterns.moods import is_translation

# One sentence rarely undoes more. A model that names more is listing, not judging.
MAX_CONTRADICTED = 3

_FULL_NAME = regex.compile(r"\b\p{Lu}\p{Ll}{2,}(?: \p{Lu}\p{Ll}{2,})+")
# A model works these out from the date.
_CALENDAR = {name.lower() for name in (*calendar.month_name, *calendar.day_name)}
_ADDS = regex.compile(
    r"(?i)\b(?:also|additionally|in addition|as well|besides|on top of|anche|auch|aussi|también)\b|\btoo\W*$"
)
_REPLACES = regex.compile(
    r"(?i)\b(?:no longer|any ?more|instead|rather than|from now on|stopped|switched|changed|moved|left|quit"
    r"|cancell?ed)\b"
)
_UNSURE = regex.compile(
    r"\b(?:(?i:might|maybe|perhaps|whether|considering|thinking (?:of|about)|wonder\w*)|may|If)\b|^[^,]*\?\W*$"
)


def fact(proposed: ProposedFact, piece: Piece, grounds: Grounds) -> Fact:
    text = grounds.reading.text
    span = grounds.span(proposed.quote, piece)
    source = text[slice(*sentence_around(text, span))].strip()
    is_sound = not is_translation(proposed.text, source) and not _names_a_stranger(
        proposed.text, piece, grounds
    )
    said = proposed.text if is_sound else source
    grounds.check_sentence(said, piece)
    retired = _contradicted(proposed.contradicts, said, source, grounds.reading.known)
    return Fact(grounds.calendar.dated(said, span), *span, retired)


def _names_a_stranger(sentence: str, piece: Piece, grounds: Grounds) -> bool:
    """Whether it holds a full name of which the model was told no part, such as the one in the prompt's example."""
    if not (names := _FULL_NAME.findall(sentence)):
        return False
    reading = grounds.reading
    subject = reading.subject or Party()
    told = (piece.lead_in, piece.text, reading.speaker, subject.name, *subject.aliases, *reading.known)
    known = _CALENDAR.union(words(" ".join(filter(None, told))))
    # An address runs the parts of a name together.
    keys = " ".join(key.key for key in subject.keys)
    return any(not any(word in known or word in keys for word in words(name)) for name in names)


def _contradicted(numbers: Sequence[int], said: str, source: str, known: Sequence[str]) -> tuple[int, ...]:
    """Indexes into `known`, for the numbers that the model gave, which count from 1."""
    indexes = sorted({number - 1 for number in numbers if 0 < number <= len(known)})
    if len(indexes) > MAX_CONTRADICTED:
        return ()
    for sentence in (said, source):
        if (_ADDS.search(sentence) or _UNSURE.search(sentence)) and not _REPLACES.search(sentence):
            return ()
    if _UNSURE.search(said):
        return ()
    # To say the same again contradicts nothing.
    return tuple(index for index in indexes if set(words(said)) - {"still"} != set(words(known[index])))
