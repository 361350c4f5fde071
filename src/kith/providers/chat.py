"""What the chat protocols share: the schema in the prompt, parsing the answer, and context overflow."""

import json
import re
from typing import Any

from pydantic import BaseModel

from kith.providers.protocols import InvalidOutput, OutputCut, Prompt, TokenUsage, flat_schema, storable
from kith.providers.server import ModelServer, StatusError

_OVERFLOW = re.compile(
    r"exceed_context_size|context_length_exceeded|maximum context length|context size has been exceeded"
    r"|(exceeds|longer than) the (available )?context",
    re.I,
)


def messages(prompt: Prompt, shape: type[BaseModel]) -> list[dict[str, str]]:
    """Ollama and llama.cpp hold the answer to the schema without showing it to the model."""
    schema = flat_schema(shape)
    system = f"{prompt.system}\n\nAnswer with one JSON object and nothing else. It fits this schema:\n"
    turns = [("user", prompt.user)]
    if prompt.halves:
        # Given both in one message, a small model repeats the earlier memories and leaves the text unread.
        nothing = _compact({name: [] for name in schema["properties"]})
        turns = [("user", prompt.halves[0]), ("assistant", nothing), ("user", prompt.halves[1])]
    return [
        {"role": role, "content": content}
        for role, content in (("system", system + _compact(schema)), *turns)
    ]


def _compact(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def post(server: ModelServer, path: str, body: dict[str, Any]) -> Any:
    try:
        return server.post(path, body)
    except StatusError as error:
        # llama.cpp gives the same fault as a 400 or a 500, so the status cannot tell.
        if _OVERFLOW.search(error.body):
            message = "The prompt does not fit the model's context. Give the model a larger one."
            raise OutputCut(message, retryable=False) from error
        raise


def json_in(content: str, usage: TokenUsage) -> Any:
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
    raise InvalidOutput("The model's answer is not one JSON object.", retryable=False, usage=usage)
