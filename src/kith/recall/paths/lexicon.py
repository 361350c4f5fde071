"""The words that a relation type is known by, and which end of an edge each one speaks of."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Literal, NamedTuple

from kith.caches import Cache
from kith.domain.registry import Registry
from kith.recall.paths.english import ARTICLES, OWNERS, is_content, is_passive, preposition, root, tokens

End = Literal["from", "to"]
_OTHER: dict[End, End] = {"from": "to", "to": "from"}

_NAMED = 1.0
_DESCRIBED = 0.85
_IN_EXAMPLE = 0.7
# A word that describes more types than this, such as "person", tells less and less about any of them.
_SHARED_BY = 2
_WHEN_SHARED = 1.3


@dataclass(frozen=True, slots=True)
class Sense:
    """A word that may ask for a relation type."""

    word: str
    weight: float
    # The end of the edge that the word describes, if known. In `reports_to`, "manager" describes the `to` end.
    end: End | None
    # False for words from examples, which are too loosely related to be compared by meaning.
    defining: bool = True
    preposition: str | None = None


class Wording(NamedTuple):
    name: str
    inverse: str
    description: str
    examples: tuple[str, ...]
    symmetric: bool


class Lexicon:
    """The senses of a registry's relation types, by type and root."""

    def __init__(self, wordings: tuple[Wording, ...]) -> None:
        self._symmetric = {kind.name for kind in wordings if kind.symmetric}
        self._senses = {
            kind.name: _senses(kind.name, kind.inverse, kind.description, kind.examples) for kind in wordings
        }
        self._describing = Counter(stem for senses in self._senses.values() for stem in senses)
        self._naming = Counter(
            stem for senses in self._senses.values() for stem in senses if senses[stem].weight == _NAMED
        )
        self._weighed: dict[str, dict[str, Sense]] = {}

    def is_symmetric(self, relation: str) -> bool:
        return relation in self._symmetric

    def is_common(self, stem: str) -> bool:
        """Whether so many types are described with the word that it asks for none."""
        return not self._naming[stem] and self._describing[stem] > 2 * _SHARED_BY + 1

    def senses(self, relation: str, label: str | None) -> dict[str, Sense]:
        if label:
            return _senses(label[:200], "", "", ())
        if relation not in self._weighed:
            plain = self._senses.get(relation) or _senses(relation, "", "", ())
            self._weighed[relation] = {stem: self._weigh(stem, sense) for stem, sense in plain.items()}
        return self._weighed[relation]

    def _weigh(self, stem: str, sense: Sense) -> Sense:
        # A word in a type's own name competes only with the other types that are named with it.
        named = sense.weight == _NAMED
        sharers = self._naming[stem] - 1 if named else self._describing[stem] if stem else 1
        return (
            sense if sharers <= _SHARED_BY else replace(sense, weight=sense.weight * _WHEN_SHARED / sharers)
        )


def lexicon(registry: Registry, cached: Cache[tuple[Wording, ...], Lexicon]) -> Lexicon:
    """The cache's key is the wording, so all orgs that keep the default relation types share one lexicon."""
    wordings = tuple(
        Wording(
            name=name,
            inverse=kind.inverse or "",
            description=kind.description,
            examples=tuple(kind.examples),
            symmetric=kind.symmetric,
        )
        for name, kind in registry.relation_types.items()
    )
    return cached.get_or_make(wordings, lambda: Lexicon(wordings))


def _senses(name: str, inverse: str, description: str, examples: tuple[str, ...]) -> dict[str, Sense]:
    senses: dict[str, Sense] = {}
    for at, (word, end) in enumerate(_phrase(inverse, "to")):
        senses.setdefault(root(word), Sense(word, _DESCRIBED if at else _NAMED, end))
    for word, end in _name(name):
        known = senses.get(root(word))
        senses[root(word)] = replace(known, weight=_NAMED) if known else Sense(word, _NAMED, end)
    for word, after in pairwise(token.word for token in tokens(name)):
        if is_content(word):
            senses[root(word)] = replace(senses[root(word)], preposition=preposition([after]))
    for run, shown in _runs(description):
        # "Manager, boss or supervisor": words in a list speak of the same end.
        end = next((senses[root(word)].end for word in run if root(word) in senses), None) or shown
        for word in run:
            senses.setdefault(root(word), Sense(word, _DESCRIBED, end))
    if description:
        # Compared by meaning only: no word has an empty root.
        senses = {"": Sense(description[:200], _DESCRIBED, None)} | senses
    for example in examples:
        for token in tokens(example):
            if is_content(token.word) and not token.capital:
                senses.setdefault(root(token.word), Sense(token.word, _IN_EXAMPLE, None, defining=False))
    return senses


def _name(name: str) -> Iterator[tuple[str, End | None]]:
    words = [token.word for token in tokens(name)]
    if all(map(is_content, words)) and not any(word.endswith(("s", "ed")) for word in words[:1]):
        # A bare noun, such as `landlord`, names what the edge leads to.
        return ((word, "to") for word in words)
    return _phrase(name, "from")


def _phrase(phrase: str, subject: End) -> Iterator[tuple[str, End | None]]:
    """The words of a phrase that follows `subject`, such as "is managed by" or "uses vendor"."""
    words = [token.word for token in tokens(phrase)]
    content = [at for at, word in enumerate(words) if is_content(word)]
    for at in content:
        if is_passive(words[at + 1 : at + 3]) or words[0] in ("has", "have", "had", "in"):
            yield words[at], _OTHER[subject]
        elif at == content[0] or words[0] in ("is", "was", "are") or words[-1] == "of":
            yield words[at], subject
        else:
            yield words[at], _OTHER[subject]


def _runs(description: str) -> Iterator[tuple[list[str], End | None]]:
    """Lists of words, each with the end that "is a", a possessive or an opening verb shows."""
    words = [token.word for token in tokens(description)]
    run: list[str] = []
    start = 0
    for at, word in enumerate([*words, ""]):
        if is_content(word):
            start = start if run else at
            run.append(word)
        elif run and word != "or":
            lead = [word for word in words[max(0, start - 2) : start] if word not in ARTICLES][-1:]
            if lead and lead[0] in OWNERS:
                yield run, "to"
            elif start == 0 and run[0].endswith("s"):
                yield run, "from"
            elif lead in (["is"], ["as"]):
                yield run, "to" if is_passive(words[at : at + 2]) else "from"
            else:
                yield run, None
            run = []
