"""The remote embedders, over their protocols, against stand-ins."""

import time

import numpy as np
import pytest

from kith.config import Settings
from kith.errors import Invalid
from kith.providers.factory import make_embedder
from kith.providers.protocols import ModelError
from tests.standins.bedrock import Reply, refusal
from tests.standins.embedders import Embedders, vector


@pytest.fixture
def remote():
    with Embedders() as remote:
        yield remote


def failure(remote, name, **settings):
    with pytest.raises(ModelError) as raised:
        make_embedder(Settings(**remote.settings(name) | settings)).embed(["one", "two"])
    return raised.value


@pytest.mark.parametrize(
    ("name", "model", "size"),
    [("ollama:m:v1", "m:v1", 32), ("openai:m", "m", 32), ("bedrock", "amazon.titan-embed-text-v2:0", 512)],
)
def test_each_text_gets_its_own_unit_vector(remote, name, model, size):
    embedder = make_embedder(Settings(**remote.settings(name)))
    texts = [f"word{number} 大阪" for number in range(40)]
    vectors = embedder.embed([*texts, "", "long " * 20_000])
    expected = np.array([vector(model, text, size) for text in texts])
    assert (vectors.shape, vectors.dtype, embedder.dimensions) == ((42, size), np.float32, size)
    assert np.allclose(vectors[:40], expected / np.linalg.norm(expected, axis=1, keepdims=True), atol=1e-5)
    assert model in embedder.name


@pytest.mark.parametrize(
    ("name", "reply", "retryable", "words"),
    [
        ("ollama:m", Reply({"error": 'model "m" not found, try pulling it first'}, 404), False, "pulling"),
        ("ollama:m", Reply({"error": "this model does not support embeddings"}, 501), False, "KITH_EMBEDDER"),
        ("ollama:m", Reply({"error": "server busy"}, 503), True, "server busy"),
        ("openai:m", Reply({"error": {"message": "Slow down"}}, 429), True, "quota"),
        ("openai:m", Reply({"error": {"message": "Pay", "code": "insufficient_quota"}}, 429), False, "Pay"),
        ("openai:m", Reply({"error": {"message": "Pay", "code": 402}}), False, "Add credit"),
        ("openai:m", Reply(["a proxy"], 502), True, "Bad Gateway"),
        ("openai:m", Reply({"data": [1, 2]}), False, "usable vector"),
        ("ollama:m", Reply({"embeddings": [[1, 2]]}), False, "usable vector"),
        ("ollama:m", Reply({"embeddings": [[1, 2], [1]]}), False, "usable vector"),
        ("ollama:m", Reply({"embeddings": [[1, 2], [0, 0]]}), False, "usable vector"),
        ("ollama:m", Reply({"embeddings": [[1, 2], [1, float("nan")]]}), False, "usable vector"),
        ("bedrock", Reply({}), False, "usable vector"),
        ("bedrock", refusal("AccessDeniedException"), False, "bedrock:InvokeModel"),
        ("bedrock", refusal("ValidationException"), False, "KITH_EMBEDDER"),
        ("bedrock", refusal("ModelTimeoutException"), True, "408"),
    ],
)
def test_a_failure_says_what_to_change_and_whether_to_try_again(remote, name, reply, retryable, words):
    remote.fault = lambda _: reply
    error = failure(remote, name)
    assert (error.retryable, words in str(error)) == (retryable, True), error


@pytest.mark.parametrize("name", ["ollama:m", "bedrock"])
def test_silence_is_worth_another_try(remote, name):
    remote.fault = lambda _: time.sleep(0.5)
    error = failure(remote, name, embedder_timeout=0.1)
    assert error.retryable and "KITH_EMBEDDER_TIMEOUT" in str(error)


@pytest.mark.parametrize(
    ("name", "refused"),
    [
        ("openai:m", Reply({"error": {"message": "The input is too large."}}, 500)),
        ("ollama:m", Reply({"error": "The input is too large."}, 400)),
        ("bedrock", refusal("ValidationException", "Too many input tokens.")),
    ],
)
def test_only_a_text_that_is_too_long_is_shortened(remote, name, refused):
    embedder = make_embedder(Settings(**remote.settings(name)))
    expected = embedder.embed(["one", "long " * 30, "two"])
    remote.fault = lambda texts: refused if max(map(len, texts)) > 500 else None
    likeness = (embedder.embed(["one", "long " * 400, "two"]) * expected).sum(axis=1)
    assert likeness == pytest.approx(1, abs=0.01)
    assert 300 < max(map(len, remote.texts)) <= 500


def test_a_server_that_refuses_everything_is_not_asked_text_by_text(remote):
    calls = []
    remote.fault = lambda texts: calls.append(texts) or Reply({"error": "Out of memory."}, 500)
    assert (failure(remote, "ollama:m").retryable, len(calls)) == (True, 2)


def test_questions_and_passages_get_their_own_prefixes(remote, start_server):
    prefixes = {"embedder_query_prefix": "query: ", "embedder_passage_prefix": "passage: "}
    api = start_server(**remote.settings("ollama:m"), **prefixes).org()
    api.save(email="ines@gmail.com", content="Keeps bees.")
    api.recall(query="Who keeps bees?")
    assert {"passage: Keeps bees.", "query: Who keeps bees?"} <= set(remote.texts)
    assert api.read("/v1/status")["models"]["embedder"] == "ollama:m with the prefix 'passage: '"


def test_a_wrong_key_is_named_and_not_repeated(remote):
    error = failure(remote, "openai:m", embedder_api_key="sk-wrong")
    assert not error.retryable and "KITH_EMBEDDER_API_KEY" in str(error) and "sk-wrong" not in str(error)


@pytest.mark.parametrize(
    "settings",
    [{"embedder": "ollama"}, {"embedder": "other:m"}, {"embedder": "openai:m", "embedder_base_url": "x"}],
)
def test_a_bad_setting_is_named(settings):
    with pytest.raises(Invalid, match="KITH_EMBEDDER"):
        make_embedder(Settings(**settings))
