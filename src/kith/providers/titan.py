"""Amazon's Titan Text Embeddings v2, through Bedrock's InvokeModel."""

import json
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from kith.providers.aws import BedrockRuntime
from kith.providers.embedders import RemoteEmbedder

TITAN_V2 = "amazon.titan-embed-text-v2:0"
# Half the default, which halves the storage and the time of a search.
DIMENSIONS = 512
# Titan takes one text a call.
_CALLS_AT_ONCE = 8


def titan(model_id: str | None, *, endpoint_url: str | None, timeout: float) -> RemoteEmbedder:
    model = model_id or TITAN_V2
    runtime = BedrockRuntime("KITH_EMBEDDER", "takes Titan v2's requests", endpoint_url, timeout)

    def vector(text: str) -> Any:
        body = json.dumps({"inputText": text, "dimensions": DIMENSIONS, "normalize": True})
        with runtime.calling(model) as client:
            reply = client.invoke_model(
                modelId=model, body=body, contentType="application/json", accept="application/json"
            )
            return json.loads(reply["body"].read())["embedding"]

    def call(texts: list[str]) -> Any:
        with ThreadPoolExecutor(_CALLS_AT_ONCE) as pool:
            return list(pool.map(vector, texts))

    return RemoteEmbedder(f"bedrock:{model}", call)
