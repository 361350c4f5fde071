"""Language models behind the chat protocols of Ollama and OpenAI."""

import json
import re
from functools import cached_property
from typing import Any

from pydantic import BaseModel, Field

from kith.domain.identity.names import words
from kith.providers.model_json import flat_schema, storable
from kith.providers.protocols import (
    MAX_TOKENS,
    Completion,
    InvalidOutput,
    ModelError,
    OutputCut,
    Prices,
    Prompt,
    TokenUsage,
)
from kith.providers.server import ModelServer, StatusError

_UNSUPPORTED = re.compile("unsupported|not supported", re.I)
# OpenAI says "request too large" with a 429 when one prompt is over the quota of a whole minute.
_OVERFLOW = re.compile(
    r"exceed_context_size|context_length_exceeded|maximum context length|context size has been exceeded"
    r"|(exceeds|longer than) the (available )?context|request too large",
    re.I,
)


def _messages(prompt: Prompt, shape: type[BaseModel]) -> list[dict[str, str]]:
    """Ollama and llama.cpp hold the answer to the schema without showing it to the model."""
    schema = json.dumps(flat_schema(shape), ensure_ascii=False, separators=(",", ":"))
    system = (
        f"{prompt.system}\n\nAnswer with one JSON object and nothing else. It fits this schema:\n{schema}"
    )
    return [{"role": "system", "content": system}, {"role": "user", "content": prompt.user}]


def _post(server: ModelServer, path: str, body: dict[str, Any]) -> Any:
    try:
        return server.post(path, body)
    except StatusError as error:
        # llama.cpp gives the same fault as a 400 or a 500, so the status cannot tell.
        if _OVERFLOW.search(error.body):
            raise OutputCut(
                "The prompt does not fit the model's context. Give the model a larger one."
            ) from error
        raise


def _json_in(content: str, usage: TokenUsage) -> Any:
    """The answer's one JSON object, which may follow thinking and stand in a fence or in prose."""
    answer = content.strip()
    # Some templates open the thinking themselves, so that only its end is in the answer.
    if answer.startswith("<think>") or (not answer.startswith(("{", "```")) and "</think>" in answer):
        answer = answer.partition("</think>")[2]
    candidates = [answer]
    if len(fenced := answer.split("```")) == 3:
        candidates.append(fenced[1])
    for text in candidates:
        try:
            return storable(json.loads(text[text.index("{") : text.rindex("}") + 1], strict=False))
        except (ValueError, RecursionError):
            continue
    raise InvalidOutput("The model's answer is not one JSON object.", usage=usage)


class _OllamaMessage(BaseModel):
    content: str = ""


class _OllamaReply(BaseModel):
    message: _OllamaMessage
    done: bool
    done_reason: str = "stop"
    prompt_eval_count: int = 0
    eval_count: int = 0


class _ModelDetails(BaseModel):
    model_info: dict[str, Any] = {}

    @property
    def architecture(self) -> str:
        return str(self.model_info.get("general.architecture"))


class Ollama:
    """Uses Ollama's own API: its OpenAI-compatible one cannot set the context or forbid truncation."""

    def __init__(self, model: str, server: ModelServer, prices: Prices, context: int) -> None:
        # Ollama reads a name without a tag as this one.
        self.name = f"ollama:{model.removesuffix(':latest')}"
        self._model, self._server, self._prices, self._context = model, server, prices, context

    def complete(self, prompt: Prompt, shape: type[BaseModel]) -> Completion:
        # A small model can repeat one entry until its context is full. A bound on the lists ends that early.
        schema = flat_schema(shape)
        for field in schema["properties"].values():
            if prompt.most_items and field.get("type") == "array":
                field["maxItems"] = prompt.most_items
        request = {
            "model": self._model,
            "messages": _messages(prompt, shape),
            "format": schema,
            "stream": False,
            # gpt-oss cannot stop thinking, and answers with nothing when it is told to.
            "think": "low" if self._details.architecture in ("gptoss", "gpt-oss") else False,
            "truncate": False,
            "shift": False,
            "options": {
                # The same in every call, because a change loads the model anew.
                "num_ctx": self._context_size,
                "num_predict": MAX_TOKENS,
                "temperature": 0,
                "top_k": 1,
                # The default penalty works against copying a quote and repeating the schema's keys.
                "repeat_penalty": 1,
            },
        }
        reply = self._server.read(_OllamaReply, _post(self._server, "/api/chat", request))
        usage = self._prices.usage(reply.prompt_eval_count, reply.eval_count)
        # A server that ignores `truncate` and `shift` drops tokens to fit, and only its counts show it.
        if usage.input_tokens + usage.output_tokens >= self._context_size:
            message = (
                f"The text and the answer did not fit {self._context_size} tokens. "
                "Raise KITH_LLM_CONTEXT, or use a model with a larger context."
            )
            raise OutputCut(message, usage=usage)
        # Ollama ends an answer that only repeats itself without marking it done.
        if reply.done_reason == "length" or not reply.done:
            raise OutputCut("The answer did not fit (length).", usage=usage)
        if reply.done_reason != "stop":
            raise ModelError("Ollama stopped early. Its log may have more.", retryable=True, usage=usage)
        data = _json_in(reply.message.content, usage)
        if isinstance(data, dict) and any(_was_cut_off(value, prompt) for value in data.values()):
            raise OutputCut("The answer did not fit (too many entries).", usage=usage)
        return Completion(data, usage)

    @cached_property
    def _details(self) -> _ModelDetails:
        return self._server.read(_ModelDetails, self._server.post("/api/show", {"model": self._model}))

    @property
    def _context_size(self) -> int:
        """Ollama lowers a context to what the model was trained for, and does not say so."""
        trained = self._details.model_info.get(f"{self._details.architecture}.context_length")
        return min(self._context, trained) if isinstance(trained, int) and trained > 0 else self._context


