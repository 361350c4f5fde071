"""Errors in the form that callers get them."""

import re
from collections.abc import Sequence
from http import HTTPStatus

from pydantic_core import ErrorDetails

from kith.errors import Invalid, KithError
from kith.schemas.base import Problem

_SHOWN_ERRORS = 20
_SHOWN_NAME = 100
# Pydantic puts the branch of a union that it tried among the field names.
_BRANCH = re.compile(r"constrained-\w+|[\w-]*\[.*\]|Identity")


def problem_of(error: KithError) -> Problem:
    return Problem.model_validate(
        {
            **error.extra,
            "title": HTTPStatus(error.status).phrase,
            "status": error.status,
            "code": error.code,
            "detail": error.detail,
        }
    )


def invalid_of(errors: Sequence[ErrorDetails]) -> Invalid:
    """Names each field and what it must be. Values stay out: they can be long, or private."""
    shown = [{"field": _field(error), "message": _message(error)} for error in errors[:_SHOWN_ERRORS]]
    detail = "; ".join(": ".join(filter(None, error.values())) for error in shown)
    if len(errors) > len(shown):
        detail += f"; and {len(errors) - len(shown):,} more"
    return Invalid("invalid_request", f"{detail}.", errors=shown)


def _field(error: ErrorDetails) -> str:
    parts = [str(part)[:_SHOWN_NAME] for part in error["loc"]]
    unknown = [parts.pop()] if error["type"] == "extra_forbidden" else []
    return ".".join([part for part in parts if not _BRANCH.fullmatch(part)] + unknown)


def _message(error: ErrorDetails) -> str:
    if error["type"] == "extra_forbidden":
        return "unknown field"
    return error["msg"].removeprefix("Value error, ").rstrip(".")
