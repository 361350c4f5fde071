"""How well a question's word fits a relation type: by its root, or else by the embedder."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache

import numpy as np
from numpy.typing import NDArray

from kith.caches import Cache
from kith.providers.protocols import Embedder, ModelError
from kith.recall.paths import english
from kith.recall.paths.lexicon import Lexicon, Sense

# A relation type, and the label that an edge of it has.
EdgeKind = tuple[str, str | None]
# By the embedder's name and the word.
WordVectors = Cache[tuple[str, str], NDArray[np.float32]]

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


@dataclass(frozen=True, slots=True)
class Fit:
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
    root: Callable[[str], str] = field(default_factory=lambda: cache(english.root))
    # By kind, then by word. A word that does not fit is left out.
    fits: dict[EdgeKind, dict[str, Fit]] = field(default_factory=dict)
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
                    self.fits[kind][word] = Fit(weight * (1 - (best - cosine) / _CONTEST), sense)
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
                    row[[self._ends_in(word, sense.word) for sense in compared]] = _COMPOUND
                    at = int(row.argmax())
                    self._nearest.setdefault(word, {})[kind] = (min(float(row[at]), 0.99), compared[at])

    def _ends_in(self, word: str, part: str) -> bool:
        return part.isalpha() and len(self.root(part)) > 3 and self.root(word)[3:].endswith(self.root(part))


def _embed(embedder: Embedder, words: set[str], cached: WordVectors) -> dict[str, NDArray[np.float32]]:
    found = {word: vector for word in words if (vector := cached.get((embedder.name, word))) is not None}
    if missing := sorted(words - found.keys()):
        for word, vector in zip(missing, embedder.embed(missing), strict=True):
            # A copy, or one word in use would keep its whole batch in memory.
            found[word] = np.copy(vector)
            cached.put((embedder.name, word), found[word])
    return found
