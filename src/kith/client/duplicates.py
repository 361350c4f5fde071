"""Likely duplicates. Their wire types bring in the rules for matching names, so they are imported on use."""

from __future__ import annotations

from typing import TYPE_CHECKING, Unpack

from kith.client import fields
from kith.client.calls import Steps, write
from kith.client.lists import Listing
from kith.client.methods import operation, paged
from kith.schemas.base import Page

if TYPE_CHECKING:
    from kith.schemas.duplicates import Dismissed, Duplicate


class Duplicates:
    @paged
    def list_duplicates(self, **query: Unpack[fields.DuplicatesQuery]) -> Listing[Duplicate, Page[Duplicate]]:
        from kith.schemas.duplicates import Duplicate

        return Listing(Page[Duplicate], "/v1/duplicates", query)

    @operation
    def dismiss_duplicate(
        self, one: fields.Ref, other: fields.Ref, **options: Unpack[fields.Writing]
    ) -> Steps[Dismissed]:
        """Says that two records are not the same."""
        from kith.schemas.duplicates import Dismissed

        return write(Dismissed, "POST", "/v1/duplicates/dismiss", options, records=[one, other])
