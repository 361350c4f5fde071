"""Sentences and signatures that say where the subject works, and as what."""

from collections.abc import Iterator
from typing import NamedTuple

import regex

from kith.domain.identity import domain_label, work_domain
from kith.domain.names import name_key
from kith.domain.registry import COMPANY
from kith.extract import roles
from kith.extract.lines import Line
from kith.extract.people import NAME, Subject
from kith.extract.roles import FIRM, TITLE, TITLE_END, Role

# How far around a statement to look for words that take it back.
_REACH = 200

_SENTENCE_END = regex.compile(r"(?<!\b(?:Dr|Mr|Mrs|Ms|Sr|Jr|Prof|St|\p{Lu}))[.!?;][\"”)]?(?=$|\s(?!as ))")
_WHO = regex.compile(rf"(?P<me>\bI\b)|{NAME.pattern}")
_ADDRESS = r"(?: [(<][^\s()<>]{1,100}@[^\s()<>]{1,100}[)>])?"
_NOW = r"(?: (?:now|currently|still))?"
_BE = r"(?: is| am|['’]m)"
_WORKS = rf"{_ADDRESS}{_NOW}(?: works?|{_BE}{_NOW} (?:working|employed))"
_ARTICLE = r"(?:(?:the|an?) )?(?:new )?"
_WORKS_AT = regex.compile(
    rf"{_WORKS} (?P<link>at|for|by) (?:the )?(?P<firm>{FIRM})"
    rf"(?:\.?,? as (?P<article>(?:its |their )?{_ARTICLE})"
    rf"(?P<title>{TITLE})(?:{TITLE_END}|(?= (?:in|on|from|with) )))?"
)
_WORKS_AS = regex.compile(rf"{_WORKS} as {_ARTICLE}")
_IS = regex.compile(rf"{_ADDRESS}{_BE}{_NOW} {_ARTICLE}")
_APPOSITION = regex.compile(rf"{_ADDRESS}(?:, | \(| [|–—-] )(?:who is )?(?:the )?")
# "The manager of Ines works at Alder" and "Hi Ines, CFO at Alder here" are about somebody else.
_OBJECT = regex.compile(r"(?i)\b(?:of|to|with|for|by|from|than|like|under|behind|replacing|knows|or|nor) $")
_ADDRESSED = regex.compile(r"(?i)\b(?:hi|hello|hey|dear|thanks|thank you|of|or),? $")
_HEDGE = regex.compile(
    r"""(?ix)\b(?:if|unless|whether|suppose|supposing|imagine|assume|assuming|pretend|maybe|perhaps
    |possibly|probably
    |might|wish|hope[sd]?|hopefully|dream\w*|doubt\w*|rumou?r\w*|thought|claim(?:s|ed)|denie[sd]
    |false|untrue|wrong(?:ly)?|incorrect|not|never|no\ longer|formerly|former|previously
    |used\ to|back\ then|once|for\ example)\b|n['’]t\b|\bex-|\b(?:in|until)\ (?:19|20)\d\d\b"""
)
_TAKEN_BACK = regex.compile(
    r"""(?ix)^[\s,()]*(?:until|till|from\ \d|starting|effective|as\ of\ next|(?:from\ )?next|if|unless
    |no\ more|formerly|back\ in|in\ (?:19|20)\d\d|(?:19|20)\d\d|(?:has\ )?(?:left|resigned|retired|quit)
    |no\ longer|is\ (?:not|false|wrong))\b"""
)
_LEFT = regex.compile(
    rf"(?P<who>\b(?:I|[Ss]?[Hh]e)|{NAME.pattern}) (?:(?:has|have|is|am) )?(?:since |just |now )?"
    rf"(?:left|quit|no longer(?: works?| working)? (?:at|for|with)) (?P<firm>{FIRM})"
)


class Job(NamedTuple):
    title: str | None
    company: str | None
    quote: str


def is_hedged(text: str) -> bool:
    return bool(_HEDGE.search(text))


def companies_left(text: str, subject: Subject) -> set[str]:
    """The name keys of the companies that the subject, or a pronoun, is said to have left."""
    return {
        name_key(match["firm"], COMPANY)
        for match in _LEFT.finditer(text)
        if match["who"].lower() in ("i", "she", "he") or subject.is_called(match["who"])
    }


