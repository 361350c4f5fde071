"""What a process keeps for the graph arm holds up when many orgs take turns."""

import numpy as np

from kith.caches import Cache, Caches
from kith.domain.registry import RelationType, default_registry
from kith.recall.paths import meaning
from kith.recall.paths.meaning import lexicon


def test_orgs_share_a_lexicon_only_where_their_relation_types_are_the_same():
    default, cache = default_registry(), Caches().lexicons
    own = default.model_copy(update={"relation_types": {"knows": RelationType(inverse="has met")}})
    assert lexicon(default.model_copy(deep=True), cache) is lexicon(default, cache)
    assert lexicon(default, cache).is_symmetric("knows")
    assert not lexicon(own, cache).is_symmetric("knows")


def test_a_stream_of_new_words_does_not_push_out_those_of_relation_types():
    embedded = []

    class Counting:
        name = "counting"

        def embed(self, words):
            embedded.extend(words)
            return np.ones((len(words), 2), np.float32)

    words, vectors = lexicon(default_registry(), Caches().lexicons), Cache(30)
    for number in range(100):
        meaning.Meanings(words, Counting(), vectors, [f"word{number}"]).add([("knows", None)])

    assert len(embedded) == len(set(embedded)) > 100
    assert sum(vectors.get(("counting", word)) is not None for word in embedded) == 30
