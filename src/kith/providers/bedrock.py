"""Amazon Bedrock: language models through Converse with one forced tool, and Titan v2 embeddings."""

import json
import os
import re
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import boto3
from botocore import exceptions as aws
from botocore.config import Config
from botocore.parsers import ResponseParserError
from pydantic import BaseModel

from kith.errors import Invalid
from kith.providers.embedders import RemoteEmbedder
from kith.providers.model_json import flat_schema, storable
from kith.providers.protocols import (
    MAX_TOKENS,
    Completion,
    InvalidOutput,
    ModelError,
    OutputCut,
    Prefixes,
    Prices,
    Prompt,
    TimedOut,
)

if TYPE_CHECKING:
    from mypy_boto3_bedrock_runtime import BedrockRuntimeClient

NOVA_MICRO = "amazon.nova-micro-v1:0"

# The regions from which Nova Micro can be called, and the profile that serves each. Two serve only the bare id.
_PROFILES = {
    region: profile
    for profile, regions in {
        "us.": "us-east-1 us-east-2 us-west-2",
        "eu.": "eu-central-1 eu-north-1 eu-south-1 eu-south-2 eu-west-1 eu-west-3 il-central-1",
        "apac.": "ap-northeast-1 ap-northeast-2 ap-south-1 ap-southeast-1 ap-southeast-2 "
        "ap-southeast-3 ap-southeast-4 ap-southeast-5 ap-southeast-7 ap-east-2",
        "": "eu-west-2 us-gov-west-1",
    }.items()
    for region in regions.split()
}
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

_NETWORK_ERRORS = (aws.ConnectionError, aws.HTTPClientError, aws.IncompleteReadError, ResponseParserError)
_CREDENTIALS = "Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, AWS_PROFILE or AWS_BEARER_TOKEN_BEDROCK."
_ADVICE = {
    "AccessDeniedException": "Allow bedrock:InvokeModel on the model and its inference profile.",
    "ResourceNotFoundException": "Check the model id in {setting}, and AWS_REGION.",
    "ValidationException": "{setting} must name a model or profile of this region that {ability}.",
    "ThrottlingException": "Raise the account's Bedrock quota, or run fewer workers.",
    "UnrecognizedClientException": _CREDENTIALS,
    "InvalidSignatureException": _CREDENTIALS,
    "ExpiredTokenException": "Renew the AWS credentials.",
}
_TOO_LONG = re.compile(r"too long|too many (input )?tokens|context (window|length)|input tokens exceed", re.I)


class BedrockRuntime:
    """A client whose errors say what to change. `setting` names the model, and `ability` is what it must do."""

    def __init__(self, setting: str, ability: str, endpoint_url: str | None, timeout: float) -> None:
        try:
            self.region = os.environ.get("AWS_REGION") or boto3.Session().region_name or "us-east-1"
        except aws.BotoCoreError as error:
            raise Invalid(
                "invalid_setting", f"{error}. Check AWS_PROFILE and the AWS config file."
            ) from error
        self._setting = setting
        self._ability = ability
        self._endpoint_url = endpoint_url
        self._timeout = timeout
        self._lock = threading.Lock()
        self._client: BedrockRuntimeClient | None = None

    @contextmanager
    def calling(self, model_id: str) -> Iterator["BedrockRuntimeClient"]:
        setting = self._setting
        try:
            yield self._connected()
        except aws.ClientError as error:
            raise self._model_error(error, model_id) from error
        except aws.ReadTimeoutError as error:
            message = (
                f"Bedrock did not answer in {self._timeout:g} seconds. {setting}_TIMEOUT sets that limit."
            )
            raise TimedOut(message) from error
        except _NETWORK_ERRORS as error:
            message = (
                f"Bedrock was not reached: {error}. Check the network, AWS_REGION and {setting}_BASE_URL."
            )
            raise ModelError(storable(message), retryable=True) from error
        except aws.BotoCoreError as error:
            self._disconnect()
            message = f"Bedrock was not called: {error}. {_CREDENTIALS}"
            raise ModelError(message, retryable=isinstance(error, aws.CredentialRetrievalError)) from error

    def _model_error(self, error: aws.ClientError, model_id: str) -> ModelError:
        code = error.response["Error"].get("Code", "")
        detail = storable(error.response["Error"].get("Message", ""))[:500]
        status = error.response["ResponseMetadata"]["HTTPStatusCode"]
        if status in (401, 403):
            self._disconnect()
        message = f"Bedrock answered {status} {code} for {model_id} in {self.region}: {detail}"
        # Nova gives this error for a tool call that ran past maxTokens, and for one that it could not decode.
        if code == "ModelErrorException" or (code == "ValidationException" and _TOO_LONG.search(detail)):
            return OutputCut(message, status=status)
        advice = _ADVICE.get(code, "").format(setting=self._setting, ability=self._ability)
        advised = f"{message.rstrip('.')}. {advice}".strip()
        return ModelError(advised, retryable=status in (408, 429) or status >= 500, status=status)

    def _connected(self) -> "BedrockRuntimeClient":
        # Not in the constructor: connections must not cross a fork.
        with self._lock:
            if self._client is None:
                config = Config(
                    connect_timeout=min(self._timeout, 10),
                    read_timeout=self._timeout,
                    retries={"mode": "standard", "total_max_attempts": 3},
                    max_pool_connections=32,
                )
                self._client = boto3.Session().client(
                    "bedrock-runtime", self.region, endpoint_url=self._endpoint_url, config=config
                )
                self._client.meta.events.register_first("needs-retry.bedrock-runtime", _stop_at_timeout)
            return self._client

    def _disconnect(self) -> None:
        """A client keeps the credentials that it first found, so repaired ones need a new client."""
        with self._lock:
            self._client = None


