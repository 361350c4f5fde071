"""Works out which records the names in a model's extractions mean, before the scope is locked.

Code settles what it can: one person under several descriptions, and a name that fits one person in the circle of the
text's record. Nicknames, misspellings and close descriptions nominate candidates, among which the model decides.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from sqlalchemy import Connection

from kith.db.engine import snapshot
from kith.db.sql import fetch
from kith.domain.claims import DESCRIPTION, Claim
from kith.domain.identity.employers import WORKS_AT, employer_from
from kith.domain.identity.keys import Party, is_first_name, make_name, search_keys
from kith.domain.identity.likeness import likeness, tells_apart
from kith.domain.identity.people import PRIVATE_RELATIONS, Acquaintance, Person, recognise
from kith.domain.registry import CONTACT
from kith.extraction import prompts
from kith.extraction.answers import Answers
from kith.extraction.contract import AskModel, Extraction
from kith.extraction.texts import SourceText
from kith.index.spaces import IN_SPACE
from kith.index.vectors import Vector, vector_literal
from kith.ledger import circles
from kith.providers.protocols import Prompt
from kith.runtime import Runtime

_MIN_LIKENESS = 0.8
# The cosine from which two descriptions may be of one thing under different names.
_MIN_COSINE = 0.8
_MAX_CANDIDATES = 4
# Of a long text, the model sees this many characters on either side of each name.
_EXCERPT_REACH = 300
_NAMES_PER_CALL = 8

# Names that sort beside it, and names that start with one of its words.
_SIMILAR = """
    (SELECT record_id AS id FROM identities WHERE scope_id = :scope AND key >= :key ORDER BY key LIMIT 20)
    UNION ALL (SELECT record_id FROM identities WHERE scope_id = :scope AND key < :key ORDER BY key DESC LIMIT 10)
    UNION ALL SELECT i.record_id FROM unnest(CAST(:words AS text[])) AS word, LATERAL (
        (SELECT record_id FROM identities WHERE scope_id = :scope AND key >= word AND key < word || '!' LIMIT 20)
        UNION ALL (SELECT record_id FROM record_terms WHERE scope_id = :scope AND term = word LIMIT 20)) i
