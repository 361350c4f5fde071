"""Amazon Bedrock, through Converse with one forced tool."""

import os
import re
import threading
from typing import TYPE_CHECKING, Any

import boto3
from botocore import exceptions as aws
from botocore.config import Config
from botocore.parsers import ResponseParserError
from pydantic import BaseModel

from kith.errors import Invalid
from kith.providers.protocols import Completion, InvalidOutput, ModelError, OutputCut, Prompt, Usage
from kith.providers.replies import flat_schema, storable

if TYPE_CHECKING:
    from mypy_boto3_bedrock_runtime import BedrockRuntimeClient

NOVA_MICRO = "amazon.nova-micro-v1:0"
# Within what every Nova and Claude model can write.
MAX_TOKENS = 4096

# By the start of the region's name; the first fit counts. GovCloud serves the bare id.
_PROFILES = {"us-gov-": "", "us-": "us.", "eu-": "eu.", "ap-": "apac."}
# List prices in dollars per million tokens, in and out. Where regions differ, the highest.
_PRICES = {
    NOVA_MICRO: (0.035, 0.14),
    f"us.{NOVA_MICRO}": (0.035, 0.14),
    f"eu.{NOVA_MICRO}": (0.046, 0.184),
    f"apac.{NOVA_MICRO}": (0.042, 0.168),
}
_CREDENTIALS = "Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, AWS_PROFILE or AWS_BEARER_TOKEN_BEDROCK."
_ADVICE = {
    "AccessDeniedException": "Allow bedrock:InvokeModel on the model and its inference profile.",
    "ResourceNotFoundException": "Check the model id in KITH_LLM, and AWS_REGION.",
    "ValidationException": "KITH_LLM must name a model or profile of this region that can use tools.",
    "ThrottlingException": "Raise the account's Bedrock quota, or run fewer workers.",
    "UnrecognizedClientException": _CREDENTIALS,
    "InvalidSignatureException": _CREDENTIALS,
    "ExpiredTokenException": "Renew the AWS credentials.",
}
_TOO_LONG = re.compile(r"too long|too many (input )?tokens|context (window|length)|input tokens exceed", re.I)


class Bedrock:
    def __init__(self, model_id: str | None, *, endpoint_url: str | None, timeout: float) -> None:
        try:
            self._region = os.environ.get("AWS_REGION") or boto3.Session().region_name or "us-east-1"
        except aws.BotoCoreError as error:
            raise Invalid(
                "invalid_setting", f"{error}. Check AWS_PROFILE and the AWS config file."
            ) from error
        self._model_id = model_id or _nova_micro(self._region)
        self._endpoint_url = endpoint_url
        self._timeout = timeout
        self._lock = threading.Lock()
        self._client: BedrockRuntimeClient | None = None

    @property
    def name(self) -> str:
        return f"bedrock:{self._model_id}"

    def complete(self, prompt: Prompt, shape: type[BaseModel]) -> Completion:
        try:
            reply = self._connected().converse(**self._request(prompt, shape))
        except aws.ClientError as error:
            if error.response["ResponseMetadata"]["HTTPStatusCode"] in (401, 403):
                self._disconnect()
            raise self._refusal(error) from error
        except aws.ReadTimeoutError as error:
            message = (
                f"Bedrock did not answer in {self._timeout:g} seconds. KITH_LLM_TIMEOUT sets that limit."
            )
            raise ModelError(message, retryable=True) from error
        except (aws.ConnectionError, aws.HTTPClientError, ResponseParserError) as error:
            message = (
                f"Bedrock was not reached: {error}. Check the network, AWS_REGION and KITH_LLM_BASE_URL."
            )
            raise ModelError(storable(message), retryable=True) from error
        except aws.BotoCoreError as error:
            self._disconnect()
            passing = isinstance(error, aws.CredentialRetrievalError)
            raise ModelError(f"Bedrock was not called: {error}. {_CREDENTIALS}", retryable=passing) from error
        return self._completion(dict(reply))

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
                    "bedrock-runtime", self._region, endpoint_url=self._endpoint_url, config=config
                )
                self._client.meta.events.register_first("needs-retry.bedrock-runtime", _stop_at_timeout)
            return self._client

    def _disconnect(self) -> None:
        """A client keeps the credentials that it first found, so repaired ones need a new client."""
        with self._lock:
            self._client = None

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

    def _refusal(self, error: aws.ClientError) -> ModelError:
        code = error.response["Error"].get("Code", "")
        said = storable(error.response["Error"].get("Message", ""))[:500]
        status = error.response["ResponseMetadata"]["HTTPStatusCode"]
        message = f"Bedrock answered {status} {code} for {self._model_id} in {self._region}: {said}"
        # Nova reports a tool call that ran past maxTokens as a model error.
        if code == "ModelErrorException" or (code == "ValidationException" and _TOO_LONG.search(said)):
            return OutputCut(message, retryable=False)
        advised = f"{message.rstrip('.')}. {_ADVICE.get(code, '')}".strip()
        return ModelError(advised, retryable=status in (408, 429) or status >= 500)

    def _completion(self, reply: dict[str, Any]) -> Completion:
        counts = reply.get("usage", {})
        read, written = counts.get("inputTokens", 0), counts.get("outputTokens", 0)
        price_in, price_out = _PRICES.get(self._model_id, (0, 0))
        usage = Usage(read, written, (read * price_in + written * price_out) / 1e6)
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


def _stop_at_timeout(caught_exception: Exception | None, **_: Any) -> None:
    """Leaves boto to retry quick refusals. Its tries at a timeout would multiply with the job's own."""
    if isinstance(caught_exception, aws.ReadTimeoutError | aws.ConnectTimeoutError):
        raise caught_exception
