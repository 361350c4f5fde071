"""Asking how two records are connected."""

from pydantic import ConfigDict, Field

from kith.schemas.base import Paging, When
from kith.schemas.records import Ref


class Between(Paging, When):
    model_config = ConfigDict(
        json_schema_extra={"examples": [{"from": "ines@larkfield.example", "to": "larkfield.example"}]}
    )

    from_: Ref = Field(alias="from")
    to: Ref
    max_hops: int | None = Field(None, ge=1, description="Longer paths are not looked for.")
