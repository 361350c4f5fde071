"""The Bedrock provider, through real boto3, against the stand-in."""

import json

import pytest
from pydantic import BaseModel

from kith.config import Settings
from kith.errors import Invalid
from kith.extraction.answers import Edges, Graph, Memories
from kith.providers.factory import make_embedder, make_model
from kith.providers.protocols import InvalidOutput, ModelError, OutputCut, Prompt, TimedOut
from tests.standins.bedrock import Bedrock, Reply, refusal, stopped

PROMPT = Prompt("memories", "Read the text.", json.dumps({"text": "Ines likes tea."}))


@pytest.fixture
def bedrock():
    with Bedrock() as bedrock:
        yield bedrock


@pytest.fixture(autouse=True)
def no_back_off(monkeypatch):
    monkeypatch.setattr("botocore.retries.standard.ExponentialBackoff.delay_amount", lambda *_: 0)


def model_of(bedrock, **settings):
    return make_model(Settings(**bedrock.settings | settings))


def failure(model):
    with pytest.raises(ModelError) as caught:
        model.complete(PROMPT, Memories)
    return caught.value


@pytest.mark.parametrize("shape", [Memories, Edges, Graph])
def test_a_call_is_greedy_forces_its_tool_and_is_priced(bedrock, shape):
    bedrock.answers({"facts": []})
    completion = model_of(bedrock).complete(PROMPT, shape)
    assert completion.data == {"facts": []}
    assert (completion.usage.input_tokens, completion.usage.output_tokens) == (1500, 300)
    assert completion.usage.cost_usd == pytest.approx(0.0000945)
    [call] = bedrock.calls
    assert (call.name, call.request["modelId"]) == ("memories", "us.amazon.nova-micro-v1:0")
    assert call.request["inferenceConfig"]["temperature"] == 0
    assert call.request["additionalModelRequestFields"] == {"inferenceConfig": {"topK": 1}}


def test_fields_named_like_schema_keywords_stay_in_the_schema(bedrock):
    class Book(BaseModel):
        title: str
        description: str

    model_of(bedrock).complete(PROMPT, Book)
    schema = bedrock.calls[0].request["toolConfig"]["tools"][0]["toolSpec"]["inputSchema"]["json"]
    assert schema["properties"] == {"title": {"type": "string"}, "description": {"type": "string"}}


