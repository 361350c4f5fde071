"""Weighs the names, keys and employers of records of one type, and scores the pairs that may be one."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from itertools import product
from typing import NamedTuple

from kith.domain.identity.keys import domain_label
from kith.domain.identity.likeness import Match, match
from kith.domain.identity.names import name_fits_domain, share_a_word
from kith.domain.identity.reasons import Reason
from kith.domain.registry import COMPANY, CONTACT
from kith.duplicates.profiles import Profile
from kith.schemas.duplicates import LIKELY

_POSSIBLE = 0.5
# A match with this score is firm. A weaker one loses `_PER_RIVAL` for each rival: another record that fits as well.
FIRM = 0.8
_PER_RIVAL = 0.03
# The score that a pair needs if its records have different values of one custom key.
_VERY_STRONG = 0.85
# Records that share an email were kept apart by their names or keys, which a person should check.
_SHARED_EMAIL = 0.75


class Pair(NamedTuple):
    """The lower id, which is the older record's, comes first."""

    first: str
    second: str
    score: float
    reason: Reason

    @property
    def ids(self) -> tuple[str, str]:
        return self.first, self.second


def compare(
    older: Profile, newer: Profile, common: frozenset[str] = frozenset(), *, many_companies: bool = False
) -> Pair | None:
    """The pair, scored without regard to rivals. `common` has the words that many names of their type share."""
    best = max(_matches(newer, older, common, many_companies), default=None)
    score = round(best.score, 2) if best else 0
    if score and score < (_VERY_STRONG if _keys_differ(older, newer) else _POSSIBLE):
        score = 0
    if score < FIRM and not older.emails.isdisjoint(newer.emails):
        return Pair(older.id, newer.id, _SHARED_EMAIL, "shared_email")
    return Pair(older.id, newer.id, score, best.reason) if best and score else None


def suggested(pairs: Collection[Pair]) -> list[Pair]:
    """Those that are listed, with their final scores."""
    firm = [pair for pair in pairs if pair.score >= FIRM]
    by_email = [pair for pair in pairs if pair.reason == "shared_email"]
    weak = [pair for pair in pairs if pair.score < FIRM and pair.reason != "shared_email"]
    return firm + by_email + _discount_rivals(weak, firm)


def _matches(one: Profile, other: Profile, common: frozenset[str], many_companies: bool) -> Iterator[Match]:
    record_type = one.type
    for first, second in product(one.names, other.names):
        if found := match(first, second, record_type, common):
            if record_type == CONTACT:
                says_little = len(first.words) == len(second.words) == 1 or (
                    common.issuperset(first.words) and first.words != second.words
                )
                score = _score_people(one, other, found.score, says_little)
            elif record_type == COMPANY:
                are_initials = found.reason == "abbreviation" and found.score < FIRM
                is_doubtful = (are_initials and many_companies) or _domains_differ(one, other)
                score = found.score - (0.17 if is_doubtful else 0)
            else:
                # Deals and events often share a title, or most of one.
                score = found.score - 0.12
            yield Match(score, found.reason)
    has_keys = one.domains or other.domains or (one.phones and other.phones)
    if has_keys and (found := _match_by_keys(other, one, record_type)):
        yield found


def _score_people(one: Profile, other: Profile, alike: float, name_says_little: bool) -> float:
    """Strangers share names, so only a company in common makes a match firm."""
    if one.employer.is_also(other.employer):
        return alike
    if one.employer and other.employer:
        return 0
    doubts = (one.has_unique_key and other.has_unique_key) + name_says_little
    return min(alike - 0.1, FIRM - 0.01) - 0.12 * doubts


def _match_by_keys(one: Profile, other: Profile, record_type: str) -> Match | None:
    names = [(first, second) for first in one.names for second in other.names]
    if names and all(first.numbers != second.numbers for first, second in names):
        return None
    has_domain = not set(one.domains).isdisjoint(other.domains)
    if not has_domain and set(one.phones).isdisjoint(other.phones):
        return _name_and_domain(one, other) if one.domains else _name_and_domain(other, one)
    reason: Reason = "shared_domain" if has_domain else "shared_phone"
    if scores := [found.score for first, second in names if (found := match(first, second, record_type))]:
        return Match(min(0.99, max(scores) + 0.1), reason)
    if record_type != COMPANY:
        return None
    is_alike = not names or any(share_a_word(first.given, second.given) for first, second in names)
    return Match(0.75 if is_alike else 0.55, reason)


def _name_and_domain(holder: Profile, named: Profile) -> Match | None:
    if named.domains:
        return None
    labels = [domain_label(domain) for domain in holder.domains]
    if not any(name_fits_domain(name.given, label) for name in named.names for label in labels):
        return None
    if not holder.names:
        return Match(0.79, "name_and_domain")
    # Larkfield Legal at larkfield.example has as good a claim to the domain as Larkfield Robotics.
    is_taken = any(name_fits_domain(name.given, label) for name in holder.names for label in labels)
    return None if is_taken else Match(0.72, "name_and_domain")


def _keys_differ(one: Profile, other: Profile) -> bool:
    names = {key.partition(":")[0] for key in one.custom_keys}
    return any(key.partition(":")[0] in names for key in other.custom_keys)


def _domains_differ(one: Profile, other: Profile) -> bool:
    first, second = ({domain_label(domain) for domain in profile.domains} for profile in (one, other))
    return bool(first and second) and first.isdisjoint(second)


def _discount_rivals(weak: Sequence[Pair], firm: Sequence[Pair]) -> list[Pair]:
    """Firm pairs join records into groups. Keeps the best weak pair between two groups, less a cost for rivals."""
    parents: dict[str, str] = {}

    def group(record_id: str) -> str:
        while (parent := parents.get(record_id, record_id)) != record_id:
            parents[record_id] = parents.get(parent, parent)
            record_id = parents[record_id]
        return record_id

    for pair in firm:
        parents[group(pair.first)] = group(pair.second)
    between: dict[frozenset[str], Pair] = {}
    for pair in sorted(weak, key=lambda pair: (-pair.score, pair)):
        between.setdefault(frozenset((group(pair.first), group(pair.second))), pair)
    fits = Counter(
        end for ends, pair in between.items() if len(ends) == 2 and pair.score >= LIKELY for end in ends
    )
    found = (
        pair._replace(score=round(pair.score - _PER_RIVAL * max(0, *(fits[end] - 1 for end in ends)), 2))
        for ends, pair in between.items()
        if len(ends) == 2
    )
    return [pair for pair in found if pair.score >= _POSSIBLE]
