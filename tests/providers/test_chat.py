"""Ollama and OpenAI-compatible servers, over their protocols on loopback."""

import json
import socket
import threading
import time
from contextlib import nullcontext, suppress
from dataclasses import replace

import pytest

from kith.config import Settings
from kith.extraction.answers import Edges, Memories
from kith.providers.factory import make_model
from kith.providers.protocols import InvalidOutput, ModelError, OutputCut, Prompt, TimedOut
from tests.standins.bedrock import Reply
from tests.standins.chat import Ollama, OpenAI

PROMPT = Prompt("memories", "Find the facts.", '{"text": "Ines keeps bees."}')
ANSWER = {"facts": [{"text": "Ines writes </think> and ``` in {braces}.", "quote": "Ines"}]}
PLAIN = {"facts": []}


@pytest.fixture(params=[Ollama, OpenAI])
def served(request):
    with request.param() as served:
        yield served


def ask(served, shape=Memories, **settings):
    return make_model(Settings(**served.settings | settings)).complete(PROMPT, shape)


def failure(served, **settings):
    with pytest.raises(ModelError) as raised:
        ask(served, **settings)
    return raised.value


def test_the_schema_is_enforced_and_shown_and_use_is_priced(served):
    usage = ask(served, Edges, llm_input_price=2, llm_output_price=10).usage
    assert (usage.input_tokens, usage.output_tokens, usage.cost_usd) == (1500, 300, pytest.approx(0.006))
    (call,) = served.calls
    assert set(json.loads(call.system.splitlines()[-1])["properties"]) == set(call.schema["properties"])
    assert call.request.get("options", call.request)["temperature"] == 0


@pytest.mark.parametrize(
    ("content", "data"),
    [
        (json.dumps(ANSWER), ANSWER),
        (f"```json\n{json.dumps(ANSWER)}\n```", ANSWER),
        (f'<think>Perhaps {{"facts": [1]}}?</think>\n{json.dumps(ANSWER)}', ANSWER),
        ('Maybe {this}.</think>{"facts": []}', PLAIN),
        ('Here it is: {"facts": []} Anything else?', PLAIN),
        ('Of the form {facts}:\n```json\n{"facts": []}\n```', PLAIN),
        ('{"facts": ["a\\u0000b", NaN]}', {"facts": ["ab", None]}),
    ],
)
def test_json_is_taken_where_it_is_unambiguous(served, content, data):
    served.answers(content)
    assert ask(served).data == data


@pytest.mark.parametrize(
    "content",
    ["", "I cannot say.", '{"facts": []} or {"facts": [1]}', '<think>{"facts": []}', '{"facts": [{"a": 1}'],
)
def test_other_text_is_invalid_and_still_counted(served, content):
    served.answers(content)
    error = failure(served)
    assert (type(error), error.usage.output_tokens) == (InvalidOutput, 300)


def test_an_answer_that_reached_its_limit_is_cut_even_if_it_parses(served):
    served.answers(served.reply('{"facts": []}', "length"))
    assert isinstance(failure(served), OutputCut)


@pytest.mark.parametrize(
    ("provider", "reply"),
    [
        (Ollama, Ollama.error("the input length exceeds the context length", 400)),
        (OpenAI, OpenAI.error("Too long.", 400, code="context_length_exceeded")),
        (OpenAI, OpenAI.error("Too long.", 400, type="exceed_context_size_error")),
        (OpenAI, OpenAI.error("Context size has been exceeded.", 500, type="server_error")),
        (OpenAI, OpenAI.error("Request too large for small on tokens per min.", 429)),
    ],
)
def test_a_prompt_that_overflows_is_cut(provider, reply):
    with provider() as served:
        served.answers(reply)
        assert isinstance(failure(served), OutputCut)


@pytest.mark.parametrize(("trained", "window"), [(131_072, 16_384), (8192, 8192)])
def test_ollama_may_not_truncate_and_is_found_out_if_it_does(trained, window):
    with Ollama() as served:
        served.trained_context = trained
        served.answers(served.reply('{"facts": []}', read=window - 1))
        assert isinstance(failure(served), OutputCut)
    sent = served.calls[0].request
    assert (sent["truncate"], sent["shift"], sent["options"]["num_ctx"]) == (False, False, window)


@pytest.mark.parametrize(("status", "retryable"), [(400, False), (429, True), (500, True), (503, True)])
def test_only_passing_errors_are_retried(served, status, retryable):
    served.fails(message="Out of memory.", status=status)
    error = failure(served)
    assert (type(error) is OutputCut, error.retryable) == (False, retryable)
    assert "Out of memory" in str(error)


def test_errors_name_the_setting_to_change(served):
    assert "the model in KITH_LLM" in str(failure(served, llm=served.settings["llm"] + "er"))
    served.answers(Reply({"choices": [], "hello": "world"}))
    assert "KITH_LLM_BASE_URL" in str(failure(served))
    served.hangs()
    assert "KITH_LLM_TIMEOUT" in str(failure(served, llm_timeout=0.3))


