"""Ollama, through its own API: its OpenAI-compatible one cannot set the context or forbid truncation."""

from functools import cached_property
from typing import Any

from pydantic import BaseModel

from kith.domain.identity.names import words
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
from kith.providers.server import ModelServer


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


class Ollama:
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
            "messages": chat.messages(prompt, shape),
            "format": schema,
            "stream": False,
            "think": False,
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
        reply = self._server.read(_OllamaReply, chat.post(self._server, "/api/chat", request))
        usage = self._prices.usage(reply.prompt_eval_count, reply.eval_count)
        # A server that ignores `truncate` and `shift` drops tokens to fit, and only its counts show it.
        if usage.input_tokens + usage.output_tokens >= self._context_size:
            message = (
                f"The text and the answer did not fit {self._context_size} tokens. "
                "Raise KITH_LLM_CONTEXT, or use a model with a larger context."
            )
            raise OutputCut(message, retryable=False, usage=usage)
        # Ollama ends an answer that only repeats itself without marking it done.
        if reply.done_reason == "length" or not reply.done:
            raise OutputCut("The answer did not fit (length).", retryable=False, usage=usage)
        if reply.done_reason != "stop":
            raise ModelError("Ollama stopped early. Its log may have more.", retryable=True, usage=usage)
        data = chat.json_in(reply.message.content, usage)
        if isinstance(data, dict) and any(_was_cut_off(value, prompt) for value in data.values()):
            raise OutputCut("The answer did not fit (too many entries).", retryable=False, usage=usage)
        return Completion(data, usage)

    @cached_property
    def _context_size(self) -> int:
        """Ollama lowers a context to what the model was trained for, and does not say so."""
        info = self._server.read(
            _ModelDetails, self._server.post("/api/show", {"model": self._model})
        ).model_info
        trained = info.get(f"{info.get('general.architecture')}.context_length")
        return min(self._context, trained) if isinstance(trained, int) and trained > 0 else self._context


def _was_cut_off(entries: object, prompt: Prompt) -> bool:
    """Whether `most_items` cut a list short. If its entries are repeated or invented, nothing was lost."""
    if not isinstance(entries, list) or not len(entries) == len(set(map(repr, entries))) == prompt.most_items:
        return False
    last = entries[-1] if isinstance(entries[-1], dict) else {}
    cited = set(words(str(last.get("quote") or last.get("name") or "")))
    return bool(cited) and cited <= set(words(prompt.text))
