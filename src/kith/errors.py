"""Errors that callers can act on. Each has an HTTP status and a stable code."""

from typing import Any, ClassVar


class KithError(Exception):
    status: ClassVar[int] = 500

    def __init__(self, code: str, detail: str, **extra: Any) -> None:
        super().__init__(detail)
        self.code = code
        self.detail = detail
        self.extra = extra


class Unauthorized(KithError):
    status = 401


class Forbidden(KithError):
    status = 403


class NotFound(KithError):
    status = 404


class Conflict(KithError):
    status = 409


class TooLarge(KithError):
    status = 413


class Invalid(KithError):
    status = 422


class RateLimited(KithError):
    status = 429


class Unavailable(KithError):
    status = 503
