"""Guards for the edges that a model proposes: in the registry, between fitting ends, and really stated."""

from dataclasses import replace

import regex

from kith.domain.claims import Claim
from kith.domain.identity.keys import Party
from kith.domain.language.sentences import Span, sentence_around
from kith.domain.registry import CONTACT, RelationType
from kith.extraction.answers import Edges, ProposedEdge
from kith.extraction.chunks import Piece
from kith.extraction.guards.grounds import MAX_CONFIDENCE, Grounds, Refused, shown
from kith.extraction.guards.parties import party
from kith.extraction.guards.properties import own_places
from kith.extraction.patterns.attribution import Attribution
from kith.extraction.patterns.moods import Mood, may_tell_of_an_end, mood, overall
from kith.extraction.patterns.people import Subject

# The relations that describe a person themselves, and are therefore easily taken from somebody else.
_PERSONAL = {"works_at", "lives_in"}
# To want or consider something is to be interested in it.
_WISHES = {"interested_in"}
_POINTING = ("_of", "_to", "_by")
_PRONOUN = regex.compile(r"\b(?:I|(?i:me|my|we|our|s?he|her|his|him))\b")


def relation_of(proposed: ProposedEdge, grounds: Grounds) -> tuple[str, RelationType]:
    name = "_".join(proposed.relation.partition(":")[0].lower().split())
    if (relation := grounds.reading.registry.relation_types.get(name)) is None:
        raise Refused("unknown_relation_type", f"The registry has no relation type {shown(name)}.")
    return name, relation


def edge(proposed: ProposedEdge, answer: Edges, span: Span, piece: Piece, grounds: Grounds) -> Claim:
    """`span` is where its quote stands."""
    reading = grounds.reading
    name, relation = relation_of(proposed, grounds)
    # A start that is left blank is the subject.
    if reading.subject and not proposed.source:
        start = reading.subject
    else:
        start = party(answer.party(proposed.source), piece, grounds, relation.from_types)
    end = party(answer.party(proposed.target), piece, grounds, relation.to_types)
    if start == end or set(start.keys) & set(end.keys):
        raise Refused("self_reference", f"Both ends of {name} are the same record.")
    if reading.subject and not reading.entity_graph and reading.subject not in (start, end):
        raise Refused("not_about_subject", f"Neither end of {name} is this record; that needs entityGraph.")
    if not relation.allows(start.type or CONTACT, end.type or CONTACT):
        raise Refused("type_not_allowed", f"{name} does not go from a {start.type} to a {end.type}.")
    if not relation.symmetric and _reads_backwards(name, start, end, piece):
        raise Refused("not_stated", f"The text states {name} in the other direction.")
    places = _places(name, start, end, span, piece, grounds)
    moods = [mood(reading.text, place) for place in places]
    said = overall(moods)
    label = proposed.relation.partition(":")[2].strip()[:200]
    claim = Claim(
        name,
        "llm_inference",
        is_edge=True,
        subject=None if start is reading.subject else start,
        target=None if end is reading.subject else end,
        confidence=min(proposed.confidence, MAX_CONFIDENCE),
        label=(label or None) if name == "related_to" else None,
        quote=reading.text[slice(*span)],
    )
    place = places[moods.index(said)] if places else span
    return _in_time(claim, proposed, relation, said, place, grounds)


def _places(name: str, start: Party, end: Party, span: Span, piece: Piece, grounds: Grounds) -> list[Span]:
    """Where the text names the later of the two ends. What stands before that decides whether it is stated."""
    text, reading = piece.whole, grounds.reading
    low, high = sentence_around(text, span)
    firsts, seconds = (_mentions(one, piece) for one in (start, end))
    if name in _PERSONAL and seconds:
        seconds = _own(name, start, seconds, piece, grounds)
    elif end is reading.subject:
        firsts, seconds = seconds, firsts
    quoted = [place for place in seconds if low <= place[0] < high]
    paired, alone = [], []
    for place in quoted or seconds:
        first, last = sentence_around(text, place)
        others = [other for other in firsts if first <= other[0] < last]
        others = others or [found.span() for found in _PRONOUN.finditer(text, first, last)]
        paired += [max(place, others[0])] if others else []
        alone.append(place)
    return paired or alone


def _reads_backwards(name: str, start: Party, end: Party, piece: Piece) -> bool:
    """Whether a sentence reads: the end, the relation's own words, the start. "Birch, a subsidiary of Alder"."""
    if not name.endswith(_POINTING):
        return False
    words = r"\s+".join(map(regex.escape, name.split("_")))
    leading = regex.compile(rf"(?i)\b{words}\s+(?:the\s+)?$")
    starts, ends = (
        [
            first
            for first, _ in _mentions(one, piece)
            if leading.search(piece.whole[max(0, first - 80) : first])
        ]
        for one in (start, end)
    )
    # "Ola reports to Ines, whose boss is Marek" does not speak against Ines reporting to Marek.
    return not ends and any(
        sentence_around(piece.whole, (place, place + 1))[0] <= other < place
        for place in starts
        for other, _ in _mentions(end, piece)
    )


def _mentions(one: Party, piece: Piece) -> list[Span]:
    names = [one.name or "", *one.aliases, *(key.value for key in one.keys)]
    if one.type == CONTACT and one.name:
        names.append(one.name.split()[0])
    found = sorted({place for name in names for place in piece.mentions(name)})
    # An address right after a name is part of the same mention.
    return [place for index, place in enumerate(found) if not index or place[0] > found[index - 1][1] + 2]


def _own(name: str, person: Party, places: list[Span], piece: Piece, grounds: Grounds) -> list[Span]:
    reading = grounds.reading
    if person is reading.subject:
        return own_places([(place, grounds.attribution.holder(place)) for place in places], name)
    if not person.name or not piece.names(person.name):
        return places
    # With no speaker, "I" is the subject, and so not this person.
    local = Attribution(piece.text, Subject(person, {}), reading.speaker or "")
    owners = [(place, local.holder((place[0] - piece.start, place[1] - piece.start))) for place in places]
    return own_places(owners, name)


def _in_time(
    claim: Claim, proposed: ProposedEdge, relation: RelationType, said: Mood, place: Span, grounds: Grounds
) -> Claim:
    text, calendar = grounds.reading.text, grounds.calendar
    refusal = Refused("not_stated", f"The text does not state {claim.predicate} as a fact.")
    if said == "unsure" and claim.predicate not in _WISHES:
        raise refusal
    since, until = calendar.start(proposed.since, place), calendar.end(proposed.until, place)
    # Both dates may have been put right to the one that the text gives.
    if since and until and calendar.checked(proposed.since, place) != calendar.checked(proposed.until, place):
        if said == "denied" or until <= since:
            raise refusal
        return replace(claim, valid_from=since, valid_to=until)
    if proposed.ended or said == "ended":
        until = until or calendar.end(proposed.since, place)
        is_told = said != "holds" or may_tell_of_an_end(text[slice(*sentence_around(text, place))])
        if not is_told or (said == "planned" and not until):
            raise refusal
        return replace(claim, stance="ended", valid_from=until)
    until = None if since else until
    # A past employer with no dates would take the place of the present one.
    is_over = said == "past" and relation.single_valued and not until
    if said == "denied" or is_over or (said == "planned" and not since):
        raise refusal
    return replace(claim, valid_from=since, valid_to=until)
