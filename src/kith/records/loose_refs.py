"""Resolves a ref as people say it: also "me", a first name, or a part of a company's name."""

from collections.abc import Collection, Sequence
from enum import IntEnum
from typing import NamedTuple

from kith.db.identity_words import HAS_WORDS, WORDS, words_of, words_query
from kith.domain.identity.identifiers import guesses, resembles_own_id
from kith.domain.identity.likeness import match, spell, tells_apart
from kith.domain.identity.names import forms_differ, words
from kith.domain.identity.resolution import ambiguous
from kith.domain.registry import COMPANY, CONTACT
from kith.errors import NotFound
from kith.records import users
from kith.records.reader import ScopeReader

_MAX_NAMES = 1000
_MAX_WORDS = 8
_MAX_SUGGESTED = 10
# Names that start alike are compared, so that a typo later in a word is found.
_STEM = 3
# From this score on, `match` has found a typo, a nickname or another order of words.
_ALIKE = 0.85


class Closeness(IntEnum):
    # Another spelling, which may well be somebody else's name.
    ALIKE = 1
    # Some of the words of a thing's name, or a company's domain without its ending.
    PART = 2
    # Some of a person's names, or the first words of a company's.
    SHORT_FORM = 3


class FittingRecord(NamedTuple):
    record_id: str
    type: str
    name: str | None


def find(reader: ScopeReader, ref: str) -> str:
    """The record's id. Raises Conflict if several fit, and NotFound, with any similar names, if none does."""
    if users.is_user(ref):
        if user := users.find(reader):
            return user
        raise NotFound("unknown_record", "Nothing is saved on the user yet.")
    if holder := reader.find_holder(ref):
        return holder.record_id
    fit, found = best_fits(reader, ref)
    if fit > Closeness.ALIKE:
        return only(ref, found).record_id
    similar = {"candidates": ambiguous(ref, found[:_MAX_SUGGESTED]).extra["candidates"]} if found else {}
    raise NotFound("unknown_record", f"No record is known as {ref[:100]!r}.", **similar)


def is_name(ref: str) -> bool:
    return not (resembles_own_id(ref) or any(guess.is_sure for guess in guesses(ref)))


def only(ref: str, found: Sequence[FittingRecord]) -> FittingRecord:
    if len(found) > 1:
        raise ambiguous(ref, found)
    return found[0]


def best_fits(
    reader: ScopeReader, ref: str, types: Collection[str] = ()
) -> tuple[Closeness, list[FittingRecord]]:
    """The records that a name fits best, and how well."""
    given = words(ref)[:_MAX_WORDS]
    stems = _stems_query(reader.scope_id, given)
    if not stems or not is_name(ref):
        return Closeness.ALIKE, []
    moment = reader.moment
    rows = reader.fetch(
        f"""SELECT i.kind, i.key, i.value, r.id, r.type, r.name FROM (
            SELECT kind, key, value, record_id FROM (
                SELECT * FROM identities WHERE {HAS_WORDS} AND {WORDS} @@ CAST(:stems AS tsquery) OFFSET 0) i
            WHERE scope_id = :scope AND kind IN ('name', 'websiteUrl') AND {moment.present("i")}
            ORDER BY cardinality(ARRAY(SELECT unnest(string_to_array(key, ' '))
                INTERSECT SELECT unnest(CAST(:words AS text[])))) DESC, id LIMIT {_MAX_NAMES}) i,
            LATERAL (SELECT id, type, name FROM records r WHERE scope_id = :scope AND id = i.record_id
                AND {moment.canonical("r")} AND NOT {moment.archived("r.id")} LIMIT 1) r
        ORDER BY r.name, r.id""",
        stems=stems,
        words=given,
    )
    found: dict[Closeness, dict[FittingRecord, None]] = {}
    for row in rows:
        if row.kind == "name":
            fit = _fit(ref, row.value, row.type)
        else:
            fit = Closeness.PART if row.type == COMPANY and words(row.key)[:1] == ["".join(given)] else None
        if fit and (not types or row.type in types):
            found.setdefault(fit, {})[FittingRecord(row.id, row.type, row.name)] = None
    best = max(found, default=Closeness.ALIKE)
    return best, list(found.get(best, ()))


def _stems_query(scope_id: int, given: Sequence[str]) -> str:
    """A tsquery for a name with a word that starts like one of these. The index holds "A.B.C." as three words."""
    queries = []
    for word in given:
        if parts := words_of(word[:_STEM]):
            queries += [
                words_query(scope_id, parts[:-1], parts[-1]),
                words_query(scope_id, list("".join(parts))),
            ]
    return " | ".join(queries)


def _fit(ref: str, name: str, record_type: str) -> Closeness | None:
    given, known = spell(ref, record_type), spell(name, record_type)
    if not given.words or (record_type == COMPANY and forms_differ(ref, name)):
        return None
    if set(given.numbers) <= set(known.numbers):
        if record_type == CONTACT and _are_among(given.words, known.words):
            return Closeness.SHORT_FORM
        if record_type == COMPANY and known.words[: len(given.words)] == given.words:
            return Closeness.SHORT_FORM
        if set(given.words) <= set(known.words):
            return Closeness.PART
    alike = None if tells_apart(ref, name, record_type) else match(given, known, record_type)
    return Closeness.ALIKE if alike and alike.score >= _ALIKE else None


def _are_among(given: Sequence[str], known: Sequence[str]) -> bool:
    """Whether each given word is another of the known ones. Beside a whole word, an initial will do."""
    left = list(known)
    for place, word in enumerate(sorted(given, key=len, reverse=True)):
        is_initial = place > 0 and len(word) == 1
        same = next((other for other in left if word == (other[0] if is_initial else other)), None)
        if same is None:
            return False
        left.remove(same)
    return True
