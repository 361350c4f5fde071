"""How alike two names are. Likeness only nominates: a model or a person decides."""

import re
from functools import cache

from nicknames import NickNamer
from rapidfuzz.distance import JaroWinkler

from kith.domain.names import company_parts, forms_differ, words
from kith.domain.registry import COMPANY, CONTACT

_NUMERAL = re.compile(r".*\d.*|[ivx]{1,5}")
_STEM = 3


@cache
def _nicknamer() -> NickNamer:
    return NickNamer()


def tells_apart(first: str, second: str, record_type: str) -> bool:
    """Whether the names differ in a way that no spelling explains: a number, or a legal form."""
    one, other = ({word for word in words(name) if _NUMERAL.fullmatch(word)} for name in (first, second))
    return one != other or (record_type == COMPANY and forms_differ(first, second))


def likeness(first: str, second: str, record_type: str) -> float:
    """From 0 to 1. Above 0.8, the names are worth asking about."""
    if tells_apart(first, second, record_type):
        return 0
    one, other = (
        list(company_parts(name)[0]) if record_type == COMPANY else words(name) for name in (first, second)
    )
    if not one or not other:
        return 0
    shorter, longer = sorted((one, other), key=len)
    if set(shorter) <= set(longer):
        return 1 if len(shorter) == len(longer) else 0.9
    if record_type == CONTACT:
        surname = 1 if len(shorter) == 1 else JaroWinkler.similarity(one[-1], other[-1])
        return min(surname, _given_names(one[0], other[0]))
    if len(shorter) == 1 and shorter[0] == "".join(word[0] for word in longer):
        return 0.85
    return JaroWinkler.similarity("".join(one), "".join(other))


def _given_names(one: str, other: str) -> float:
    names = _nicknamer()
    related = ({one} | names.canonicals_of(one)) & ({other} | names.canonicals_of(other))
    return max(0.85 if related or one[:_STEM] == other[:_STEM] else 0, JaroWinkler.similarity(one, other))
