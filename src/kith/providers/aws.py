"""A client of Bedrock's runtime. Its errors say which setting to change."""

import os
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import boto3
from botocore import exceptions as aws
from botocore.config import Config
from botocore.parsers import ResponseParserError

from kith.errors import Invalid
from kith.providers.protocols import ModelError, OutputCut
from kith.providers.replies import storable

if TYPE_CHECKING:
    from mypy_boto3_bedrock_runtime import BedrockRuntimeClient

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
    """`setting` is the variable that names the model, and `ability` what the model must be able to do."""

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
            raise ModelError(message, retryable=True) from error
        except (
            aws.ConnectionError,
            aws.HTTPClientError,
            aws.IncompleteReadError,
            ResponseParserError,
        ) as error:
            message = (
                f"Bedrock was not reached: {error}. Check the network, AWS_REGION and {setting}_BASE_URL."
            )
            raise ModelError(storable(message), retryable=True) from error
        except aws.BotoCoreError as error:
            self._disconnect()
            is_transient = isinstance(error, aws.CredentialRetrievalError)
            raise ModelError(
                f"Bedrock was not called: {error}. {_CREDENTIALS}", retryable=is_transient
            ) from error

    def _model_error(self, error: aws.ClientError, model_id: str) -> ModelError:
        code = error.response["Error"].get("Code", "")
        detail = storable(error.response["Error"].get("Message", ""))[:500]
        status = error.response["ResponseMetadata"]["HTTPStatusCode"]
        if status in (401, 403):
            self._disconnect()
        message = f"Bedrock answered {status} {code} for {model_id} in {self.region}: {detail}"
        # Nova reports a tool call that ran past maxTokens as a model error.
        if code == "ModelErrorException" or (code == "ValidationException" and _TOO_LONG.search(detail)):
            return OutputCut(message, retryable=False)
        advice = _ADVICE.get(code, "").format(setting=self._setting, ability=self._ability)
        advised = f"{message.rstrip('.')}. {advice}".strip()
        return ModelError(advised, retryable=status in (408, 429) or status >= 500, throttled=status == 429)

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
