"""OpenAI's chat completions, as OpenAI, llama.cpp, vLLM and others serve them."""

from typing import Any

from pydantic import BaseModel, Field

from kith.providers import chat
from kith.providers.protocols import (
    MAX_TOKENS,
    Completion,
    ModelError,
    OutputCut,
    Prices,
    Prompt,
    flat_schema,
)
from kith.providers.server import ModelServer, StatusError

_USUAL = {"max_tokens": MAX_TOKENS, "temperature": 0}
# OpenAI's reasoning models refuse both of those, and count their reasoning as part of the answer.
_REASONING = {"max_completion_tokens": 4 * MAX_TOKENS}


class _OpenAIMessage(BaseModel):
    content: str | None = None
    refusal: str | None = None


class _Choice(BaseModel):
    message: _OpenAIMessage
    finish_reason: str | None = None


class _Counts(BaseModel):
    prompt_tokens: int = 0
    completion_tokens: int = 0


class _OpenAIReply(BaseModel):
    choices: list[_Choice] = Field(min_length=1)
    usage: _Counts | None = None


class OpenAI:
    def __init__(self, model: str, server: ModelServer, prices: Prices) -> None:
        self.name = f"openai:{model}"
        self._model, self._server, self._prices = model, server, prices
        self._limits = _USUAL

    def complete(self, prompt: Prompt, shape: type[BaseModel]) -> Completion:
        schema = {"name": prompt.name, "strict": True, "schema": _closed(flat_schema(shape))}
        request = {
            "model": self._model,
            "messages": chat.messages(prompt, shape),
            "response_format": {"type": "json_schema", "json_schema": schema},
        }
        reply = self._server.read(_OpenAIReply, self._post(request))
        counts, choice = reply.usage or _Counts(), reply.choices[0]
        usage = self._prices.usage(counts.prompt_tokens, counts.completion_tokens)
        if choice.finish_reason == "length":
            raise OutputCut("The text or the answer did not fit (length).", retryable=False, usage=usage)
        if choice.message.refusal or choice.finish_reason == "content_filter":
            message = "The model refused the text. Save it with extract set to false."
            raise ModelError(message, retryable=False, usage=usage)
        return Completion(chat.json_in(choice.message.content or "", usage), usage)

    def _post(self, request: dict[str, Any]) -> Any:
        limits = self._limits
        try:
            return chat.post(self._server, "/chat/completions", request | limits)
        except StatusError as error:
            unsupported = "unsupported_" in error.body and any(name in error.body for name in _USUAL)
            if limits is _REASONING or not unsupported:
                raise
        self._limits = _REASONING
        return self._post(request)


def _closed(node: dict[str, Any]) -> dict[str, Any]:
    """Strict mode wants every object to forbid further keys."""
    if "items" in node:
        return node | {"items": _closed(node["items"])}
    if "properties" in node:
        fields = {name: _closed(field) for name, field in node["properties"].items()}
        return node | {"properties": fields, "additionalProperties": False}
    return node