def test_another_model_gets_no_nova_fields_and_boto_finds_its_own_endpoint(bedrock, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL_BEDROCK_RUNTIME", bedrock.url)
    make_model(Settings(llm="bedrock:mistral.mistral-large-2407-v1:0")).complete(PROMPT, Memories)
    assert bedrock.calls[0].request["modelId"] == "mistral.mistral-large-2407-v1:0"
    assert "additionalModelRequestFields" not in bedrock.calls[0].request


@pytest.mark.parametrize(
    ("region", "profile"),
    [
        (None, "us."),
        ("us-west-2", "us."),
        ("eu-central-1", "eu."),
        ("eu-west-2", ""),
        ("il-central-1", "eu."),
        ("ap-south-1", "apac."),
        ("us-gov-west-1", ""),
    ],
)
def test_the_profile_fits_the_region(bedrock, monkeypatch, region, profile):
    monkeypatch.delenv("AWS_DEFAULT_REGION")
    if region:
        monkeypatch.setenv("AWS_REGION", region)
    assert model_of(bedrock).name == f"bedrock:{profile}amazon.nova-micro-v1:0"


@pytest.mark.parametrize(
    ("reply", "kind", "retryable", "calls", "says"),
    [
        (refusal("ValidationException"), ModelError, False, 1, "KITH_LLM"),
        (refusal("AccessDeniedException"), ModelError, False, 1, "bedrock:InvokeModel"),
        (refusal("ResourceNotFoundException"), ModelError, False, 1, "AWS_REGION"),
        (refusal("UnrecognizedClientException", status=403), ModelError, False, 1, "AWS_ACCESS_KEY_ID"),
        (refusal("ThrottlingException"), ModelError, True, 3, "quota"),
        (refusal("ModelNotReadyException"), ModelError, True, 3, "429"),
        (refusal("InternalServerException", "bad \x00 \ud83d"), ModelError, True, 3, "bad"),
        (refusal("ServiceUnavailableException"), ModelError, True, 3, "503"),
        (refusal("ModelTimeoutException"), ModelError, True, 1, "408"),
        (refusal("ModelErrorException"), OutputCut, False, 1, "424"),
        (
            refusal("ValidationException", "Input is too long for requested model."),
            OutputCut,
            False,
            1,
            "long",
        ),
        (stopped("max_tokens"), OutputCut, False, 1, "max_tokens"),
        (stopped("model_context_window_exceeded"), OutputCut, False, 1, "did not fit"),
        (stopped("content_filtered"), ModelError, False, 1, "blocked"),
        (stopped("guardrail_intervened"), ModelError, False, 1, "blocked"),
        (stopped("end_turn", {"text": "Here you are."}), InvalidOutput, False, 1, "tool call"),
        (stopped("stop_sequence"), InvalidOutput, False, 1, "tool call"),
        (stopped("malformed_tool_use"), InvalidOutput, False, 1, "malformed_tool_use"),
        (stopped("malformed_model_output"), InvalidOutput, False, 1, "malformed_model_output"),
        (Reply({"hello": "world"}), ModelError, False, 1, "KITH_LLM_BASE_URL"),
    ],
)
def test_each_failure_says_what_it_is(bedrock, reply, kind, retryable, calls, says):
    bedrock.answers(reply)
    error = failure(model_of(bedrock))
    assert (type(error), error.retryable, len(bedrock.calls)) == (kind, retryable, calls)
    assert says in str(error)
    assert str(error).isprintable()
    assert (error.usage is not None) == ("usage" in reply.body)


def test_a_model_that_refuses_a_temperature_gets_none_from_then_on(bedrock):
    refused = refusal("ValidationException", "Temperature is not a setting of this model.")
    bedrock.answers(lambda call: refused if "temperature" in call.request["inferenceConfig"] else {})
    model = model_of(bedrock)
    assert [model.complete(PROMPT, Memories).data for _ in range(2)] == [{}, {}]
    assert len(bedrock.calls) == 3


def test_a_model_that_never_answers_is_called_once(bedrock):
    bedrock.hangs()
    error = failure(model_of(bedrock, llm_timeout=0.3))
    assert isinstance(error, TimedOut) and error.retryable
    assert "KITH_LLM_TIMEOUT" in str(error)
    assert len(bedrock.calls) == 1


def test_an_endpoint_that_has_gone_can_be_retried():
    with Bedrock() as bedrock:
        model = model_of(bedrock)
    error = failure(model)
    assert error.retryable
    assert "not reached" in str(error)


def test_missing_credentials_are_named_and_found_once_set(bedrock, monkeypatch):
    model = model_of(bedrock)
    with monkeypatch.context() as patch:
        patch.delenv("AWS_ACCESS_KEY_ID")
        patch.delenv("AWS_SECRET_ACCESS_KEY")
        error = failure(model)
    assert not error.retryable
    assert "AWS_ACCESS_KEY_ID" in str(error)
    assert model.complete(PROMPT, Memories).data["facts"] == []


def test_what_postgres_refuses_is_cleaned(bedrock):
    bedrock.answers({"a\x00": ["b\x00\ud83dc 🙂", float("nan"), float("inf"), 1.5]})
    assert model_of(bedrock).complete(PROMPT, Memories).data == {"a": ["bc 🙂", None, None, 1.5]}


@pytest.mark.parametrize(
    ("make", "settings", "environment", "named"),
    [
        (make_model, {"llm": "bedrok"}, {}, "KITH_LLM"),
        (make_model, {"llm": "bedrock", "llm_base_url": "localhost"}, {}, "KITH_LLM_BASE_URL"),
        (make_model, {"llm": "bedrock"}, {"AWS_REGION": "sa-east-1"}, "AWS_REGION"),
        (make_model, {"llm": "bedrock"}, {"AWS_REGION": "eu-central-2"}, "such as eu-central-1"),
        (make_model, {"llm": "bedrock"}, {"AWS_REGION": "us-west-1"}, "such as us-east-1"),
        (make_model, {"llm": "bedrock"}, {"AWS_PROFILE": "absent"}, "AWS_PROFILE"),
        (make_embedder, {"embedder": "other"}, {}, "KITH_EMBEDDER"),
    ],
)
def test_a_bad_setting_is_named(monkeypatch, make, settings, environment, named):
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(Invalid, match=named):
        make(Settings(**settings))