def test_a_wrong_key_is_named_and_not_repeated():
    with OpenAI() as served:
        said = str(failure(served, llm_api_key="sk-mistyped"))
    assert "KITH_LLM_API_KEY" in said
    assert "sk-mistyped" not in said


@pytest.mark.parametrize("reply", [OpenAI.reply(None, refusal="No."), OpenAI.reply("", "content_filter")])
def test_a_refusal_is_final(reply):
    with OpenAI() as served:
        served.answers(reply)
        error = failure(served)
    assert (type(error), error.retryable) == (ModelError, False)


def test_a_model_that_refuses_a_temperature_gets_none_from_then_on():
    with OpenAI() as served:
        refused = served.error("Temperature is not a setting of this model.", 400)
        served.answers(lambda call: refused if "temperature" in call.request else PLAIN)
        model = make_model(Settings(**served.settings))
        assert [model.complete(PROMPT, Memories).data for _ in range(2)] == [PLAIN, PLAIN]
    assert ["max_tokens" in call.request for call in served.calls] == [True] * 3


def test_an_error_that_only_mentions_a_temperature_changes_no_later_call():
    with OpenAI() as served:
        served.fails(message="Flagged: 'I have a temperature'.", status=400)
        model = make_model(Settings(**served.settings))
        with pytest.raises(ModelError, match="Flagged"):
            model.complete(PROMPT, Memories)
        served.answers(PLAIN)
        model.complete(PROMPT, Memories)
    assert served.calls[-1].request["temperature"] == 0


def test_a_model_that_must_think_thinks_little():
    with Ollama() as served:
        served.architecture = "gptoss"
        served.answers(PLAIN)
        assert (ask(served).data, served.calls[0].request["think"]) == (PLAIN, "low")


@pytest.mark.parametrize(
    ("reply", "retryable", "words"),
    [
        (Reply({"error": {"code": 429, "message": "Slow down"}}), True, "429: Slow down"),
        (Reply({"error": {"code": 402, "message": "No credit"}}), False, "402: No credit"),
        (Reply({"choices": [{"error": {"code": 503, "message": "Upstream"}}]}), True, "503: Upstream"),
        (OpenAI.reply('{"facts": [', "error"), True, "broke off"),
        (Reply([{"error": {"code": 400, "message": "Unknown field"}}], 400), False, "400: Unknown field"),
    ],
)
def test_an_error_is_read_wherever_a_gateway_puts_it(reply, retryable, words):
    with OpenAI() as served:
        served.answers(reply)
        error = failure(served)
    assert (error.retryable, words in str(error)) == (retryable, True), error


def test_thinking_that_shows_only_in_the_total_is_counted():
    with OpenAI() as served:
        counts = {"prompt_tokens": 30, "completion_tokens": 10, "total_tokens": 100}
        served.answers(Reply(served.reply("{}").body | {"usage": counts}))
        usage = ask(served).usage
    assert (usage.input_tokens, usage.output_tokens) == (30, 70)


def test_the_query_of_a_base_url_stays_behind_the_path():
    with OpenAI() as served:
        served.route = "/deployments/small/chat/completions?api-version=1"
        served.answers(PLAIN)
        assert ask(served, llm_base_url=f"{served.url}/deployments/small/?api-version=1").data == PLAIN


def test_a_reasoning_model_gets_the_limits_that_it_takes():
    with OpenAI() as served:
        served.reasons = True
        assert ask(served).data["facts"] == []
    assert served.calls[0].request["max_completion_tokens"] > 0


@pytest.mark.parametrize(
    ("last", "is_cut"), [("keeps bees", True), ("sails to Oslo", False), ("Ines", False)]
)
def test_a_full_list_counts_as_cut_only_while_its_entries_come_from_the_text(last, is_cut):
    answer = {"facts": [{"quote": quote, "text": "A fact."} for quote in ("Ines", last)]}
    with Ollama() as served, pytest.raises(OutputCut) if is_cut else nullcontext():
        served.answers(answer)
        model = make_model(Settings(**served.settings))
        assert model.complete(replace(PROMPT, most_items=2, text="Ines keeps bees."), Memories).data == answer


def test_a_reply_that_trickles_without_end_times_out():
    def trickle(listener):
        with listener.accept()[0] as client, suppress(ConnectionError):
            client.recv(65536)
            client.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 100000\r\n\r\n")
            while client.send(b" "):
                time.sleep(0.02)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=trickle, args=(listener,), daemon=True).start()
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        with pytest.raises(TimedOut, match="did not answer"):
            make_model(Settings(llm="openai:small", llm_base_url=url, llm_timeout=0.3)).complete(
                PROMPT, Memories
            )
