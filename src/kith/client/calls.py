"""Requests as values. An operation yields them and is sent their responses, so it needs no I/O of its own."""

import json
from collections.abc import Generator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import IO, Any, Protocol, TypeVar
from urllib.parse import quote
from uuid import uuid4

import httpx
from pydantic import BaseModel, ValidationError
from pydantic_core import to_jsonable_python

from kith.client.address import header_value
from kith.client.errors import Unreachable, not_kith, refusal, refusal_from

T = TypeVar("T")
M = TypeVar("M", bound=BaseModel)


class Sink(Protocol):
    def write(self, chunk: bytes, /) -> object: ...


@dataclass(frozen=True)
class Call:
    method: str
    path: str
    query: Mapping[str, Any] = field(default_factory=dict)
    body: bytes | None = None
    idempotency_key: str | None = None
    # Sent as the body, or with `form` as that form's part `file`.
    upload: IO[bytes] | None = None
    form: Mapping[str, bytes] | None = None
    download: Sink | None = None


Steps = Generator[Call, httpx.Response, T]


def download(path: str, file: Sink) -> Steps[None]:
    response = yield Call("GET", path, download=file)
    if not response.is_success:
        raise refusal_from(response)


def exchange(reply: type[M], call: Call) -> Steps[M]:
    response = yield call
    if not response.is_success:
        raise refusal_from(response)
    try:
        return reply.model_validate_json(response.content)
    except ValidationError as error:
        raise Unreachable("unexpected_reply", not_kith(response)) from error


def get(reply: type[M], path: str, query: Mapping[str, Any] | None = None) -> Steps[M]:
    return exchange(reply, Call("GET", path, query or {}))


def post_query(reply: type[M], path: str, body: Mapping[str, Any]) -> Steps[M]:
    """A POST that changes nothing."""
    return exchange(reply, Call("POST", path, body=encode(body)))


def write(
    reply: type[M],
    method: str,
    path: str,
    options: Mapping[str, Any],
    *,
    in_query: Sequence[str] = (),
    **given: Any,
) -> Steps[M]:
    """The body is `given` and `options`, without `wait`, `idempotency_key` and those `in_query`."""
    body = {**options, **given}
    query = {name: body.pop(name, None) for name in ("wait", *in_query)}
    key = key_of(body.pop("idempotency_key", None))
    bare = method == "DELETE" and not body
    return exchange(reply, Call(method, path, query, None if bare else encode(body), key))


def key_of(given: str | None) -> str:
    return uuid4().hex if given is None else header_value("idempotency_key", given)


def encode(value: object) -> bytes:
    try:
        return json.dumps(
            value, default=_plain, allow_nan=False, ensure_ascii=False, separators=(",", ":")
        ).encode()
    except (TypeError, ValueError) as error:
        raise refusal(422, "invalid_json", f"This cannot be sent as JSON: {error}.") from error


def _plain(value: object) -> Any:
    if isinstance(value, BaseModel):
        return value.model_dump(mode="json", by_alias=True, exclude_unset=True)
    return to_jsonable_python(value)


def with_plain_messages(save: Mapping[str, Any]) -> Mapping[str, Any]:
    """A provider's objects may hold their role in a field that was never set, and images as bytes."""
    if not (isinstance(save, Mapping) and save.get("messages")):
        return save
    return {**save, "messages": to_jsonable_python(save["messages"], bytes_mode="base64", fallback=_as_plain)}


def _as_plain(value: object) -> Any:
    return dict(value) if isinstance(value, Mapping) else str(value)


def segment(ref: str) -> str:
    if not ref:
        raise refusal(422, "invalid_request", "A ref, id or name may not be empty.")
    # As they are, `.` and `..` would be steps along the path.
    return quote(ref, safe="", errors="surrogatepass").replace(".", "%2E")
