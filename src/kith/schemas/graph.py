"""Walks along edges."""

from pydantic import ConfigDict, Field

from kith.domain.registry import Word
from kith.schemas.base import Paging, Reply, Request, When
from kith.schemas.records import Direction, Edge, Record, Ref

MAX_STEPS = 20


class Step(Request):
    relation_type: Word | None = Field(None, description="Left out, the step follows every type.")
    direction: Direction = Field("out", description="A symmetric type is followed both ways.")
    repeat: bool = Field(False, description="Takes the step once or more, to the end of the chain.")


class Route(Request):
    from_: Ref = Field(alias="from")
    steps: list[Step] = Field(min_length=1, max_length=MAX_STEPS)


class Traverse(Route, Paging, When):
    model_config = ConfigDict(
        json_schema_extra={
            "examples": [
                {"from": "ines@larkfield.example", "steps": [{"relationType": "reports_to", "repeat": True}]}
            ]
        }
    )


class Path(Reply):
    record: Record = Field(description="Where the path ends.")
    hops: int
    path: list[Edge]


class Between(Paging, When):
    model_config = ConfigDict(
        json_schema_extra={"examples": [{"from": "ines@larkfield.example", "to": "larkfield.example"}]}
    )

    from_: Ref = Field(alias="from")
    to: Ref
    max_hops: int | None = Field(None, ge=1, description="Longer paths are not looked for.")
