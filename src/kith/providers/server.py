"""A model server that takes JSON over HTTP. Its errors say which setting to change."""

import re
import time
from typing import Any, TypeVar

import httpx
from pydantic import BaseModel, ValidationError

from kith.providers.model_json import storable
from kith.providers.protocols import ModelError, TimedOut

ReplyT = TypeVar("ReplyT", bound=BaseModel)


class StatusError(ModelError):
    """A reply with an error status. Callers read `body` to classify the error, and never show it."""

    def __init__(self, message: str, *, retryable: bool, status: int, body: str) -> None:
        super().__init__(message, retryable=retryable, status=status)
        self.body = body


class ModelServer:
    """`setting` is the variable that names the model. Those for its URL, key and timeout start with it."""

    def __init__(self, server: str, setting: str, base_url: str, api_key: str | None, timeout: float) -> None:
        self._server = server
        self._setting = setting
        self._api_key = api_key
        self._timeout = timeout
        self._base_url = httpx.URL(base_url)
        self._client = httpx.Client(
            headers={"Authorization": f"Bearer {api_key}"} if api_key else {},
            timeout=httpx.Timeout(timeout, connect=min(timeout, 5)),
        )

    def post(self, path: str, body: dict[str, Any]) -> Any:
        try:
            response = self._send(path, body)
        except httpx.ReadTimeout as error:
            raise TimedOut(
                f"{self._server} did not answer in {self._timeout:g} seconds. "
                f"{self._setting}_TIMEOUT sets that limit."
            ) from error
        except httpx.RequestError as error:
            raise ModelError(
                f"{self._server} was not reached: {self._redacted(str(error))}. "
                f"Check that it is running, and {self._setting}_BASE_URL.",
                retryable=True,
            ) from error
        if not response.is_success:
            raise self._status_error(response, response.status_code)
        try:
            reply = response.json()
        except ValueError as error:
            raise self._protocol_error() from error
        if status := _status_inside(reply):
            raise self._status_error(response, status)
        return reply

    def read(self, shape: type[ReplyT], reply: Any) -> ReplyT:
        try:
            return shape.model_validate(storable(reply))
        except ValidationError as error:
            raise self._protocol_error() from error

    def _protocol_error(self) -> ModelError:
        return ModelError(f"The reply is not one that {self._server} gives. Check {self._setting}_BASE_URL.")

    def _send(self, path: str, body: dict[str, Any]) -> httpx.Response:
        """The client's timeout is for each silence. Some gateways send white space for as long as they wait."""
        deadline, chunks = time.monotonic() + self._timeout, []
        # The base URL may have a query, such as Azure's API version.
        url = self._base_url.copy_with(path=self._base_url.path.rstrip("/") + path)
        with self._client.stream("POST", url, json=body) as response:
            for chunk in response.iter_raw():
                if time.monotonic() > deadline:
                    raise httpx.ReadTimeout("The reply does not end.")
                chunks.append(chunk)
        return httpx.Response(response.status_code, headers=response.headers, content=b"".join(chunks))

    def _status_error(self, response: httpx.Response, status: int) -> StatusError:
        setting = self._setting
        # OpenAI answers 429 to an account that is out of credit too.
        is_out_of_credit = status == 402 or "insufficient_quota" in response.text
        is_transient = (status in (408, 429) or status >= 500) and status != 501 and not is_out_of_credit
        if status in (401, 403):
            advice = f"Check {setting}_API_KEY."
        elif is_out_of_credit:
            advice = "Add credit to the account."
        elif status == 429:
            advice = "Raise the account's quota, or run fewer workers."
        elif is_transient:
            advice = "The server's log may have more."
        else:
            advice = f"Check {setting}_BASE_URL, and that the server has the model in {setting}."
        message = f"{self._server} answered {status}: {self._redacted(_reason(response))}. {advice}"
        return StatusError(message, retryable=is_transient, status=status, body=response.text)

    def _redacted(self, message: str) -> str:
        """Errors reach every caller, and a server may repeat the key in its own."""
        if self._api_key:
            message = message.replace(self._api_key, "[key]")
        return str(storable(message))[:300].strip().rstrip(".")


def _error_in(reply: Any) -> Any:
    """Ollama's error is a string and OpenAI's an object. Gemini puts it in a list, and OpenRouter in a choice."""
    match reply:
        case {"error": error} | [{"error": error}, *_] if error:
            return error
        case {"choices": [{"error": error}, *_]} if error:
            return error
        case {"choices": [{"finish_reason": "error"}, *_]}:
            return {"message": "The answer broke off"}
    return None


def _status_inside(reply: Any) -> int | None:
    """A gateway that has sent 200 before the model fails gives the real status in the body."""
    if not isinstance(error := _error_in(reply), dict):
        return None
    code = str(error.get("code"))
    return int(code) if re.fullmatch("[45][0-9][0-9]", code) else httpx.codes.BAD_GATEWAY.value


def _reason(response: httpx.Response) -> str:
    try:
        error = _error_in(response.json())
    except ValueError:
        error = None
    return str((error.get("message") if isinstance(error, dict) else error) or response.reason_phrase)
