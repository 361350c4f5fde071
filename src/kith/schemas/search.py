"""Searching for records."""

from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Field, field_validator

from kith.domain.registry import PropertyName, Word
from kith.schemas.base import MAX_QUERY, Page, Paging, Request, When
from kith.schemas.graph import Route
from kith.schemas.records import Record, Ref

Scalar = bool | int | float | Annotated[str, Field(max_length=MAX_QUERY)]


class Condition(Request):
    property: PropertyName = Field(description="A property, or `name` for the record's name.")
    op: Literal["eq", "ne", "gt", "gte", "lt", "lte", "in", "contains", "exists"] = "eq"
    value: Scalar | Annotated[list[Scalar], Field(max_length=1000)] | None = Field(
        None, description="A list for `in`. For `exists`, true (the default) or false."
    )


class Order(Request):
    property: PropertyName
    direction: Literal["asc", "desc"] = "asc"


class Search(Paging, When):
    model_config = ConfigDict(
        json_schema_extra={
            "examples": [
                {
                    "type": "contact",
                    "where": [{"property": "job_title", "op": "contains", "value": "cto"}],
                    "sort": [{"property": "name"}],
                }
            ]
        }
    )

    type: Word | None = None
    is_stub: bool | None = None
    where: list[Condition] = Field([], max_length=20)
    related_to: list[Route] = Field([], max_length=10, description="Every route must reach the record.")
    mentions: Ref | None = Field(None, description="A ref or a name, in text on the record or its people.")
    sort: list[Order] = Field([], max_length=3, description='Also `"amount"`, or `"-amount"` for descending.')
    total: bool = Field(True, description="Whether to count all matches.")

    @field_validator("sort", mode="before")
    @classmethod
    def _short_forms(cls, given: Any) -> Any:
        return [
            {"property": one.removeprefix("-"), "direction": "desc" if one.startswith("-") else "asc"}
            if isinstance(one, str)
            else one
            for one in (given if isinstance(given, list) else [] if given is None else [given])
        ]


class Matches(Page[Record]):
    total: int | None = Field(description="The matches on all pages.")
