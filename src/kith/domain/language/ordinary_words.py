"""Tells from its neighbours whether a capitalised English word is a name, as in "Will said" and not "Will it"."""

from collections.abc import Sequence

import regex

from kith.domain.language.dates import is_month, is_weekday
from kith.domain.language.languages import listed_words

_OPENS_SENTENCE = regex.compile(r"""(?<=(?:^|(?<!\b(?:Dr|Mr|Mrs|Ms|Prof))[.!?:]["”)]? )(?:\W|\d+[.)] )*)""")
# A word that opens a sentence and is followed by one of these is a verb: "Mark the date", "Hope you are well".
_OBJECT = regex.compile(
    r"(?i) (?:the|an?|this|that|these|those|my|our|your|his|her|their|its|i|you|we|he|she|it|they|me|us|him|them"
    r"|there|all|any|every)\b(?!-)"
)
_ACTS = regex.compile(
    r"(?: (?:also|just|then|still|never|now|already))?"
    r" (?!ended|started|closed|arrived|passed|worked)(?:\p{Ll}{2,}(?<!e)ed|agreed|said|told|wrote|sent|spoke|met|left"
    r"|took|gave|made|thought|got|says|wants|needs|thinks|asks|works|lives|likes|loves|prefers|knows|leads|runs|owns"
    r"|manages|reports|from (?!\d))\b"
)
_IS_SUBJECT = regex.compile(r"[,:]|['’]s\b| (?:and|is|was|has|had|does|did|will|would|can|could|should)\b")
_AS_PERSON = regex.compile(
    r"(?i)(?<=\b(?:with|cc|dear|hi|hey|hello|thanks|ask|asked|tell|told|use|uses|using|dr|mr|mrs|ms"
    r"|colleague|friend|boss|manager|wife|partner|sister|daughter|named|name is"
    r"|(?:sp(?:eak|oke|oken)|talk\w*|wrote|write|said|reports?|according) to)[,.:]? )"
)
# These take a person, or a day: "met April", but "met Monday".
_AS_PERSON_OR_DAY = regex.compile(r"(?i)(?<=\b(?:met|meet|call|called|email|emailed|ping|saw|invited?) )")
_DATE_BEFORE = regex.compile(
    r"(?i)(?<=(?:\b(?:in|on|since|until|till|during|last|next|this|every|each|early|late|due|through"
    r"|(?:as|start|beginning|middle|end|week|month) of)|\b\d\d?(?:st|nd|rd|th)?(?: of)?) )"
)
_DATE_AFTER = regex.compile(r"\.? (?:\d|(?:morning|afternoon|evening|night)\b)")
# The verbs that open a question and are also first names.
_MODALS = ("will", "may")
# How many words on either side are looked at.
_REACH = 3


def is_name(word: str, line: Sequence[str], at: int) -> bool | None:
    """Whether `word`, which stands capitalised in `line[at]`, is a name there. None where nothing tells."""
    before = "".join(f"{chunk} " for chunk in line[max(0, at - _REACH) : at])
    text = before + " ".join(line[at : at + 1 + _REACH])
    start = text.lower().find(word, len(before))
    if start < 0:
        return True
    end = start + len(word)
    if is_month(word) or is_weekday(word):
        if _DATE_BEFORE.match(text, start) or _DATE_AFTER.match(text, end):
            return False
        is_person = _AS_PERSON.match(text, start) or _ACTS.match(text, end)
        if is_person or (is_month(word) and _AS_PERSON_OR_DAY.match(text, start)):
            return True
        return False if word in _MODALS and _OBJECT.match(text, end) else None
    if text[start:end].isupper() or not _OPENS_SENTENCE.match(text, start):
        return True
    if _OBJECT.match(text, end):
        return False
    if word not in listed_words("en") or _ACTS.match(text, end) or _IS_SUBJECT.match(text, end):
        return True
    return False if word in _MODALS and text[end:].strip("?") else None
