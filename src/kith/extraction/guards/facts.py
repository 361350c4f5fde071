"""Guards for the facts that a model proposes, and for the earlier memories that they are to retire."""

import calendar
from collections.abc import Sequence

import regex

from kith.domain.identity.keys import Party
from kith.domain.identity.names import words
from kith.domain.language.sentences import sentence_around
from kith.extraction.answers import ProposedFact
from kith.extraction.chunks import TextChunk
from kith.extraction.contract import Fact
from kith.extraction.guards.context import GuardContext
from kith.extraction.patterns.moods import is_translation

# One sentence rarely contradicts more memories. A model that names more is just listing them.
MAX_CONTRADICTED = 3

_FULL_NAME = regex.compile(r"\b\p{Lu}\p{Ll}{2,}(?: \p{Lu}\p{Ll}{2,})+")
# Months and weekdays look like names, and a model may work them out from the date.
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


def fact(proposed: ProposedFact, chunk: TextChunk, context: GuardContext) -> Fact:
    text = context.request.text
    span = context.span(proposed.quote, chunk)
    source = text[slice(*sentence_around(text, span))].strip()
    is_distorted = is_translation(proposed.text, source) or _has_invented_name(proposed.text, chunk, context)
    said = source if is_distorted else proposed.text
    context.check_sentence(said, chunk)
    retired = _contradicted(proposed.contradicts, said, source, context.request.known)
    return Fact(text=context.dates.dated(said, span), start=span[0], end=span[1], contradicts=retired)


def _has_invented_name(sentence: str, chunk: TextChunk, context: GuardContext) -> bool:
    """Whether it holds a full name of which the model was told no part, such as the one in the prompt's example."""
    if not (names := _FULL_NAME.findall(sentence)):
        return False
    request = context.request
    subject = request.subject or Party()
    shown = (chunk.lead_in, chunk.text, request.speaker, subject.name, *subject.aliases, *request.known)
    known = _CALENDAR.union(words(" ".join(filter(None, shown))))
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
