"""What the client raises."""

from typing import Any

import httpx
from pydantic import ValidationError

from kith.errors import KithError
from kith.schemas.base import Problem


class Unreachable(KithError):
    """No server was found, or none answered as Kith does. A write may still have been stored."""

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.code, self.detail)


class Refused(KithError):
    """A request was refused, by the server or before it was sent."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem.code, problem.detail)
        self.problem = problem
        self.extra = problem.model_extra or {}

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.problem,)


class Unauthorized(Refused):
    status = 401


class Forbidden(Refused):
    status = 403


class NotFound(Refused):
    status = 404


class Conflict(Refused):
    status = 409


class TooLarge(Refused):
    status = 413


class Invalid(Refused):
    status = 422


class RateLimited(Refused):
    status = 429


class Unavailable(Refused):
    status = 503


_BY_STATUS = {kind.status: kind for kind in Refused.__subclasses__()} | {502: Unavailable, 504: Unavailable}


def refusal(status: int, code: str, detail: str) -> Refused:
    problem = Problem(title=httpx.codes.get_reason_phrase(status), status=status, code=code, detail=detail)
    return _BY_STATUS.get(status, Refused)(problem)


def refusal_from(response: httpx.Response) -> Refused:
    try:
        return _BY_STATUS.get(response.status_code, Refused)(Problem.model_validate_json(response.content))
    except ValidationError:
        return refusal(response.status_code, "unexpected_reply", not_kith(response))


def not_kith(response: httpx.Response) -> str:
    return f"{response.url.netloc.decode()} answered {response.status_code}, but not as Kith does."