"""
_NEAREST = f"""
    SELECT record_id AS id FROM (
        SELECT record_id, -(vector <#> (SELECT CAST(:vector AS halfvec))) AS cosine FROM record_vectors
        WHERE scope_id = :scope AND {IN_SPACE} OFFSET 0) v WHERE cosine >= {_MIN_COSINE} ORDER BY cosine DESC LIMIT 3
"""
_KNOWN = """
    SELECT asked AS id, ARRAY(
        (SELECT left(CASE WHEN name = :description THEN '' ELSE name || ': ' END || (value #>> '{}'), 300)
        FROM property_values WHERE scope_id = :scope AND record_id = asked AND recorded_to IS NULL
            AND valid_to IS NULL ORDER BY name <> :description, name LIMIT 5)
        UNION ALL (SELECT relation_type || ' ' || (SELECT name FROM records WHERE scope_id = :scope AND id = to_id)
        FROM edges WHERE scope_id = :scope AND from_id = asked AND recorded_to IS NULL LIMIT 4)
        UNION ALL (SELECT (SELECT name FROM records WHERE scope_id = :scope AND id = from_id) || ' ' || relation_type
            || ' it'
        FROM edges WHERE scope_id = :scope AND to_id = asked AND recorded_to IS NULL LIMIT 3)) AS known
    FROM unnest(CAST(:ids AS text[])) AS asked
"""


class NameCandidate(NamedTuple):
    record_id: str
    name: str
    aliases: list[str]
    # What is known of it, in a few phrases.
    known: list[str]


_Ambiguous = dict[Party, list[NameCandidate]]


def resolve_names(
    rt: Runtime, scope_id: int, texts: Sequence[SourceText], extractions: Sequence[Extraction], ask: AskModel
) -> list[Extraction]:
    """The extraction of each turn of one conversation, with each party tied to its record where that is found."""
    extractions = [_with_fullest_names(extraction) for extraction in extractions]
    people = _people(extractions)
    fullest = _fullest(people, extractions)
    parties = list(dict.fromkeys(fullest.get(party, party) for party in _parties(extractions)))
    if not parties:
        return extractions
    for party, fuller in fullest.items():
        people[fuller] = replace(people[fuller], ties=people[fuller].ties | people[party].ties)
    vectors = _description_vectors(rt, extractions)
    about = {record_id for text in texts for record_id in text.about}
    same: dict[Party, str] = {}
    ambiguous: _Ambiguous = {}
    with snapshot(rt.engine) as conn:
        names = [name for person in people.values() for name in person.names]
        circle = circles.around(conn, scope_id, about, [text.source_id for text in texts], names)
        for party in parties:
            person = people.get(party)
            alike = [
                record
                for record in circle
                if person and record.type == CONTACT and person.resembles(record.person)
            ]
            if person and (known := recognise(person, alike)):
                same[party] = known.record_id
            # Keys decide by themselves, and a model could only guess which of two colleagues a first name means.
            elif not party.keys and not (is_first_name(party) and len(alike) > 1):
                near = _nearest(conn, scope_id, rt.embedder.name, vectors.get(party))
                others = [] if is_first_name(party) else _similar(conn, scope_id, party, near)
                exact, candidates = _match_or_candidates(party, circle, others, near)
                if exact:
                    same[party] = exact
                elif candidates := [record for record in candidates if record.record_id not in about]:
                    ambiguous[party] = _candidates(conn, scope_id, candidates)
    same |= _ask_model("\n".join(text.request.text for text in texts), ambiguous, ask)
    resolved = {}
    for party in _parties(extractions):
        fuller = fullest.get(party, party)
        resolved[party] = replace(party, same_as=same.get(fuller), also=fuller if party in people else None)
    return [_with_parties(extraction, resolved) for extraction in extractions]


def _parties(extractions: Sequence[Extraction]) -> Iterator[Party]:
    """The people whose records are yet to be found, and the other things that have only a name."""
    for extraction in extractions:
        ends = (end for claim in extraction.claims for end in (claim.subject, claim.target))
        for party in filter(None, (*ends, *extraction.found)):
            if not party.record_id and (party.type == CONTACT or (party.name and not party.keys)):
                yield party


def _people(extractions: Sequence[Extraction]) -> dict[Party, Person]:
    """Each person, with what the edges say of them."""
    people = {party: Person.of(party) for party in _parties(extractions) if party.type == CONTACT}
    for claim in _edges(extractions):
        for end, other in ((claim.subject, claim.target), (claim.target, claim.subject)):
            if end is None or (person := people.get(end)) is None:
                continue
            if other is None or other.record_id or claim.predicate in PRIVATE_RELATIONS:
                person = replace(person, ties=person.ties | {claim.predicate} - {"mentions"})
            if other and claim.predicate == WORKS_AT and claim.stance == "holds" and not claim.valid_to:
                person = replace(person, employer=employer_from(search_keys(other)))
            people[end] = person
    return people


def _edges(extractions: Sequence[Extraction]) -> Iterator[Claim]:
    return (claim for extraction in extractions for claim in extraction.claims if claim.is_edge)


def _fullest(people: Mapping[Party, Person], extractions: Sequence[Extraction]) -> dict[Party, Party]:
    """For each description that fits just one fuller description, that one. An edge between them keeps two apart."""
    apart = [{claim.subject, claim.target} for claim in _edges(extractions)]
    fullest: dict[Party, Party] = {}
    for party, person in sorted(people.items(), key=lambda item: item[1].detail, reverse=True):
        fitting = {fullest.get(name, name) for name, other in people.items() if _is_fuller(other, person)}
        if len(fitting) == 1 and {party, *fitting} not in apart:
            fullest[party] = fitting.pop()
    return fullest


def _is_fuller(other: Person, person: Person) -> bool:
    return other.detail > person.detail and person.resembles(other) and not person.differs_from(other)


def _with_fullest_names(extraction: Extraction) -> Extraction:
    """One text's descriptions of a person become one. Turns keep their own, so that each can be erased alone."""
    joined: dict[Party, Party] = {}
    for party, fuller in _fullest(_people([extraction]), [extraction]).items():
        joined[party] = joined.setdefault(fuller, replace(fuller, name=fuller.name or party.name))
    return _with_parties(extraction, joined)


def _with_parties(extraction: Extraction, parties: Mapping[Party, Party]) -> Extraction:
    claims = [
        replace(
            claim,
            subject=claim.subject and parties.get(claim.subject, claim.subject),
            target=claim.target and parties.get(claim.target, claim.target),
        )
        for claim in extraction.claims
    ]
    found = dict.fromkeys(parties.get(party, party) for party in extraction.found)
    return replace(extraction, claims=claims, found=list(found))


def _description_vectors(rt: Runtime, extractions: Sequence[Extraction]) -> dict[Party, Vector]:
    """People who are described alike are not thereby one person, so only things have these."""
    descriptions = {
        party: f"{party.name} ({party.type}). {claim.value[0]}"
        for extraction in extractions
        for claim in extraction.claims
        if claim.predicate == DESCRIPTION and (party := claim.subject)
        if party.type != CONTACT and not (party.keys or party.record_id)
    }
    if not descriptions:
        return {}
    return dict(zip(descriptions, rt.embedder.embed(list(descriptions.values())), strict=True))


def _nearest(conn: Connection, scope_id: int, embedder: str, vector: Vector | None) -> set[str]:
    if vector is None:
        return set()
    space = {"vector": vector_literal(vector), "embedder": embedder, "dimensions": len(vector)}
    return {row.id for row in fetch(conn, _NEAREST, scope=scope_id, **space)}


def _similar(conn: Connection, scope_id: int, party: Party, near: set[str]) -> list[Acquaintance]:
    key = make_name(party.name or "", party.type).key
    similar = fetch(conn, _SIMILAR, scope=scope_id, key=key, words=key.split()[:6])
    return circles.strangers(conn, scope_id, near | {row.id for row in similar})


def _match_or_candidates(
    party: Party, circle: Sequence[Acquaintance], others: Sequence[Acquaintance], near: set[str]
) -> tuple[str | None, list[Acquaintance]]:
    """The one thing of exactly this name, or else the likeliest candidates."""
    name, record_type = party.name or "", party.type or CONTACT
    key = make_name(name, record_type).key

    def has_name(one: Acquaintance) -> bool:
        return any(
            make_name(alias, one.type).key == key and not tells_apart(name, alias, one.type)
            for alias in one.person.names
        )

    def score(one: Acquaintance) -> float:
        # Victor Hale's alias Victor does not make him a candidate for Victor Ng.
        is_full = record_type == CONTACT and " " in name and one.person.has_full_name
        alike = max(
            likeness(name, alias, record_type) for alias in one.person.names if " " in alias or not is_full
        )
        described = one.record_id in near and not tells_apart(name, one.name or "", record_type)
        return max(alike, _MIN_LIKENESS if described else 0)

    known = [
        record
        for record in {record.record_id: record for record in (*circle, *others)}.values()
        if record.person.names
    ]
    # A model may take Morgan Stanley or Florence for a person, so namesakes of other types are candidates.
    firms = [record for record in known if record_type == CONTACT != record.type and has_name(record)]
    # Strangers share names, so a name alone does not find a person here.
    for group in () if record_type == CONTACT else (circle, others):
        if len(exact := [record for record in group if record.type == record_type and has_name(record)]) == 1:
            return exact[0].record_id, []
    likely = [record for record in known if record.type == record_type and score(record) >= _MIN_LIKENESS]
    return None, [*firms, *sorted(likely, key=score, reverse=True)][:_MAX_CANDIDATES]


def _candidates(conn: Connection, scope_id: int, records: Sequence[Acquaintance]) -> list[NameCandidate]:
    known = fetch(
        conn, _KNOWN, scope=scope_id, ids=[record.record_id for record in records], description=DESCRIPTION
    )
    return [
        NameCandidate(
            record_id=record.record_id,
            name=record.name or record.person.names[0],
            aliases=[name for name in dict.fromkeys(record.person.names) if name != record.name],
            known=[f"a {record.type}", *filter(None, about.known)],
        )
        for record, about in zip(records, known, strict=True)
    ]


def _ask_model(text: str, ambiguous: _Ambiguous, ask: AskModel) -> dict[Party, str]:
    """The record that each party is, where the model says so of exactly one candidate."""
    same: dict[Party, str] = {}
    for start in range(0, len(ambiguous), _NAMES_PER_CALL):
        batch = dict(islice(ambiguous.items(), start, start + _NAMES_PER_CALL))
        answers = ask(_prompt(text, batch), Answers).answers
        for number, (party, candidates) in enumerate(batch.items(), 1):
            chosen = {answer.same_as for answer in answers if answer.name == number}
            if len(chosen) == 1 and 0 < (place := chosen.pop()) <= len(candidates):
                same[party] = candidates[place - 1].record_id
    return same


def _prompt(text: str, ambiguous: _Ambiguous) -> Prompt:
    places = (max(text.find(party.name or ""), 0) for party in ambiguous)
    excerpts = dict.fromkeys(text[max(0, at - _EXCERPT_REACH) : at + _EXCERPT_REACH] for at in places)
    names = [
        {
            "number": number,
            "name": party.name,
            "type": party.type,
            "candidates": [
                {"number": place, "name": name, "also_called": aliases, "known": known}
                for place, (_, name, aliases, known) in enumerate(candidates, 1)
            ],
        }
        for number, (party, candidates) in enumerate(ambiguous.items(), 1)
    ]
    return prompts.sameness(names, text if len(text) <= 4 * _EXCERPT_REACH else " … ".join(excerpts))
