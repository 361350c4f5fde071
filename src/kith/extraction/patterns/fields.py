"""`key: value` lines about the subject."""

from collections.abc import Iterator, Mapping
from itertools import groupby
from typing import NamedTuple

import regex

from kith.domain.identity.keys import is_filler
from kith.domain.identity.names import words
from kith.domain.registry import CONTACT, Property
from kith.extraction.patterns.lines import Line, is_subjects_address
from kith.extraction.patterns.people import NAME, Subject, is_full_name
from kith.extraction.patterns.phrases import is_hedged
from kith.extraction.patterns.roles import is_company, is_title

MAX_VALUE_LENGTH = 2000

_SYNONYMS = {
    **dict.fromkeys(("title", "role", "position"), "job_title"),
    **dict.fromkeys(("company", "employer", "organisation", "organization"), "company_name"),
}
_NAMES_PERSON = {"name", "fullname", "contact", "contactname", "email", "callwith", "meetingwith"}
_NAMES_OTHER = {"name", "company", "companyname", "account", "accountname"}
OTHERS_HEADING = regex.compile(
    r"(?i)\b(?:manager|boss|colleague|assistant|spouse|wife|husband|partner|friend|referr\w+|references?|competitors?"
    r"|vendors?|suppliers?|previous|former|past|old|history|hiring|opening|vacancy|offer|applied|applying)\b"
)
_NEXT_FIELD = regex.compile(r" \| (?=[^:|]{1,60}:)")
_REMARK = regex.compile(r" \(| [–—-] ")


class Field(NamedTuple):
    name: str
    value: str
    quote: str


def read_fields(lines: list[Line], subject: Subject, schema: Mapping[str, Property]) -> Iterator[Field]:
    names = {key: name for key, name in _SYNONYMS.items() if name in schema}
    names |= {_plain(name): name for name in schema}
    for line in about_subject(lines, subject):
        key = _plain(line.label or "")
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
        # Under the looser labels stand also the titles of meetings, and remarks about a company.
        if key == _plain(name) or (is_title(value) if name == "job_title" else _is_name(value)):
            yield Field(name, value, line.text)


def _is_name(value: str) -> bool:
    return " " not in value or is_company(value)


def about_subject(lines: list[Line], subject: Subject) -> Iterator[Line]:
    """The labelled lines, but for those under somebody else's name, heading or mail."""
    naming = _NAMES_PERSON if subject.type == CONTACT else _NAMES_OTHER
    has_email = any(key.kind == "email" for key in subject.party.keys)

    def says_whose(line: Line) -> bool:
        key = _plain(line.label or "")
        return key in naming and (has_email or key != "email")

    ours = True
    for labelled, group in groupby(lines, lambda line: bool(line.label and line.body)):
        block = list(group)
        if not labelled:
            for line in block:
                ours = _after_heading(line, subject, ours)
            continue
        # A form may give the name after other fields.
        if first := next(filter(says_whose, block), None):
            ours = is_subjects_address(first.body, subject)
        for line in block:
            if says_whose(line):
                ours = is_subjects_address(line.body, subject)
            if ours and not line.in_others_mail:
                yield line
            # After "Manager: Marek Dunn", a title may well be his.
            if OTHERS_HEADING.fullmatch(line.label or "") and is_full_name(line.body):
                ours = False


def _after_heading(line: Line, subject: Subject, ours: bool) -> bool:
    """Whether the fields after this line are the subject's."""
    if len(line.text) > 200:
        return ours
    names = NAME.findall(line.text)
    is_named = any(map(subject.is_called, names))
    introduces = line.text.endswith(":") or (len(line.text.split()) <= 3 and not is_title(line.text))
    if introduces and OTHERS_HEADING.search(line.text):
        return False
    if is_named:
        return not any(is_full_name(name) and not subject.is_called(name) for name in names[:1])
    # The line after a signature's name is often its company, which looks like a name too.
    return ours and not any(map(is_full_name, names if introduces else names[:1]))


def _plain(key: str) -> str:
    return "".join(words(key))
