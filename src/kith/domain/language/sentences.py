"""Where sentences begin and end."""

import regex

Span = tuple[int, int]

# How far a sentence is followed in either direction.
_REACH = 400

SENTENCE_END = regex.compile(
    r"(?<!\b(?:Dr|Mr|Mrs|Ms|Sr|Jr|Prof|St|\p{Lu}))[.!?;][\"”)]?(?=$|\s(?!as ))|[。！？\n]"
)


def sentence_around(text: str, span: Span) -> Span:
    """From the start of the sentence in which the span begins to the end of that in which it ends."""
    low, high = max(0, span[0] - _REACH), min(len(text), span[1] + _REACH)
    # The pattern looks ahead, so the search must not stop at the span.
    ends = [match.end() for match in SENTENCE_END.finditer(text, low, high)]
    start = max((end for end in ends if end <= span[0]), default=low)
    end = min((end for end in ends if end >= span[1]), default=high)
    return end - len(text[start:end].lstrip()), end