def _stop_at_timeout(caught_exception: Exception | None, **_: Any) -> None:
    """Leaves boto to retry quick refusals. Its tries at a timeout would multiply with the job's own."""
    if isinstance(caught_exception, aws.ReadTimeoutError | aws.ConnectTimeoutError):
        raise caught_exception


class Bedrock:
    def __init__(
        self, model_id: str | None, *, endpoint_url: str | None, timeout: float, prices: Prices | None
    ) -> None:
        self._runtime = BedrockRuntime("KITH_LLM", "can use tools", endpoint_url, timeout)
        self._model_id = model_id or _nova_micro(self._runtime.region)
        self._prices = prices or Prices(*_PRICES.get(self._model_id, ()))
        self.name = f"bedrock:{self._model_id}"
        self._limits = {"maxTokens": MAX_TOKENS, "temperature": 0}

    def complete(self, prompt: Prompt, shape: type[BaseModel]) -> Completion:
        tool = {
            "name": prompt.name,
            "description": "Takes the answer.",
            "inputSchema": {"json": flat_schema(shape)},
        }
        request: dict[str, Any] = {
            "modelId": self._model_id,
            "system": [{"text": prompt.system}],
            "messages": [{"role": "user", "content": [{"text": prompt.user}]}],
            "toolConfig": {"tools": [{"toolSpec": tool}], "toolChoice": {"tool": {"name": prompt.name}}},
        }
        # Nova needs this to decode greedily, and other models refuse it.
        if "amazon.nova" in self._model_id:
            request["additionalModelRequestFields"] = {"inferenceConfig": {"topK": 1}}
        return self._completion(self._converse(request, self._limits))

    def _converse(self, request: dict[str, Any], limits: dict[str, int]) -> dict[str, Any]:
        """Sends the request again without a temperature if the model refuses one, and remembers what worked."""
        request["inferenceConfig"] = limits
        try:
            with self._runtime.calling(self._model_id) as client:
                reply = client.converse(**request)
        except ModelError as error:
            if error.status != 400 or "temperature" not in limits or "temperature" not in str(error).lower():
                raise
            return self._converse(request, {"maxTokens": MAX_TOKENS})
        self._limits = limits
        return dict(reply)

    def _completion(self, reply: dict[str, Any]) -> Completion:
        counts = reply.get("usage", {})
        usage = self._prices.usage(counts.get("inputTokens", 0), counts.get("outputTokens", 0))
        stop = reply.get("stopReason")
        if stop is None:
            raise ModelError("The reply is not from Bedrock. Check KITH_LLM_BASE_URL.")
        if stop in ("max_tokens", "model_context_window_exceeded"):
            raise OutputCut(f"The text or the answer did not fit ({stop}).", usage=usage)
        if stop in ("guardrail_intervened", "content_filtered"):
            message = f"Bedrock blocked the text or the answer ({stop}). Save it with extract set to false."
            raise ModelError(message, usage=usage)
        blocks = reply.get("output", {}).get("message", {}).get("content", [])
        calls = [block["toolUse"] for block in blocks if "toolUse" in block]
        if stop.startswith("malformed") or not calls:
            raise InvalidOutput(f"The model made no valid tool call ({stop}).", usage=usage)
        return Completion(storable(calls[0].get("input")), usage)


def _nova_micro(region: str) -> str:
    if region in _PROFILES:
        return _PROFILES[region] + NOVA_MICRO
    nearby = [known for known in _PROFILES if known[:3] == region[:3]] or ["us-east-1", "eu-central-1"]
    raise Invalid(
        "invalid_setting",
        f"Kith knows no Nova Micro profile for {region}. Set AWS_REGION to a region that has one, such as "
        f"{' or '.join(nearby[:2])}, or name a model with KITH_LLM=bedrock:MODEL_ID.",
    )


def titan(
    model_id: str | None, prefixes: Prefixes, *, endpoint_url: str | None, timeout: float
) -> RemoteEmbedder:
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

    return RemoteEmbedder(f"bedrock:{model}", call, prefixes)
