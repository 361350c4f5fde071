"""Which of the earlier memories that a model names a new fact may retire."""

from collections.abc import Sequence

import regex

from kith.domain.names import words

# One sentence rarely undoes more. A model that names more is listing, not judging.
MAX_PER_FACT = 3

_ADDS = regex.compile(
    r"(?i)\b(?:also|additionally|in addition|as well|besides|on top of|still|another|anche|auch|aussi|también)\b"
    r"|\btoo\W*$"
)
_REPLACES = regex.compile(
    r"(?i)\b(?:no longer|any ?more|instead|rather than|stopped|switched|changed|moved|left|quit|cancell?ed)\b"
)
_UNSURE = regex.compile(
    r"\b(?:(?i:might|maybe|perhaps|whether|considering|thinking (?:of|about)|wonder\w*)|may|If)\b|\?\W*$"
)


def contradicted(numbers: Sequence[int], fact: str, quote: str, known: Sequence[str]) -> tuple[int, ...]:
    """Indexes into `known`, for the numbers that the model gave, which count from 1."""
    indexes = sorted({number - 1 for number in numbers if 0 < number <= len(known)})
    if len(indexes) > MAX_PER_FACT or _UNSURE.search(fact):
        return ()
    if any(_ADDS.search(said) and not _REPLACES.search(said) for said in (fact, quote)):
        return ()
    # To say the same again contradicts nothing.
    return tuple(index for index in indexes if words(fact) != words(known[index]))