def _was_cut_off(entries: object, prompt: Prompt) -> bool:
    """Whether `most_items` cut a list short. If its entries are repeated or invented, nothing was lost."""
    if not isinstance(entries, list) or not len(entries) == len(set(map(repr, entries))) == prompt.most_items:
        return False
    last = entries[-1] if isinstance(entries[-1], dict) else {}
    cited = set(words(str(last.get("quote") or last.get("name") or "")))
    return bool(cited) and cited <= set(words(prompt.text))


class _OpenAIMessage(BaseModel):
    content: str | None = None
    refusal: str | None = None


class _Choice(BaseModel):
    message: _OpenAIMessage
    finish_reason: str | None = None


class _Counts(BaseModel):
    prompt_tokens: int = 0
    completion_tokens: int = 0
    total_tokens: int | None = None

    @property
    def written(self) -> int:
        """Gemini counts its thinking only in the total."""
        return max(self.completion_tokens, (self.total_tokens or 0) - self.prompt_tokens)


class _OpenAIReply(BaseModel):
    choices: list[_Choice] = Field(min_length=1)
    usage: _Counts | None = None


class OpenAI:
    """Chat completions, as OpenAI, llama.cpp, vLLM and others serve them."""

    def __init__(self, model: str, server: ModelServer, prices: Prices) -> None:
        self.name = f"openai:{model}"
        self._model, self._server, self._prices = model, server, prices
        self._limits = {"max_tokens": MAX_TOKENS, "temperature": 0}

    def complete(self, prompt: Prompt, shape: type[BaseModel]) -> Completion:
        schema = {"name": prompt.name, "strict": True, "schema": _closed(flat_schema(shape))}
        request = {
            "model": self._model,
            "messages": _messages(prompt, shape),
            "response_format": {"type": "json_schema", "json_schema": schema},
        }
        reply = self._server.read(_OpenAIReply, self._post_with_limits(request, self._limits))
        counts, choice = reply.usage or _Counts(), reply.choices[0]
        usage = self._prices.usage(counts.prompt_tokens, counts.written)
        if choice.finish_reason == "length":
            raise OutputCut("The text or the answer did not fit (length).", usage=usage)
        if choice.message.refusal or choice.finish_reason == "content_filter":
            raise ModelError("The model refused the text. Save it with extract set to false.", usage=usage)
        return Completion(_json_in(choice.message.content or "", usage), usage)

    def _post_with_limits(self, request: dict[str, Any], limits: dict[str, int]) -> Any:
        """Sends the request again without a setting that the server refuses, and remembers what worked."""
        try:
            reply = _post(self._server, "/chat/completions", request | limits)
        except StatusError as error:
            if error.status not in (400, 422) or (fewer := _without_refused(limits, error.body)) == limits:
                raise
            return self._post_with_limits(request, fewer)
        self._limits = limits
        return reply


def _without_refused(limits: dict[str, int], complaint: str) -> dict[str, int]:
    fewer = dict(limits)
    if "temperature" in complaint.lower():
        fewer.pop("temperature", None)
    if "max_tokens" in complaint and _UNSUPPORTED.search(complaint) and fewer.pop("max_tokens", None):
        # OpenAI's reasoning models take this instead, and count their reasoning as part of the answer.
        fewer["max_completion_tokens"] = 4 * MAX_TOKENS
    return fewer


def _closed(node: dict[str, Any]) -> dict[str, Any]:
    """Strict mode wants every object to forbid further keys."""
    if "items" in node:
        return node | {"items": _closed(node["items"])}
    if "properties" in node:
        fields = {name: _closed(field) for name, field in node["properties"].items()}
        return node | {"properties": fields, "additionalProperties": False}
    return node
