"""Amazon Bedrock: language models through Converse with one forced tool, and Titan v2 embeddings."""

import json
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from pydantic import BaseModel

from kith.errors import Invalid
from kith.providers.aws import BedrockRuntime
from kith.providers.embedders import RemoteEmbedder
from kith.providers.protocols import (
    MAX_TOKENS,
    Completion,
    InvalidOutput,
    ModelError,
    OutputCut,
    Prices,
    Prompt,
)
from kith.providers.replies import flat_schema, storable

NOVA_MICRO = "amazon.nova-micro-v1:0"

# By the start of the region's name; the first fit counts. GovCloud serves the bare id.
_PROFILES = {"us-gov-": "", "us-": "us.", "eu-": "eu.", "ap-": "apac."}
# List prices in dollars per million tokens, in and out. Where regions differ, the highest.
_PRICES = {
    NOVA_MICRO: (0.035, 0.14),
    f"us.{NOVA_MICRO}": (0.035, 0.14),
    f"eu.{NOVA_MICRO}": (0.046, 0.184),
    f"apac.{NOVA_MICRO}": (0.042, 0.168),
}

TITAN_V2 = "amazon.titan-embed-text-v2:0"
# Half the default, which halves the storage and the time of a search.
_TITAN_DIMENSIONS = 512
# Titan takes one text a call.
_TITAN_CALLS_AT_ONCE = 8


class Bedrock:
    def __init__(
        self, model_id: str | None, *, endpoint_url: str | None, timeout: float, prices: Prices | None
    ) -> None:
        self._runtime = BedrockRuntime("KITH_LLM", "can use tools", endpoint_url, timeout)
        self._model_id = model_id or _nova_micro(self._runtime.region)
        self._prices = prices or Prices(*_PRICES.get(self._model_id, ()))

    @property
    def name(self) -> str:
        return f"bedrock:{self._model_id}"

    def complete(self, prompt: Prompt, shape: type[BaseModel]) -> Completion:
        with self._runtime.calling(self._model_id) as client:
            reply = client.converse(**self._request(prompt, shape))
        return self._completion(dict(reply))

    def _request(self, prompt: Prompt, shape: type[BaseModel]) -> dict[str, Any]:
        tool = {
            "name": prompt.name,
            "description": "Takes the answer.",
            "inputSchema": {"json": flat_schema(shape)},
        }
        request: dict[str, Any] = {
            "modelId": self._model_id,
            "system": [{"text": prompt.system}],
            "messages": [{"role": "user", "content": [{"text": prompt.user}]}],
            "inferenceConfig": {"maxTokens": MAX_TOKENS, "temperature": 0},
            "toolConfig": {"tools": [{"toolSpec": tool}], "toolChoice": {"tool": {"name": prompt.name}}},
        }
        # Nova needs this to decode greedily, and other models refuse it.
        if "amazon.nova" in self._model_id:
            request["additionalModelRequestFields"] = {"inferenceConfig": {"topK": 1}}
        return request

    def _completion(self, reply: dict[str, Any]) -> Completion:
        counts = reply.get("usage", {})
        usage = self._prices.usage(counts.get("inputTokens", 0), counts.get("outputTokens", 0))
        stop = reply.get("stopReason")
        if stop is None:
            raise ModelError("The reply is not from Bedrock. Check KITH_LLM_BASE_URL.", retryable=False)
        if stop in ("max_tokens", "model_context_window_exceeded"):
            raise OutputCut(f"The text or the answer did not fit ({stop}).", retryable=False, usage=usage)
        if stop in ("guardrail_intervened", "content_filtered"):
            message = f"Bedrock blocked the text or the answer ({stop}). Save it with extract set to false."
            raise ModelError(message, retryable=False, usage=usage)
        blocks = reply.get("output", {}).get("message", {}).get("content", [])
        calls = [block["toolUse"] for block in blocks if "toolUse" in block]
        if stop.startswith("malformed") or not calls:
            raise InvalidOutput(f"The model made no valid tool call ({stop}).", retryable=False, usage=usage)
        return Completion(storable(calls[0].get("input")), usage)


def _nova_micro(region: str) -> str:
    for start, profile in _PROFILES.items():
        if region.startswith(start):
            return profile + NOVA_MICRO
    raise Invalid(
        "invalid_setting",
        f"Kith knows no Nova Micro profile for {region}. Set AWS_REGION to a region in the US, Europe or "
        "Asia Pacific, or name a model with KITH_LLM=bedrock:MODEL_ID.",
    )


def titan(model_id: str | None, *, endpoint_url: str | None, timeout: float) -> RemoteEmbedder:
    model = model_id or TITAN_V2
    runtime = BedrockRuntime("KITH_EMBEDDER", "takes Titan v2's requests", endpoint_url, timeout)

    def vector(text: str) -> Any:
        body = json.dumps({"inputText": text, "dimensions": _TITAN_DIMENSIONS, "normalize": True})
        with runtime.calling(model) as client:
            reply = client.invoke_model(
                modelId=model, body=body, contentType="application/json", accept="application/json"
            )
            return json.loads(reply["body"].read())["embedding"]

    def call(texts: list[str]) -> Any:
        with ThreadPoolExecutor(_TITAN_CALLS_AT_ONCE) as pool:
            return list(pool.map(vector, texts))

    return RemoteEmbedder(f"bedrock:{model}", call)
