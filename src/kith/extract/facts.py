"""Guards for the facts that a model proposes, and for the earlier memories that they are to retire."""

from collections.abc import Sequence

import regex

from kith.domain.names import words
from kith.extract.answers import ProposedFact
from kith.extract.grounds import Grounds
from kith.extract.pieces import Piece
from kith.extract.reading import Fact
from kith.extract.sentences import is_translation, sentence_around

# One sentence rarely undoes more. A model that names more is listing, not judging.
MAX_CONTRADICTED = 3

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
    said = source if is_translation(proposed.text, source) else proposed.text
    grounds.check_sentence(said, piece)
    retired = _contradicted(proposed.contradicts, said, source, grounds.reading.known)
    return Fact(grounds.calendar.dated(said, span), *span, retired)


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
