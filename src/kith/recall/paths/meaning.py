"""The words that relation types are known by, and how well a question's word fits one of them."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from itertools import pairwise
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kith.caches import Cache
from kith.domain.registry import Registry
from kith.providers.protocols import Embedder, ModelError
from kith.recall.paths.english import ARTICLES, OWNERS, is_content, is_passive, preposition, root, tokens

End = Literal["from", "to"]
_OTHER: dict[End, End] = {"from": "to", "to": "from"}
# A relation type, and the label that an edge of it has.
EdgeKind = tuple[str, str | None]
# By the embedder's name and the word.
WordVectors = Cache[tuple[str, str], NDArray[np.float32]]

_NAMED = 1.0
_DESCRIBED = 0.85
_IN_EXAMPLE = 0.7
# A word that describes more types than this, such as "person", tells less and less about any of them.
_SHARED_BY = 2
_WHEN_SHARED = 1.3

# A cosine counts only above a bar, and unrelated words reach `_LOWEST_BAR`. A word that is like two kinds may
# only name their common topic, so the bar rises with its second best cosine. `_CLEAR` above the bar is a synonym.
_LOWEST_BAR = 0.3
_HIGHEST_BAR = 0.56
_RISES_FROM = 0.35
_CLEAR = 0.2
# How far behind a word's nearest sense another may be and still count.
_CONTEST = 0.1
# The cosine granted to a compound for its last part, as to "stepmother" for "mother".
_COMPOUND = 0.95
_BY_MEANING = 0.85
_FAINT = 0.15
# Each word that is compared is embedded once, so these bound the cost of a question with new words.
_WORDS_COMPARED = 5
_KINDS_COMPARED = 40
_SENSES_COMPARED = 16


@dataclass(frozen=True)
class Sense:
    """A word that may ask for a relation type."""

    word: str
    weight: float
    # The end of the edge that the word describes, if known. In `reports_to`, "manager" describes the `to` end.
    end: End | None
    # False for words from examples, which are too loosely related to be compared by meaning.
    defining: bool = True
    preposition: str | None = None

    @cached_property
    def stem(self) -> str:
        return root(self.word)


class Wording(NamedTuple):
    name: str
    inverse: str = ""
    description: str = ""
    examples: tuple[str, ...] = ()
    symmetric: bool = False


class Lexicon:
    """The senses of a registry's relation types, by type and root."""

    def __init__(self, wordings: tuple[Wording, ...]) -> None:
        self._symmetric = {kind.name for kind in wordings if kind.symmetric}
        self._senses = {kind.name: _senses(kind) for kind in wordings}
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
            return _senses(Wording(label[:200]))
        if relation not in self._weighed:
            plain = self._senses.get(relation) or _senses(Wording(relation))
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


def _senses(wording: Wording) -> dict[str, Sense]:
    name, inverse, description, examples, _ = wording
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


@dataclass(frozen=True, slots=True)
class WordMatch:
    weight: float
    sense: Sense


@dataclass
class Meanings:
    """Compares words only with the kinds of edge that a walk has met, so unused types cost nothing."""

    lexicon: Lexicon
    # With none, only roots are compared.
    embedder: Embedder | None
    vectors: WordVectors
    words: Sequence[str]
    # Stemming is slow, and one question asks for the same few roots many times.
    root: Callable[[str], str] = field(default_factory=lambda: cache(root))
    # By kind, then by word. A word that does not fit is left out.
    fits: dict[EdgeKind, dict[str, WordMatch]] = field(default_factory=dict)
    _nearest: dict[str, dict[EdgeKind, tuple[float, Sense]]] = field(default_factory=dict)

    def add(self, kinds: Iterable[EdgeKind]) -> bool:
        """Compares the words with these kinds too, and says whether any of them was new."""
        new = [kind for kind in dict.fromkeys(kinds) if kind not in self.fits]
        if not new:
            return False
        self.fits.update({kind: {} for kind in new})
        self._compare(new)
        for word, nearest in self._nearest.items():
            best, second, third, *_ = sorted(
                [*(cosine for cosine, _ in nearest.values()), 0, 0], reverse=True
            )
            bar = max(_LOWEST_BAR, min(2 * second - _RISES_FROM, _HIGHEST_BAR), third)
            for kind, (cosine, sense) in nearest.items():
                likeness = min(1, (cosine - bar) / _CLEAR) * _BY_MEANING
                weight = sense.weight * (1 if cosine == 1 else likeness)
                if weight > _FAINT and best - cosine < _CONTEST:
                    self.fits[kind][word] = WordMatch(weight * (1 - (best - cosine) / _CONTEST), sense)
                else:
                    self.fits[kind].pop(word, None)
        return True

    def _compare(self, kinds: list[EdgeKind]) -> None:
        senses = {kind: self.lexicon.senses(*kind) for kind in kinds}
        for word in self.words:
            for kind, known in senses.items():
                if sense := known.get(self.root(word)):
                    self._nearest.setdefault(word, {})[kind] = (1, sense)
        unmatched = [
            word
            for word in self.words
            if all(cosine < 1 for cosine, _ in self._nearest.get(word, {}).values())
        ]
        unmatched = unmatched[:_WORDS_COMPARED]
        if not unmatched or self.embedder is None:
            return
        defining = {
            kind: [sense for sense in senses[kind].values() if sense.defining][:_SENSES_COMPARED]
            for kind in list(self.fits)[:_KINDS_COMPARED]
            if kind in senses
        }
        wanted = {*unmatched, *(sense.word for compared in defining.values() for sense in compared)}
        try:
            vectors = _embed(self.embedder, wanted, self.vectors)
        except ModelError:
            # Recall must answer even if the embedder fails, and roots can still guide the walk.
            self.embedder = None
            return
        asked = np.stack([vectors[word] for word in unmatched])
        for kind, compared in defining.items():
            if compared:
                cosines = asked @ np.stack([vectors[sense.word] for sense in compared]).T
                for word, row in zip(unmatched, cosines, strict=True):
                    row[[_ends_in(self.root(word), sense) for sense in compared]] = _COMPOUND
                    at = int(row.argmax())
                    self._nearest.setdefault(word, {})[kind] = (min(float(row[at]), 0.99), compared[at])


def _ends_in(stem: str, sense: Sense) -> bool:
    return sense.word.isalpha() and len(sense.stem) > 3 and stem[3:].endswith(sense.stem)


def _embed(embedder: Embedder, words: set[str], cached: WordVectors) -> dict[str, NDArray[np.float32]]:
    found = {word: vector for word in words if (vector := cached.get((embedder.name, word))) is not None}
    if missing := sorted(words - found.keys()):
        for word, vector in zip(missing, embedder.embed(missing), strict=True):
            # A copy, or one word in use would keep its whole batch in memory.
            found[word] = np.copy(vector)
            cached.put((embedder.name, word), found[word])
    return found
