"""A text as lines without their markup, each with whose words it holds."""

from typing import NamedTuple

import regex

from kith.extraction.patterns.people import NAME, Subject, is_full_name

_LINE = regex.compile(r"[^\n]+")
_MARKUP = regex.compile(r"[\s>#*•_-]*+")
_FIELD = regex.compile(r"(?P<key>\p{L}[\p{L}\d _.'-]{0,60}+)(?:\([^()]{0,60}\))?\**+:\**+(?:\s++|$)")
_SENDER = regex.compile(r"(?i)from\**:\**\s*(.{1,200})|(?:on .{1,120}[,\dm] )?(.{1,120}) wrote:$")
_GREETING = regex.compile(rf"(?:Hi|Hello|Hey|Dear),? ({NAME.pattern})")
_INTRODUCTION = regex.compile(
    rf"\b(?:I['’]m|I am|[Mm]y name is|[Tt]his is) ({NAME.pattern})(?=[,.]| and| from)"
)
_SIGN_OFF = regex.compile(r"(?i)(?:best|thanks|cheers|sincerely|yours|(?:best |kind |warm )?regards),?")


class Line(NamedTuple):
    # Without leading markup. Always a part of the saved text.
    text: str
    # What stands before a colon, and after it. With no such label, `body` is the whole line.
    label: str | None
    body: str
    # Whether "I" is the subject here.
    by_subject: bool
    # Whether the line is in a mail that somebody else sent.
    in_others_mail: bool
    # Where `text` begins in the saved text.
    start: int


def read_lines(text: str, subject: Subject, speaker: str | None) -> list[Line]:
    matches = list(_LINE.finditer(text))
    raws = [match[0] for match in matches]
    texts = [raw[_MARKUP.match(raw).end() :].rstrip().rstrip("*_") for raw in raws]  # type: ignore[union-attr]
    saver = speaker is None or subject.is_called(speaker)
    voice = saver and not _signed_by_another(texts, subject)
    others_mail = False
    lines = []
    for match, raw, line in zip(matches, raws, texts, strict=True):
        field = _FIELD.match(line)
        label, body = (field["key"].strip(), line[field.end() :]) if field else (None, line)
        if sender := _SENDER.match(line):
            voice = is_subjects_address(sender[1] or sender[2], subject)
            others_mail = not voice
        elif label and NAME.fullmatch(label) and body:
            # A turn in a transcript. Mail headers look the same, and change nothing.
            if label.lower() not in ("to", "cc", "date", "sent", "subject", "note", "update"):
                voice = saver if label.lower() in ("user", "me") else subject.is_called(label)
        elif (greeted := _GREETING.match(line)) and subject.is_called(greeted[1]):
            voice = False
        if (named := _INTRODUCTION.search(body)) and named[1].istitle() and _is_person(named[1], subject):
            voice = subject.is_called(named[1])
        if line:
            by_subject = voice and not raw.lstrip().startswith(">")
            lines.append(Line(line, label, body, by_subject, others_mail, match.start() + raw.index(line)))
    return lines


def is_subjects_address(written: str, subject: Subject) -> bool:
    """For "Ines Okafor <ines@larkfield.example>" or either half. Where both have an email, it decides."""
    own = {key.key for key in subject.party.keys if key.kind == "email"}
    parts = [part.strip(' "*') for part in regex.split(r"[<>(),|\[\]]| [-–—] ", written[:200])]
    emails = {word.lower() for part in parts for word in part.split() if "@" in word.strip("@")}
    return bool(own & emails) if own and emails else subject.is_called(parts[0])


def _is_person(name: str, subject: Subject) -> bool:
    return subject.is_called(name) or " " not in name or is_full_name(name)


def _signed_by_another(texts: list[str], subject: Subject) -> bool:
    """Whether the first sign-off is followed by a name that is not the subject's."""
    for line, following in zip(texts, texts[1:], strict=False):  # noqa: RUF007
        if _SIGN_OFF.fullmatch(line) and (name := NAME.match(following)):
            return not subject.is_called(name[0])
    return False
