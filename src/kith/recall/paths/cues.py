"""A question as cues: the words that may ask for a step, in the order in which they lead from a record."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from kith.domain.identity.names import words
from kith.domain.registry import CONTACT
from kith.recall.paths import english
from kith.recall.paths.english import Token, is_content, root

# Where a word stands relative to the record's name. `owned` follows a possessive,
# `answer` is the noun of "which vendors", and `title` that of "the vendor Quillon".
Position = Literal["title", "owned", "before", "after", "answer"]

FIRST_PERSON = frozenset({"i", "my", "me", "mine"})
_PRONOUNS = FIRST_PERSON | {"he", "she", "they", "it", "him", "her", "them", "his", "its", "their"}
# "Has the same manager as Ines" goes along a relation and back.
_SHARING = frozenset({"same", "share", "shares", "shared", "sharing", "together", "co", "fellow"})
_PEERS = frozenset({"colleague", "colleagues", "coworker", "coworkers"})
_FORMER = frozenset({"former", "previous", "ex", "past", "prior"})
_FORMERLY = frozenset({"before", "formerly", "previously", "earlier"})
_FILLERS = frozenset({"tell", "show", "list", "listed", "give", "please", "now", "current", "currently"})
_RELATIVES = frozenset({"that", "which", "where", "whom", "who"})
_ASKED_TYPES = {"who": CONTACT, "whom": CONTACT, "where": "place"}
_PEOPLE = frozenset({"person", "people"})
_MAX_CUES = 10


@dataclass(frozen=True, slots=True, eq=False)
class Cue:
    word: str
    root: str
    position: Position
    at: int
    preposition: str | None
    # Whether the record that the step leads to does or is this: "who manages Ines", "Ines's manager".
    of_far: bool
    # Whether it asks for an edge that has ended.
    former: bool
    # The root of the record type that it would name.
    type_root: str | None


@dataclass(frozen=True, slots=True)
class Parse:
    cues: tuple[Cue, ...]
    # Whether the question goes along a relation and back, as "the same manager" does.
    shared: bool
    # The type of record that "who" or "where" suggests.
    asked_type: str | None


def locate(question: Sequence[Token], keys: Iterable[str]) -> range:
    """The longest run of the question that spells one of a record's keys, or its first words."""
    best = range(0)
    for key in keys:
        parts = words(key)
        whole = "".join(parts)
        ends = {len("".join(parts[: count + 1])) for count in range(len(parts))}
        for start in range(len(question)):
            spelled = ""
            for at in range(start, len(question)):
                word = question[at].word.lstrip("'")
                if whole.startswith(word, len(spelled)):
                    spelled += word
                elif not spelled or word not in ("and", "s"):
                    break
                else:
                    continue
                run = range(start, at + 1)
                if len(spelled) in ends and _merit(question, run) > _merit(question, best):
                    best = run
    return best


def _merit(question: Sequence[Token], run: range) -> tuple[int, int]:
    return sum(is_content(question[at].word) + question[at].capital for at in run), len(run)


def pronoun(question: Sequence[Token]) -> range:
    """Where a record stands that the question does not name: at a pronoun, or else at the end."""
    positions = [at for at, token in enumerate(question) if token.word in _PRONOUNS]
    # In "tell me where she works", the first pronoun is not the one.
    at = min(positions, key=lambda at: question[at].word in ("me", "it"), default=len(question))
    return range(at, at + 1)


