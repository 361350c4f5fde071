"""Paths and query strings, checked and brought to the form that handlers declare."""

import re
from collections.abc import Iterable, Mapping
from typing import Any, get_args, get_origin
from urllib.parse import unquote

from fastapi.dependencies.models import Dependant
from pydantic import BaseModel
from pydantic.alias_generators import to_camel, to_snake
from pydantic.fields import FieldInfo
from starlette.types import ASGIApp, Receive, Scope, Send

from kith.errors import Invalid

MAX_WAIT = 60
_SHOWN_NAMES = 20
# In a query string a bare `+` means a space, which is what becomes of the sign in `09:30:00+02:00`.
_LOST_PLUS = re.compile(r"(\d{4}-\d\d-\d\d[Tt ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?) (\d\d(?::?\d\d)?)")


class KeepEncodedSlashes:
    """Routes on a path in which `%2F` is still part of its segment. `decode_path` finishes the decoding."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and b"%" in scope["raw_path"]:
            segments = (unquote(segment) for segment in scope["raw_path"].split(b"/"))
            scope["path"] = "/".join(part.replace("%", "%25").replace("/", "%2F") for part in segments)
        await self.app(scope, receive, send)


def decode_path(params: Mapping[str, Any]) -> dict[str, str]:
    return {name: _refuse_nul(name, unquote(str(value))) for name, value in params.items()}


class QueryNames:
    """The query parameters that one route takes, in camelCase and in snake_case."""

    def __init__(self, dependants: Iterable[Dependant], *, wait: bool) -> None:
        fields: dict[str, FieldInfo] = {"wait": FieldInfo()} if wait else {}
        for param in (param for dependant in dependants for param in dependant.query_params):
            model = param.field_info.annotation
            if isinstance(model, type) and issubclass(model, BaseModel):
                fields |= {field.alias or name: field for name, field in model.model_fields.items()}
            else:
                fields[param.alias] = param.field_info
        self._declared = {
            spelling: name for name in fields for spelling in (to_camel(name), to_snake(name), name)
        }
        self._lists = {name for name, field in fields.items() if _is_list(field.annotation)}

    def check(self, given: list[tuple[str, str]]) -> list[tuple[str, str]]:
        """The parameters under their declared names."""
        if unknown := sorted({name[:100] for name, _ in given if name not in self._declared}):
            known = ", ".join(sorted(set(self._declared.values()))) or "none"
            raise Invalid(
                "invalid_request",
                f"Unknown query parameter: {', '.join(unknown[:_SHOWN_NAMES])}. This route takes: {known}.",
            )
        checked, seen = [], set()
        for spelling, value in given:
            name = self._declared[spelling]
            if name in seen and name not in self._lists:
                raise Invalid("invalid_request", f"The query parameter {name} may be given only once.")
            seen.add(name)
            time = _LOST_PLUS.fullmatch(value)
            checked.append((name, "+".join(time.groups()) if time else _refuse_nul(name, value)))
        return checked


def parse_wait(value: str) -> float:
    try:
        if 0 <= (seconds := float(value)) <= MAX_WAIT:
            return seconds
    except ValueError:
        pass
    raise Invalid("invalid_request", f"wait: expected a number of seconds from 0 to {MAX_WAIT}.")


def _is_list(annotation: Any) -> bool:
    return get_origin(annotation) is list or any(map(_is_list, get_args(annotation)))


def _refuse_nul(name: str, value: str) -> str:
    if "\0" in value:
        raise Invalid("invalid_request", f"{name}: a URL may not hold a NUL character (%00).")
    return value
