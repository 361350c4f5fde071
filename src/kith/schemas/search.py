"""Searching for records, and adding them up."""

from typing import Annotated, Any, Literal, Self

from pydantic import ConfigDict, Field, field_validator, model_validator

from kith.domain.registry import PropertyName, Word
from kith.schemas.base import MAX_QUERY, Page, Paging, Reply, Request, When
from kith.schemas.graph import Route
from kith.schemas.records import Direction, Record, Ref

Scalar = bool | int | float | Annotated[str, Field(max_length=MAX_QUERY)]


def _as_list(given: Any) -> list[Any]:
    return given if isinstance(given, list) else [] if given is None else [given]


class Condition(Request):
    property: PropertyName = Field(description="A property, `name` or `last_activity`.")
    op: Literal["eq", "ne", "gt", "gte", "lt", "lte", "in", "contains", "exists"] = "eq"
    value: Scalar | Annotated[list[Scalar], Field(max_length=1000)] | None = Field(
        None, description="A list for `in`. For `exists`, true (the default) or false."
    )


class Order(Request):
    property: PropertyName
    direction: Literal["asc", "desc"] = "asc"


class EdgeKind(Request):
    relation_type: Word
    direction: Direction = Field("out", description="A symmetric type counts both ways.")
    type: Word | None = Field(None, description="The type of the record at the other end.")


class Filters(When):
    type: Word | None = None
    is_stub: bool | None = None
    text: str | None = Field(
        None,
        max_length=200,
        description="The starts of words of a name, alias, email or domain, in any order.",
    )
    where: list[Condition] = Field([], max_length=20)
    related_to: list[Route] = Field([], max_length=10, description="Every route must reach the record.")
    mentions: Ref | None = Field(None, description="A ref or a name, in text on the record or its people.")
    any_of: list[Annotated[list[Condition], Field(min_length=1, max_length=20)]] = Field(
        [], max_length=10, description="Lists of conditions. All of one list must hold."
    )
    without_edges: list[EdgeKind] = Field([], max_length=10, description="The record has none of these.")
    include_archived: bool = False


class Search(Paging, Filters):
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

    sort: list[Order] = Field([], max_length=3, description='Also `"amount"`, or `"-amount"` for descending.')
    total: bool = Field(True, description="Whether to count all matches.")

    @field_validator("sort", mode="before")
    @classmethod
    def _short_forms(cls, given: Any) -> Any:
        return [
            {"property": item.removeprefix("-"), "direction": "desc" if item.startswith("-") else "asc"}
            if isinstance(item, str)
            else item
            for item in _as_list(given)
        ]


class Matches(Page[Record]):
    total: int | None = Field(description="The matches on all pages.")


class Grouping(Request):
    property: PropertyName | None = None
    interval: Literal["month", "quarter", "year"] | None = Field(None, description="For a date, in UTC.")
    relation_type: Word | None = Field(None, description="Groups by the record at the edge's other end.")
    direction: Direction = "out"
    type: Word | None = Field(None, description="The type of the record at the other end.")
    label: PropertyName | None = Field(
        None, description="Its name in `group`, if not the property or relation."
    )

    @model_validator(mode="after")
    def _has_one_basis(self) -> Self:
        if (self.property is None) == (self.relation_type is None):
            raise ValueError("give either a property or a relationType")
        if self.relation_type and self.interval:
            raise ValueError("interval goes only with a property")
        if self.property and (self.type or self.direction != "out"):
            raise ValueError("type and direction go only with a relationType")
        return self


class Metric(Request):
    op: Literal["sum", "avg", "min", "max"]
    property: PropertyName


class Aggregate(Filters):
    model_config = ConfigDict(
        json_schema_extra={
            "examples": [
                {"type": "contact", "groupBy": [{"property": "job_title"}]},
                {
                    "type": "deal",
                    "groupBy": ["stage"],
                    "metrics": {"total": {"op": "sum", "property": "amount"}},
                },
            ]
        }
    )

    group_by: list[Grouping] = Field([], max_length=5, description="A property's name is short for itself.")
    metrics: dict[PropertyName, Metric] = Field(
        {}, max_length=20, description="By the names that you choose."
    )

    @field_validator("group_by", mode="before")
    @classmethod
    def _short_forms(cls, given: Any) -> Any:
        return [{"property": item} if isinstance(item, str) else item for item in _as_list(given)]


class Group(Reply):
    group: dict[str, Any] = Field(description="What its records share. A related record is its summary.")
    count: int
    metrics: dict[str, int | float | str | None] = Field(description="Null where no record has a value.")


class Groups(Reply):
    items: list[Group]
