"""`key: value` lines about the subject."""

from collections.abc import Iterator, Mapping
from itertools import groupby
from typing import NamedTuple

import regex

from kith.domain.identity.keys import is_filler
from kith.domain.identity.names import words
from kith.domain.registry import CONTACT, Property
from kith.extraction.patterns.people import NAME, Subject, is_full_name
from kith.extraction.patterns.phrases import is_hedged
from kith.extraction.patterns.roles import is_company, is_title
from kith.extraction.patterns.speakers import TextLine, is_subjects_address

MAX_VALUE_LENGTH = 2000

_SYNONYMS = {
    **dict.fromkeys(("title", "role", "position"), "job_title"),
    **dict.fromkeys(("company", "employer", "organisation", "organization"), "company_name"),
}
_NAMES_PERSON = {"name", "fullname", "contact", "contactname", "email", "callwith", "meetingwith"}
_NAMES_OTHER = {"name", "company", "companyname", "account", "accountname"}
_OTHERS_HEADING = regex.compile(
    r"(?i)\b(?:manager|boss|colleague|assistant|spouse|wife|husband|partner|friend|referr\w+|references?|competitors?"
    r"|vendors?|suppliers?|previous|former|past|old|history|hiring|opening|vacancy|offer|applied|applying)\b"
)
_NEXT_FIELD = regex.compile(r" \| (?=[^:|]{1,60}:)")
_REMARK = regex.compile(r" \(| [–—-] ")


class LabelledValue(NamedTuple):
    name: str
    value: str
    quote: str


def read_fields(
    lines: list[TextLine], subject: Subject, schema: Mapping[str, Property]
) -> Iterator[LabelledValue]:
    if not any(line.label for line in lines):
        return
    names = {key: name for key, name in _SYNONYMS.items() if name in schema}
    names |= {_label_key(name): name for name in schema}
    for line in _about_subject(lines, subject):
        key = _label_key(line.label or "")
        name = names.get(key)
        if name is None or len(line.body) > MAX_VALUE_LENGTH:
            continue
        if name in ("job_title", "company_name") and is_hedged(line.body):
            continue
        value = _NEXT_FIELD.split(line.body)[0]
        if name == "company_name":
            value = _REMARK.split(value)[0].rstrip(".")
        if is_filler(value):
            continue
        # "Title:" may head a meeting and "Company:" a remark, so a synonym's value must look right.
        looks_right = is_title(value) if name == "job_title" else " " not in value or is_company(value)
        if key == _label_key(name) or looks_right:
            yield LabelledValue(name, value, line.text)


def _about_subject(lines: list[TextLine], subject: Subject) -> Iterator[TextLine]:
    """The labelled lines, except those under somebody else's name, heading or mail."""
    naming = _NAMES_PERSON if subject.type == CONTACT else _NAMES_OTHER
    has_email = any(key.kind == "email" for key in subject.party.keys)

    def says_whose(line: TextLine) -> bool:
        key = _label_key(line.label or "")
        return key in naming and (has_email or key != "email")

    is_subjects = True
    for labelled, group in groupby(lines, lambda line: bool(line.label and line.body)):
        block = list(group)
        if not labelled:
            for line in block:
                is_subjects = _after_heading(line, subject, is_subjects)
            continue
        # A form may give the name after other fields.
        if first := next(filter(says_whose, block), None):
            is_subjects = is_subjects_address(first.body, subject)
        for line in block:
            if says_whose(line):
                is_subjects = is_subjects_address(line.body, subject)
            if is_subjects and not line.in_others_mail:
                yield line
            # After "Manager: Marek Dunn", a title may well be his.
            if _OTHERS_HEADING.fullmatch(line.label or "") and is_full_name(line.body):
                is_subjects = False


def _after_heading(line: TextLine, subject: Subject, is_subjects: bool) -> bool:
    """Whether the fields after this line are the subject's."""
    if len(line.text) > 200:
        return is_subjects
    names = NAME.findall(line.text)
    is_named = any(map(subject.is_called, names))
    introduces = line.text.endswith(":") or (len(line.text.split()) <= 3 and not is_title(line.text))
    if introduces and _OTHERS_HEADING.search(line.text):
        return False
    if is_named:
        return not any(is_full_name(name) and not subject.is_called(name) for name in names[:1])
    # The line after a signature's name is often its company, which looks like a name too.
    return is_subjects and not any(map(is_full_name, names if introduces else names[:1]))


def _label_key(key: str) -> str:
    return "".join(words(key))