def read_signatures(lines: list[Line], subject: Subject, text: str) -> Iterator[Job]:
    """The subject's name on a line of its own, then a title, then perhaps the company."""
    labels = _domain_labels(subject)
    place = 0
    for index, line in enumerate(lines[:-1]):
        start = text.index(line.text, place)
        place = start + len(line.text)
        if not NAME.fullmatch(line.text) or not subject.is_called(line.text):
            continue
        last = lines[index + 1].text
        role = roles.read_role(last, 0, labels, listed=True)
        if role is None or last[role.end :].strip(" .")[:1] not in ("", "|"):
            continue
        end = text.index(last, place) + len(last)
        company = role.company
        below = lines[index + 2].text.partition(" | ")[0].rstrip(".") if index + 2 < len(lines) else ""
        if company is None and roles.is_listed_company(below, labels):
            after = text.index(below, end)
            # After a blank line, the signature is over.
            if text.count("\n", end, after) == 1:
                company, end = below, after + len(below)
        yield Job(role.title, company, text[start:end])


def read_phrases(lines: list[Line], subject: Subject) -> Iterator[Job]:
    labels = _domain_labels(subject)
    for line in lines:
        start = 0
        for end in (*(match.end() for match in _SENTENCE_END.finditer(line.text)), len(line.text)):
            sentence, start = line.text[start:end], end
            if not sentence.rstrip('"”)').endswith("?"):
                yield from _read_sentence(sentence, subject, line.by_subject, labels)


def _read_sentence(sentence: str, subject: Subject, by_subject: bool, labels: list[str]) -> Iterator[Job]:
    for who in _WHO.finditer(sentence):
        start = who.start()
        before = sentence[max(0, start - _REACH) : start]
        if who["me"]:
            # Reported words have their own "I".
            if not by_subject or regex.search(r"[\"“‘]|\s'|\b(?:said|says|wrote|writes)\b", before):
                continue
        elif not subject.is_called(who[0]):
            continue
        rest = sentence[who.end() : who.end() + 2 * _REACH]
        role = None if _OBJECT.search(before) else _predicate(rest, labels)
        if role is None and not who["me"] and not _ADDRESSED.search(f"{before}{who[0].split()[0]} "):
            role = None if _ADDRESSED.search(before) else _apposition(rest, labels)
        if role and not is_hedged(before) and not _TAKEN_BACK.match(rest[role.end :]):
            yield Job(role.title, role.company, sentence[start : who.end() + role.end])


def _predicate(rest: str, labels: list[str]) -> Role | None:
    if match := _WORKS_AT.match(rest):
        firm = match["firm"]
        title = match["title"]
        # "As well" and "as usual" have neither an article nor a capital.
        is_noun = title and (match["article"] or title[0].isupper() or roles.is_title(title))
        title = title if is_noun and roles.could_be_title(title) else None
        # One also works for a person.
        is_firm = match["link"] != "for" or title or " " not in firm or roles.is_surely_company(firm, labels)
        return Role(title, firm, match.end()) if is_firm and roles.is_company(firm) else None
    if match := _WORKS_AS.match(rest) or _IS.match(rest):
        role = roles.read_role(rest, match.end(), labels)
        # "Ines is the owner" or "the buyer" tells her part in a deal, not her job.
        if role and (role.company or match.re is _WORKS_AS or not (role.title or "").islower()):
            return role
    return None


def _apposition(rest: str, labels: list[str]) -> Role | None:
    match = _APPOSITION.match(rest)
    role = roles.read_role(rest, match.end(), labels, listed=True) if match else None
    if role is None or (role.company is None and (role.title or "").islower()):
        return None
    # In "Ines, the CFO at Alder wants a call", Ines is being spoken to.
    goes_on = regex.match(
        r" (?!(?:and|about|on|to|re|regarding|today|yesterday|for|in|since)\b)\p{Ll}", rest[role.end :]
    )
    return None if goes_on else role


def _domain_labels(subject: Subject) -> list[str]:
    domains = (work_domain(key.key) for key in subject.party.keys if key.kind == "email")
    return [domain_label(domain) for domain in domains if domain]
