"""Job titles and employers, as English prose and signatures write them."""

from typing import NamedTuple

import regex

from kith.domain.identity.names import company_parts, name_fits_domain, words

_ROLE = regex.compile(
    r"""c[a-z]o|ciso|chro|[sea]?vp|gm|president|director|head|manager|officer|lead|founder|cofounder|owner|partner
    |chair(?:man|woman|person)?|principal|engineer|developer|architect|designer|analyst|consultant|specialist
    |scientist|researcher|administrator|coordinator|executive|associate|assistant|representative|advis[eo]r
    |counsel|attorney|lawyer|solicitor|accountant|controller|treasurer|auditor|buyer|recruiter|strategist|editor
    |writer|producer|supervisor|technician|secretary|intern|professor|lecturer|teacher|nurse|doctor|physician
    |surgeon|pharmacist|therapist|chef|programmer|planner|economist|journalist|paralegal|receptionist""",
    regex.VERBOSE,
)
# After these, "of" leads to a company. After "Director" or "Head" it leads to a department.
_LEADER = regex.compile(r"(?i)(?:\bc[a-z]o|founder|^president|chief .+ officer|managing director)$")
_DEPARTMENTS = frozenset(
    """accounting accounts ai alliances analytics brand business communications compliance content
    customer data design development digital engineering enablement facilities finance growth hr
    human information infrastructure innovation it legal logistics manufacturing marketing
    operations ops partnerships people platform procurement product products purchasing quality
    research revenue risk sales security services software staff strategy success supply support
    talent technology""".split()  # noqa: SIM905
)
# One of these makes the words a clause, or a job that the person does not hold now.
_NOT_IN_TITLE = frozenset(
    """a an the our their his her my your its this that to with by from as in on at who is was are
    were not no never former ex past previous retired late future incoming outgoing next then once
    soon potential prospective possible would be candidate hot warm cold qualified also still maybe
    perhaps almost probably possibly formerly previously reportedly allegedly likely hardly good
    great bad terrible""".split()  # noqa: SIM905
)
_ING_IN_TITLE = _DEPARTMENTS | {
    "managing",
    "acting",
    "founding",
    "operating",
    "learning",
    "training",
    "nursing",
}
_NO_COMPANY = regex.compile(r"(?i)(?:mon|tues|wednes|thurs|fri|satur|sun)days?|home|christmas|project .+")
_GRADES = {"&", "I", "II", "III", "IV"}

_FIRM_WORD = (
    r"(?!I\b)(?:(?:St\.|(?:\p{Lu}\.){2,3}) )?(?:\p{Lu}|\d+\p{Lu}|\p{Ll}\p{Lu})"
    r"(?:[\p{L}\p{M}\d&+]|[.-](?=[\p{L}\d])|['’](?=\p{Lu}|s \p{Lu}\p{Ll}+(?:\.|$))){0,40}+"
)
FIRM = (
    rf"(?>{_FIRM_WORD}(?: (?:(?:&|of the|of|de) )?{_FIRM_WORD}| \d{{1,3}}\b(?![%:.,/-]\w| \p{{Ll}})){{0,6}}"
    r"(?:,? (?:Inc|Ltd|LLC|LLP|plc)\b)?)"
    # What follows may show that this is an owner, a place, or half of a name.
    r"(?!['’]\w| (?:office|branch|site|campus|conference|booth)\b| and \p{Lu}\w++(?! (?!as |in )\p{Ll}))"
)
_TITLE_WORD = r"(?:Sr\.|Jr\.|[\p{L}&][\p{L}\d&/-]{0,30}+)"
TITLE = rf"{_TITLE_WORD}(?: {_TITLE_WORD}){{0,7}}?"
# Where a title ends when no employer follows it.
TITLE_END = (
    r"(?=\s*(?:$|[.,;:!()|–—]|- )| (?:and \p{Ll}|and I\b|but|since|now|who|where|here|there)\b| and \p{Ll})"
)
_AT_FIRM = regex.compile(
    rf"(?P<title>{TITLE}(?:, {TITLE})??)(?: (?:here |over )?at | ?@ ?)(?:the )?(?P<firm>{FIRM})"
)
_BESIDE_FIRM = regex.compile(rf"(?P<title>{TITLE})(?:, | [|·•–—-] )(?P<firm>{FIRM})(?=\s*(?:$|[.,;()|]))")
_ALONE = regex.compile(rf"(?P<title>{TITLE}){TITLE_END}")
_OF_FIRM = regex.compile(rf"(?P<title>{TITLE}) of (?P<firm>{FIRM})")


class RoleMatch(NamedTuple):
    title: str | None
    company: str | None
    end: int


def has_role_word(text: str) -> bool:
    # Three letters from C to O are a title only in capitals: Cho and Cao are surnames.
    return any(
        _ROLE.fullmatch(word.lower()) and (word.isupper() or not regex.fullmatch("C.o", word))
        for word in regex.findall(r"\p{L}+", text)
    )


def could_be_title(text: str) -> bool:
    parts = words(text)
    is_verb = bool(parts) and parts[0].endswith("ing") and parts[0] not in _ING_IN_TITLE
    return bool(parts) and not is_verb and not _NOT_IN_TITLE & set(parts)


def is_title(text: str) -> bool:
    """Whether a role is the head of the phrase: "Senior Buyer", "Head of Data", "VP Sales"."""
    head = regex.split(r" of | for |, ", text)[0].split()
    while head and not has_role_word(head[-1]) and (head[-1] in _GRADES or _is_department(head[-1])):
        del head[-1]
    return bool(head) and has_role_word(head[-1]) and could_be_title(text) and text != "lead"


def is_company(text: str) -> bool:
    return bool(regex.fullmatch(FIRM, text)) and not _NO_COMPANY.fullmatch(text) and not is_title(text)


def is_surely_company(text: str, labels: list[str]) -> bool:
    """Whether the name has a legal form, or agrees with one of these domain labels."""
    return bool(company_parts(text)[1]) or any(name_fits_domain(text, label) for label in labels)


def is_listed_company(text: str, labels: list[str]) -> bool:
    """A name that only stands after a title could be a town, so a known domain must agree with it."""
    return is_company(text) and (not labels or is_surely_company(text, labels))


def read_role(text: str, start: int, labels: list[str], *, listed: bool = False) -> RoleMatch | None:
    """The title at `start`, with the employer after it. `listed` allows "CTO, Larkfield" as well."""
    if (match := _AT_FIRM.match(text, start)) and is_title(match["title"]) and is_company(match["firm"]):
        rest = match["title"].partition(", ")[2]
        if not rest or _is_department(rest):
            return RoleMatch(match["title"], match["firm"], match.end())
    if (match := _OF_FIRM.match(text, start)) and is_title(title := match["title"]):
        firm = match["firm"]
        leads = _LEADER.search(title) and is_company(firm) and not _is_department(firm)
        if leads or is_surely_company(firm, labels):
            return RoleMatch(title, firm, match.end())
    if listed and (match := _BESIDE_FIRM.match(text, start)) and is_title(match["title"]):
        if _is_department(match["firm"]):
            return RoleMatch(match[0], None, match.end())
        firm = match["firm"]
        return RoleMatch(match["title"], firm if is_listed_company(firm, labels) else None, match.end())
    if (match := _ALONE.match(text, start)) and is_title(title := match["title"]):
        department = regex.split(" of | for ", title)[1:]
        if not department or _DEPARTMENTS & set(words(department[-1])):
            return RoleMatch(title, None, match.end())
    return None


def _is_department(text: str) -> bool:
    return set(words(text)) <= _DEPARTMENTS | {"and"}
