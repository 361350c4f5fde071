"""Guards for the edges that a model proposes: in the registry, between fitting ends, and really stated."""

from dataclasses import replace

import regex

from kith.domain.claims import Claim
from kith.domain.identity.keys import Party
from kith.domain.language.sentences import Span, sentence_around
from kith.domain.registry import CONTACT, RelationType
from kith.extraction.answers import Edges, ProposedEdge
from kith.extraction.chunks import TextChunk
from kith.extraction.guards.context import MAX_CONFIDENCE, GuardContext, GuardRejection, quoted
from kith.extraction.guards.parties import party
from kith.extraction.guards.properties import own_places
from kith.extraction.patterns.attribution import Attribution
from kith.extraction.patterns.moods import Mood, may_tell_of_an_end, mood, overall
from kith.extraction.patterns.people import Subject

# The relations that describe a person themselves, and are therefore easily taken from somebody else.
_PERSONAL = {"works_at", "lives_in"}
# To want or consider something is to be interested in it.
_WISHES = {"interested_in"}
_DIRECTED_SUFFIXES = ("_of", "_to", "_by")
_PRONOUN = regex.compile(r"\b(?:I|(?i:me|my|we|our|s?he|her|his|him))\b")


def relation_of(proposed: ProposedEdge, context: GuardContext) -> tuple[str, RelationType]:
    name = "_".join(proposed.relation.partition(":")[0].lower().split())
    if (relation := context.request.registry.relation_types.get(name)) is None:
        raise GuardRejection("unknown_relation_type", f"The registry has no relation type {quoted(name)}.")
    return name, relation


def edge(proposed: ProposedEdge, answer: Edges, span: Span, chunk: TextChunk, context: GuardContext) -> Claim:
    """`span` is where its quote stands."""
    request = context.request
    name, relation = relation_of(proposed, context)
    # A start that is left blank is the subject.
    if request.subject and not proposed.source:
        start = request.subject
    else:
        start = party(answer.party(proposed.source), chunk, context, relation.from_types)
    end = party(answer.party(proposed.target), chunk, context, relation.to_types)
    if start == end or set(start.keys) & set(end.keys):
        raise GuardRejection("self_reference", f"Both ends of {name} are the same record.")
    if request.subject and not request.entity_graph and request.subject not in (start, end):
        raise GuardRejection(
            "not_about_subject", f"Neither end of {name} is this record; that needs entityGraph."
        )
    if not relation.allows(start.type or CONTACT, end.type or CONTACT):
        raise GuardRejection("type_not_allowed", f"{name} does not go from a {start.type} to a {end.type}.")
    if not relation.symmetric and _reads_backwards(name, start, end, chunk):
        raise GuardRejection("not_stated", f"The text states {name} in the other direction.")
    places = _places(name, start, end, span, chunk, context)
    moods = [mood(request.text, place) for place in places]
    said = overall(moods)
    label = proposed.relation.partition(":")[2].strip()[:200]
    claim = Claim(
        name,
        "llm_inference",
        is_edge=True,
        subject=None if start is request.subject else start,
        target=None if end is request.subject else end,
        confidence=min(proposed.confidence, MAX_CONFIDENCE),
        label=(label or None) if name == "related_to" else None,
        quote=request.text[slice(*span)],
    )
    place = places[moods.index(said)] if places else span
    return _with_validity(claim, proposed, relation, said, place, context)


def _places(
    name: str, start: Party, end: Party, span: Span, chunk: TextChunk, context: GuardContext
) -> list[Span]:
    """Where the text names the later of the two ends. The words before it show whether the edge is asserted."""
    text, request = chunk.whole, context.request
    low, high = sentence_around(text, span)
    firsts, seconds = (_mentions(side, chunk) for side in (start, end))
    if name in _PERSONAL and seconds:
        seconds = _own_mentions(name, start, seconds, chunk, context)
    elif end is request.subject:
        firsts, seconds = seconds, firsts
    in_quote = [place for place in seconds if low <= place[0] < high]
    paired, alone = [], []
    for place in in_quote or seconds:
        first, last = sentence_around(text, place)
        others = [other for other in firsts if first <= other[0] < last]
        others = others or [found.span() for found in _PRONOUN.finditer(text, first, last)]
        paired += [max(place, others[0])] if others else []
        alone.append(place)
    return paired or alone


def _reads_backwards(name: str, start: Party, end: Party, chunk: TextChunk) -> bool:
    """Whether the text gives the other direction, as "Birch, a subsidiary of Alder" does for Alder to Birch."""
    if not name.endswith(_DIRECTED_SUFFIXES):
        return False
    words = r"\s+".join(map(regex.escape, name.split("_")))
    leading = regex.compile(rf"(?i)\b{words}\s+(?:the\s+)?$")

    def after_relation(side: Party) -> list[int]:
        places = (place for place, _ in _mentions(side, chunk))
        return [place for place in places if leading.search(chunk.whole[max(0, place - 80) : place])]

    # "Ola reports to Ines, whose boss is Marek" does not speak against Ines reporting to Marek.
    return not after_relation(end) and any(
        sentence_around(chunk.whole, (place, place + 1))[0] <= other < place
        for place in after_relation(start)
        for other, _ in _mentions(end, chunk)
    )


def _mentions(named: Party, chunk: TextChunk) -> list[Span]:
    names = [named.name or "", *named.aliases, *(key.value for key in named.keys)]
    if named.type == CONTACT and named.name:
        names.append(named.name.split()[0])
    found = sorted({place for name in names for place in chunk.mentions(name)})
    # An address right after a name is part of the same mention.
    return [place for index, place in enumerate(found) if not index or place[0] > found[index - 1][1] + 2]


def _own_mentions(
    name: str, person: Party, places: list[Span], chunk: TextChunk, context: GuardContext
) -> list[Span]:
    request = context.request
    if person is request.subject:
        return own_places([(place, context.attribution.holder(place)) for place in places], name)
    if not person.name or not chunk.has_name(person.name):
        return places
    # With no speaker, "I" is the subject, and so not this person.
    local = Attribution(chunk.text, Subject(person, {}), request.speaker or "")
    owners = [(place, local.holder((place[0] - chunk.start, place[1] - chunk.start))) for place in places]
    return own_places(owners, name)


def _with_validity(
    claim: Claim,
    proposed: ProposedEdge,
    relation: RelationType,
    said: Mood,
    place: Span,
    context: GuardContext,
) -> Claim:
    text, dates = context.request.text, context.dates
    rejection = GuardRejection("not_stated", f"The text does not state {claim.predicate} as a fact.")
    if said == "unsure" and claim.predicate not in _WISHES:
        raise rejection
    since, until = dates.start(proposed.since, place), dates.end(proposed.until, place)
    # Both dates may have been corrected to the single date that the text gives.
    if since and until and dates.checked(proposed.since, place) != dates.checked(proposed.until, place):
        if said == "denied" or until <= since:
            raise rejection
        return replace(claim, valid_from=since, valid_to=until)
    if proposed.ended or said == "ended":
        until = until or dates.end(proposed.since, place)
        is_stated = said != "holds" or may_tell_of_an_end(text[slice(*sentence_around(text, place))])
        if not is_stated or (said == "planned" and not until):
            raise rejection
        return replace(claim, stance="ended", valid_from=until)
    until = None if since else until
    # A past employer with no dates would take the place of the present one.
    is_over = said == "past" and relation.single_valued and not until
    if said == "denied" or is_over or (said == "planned" and not since):
        raise rejection
    return replace(claim, valid_from=since, valid_to=until)
