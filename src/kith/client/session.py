"""Typed calls to a Kith server."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import IO, Self, TypeVar

import httpx
from pydantic import ValidationError

from kith.config import Settings
from kith.errors import Invalid, KithError, Unauthorized, Unavailable
from kith.local import contact
from kith.schemas.backfills import Backfill, BackfillReply
from kith.schemas.base import Problem, Reply, Request
from kith.schemas.exports import Restored
from kith.schemas.imports import Import, ImportQuery
from kith.schemas.jobs import Status
from kith.schemas.recall import Recall, RecallReply
from kith.schemas.saves import Save, SaveReply

R = TypeVar("R", bound=Reply)

# Longer than the longest `wait`.
_TIMEOUT = httpx.Timeout(90, connect=5)
# The reply to a file comes when all of it has been read, however long that takes.
_PATIENT = httpx.Timeout(_TIMEOUT.write, connect=_TIMEOUT.connect, read=None)


class Refused(KithError):
    """The server answered with an error."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem.code, problem.detail)
        self.problem = problem


class Client:
    def __init__(self, url: str, key: str, scope: str | None = None, *, trust_env: bool = True) -> None:
        headers = {"Authorization": f"Bearer {key}"} | ({"Kith-Scope": scope} if scope else {})
        try:
            self._http = httpx.Client(
                base_url=url,
                headers=httpx.Headers(headers, encoding="utf-8"),
                timeout=_TIMEOUT,
                trust_env=trust_env,
            )
        except httpx.InvalidURL as error:
            raise Invalid("invalid_url", f"{url!r} is not a URL: {error}") from error

    @classmethod
    def find(cls, settings: Settings, scope: str | None = None) -> Self:
        """A client of KITH_URL, or else of the server that runs on the data folder."""
        local_url = contact.read(settings.data_dir, contact.SERVER_URL)
        url = settings.url or local_url
        if url is None:
            raise Unavailable("no_server", "No server is running. Start `kith serve`, or set KITH_URL.")
        # The local key goes to the local server alone, and never through a proxy.
        local = url.rstrip("/") == local_url
        key = settings.api_key or (contact.read(settings.data_dir, contact.ADMIN_KEY) if local else None)
        if key is None:
            raise Unauthorized("no_key", f"Set KITH_API_KEY to a key of {url}. `kith key create` makes one.")
        return cls(url, key, scope, trust_env=not local)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._http.close()

    def save(self, save: Save, wait: float = 0) -> SaveReply:
        return self._call("POST", "/v1/memory/save", SaveReply, save, wait=wait)

    def recall(self, recall: Recall) -> RecallReply:
        return self._call("POST", "/v1/recall", RecallReply, recall)

    def status(self, *, check: bool = False) -> Status:
        return self._call("GET", "/v1/status", Status, check=check)

    def backfill(self, backfill: Backfill) -> BackfillReply:
        return self._call("POST", "/v1/backfills", BackfillReply, backfill)

    def export(self) -> Iterator[bytes]:
        with self._reaching(), self._http.stream("GET", "/v1/export") as response:
            if not response.is_success:
                self._read(response, Problem)
            yield from response.iter_bytes()

    def restore(self, chunks: Iterable[bytes]) -> Restored:
        with self._reaching():
            return self._read(self._http.post("/v1/restore", content=chunks, timeout=_PATIENT), Restored)

    def start_import(self, file: IO[bytes], query: ImportQuery, mapping: bytes | None = None) -> Import:
        parts: dict[str, IO[bytes] | bytes] = {"file": file, "mapping": mapping or b"{}"}
        params = query.model_dump(by_alias=True, exclude_none=True)
        with self._reaching():
            response = self._http.post("/v1/imports", params=params, files=parts, timeout=_PATIENT)
        return self._read(response, Import)

    def get_import(self, import_id: str, wait: float = 0) -> Import:
        return self._call("GET", f"/v1/imports/{import_id}", Import, wait=wait)

    def _call(self, method: str, path: str, reply: type[R], body: Request | None = None, **query: float) -> R:
        sent = body.model_dump(mode="json", by_alias=True, exclude_unset=True) if body else None
        with self._reaching():
            return self._read(self._http.request(method, path, params=query, json=sent), reply)

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        try:
            yield
        except httpx.TransportError as error:
            raise Unavailable("unreachable", f"No answer from {self._http.base_url}: {error}") from error

    def _read(self, response: httpx.Response, reply: type[R]) -> R:
        try:
            if response.is_success:
                return reply.model_validate_json(response.read())
            raise Refused(Problem.model_validate_json(response.read()))
        except ValidationError as error:
            raise Unavailable(
                "unexpected_reply",
                f"{self._http.base_url} answered {response.status_code}, but not as Kith does.",
            ) from error