def parse(question: Sequence[Token], name: range, record_type: str, other_names: Collection[int]) -> Parse:
    """The cues around the record at `name`. The words at `other_names` name other records, and are no cues."""
    spelled = [
        "" if at in other_names and at not in name else token.word for at, token in enumerate(question)
    ]
    outside = [at for at in range(len(spelled)) if at not in name]
    habit = {at for at in outside if spelled[at : at + 2] in (["used", "to"], ["use", "to"])}
    markers = _SHARING | _FORMER | _FORMERLY | _FILLERS
    content = {at for at in outside if is_content(spelled[at]) and spelled[at] not in markers} - habit
    positions = _positions(spelled, name, content)
    # A clause such as "the company where Ines works" is read before what leads up to it.
    clause = name.start > 1 and spelled[name.start - 1] in _RELATIVES
    order = ["title", "owned", *(("after", "before") if clause else ("before", "after")), "answer"]
    ranked = sorted(content, key=lambda at: (order.index(positions[at]), abs(at - name.start)))[:_MAX_CUES]
    formerly = bool(habit) or any(_is_formerly(question, at) for at in outside)
    cues = []
    for at in ranked:
        position, passive = positions[at], english.is_passive(spelled[at + 1 : at + 3])
        # "Is the owner of" says what the named record is.
        role = "of" in spelled[at + 1 : at + 3]
        noun = at > 0 and spelled[at - 1] in english.ARTICLES | _SHARING and not role
        of_far = {"title": False, "before": not passive, "after": passive or noun or spelled[-1] == "who"}
        former = (at > 0 and spelled[at - 1] in _FORMER) or (formerly and position != "owned")
        former |= formerly and positions[ranked[-1]] == "owned" and at == ranked[-1]
        word = spelled[at]
        stem = root(word)
        named_type = CONTACT if word in _PEOPLE else stem
        cues.append(
            Cue(
                word=word,
                root=stem,
                position=position,
                at=at,
                preposition=english.preposition(spelled[at + 1 : at + 2]),
                of_far=of_far.get(position, True),
                former=former,
                # In "what sort of company is Larkfield", the type is the record's own.
                type_root=None if named_type == root(record_type) and position != "answer" else named_type,
            )
        )
    asked = next((_ASKED_TYPES[spelled[at]] for at in outside if spelled[at] in _ASKED_TYPES), None)
    return Parse(tuple(cues), any(_is_sharing(spelled, at) for at in outside), asked)


def _is_formerly(question: Sequence[Token], at: int) -> bool:
    if question[at].word == "before" and at + 1 < len(question):
        # "Before Birch" and "before joining" look back, and "before lunch" does not.
        after = question[at + 1]
        return after.capital or after.word.endswith("ing") or after.word in _PRONOUNS | {"that", "this"}
    return question[at].word in _FORMERLY


def _is_sharing(spelled: list[str], at: int) -> bool:
    before = spelled[at - 1] if at else ""
    if spelled[at] == "also":
        # "Who also uses Quillon?" takes one step, and "what does its vendor also supply?" two.
        return before not in _RELATIVES
    return spelled[at] in _SHARING | _PEERS or (spelled[at] == "with" and root(before) == "work")


def _positions(spelled: list[str], name: range, content: set[int]) -> dict[int, Position]:
    positions: dict[int, Position] = {at: "before" if at < name.start else "after" for at in content}
    if name.start - 1 in content and name.start > 1 and spelled[name.start - 2] == "the":
        positions[name.start - 1] = "title"
    if (
        name.stop == len(spelled) - 1
        and name.stop in content
        and not _has_verb_last(spelled, name, name.stop)
    ):
        # A possessive without its ending, as in "who runs the Larkfield account".
        positions[name.stop] = "owned"
    for at, word in enumerate(spelled):
        if word == "as" and at == name.stop:
            positions.update({role: "title" for role in (at + 1, at + 2) if role in content})
        # In "the firm which supplies Quillon", "which" asks nothing.
        relative = at - 1 in content and at + 2 < len(spelled)
        if word in ("which", "what") and at + 1 in content and not relative:
            positions[at + 1] = "answer"
    # "Ines's manager's direct reports": the words between two possessives, and the first after the last.
    at = (
        name.stop - 1 if name.stop <= len(spelled) and spelled[name.stop - 1] in english.OWNERS else name.stop
    )
    while at < len(spelled) and spelled[at] in english.OWNERS:
        end = at + 1
        while end < len(spelled) and (end in content or spelled[end] in _FORMER | _FILLERS | _SHARING):
            end += 1
        run = [position for position in range(at + 1, end) if position in content]
        # After "does", the last word is the verb.
        verb = (
            len(run) > 1
            and spelled[end : end + 1] != [english.POSSESSIVE]
            and _has_verb_last(spelled, name, run[-1])
        )
        positions.update(dict.fromkeys(run[:-1] if verb else run, "owned"))
        at = end
    return positions


def _has_verb_last(spelled: list[str], name: range, last: int) -> bool:
    auxiliary = not {"do", "does", "did"}.isdisjoint(spelled[:last])
    clause = name.start > 1 and spelled[name.start - 1] in _RELATIVES
    return (
        auxiliary
        or clause
        or spelled[last].endswith(("ed", "ing"))
        or spelled[last + 1 : last + 2] in (["to"], ["at"])
    )
