"""Where the graph arm starts: each record's place in the question, and whom "my" means."""

from collections.abc import Mapping
from dataclasses import dataclass

from kith.domain.identity.names import name_key
from kith.domain.registry import CONTACT
from kith.recall.paths import cues
from kith.recall.paths.english import Token, is_content
from kith.recall.search import Search

# A seed that is less sure than this is a guess from what the other arms found.
NAMED = 0.25
_KEYS = 30
_RECENT_SAVES = 100
# Surer than a lower-case word that happens to be a name, and less sure than a full name.
_SPEAKER = 0.7

# What a start is worth, in the units of a route's score.
_SURENESS = 2.0
_NAME_WORD = 0.3
_LOWER_CASE = 1.0
_PART_OF_NAME = 0.4
_ONLY_A_DATE = 1.5
_FAR_BEHIND = 1.2


@dataclass(frozen=True, slots=True, eq=False)
class Start:
    record_id: str
    score: float
    reading: cues.Reading


def speaker(search: Search, question: list[Token]) -> dict[str, float]:
    """The record that "my" means, where one person does all the speaking in the scope's latest saves."""
    if search.focus or cues.FIRST_PERSON.isdisjoint(token.word for token in question):
        return {}
    rows = search.fetch(
        f"""SELECT DISTINCT record_id, speaker, role FROM (
            SELECT * FROM sources WHERE scope_id = :scope
            AND EXISTS (SELECT FROM edges WHERE scope_id = :scope) ORDER BY id DESC LIMIT {_RECENT_SAVES}) AS s
        WHERE kind = 'save' AND text_digest IS NOT NULL AND role IS DISTINCT FROM 'assistant'
        AND {search.moment.current("s")}"""
    )
    spoken = [row for row in rows if row.speaker or row.role] or rows
    speakers = {row.speaker for row in spoken if row.speaker}
    if len(speakers) > 1:
        return {}
    if speakers:
        spoken = (
            search.fetch(
                f"""SELECT record_id FROM identities i WHERE scope_id = :scope AND key = :key
                AND kind = 'name' AND {search.moment.present("i")} LIMIT 2""",
                key=name_key(speakers.pop(), CONTACT),
            )
            or spoken
        )
    record_ids = {row.record_id for row in spoken}
    return dict.fromkeys(record_ids, _SPEAKER) if len(record_ids) == 1 else {}


def place(search: Search, question: list[Token], seeds: Mapping[str, float]) -> list[Start]:
    """The seeds that are worth a walk, each with the question as it reads from there."""
    rows = search.fetch(
        f"""SELECT r.id, r.type, ARRAY(
            SELECT key FROM identities i WHERE scope_id = :scope AND record_id = r.id
            AND {search.moment.present("i")} LIMIT {_KEYS}) AS spellings
        FROM records r WHERE scope_id = :scope AND id = ANY(CAST(:ids AS text[]))""",
        ids=list(seeds),
    )
    types = {row.id: row.type for row in rows}
    names = {row.id: cues.locate(question, [row.id, *row.spellings]) for row in rows}
    spellings = {row.id: row.spellings for row in rows}
    cased = any(token.capital for token in question[1:])
    scores = {}
    for record_id, name in names.items():
        said = question[name.start : name.stop]
        score = _SURENESS * seeds[record_id] + _NAME_WORD * min(
            3, sum(t.capital or is_content(t.word) for t in said)
        )
        if said and cased and seeds[record_id] < 1 and not any(token.capital for token in said):
            score -= _LOWER_CASE
        if not cased and " ".join(token.word for token in said) not in spellings[record_id]:
            score -= _PART_OF_NAME
        # "Where did Ines work before Birch?" is not about Birch.
        if name.start and question[name.start - 1].word in ("before", "after"):
            score -= _ONLY_A_DATE
        scores[record_id] = score
    kept = [record_id for record_id in scores if scores[record_id] >= max(scores.values()) - _FAR_BEHIND]
    starts = []
    for record_id in kept:
        others = {at for other in kept if scores[other] >= scores[record_id] for at in names[other]}
        reading = cues.read(question, names[record_id] or cues.pronoun(question), types[record_id], others)
        starts.append(Start(record_id, scores[record_id], reading))
    return starts
