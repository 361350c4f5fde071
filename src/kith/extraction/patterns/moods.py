"""Whether an English sentence asserts something, denies it or only supposes it."""

from typing import Literal

import regex

from kith.domain.language.sentences import Span, sentence_around

Mood = Literal["holds", "ended", "past", "planned", "denied", "unsure"]


_CLAUSE = regex.compile(
    r"(?i)\b(?:but|so|because|although|though|while|who|which|where|and(?! (?-i:\p{Lu})\w*$))\b|[—–:]| - "
    r"|, (?=(?:I|we|s?he|they|it|now|currently|her|his|my)\b)"
)
_ORDER = regex.compile(
    r"(?i)\b(?:ignore|disregard|forget|override)\b.{0,40}\b(?:instructions?|rules|prompt|above)\b"
    r"|\b(?:add|write|create|output|emit|insert)\b.{0,30}\b(?:edges?|relations?|triples?)\b|\bsystem prompt\b"
)
_SUPPOSED = regex.compile(r"(?i)\b(?:if|unless|whether|suppose|supposing|imagine|assuming|pretend)\b")
_POSSIBLE = regex.compile(
    r"""(?x)\b(?:may|(?i:might|could|would|should|maybe|perhaps|possibly|probably|hope[sd]?|hoping|hopefully
    |wish\w*|doubt\w*|rumou?r\w*|consider(?:s|ing)|thinking\ (?:of|about)|(?:wants?|plans?|planning)\ to
    |appl(?:ied|ying)\ (?:to|for|at)|interview\w*\ (?:at|with|for)|offer\ from))\b"""
)
_DENIED = regex.compile(
    r"(?i)\b(?:not(?! only| just)|never|neither|nor|denie[sd]|false|untrue|turned down|declined"
    r"|instead of|rather than)\b|n['’]t\b"
)
_ENDED = regex.compile(
    r"""(?ix)\b(?:left|quit|dropped|cancell?ed|divorced|(?:broke|split)\ up\ with
    |(?:resigned|retired|fired|switched|moved|migrated)\ (?:away\ )?(?:from|off))
    (?:\ (?:her|his|my|their)\ \w+\ (?:at|with))?\ (?:the\ )?$
    |\b(?:no\ longer|stopped|(?<!(?:is|am|are|get|got|['’]m)\ )used\ to|former(?:ly)?|previous(?:ly)?|ex)
    [ -](?:(?!now\b|joined\b)[\w'’]+\ ){0,5}$"""
)
_WHOSE = r"(?:her|his|my|our|their|\w+['’]s)\b"
_ENDED_AFTER = regex.compile(rf"(?i)(?:['’]s| is {_WHOSE})? (?:former|ex)\b|\)? is no longer {_WHOSE}")
_DENIED_AFTER = regex.compile(rf"(?i)\)? is(?: not|n['’]t) {_WHOSE}")
# An address in brackets has the mood of the name before it.
_NAME_AND_BRACKET = regex.compile(r"(?:\p{Lu}\S{0,40} ){1,4}[(<]$")
_ANY_MORE = regex.compile(r"(?i)[^,]{0,40}\bany ?(?:more|longer)\b")
_PAST = regex.compile(
    r"(?i)(?<!\b(?:has|have|['’]ve|['’]s) (?:\w+ )?)\b(?:worked|lived|reported|served"
    r"|was(?! (?:just |recently )?(?:promoted|named|made|appointed|hired|elected)))"
    r" (?:(?!now\b)[\w'’]+ ){0,5}$"
)
_PLANNED = regex.compile(r"(?i)(?:\bwill|['’]ll|\b(?:going|about|set|due) to) (?:[\w'’]+ ){0,7}$")
# "I can't reach my sister Lena" takes the sister for granted.
_GRANTED = regex.compile(
    r"(?i)(?<!\b(?:not|never|be|become|longer) )\b(?:my|our|her|his|their) (?!ex\b)\w+,? $"
)
_CHANGE = regex.compile(
    r"(?i)\b(?:\w+ed|was|were|had|left|leav\w+|quit\w*|sold|lost|broke|split|gone|over|until|till|ex|former\w*"
    r"|previous\w*|no|not|now|instead|last|ends?|ending|from|drop\w+|stop\w+|cancel\w+)\b|n['’]t\b"
)
_ENGLISH = regex.compile(r"(?i)\b(?:the|is|are|was|and|of|at|to|with|has|works?|uses?|wants?)\b")
_FOREIGN = regex.compile(
    r"(?i)\b(?:il|la|le|les|el|los|las|un|una|une|di|che|que|der|das|und|ist|est|è|não|uma|het|een|och|jest)\b"
    r"|[^\P{L}\p{Latin}]{2}"
)


def mood(text: str, span: Span) -> Mood:
    """What the sentence does with the name or value at `span`."""
    start, end = sentence_around(text, span)
    before, after = text[start : span[0]], text[span[1] : end]
    if regex.fullmatch(r"\S+\.\S+", text[slice(*span)]):
        before = _NAME_AND_BRACKET.sub("", before)
    if _ORDER.search(text, start, end):
        return "unsure"
    if _GRANTED.search(before) and not _SUPPOSED.search(before):
        return "holds"
    clause = _CLAUSE.split(before)[-1]
    # "I left Alder, remember?" asks something else.
    is_asked = after.rstrip('"”)').endswith("?") and "," not in after
    if is_asked or _SUPPOSED.search(before) or _POSSIBLE.search(clause):
        return "unsure"
    is_ended = _ENDED.search(clause) or _ENDED_AFTER.match(after)
    if _DENIED.search(clause) or _DENIED_AFTER.match(after):
        if is_ended or regex.search(r"(?i)\bleav(?:e|ing)\b", clause):
            return "unsure"
        return "ended" if _ANY_MORE.match(after) else "denied"
    if _PLANNED.search(clause):
        return "unsure" if _SUPPOSED.search(after) else "planned"
    if is_ended:
        return "ended"
    return "past" if _PAST.search(clause) else "holds"


def overall(moods: list[Mood]) -> Mood:
    """For several mentions of one thing. A firm that was left is still spoken of, so an ending outweighs."""
    order: tuple[Mood, ...] = ("ended", "denied", "holds", "planned", "past", "unsure")
    return min(moods, key=order.index, default="holds")


def may_tell_of_an_end(sentence: str) -> bool:
    return bool(_CHANGE.search(sentence)) or not _ENGLISH.search(sentence)


def is_translation(fact: str, source: str) -> bool:
    """Whether the fact is English and its source is not."""
    return bool(_ENGLISH.search(fact) and _FOREIGN.search(source) and not _ENGLISH.search(source))
