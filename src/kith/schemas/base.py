"""What all wire types share."""

from datetime import datetime
from functools import partial
from typing import Annotated, Generic, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field
from pydantic.alias_generators import to_camel

from kith.domain.values import parse_time

MAX_BODY_BYTES = 20 * 1024 * 1024
# JSON values: in one body, and in one save or other request, or one item of a batch.
MAX_BODY_VALUES = 1_000_000
MAX_VALUES = 30_000
MAX_TEXT = 1_000_000
MAX_BATCH = 1_000
MAX_MESSAGES = 1_000
MAX_RELATIONS = 1_000
MAX_QUERY = 10_000
MAX_PAGE = 1_000
MAX_METADATA_BYTES = 4_096

Time = Annotated[datetime, BeforeValidator(parse_time)]
EndTime = Annotated[datetime, BeforeValidator(partial(parse_time, end=True))]

# Many systems write "no end" as the last day that they can hold.
OpenEnd = Annotated[
    EndTime | None, BeforeValidator(lambda end: None if str(end).startswith("9999-12-31") else end)
]

T = TypeVar("T")


class Request(BaseModel):
    model_config = ConfigDict(
        alias_generator=to_camel, populate_by_name=True, extra="forbid", allow_inf_nan=False
    )


class Reply(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, populate_by_name=True)


def defer_building() -> None:
    """Wire types defined from now on build their validators on first use, as a short command uses few.

    Not for a server: FastAPI silences its own warnings only for validators that are built at once.
    """
    Request.model_config["defer_build"] = Reply.model_config["defer_build"] = True


class Page(Reply, Generic[T]):
    items: list[T]
    next_cursor: str | None = None


class Paging(Request):
    limit: int = Field(50, ge=1, le=MAX_PAGE)
    cursor: str | None = Field(None, max_length=4000)


class When(Request):
    as_of: Time | None = Field(None, description="What was true then. Defaults to knownAt.")
    known_at: Time | None = Field(None, description="What Kith knew then. Defaults to now.")


class Problem(Reply):
    """An error, as RFC 9457 has it. Some codes add members, such as `candidates`."""

    model_config = ConfigDict(extra="allow")

    type: str = "about:blank"
    title: str
    status: int
    code: str
    detail: str


class Dropped(Reply):
    reason: str
    detail: str
