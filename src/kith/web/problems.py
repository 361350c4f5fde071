"""Every failure as an RFC 9457 problem."""

import logging
from collections.abc import Mapping
from http import HTTPStatus

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.routing import iter_route_contexts
from sqlalchemy import exc
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from kith.db.engine import is_outage, is_timeout, sqlstate
from kith.errors import Invalid, KithError, Unavailable
from kith.providers.protocols import ModelError
from kith.schemas.base import Problem
from kith.schemas.problems import invalid_of, problem_of

MEDIA_TYPE = "application/problem+json"

_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}}
_DETAILS = {404: "There is no such route. See /docs.", 405: "This route does not take that method."}

log = logging.getLogger(__name__)


def add_handlers(app: FastAPI) -> None:
    app.exception_handler(KithError)(_refused)
    app.exception_handler(RequestValidationError)(_invalid)
    app.exception_handler(HTTPException)(_no_route)
    app.exception_handler(ClientDisconnect)(_disconnected)
    app.exception_handler(exc.SQLAlchemyError)(_database_failed)
    app.exception_handler(ModelError)(_model_failed)


def _respond(problem: Problem, headers: Mapping[str, str] | None = None) -> Response:
    headers = headers or _HEADERS.get(problem.status)
    return Response(problem.model_dump_json(by_alias=True), problem.status, headers, MEDIA_TYPE)


async def _refused(_: Request, error: KithError) -> Response:
    seconds = error.extra.get("retryAfter")
    return _respond(problem_of(error), {"Retry-After": str(seconds)} if seconds else None)


async def _invalid(_: Request, error: RequestValidationError) -> Response:
    # Each location starts with `body`, `query` or `path`, which says something only where it stands alone.
    errors = [{**found, "loc": found["loc"][1:] or found["loc"]} for found in error.errors()]
    return _respond(problem_of(invalid_of(errors)))  # type: ignore[arg-type]


async def _no_route(request: Request, error: HTTPException) -> Response:
    status = HTTPStatus(error.status_code)
    detail = _DETAILS.get(status, error.detail)
    problem = Problem(title=status.phrase, status=status, code=status.name.lower(), detail=detail)
    allowed = _methods_at(request) if status == HTTPStatus.METHOD_NOT_ALLOWED else None
    return _respond(problem, {"Allow": ", ".join(sorted(allowed))} if allowed else error.headers)


def _methods_at(request: Request) -> set[str]:
    """The router names only those of the first route that has the path."""
    routes = iter_route_contexts(request.app.routes)
    found = {
        m for route in routes if route.path_regex.match(request.scope["path"]) for m in route.methods or ()
    }
    return found | {"HEAD"} if "GET" in found else found


async def _disconnected(_: Request, _error: ClientDisconnect) -> Response:
    return _respond(problem_of(Invalid("invalid_request", "The connection closed before the body ended.")))


async def _database_failed(_: Request, error: exc.SQLAlchemyError) -> Response:
    if is_timeout(error):
        log.warning("A query timed out.", exc_info=error)
        cause = "A query took too long. Try again, or ask for less."
        return _respond(problem_of(Unavailable("query_timeout", cause)))
    if not is_outage(error):
        raise error
    log.warning("The database is unavailable.", extra={"fields": {"sqlstate": sqlstate(error)}})
    cause = "The database is busy or cannot be reached. Try again."
    return _respond(problem_of(Unavailable("database_unavailable", cause)))


async def _model_failed(_: Request, error: ModelError) -> Response:
    return _respond(problem_of(Unavailable("model_unavailable", str(error))))


def internal_error() -> Response:
    cause = "Kith failed. The server's log has the cause, under this reply's X-Request-Id."
    return _respond(problem_of(KithError("internal_error", cause)))
