"""When two names are the same name, and when a name and a domain agree."""

import unicodedata
from functools import lru_cache

import regex
from cleanco.termdata import terms_by_type

from kith.domain.registry import COMPANY

# Marks are part of the letter in scripts such as Japanese and Hindi, so only Latin and Greek lose them.
_ACCENT = regex.compile(r"(?<=[\p{Latin}\p{Greek}])\p{M}+")
# "S.A." and "O'Neil" are one word each. A point between digits stays: 1.5 is not 15.
_JOINER = regex.compile(r"['’`]|(?<=\b\p{L})\.(?=\p{L}\b)")
_WORD = regex.compile(r"[\p{L}\p{M}\p{N}]+(?:\.\d+)*(?:\+\+|#)?")


def words(name: str) -> list[str]:
    plain = _ACCENT.sub("", unicodedata.normalize("NFKD", name).casefold())
    found: list[str] = _WORD.findall(_JOINER.sub("", unicodedata.normalize("NFC", plain)))
    return found


_SPELLED_OUT = {"limited": "ltd", "incorporated": "inc", "corporation": "corp", "company": "co"}
# Legal forms somewhere, but more often the last word of a name, or what tells two funds apart.
_NOT_FORMS = {
    "ii",
    "iii",
    "iv",
    "private",
    "partners",
    "group",
    "trust",
    "fund",
    "spa",
    "ks",
    "do",
    "as",
    "is",
}
_LEGAL_FORMS = frozenset(
    form
    for terms in terms_by_type.values()
    for term in terms
    if len(form := " ".join(words(term))) > 1 and form not in _NOT_FORMS
) | frozenset(_SPELLED_OUT)
_LONGEST_FORM = max(form.count(" ") for form in _LEGAL_FORMS) + 1


@lru_cache(maxsize=4096)
def company_parts(name: str) -> tuple[tuple[str, ...], frozenset[str]]:
    """The words of a company's name, and those of the legal form at its end."""
    rest = words(name)
    form: list[str] = []
    size = _LONGEST_FORM
    while size:
        if len(rest) > size and " ".join(rest[-size:]) in _LEGAL_FORMS:
            form += rest[-size:]
            rest, size = rest[:-size], _LONGEST_FORM
        else:
            size -= 1
    # "&" is punctuation, so its spelled form must go too.
    core = tuple(word for word in rest if word != "and") or tuple(rest)
    return core, frozenset(_SPELLED_OUT.get(word, word) for word in form if word != "and")


def name_key(name: str, record_type: str | None) -> str:
    found = company_parts(name)[0] if record_type == COMPANY else words(name)
    return " ".join(found) or name.strip()


def forms_differ(first: str, second: str) -> bool:
    """Whether both company names carry a legal form, and not the same one."""
    one, other = company_parts(first)[1], company_parts(second)[1]
    return not (one <= other or other <= one)


def share_a_word(first: str, second: str) -> bool:
    one, other = company_parts(first)[0], company_parts(second)[0]
    return bool((set(one) & set(other)) - {"the", "of"}) or "".join(one) == "".join(other)


def agrees(name: str, label: str) -> bool:
    """Whether a domain's label is the name's leading words, joined."""
    wanted = "".join(words(label))
    whole = words(name)
    for parts in (whole, company_parts(name)[0], whole[1:] if whole[:1] == ["the"] else ()):
        if any("".join(parts[:count]) == wanted for count in range(1, len(parts) + 1)):
            return True
    return False
