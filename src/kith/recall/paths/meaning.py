"""How well a question's word fits a relation type: by its root, or else by the embedder."""

from collections import OrderedDict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from threading import Lock

import numpy as np
from numpy.typing import NDArray

from kith.providers.protocols import Embedder, ModelError
from kith.recall.paths.english import root
from kith.recall.paths.wording import Lexicon, Sense

# A relation type, and the label that an edge of it has.
Kind = tuple[str, str | None]

# Unrelated words reach the first cosine. A word that is like two kinds may name their topic and neither,
# so the bar rises with its second best likeness, up to the second. `_CLEAR` above the bar is a synonym.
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

# By embedder and word, the last used last. Questions' words come and go, and those of relation types stay.
_vectors: OrderedDict[tuple[str, str], NDArray[np.float32]] = OrderedDict()
_vectors_lock = Lock()
_MAX_VECTORS = 16_384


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
    words: Sequence[str]
    # By kind, then by word. A word that does not fit is left out.
    fits: dict[Kind, dict[str, Fit]] = field(default_factory=dict)
    _nearest: dict[str, dict[Kind, tuple[float, Sense]]] = field(default_factory=dict)

    def meet(self, kinds: Iterable[Kind]) -> bool:
        """Whether any of them is new."""
        new = [kind for kind in dict.fromkeys(kinds) if kind not in self.fits]
        if not new:
            return False
        self.fits.update({kind: {} for kind in new})
        self._compare(new)
        for word, nearest in self._nearest.items():
            best, second, third, *_ = sorted([*(c for c, _ in nearest.values()), 0, 0], reverse=True)
            bar = max(_LOWEST_BAR, min(2 * second - _RISES_FROM, _HIGHEST_BAR), third)
            for kind, (cosine, sense) in nearest.items():
                likeness = min(1, (cosine - bar) / _CLEAR) * _BY_MEANING
                weight = sense.weight * (1 if cosine == 1 else likeness)
                if weight > _FAINT and best - cosine < _CONTEST:
                    self.fits[kind][word] = Fit(weight * (1 - (best - cosine) / _CONTEST), sense)
                else:
                    self.fits[kind].pop(word, None)
        return True

    def _compare(self, kinds: list[Kind]) -> None:
        senses = {kind: self.lexicon.senses(*kind) for kind in kinds}
        for word in self.words:
            for kind, known in senses.items():
                if sense := known.get(root(word)):
                    self._nearest.setdefault(word, {})[kind] = (1, sense)
        loose = [
            word
            for word in self.words
            if all(cosine < 1 for cosine, _ in self._nearest.get(word, {}).values())
        ]
        loose = loose[:_WORDS_COMPARED]
        if not loose or self.embedder is None:
            return
        defining = {
            kind: [sense for sense in senses[kind].values() if sense.defining][:_SENSES_COMPARED]
            for kind in list(self.fits)[:_KINDS_COMPARED]
            if kind in senses
        }
        wanted = {*loose, *(sense.word for compared in defining.values() for sense in compared)}
        try:
            vectors = _embed(self.embedder, wanted)
        except ModelError:
            # Recall outlives a failing embedder, and roots still steer the walk.
            self.embedder = None
            return
        asked = np.stack([vectors[word] for word in loose])
        for kind, compared in defining.items():
            if compared:
                cosines = asked @ np.stack([vectors[sense.word] for sense in compared]).T
                for word, row in zip(loose, cosines, strict=True):
                    row[[_ends_in(word, sense.word) for sense in compared]] = _COMPOUND
                    at = int(row.argmax())
                    self._nearest.setdefault(word, {})[kind] = (min(float(row[at]), 0.99), compared[at])


def _ends_in(word: str, part: str) -> bool:
    return part.isalpha() and len(root(part)) > 3 and root(word)[3:].endswith(root(part))


def _embed(embedder: Embedder, words: set[str]) -> dict[str, NDArray[np.float32]]:
    with _vectors_lock:
        found = {word: _vectors[key] for word in words if (key := (embedder.name, word)) in _vectors}
    if missing := sorted(words - found.keys()):
        # Copies, or one word in use would keep its whole batch in memory.
        found.update(zip(missing, map(np.copy, embedder.embed(missing)), strict=True))
    with _vectors_lock:
        for word, vector in found.items():
            _vectors[embedder.name, word] = vector
            _vectors.move_to_end((embedder.name, word))
        while len(_vectors) > _MAX_VECTORS:
            _vectors.popitem(last=False)
    return found
