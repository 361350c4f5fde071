"""What a process keeps for the graph arm holds up when many orgs take turns."""

import numpy as np

from kith.domain.registry import RelationType, default_registry
from kith.recall.paths import meaning
from kith.recall.paths.wording import lexicon


def test_orgs_share_a_lexicon_only_where_their_relation_types_are_the_same():
    default = default_registry()
    own = default.model_copy(update={"relation_types": {"knows": RelationType(inverse="has met")}})
    assert lexicon(default.model_copy(deep=True)) is lexicon(default)
    assert lexicon(default).is_symmetric("knows")
    assert not lexicon(own).is_symmetric("knows")


def test_a_stream_of_new_words_does_not_push_out_those_of_relation_types(monkeypatch):
    embedded = []

    class Counting:
        name = "counting"

        def embed(self, words):
            embedded.extend(words)
            return np.ones((len(words), 2), np.float32)

    monkeypatch.setattr(meaning, "_MAX_VECTORS", 30)
    for number in range(100):
        meaning.Meanings(lexicon(default_registry()), Counting(), [f"word{number}"]).meet([("knows", None)])

    assert len(embedded) == len(set(embedded)) > 100
    assert len(meaning._vectors) == 30
