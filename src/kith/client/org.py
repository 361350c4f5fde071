"""What belongs to the whole org: the registry, settings, scopes and usage."""

from typing import Unpack

from kith.client import fields
from kith.client.calls import Steps, get, segment, write
from kith.client.lists import Listing
from kith.client.methods import operation, paged
from kith.domain.registry import OrgSettings
from kith.schemas.accounts import DayUsage, DeletedScope, Me, Scope, Usage
from kith.schemas.base import Page
from kith.schemas.registry import NamedProperty, NamedRelationType, NamedRule


class Org:
    @operation
    def get_me(self) -> Steps[Me]:
        """The key's org and role, and the scope that this client reaches."""
        return get(Me, "/v1/me")

    @paged
    def list_relation_types(
        self, **query: Unpack[fields.Paging]
    ) -> Listing[NamedRelationType, Page[NamedRelationType]]:
        return Listing(Page[NamedRelationType], "/v1/relation-types", query)

    @operation
    def get_relation_type(self, name: str) -> Steps[NamedRelationType]:
        return get(NamedRelationType, f"/v1/relation-types/{segment(name)}")

    @operation
    def put_relation_type(self, name: str, **body: Unpack[fields.RelationType]) -> Steps[NamedRelationType]:
        return write(NamedRelationType, "PUT", f"/v1/relation-types/{segment(name)}", body)

    @operation
    def delete_relation_type(self, name: str, **options: Unpack[fields.Writing]) -> Steps[NamedRelationType]:
        return write(NamedRelationType, "DELETE", f"/v1/relation-types/{segment(name)}", options)

    @paged
    def list_properties(self, **query: Unpack[fields.OfType]) -> Listing[NamedProperty, Page[NamedProperty]]:
        return Listing(Page[NamedProperty], "/v1/properties", query)

    @paged
    def list_properties_of(
        self, type: str, **query: Unpack[fields.Paging]
    ) -> Listing[NamedProperty, Page[NamedProperty]]:
        return Listing(Page[NamedProperty], f"/v1/properties/{segment(type)}", query)

    @operation
    def get_property(self, type: str, name: str) -> Steps[NamedProperty]:
        return get(NamedProperty, f"/v1/properties/{segment(type)}/{segment(name)}")

    @operation
    def put_property(self, type: str, name: str, **body: Unpack[fields.Property]) -> Steps[NamedProperty]:
        return write(NamedProperty, "PUT", f"/v1/properties/{segment(type)}/{segment(name)}", body)

    @operation
    def delete_property(
        self, type: str, name: str, **options: Unpack[fields.Writing]
    ) -> Steps[NamedProperty]:
        return write(NamedProperty, "DELETE", f"/v1/properties/{segment(type)}/{segment(name)}", options)

    @paged
    def list_rules(self, **query: Unpack[fields.Paging]) -> Listing[NamedRule, Page[NamedRule]]:
        return Listing(Page[NamedRule], "/v1/rules", query)

    @operation
    def get_rule(self, name: str) -> Steps[NamedRule]:
        return get(NamedRule, f"/v1/rules/{segment(name)}")

    @operation
    def put_rule(self, name: str, **body: Unpack[fields.Rule]) -> Steps[NamedRule]:
        return write(NamedRule, "PUT", f"/v1/rules/{segment(name)}", body)

    @operation
    def delete_rule(self, name: str, **options: Unpack[fields.Writing]) -> Steps[NamedRule]:
        return write(NamedRule, "DELETE", f"/v1/rules/{segment(name)}", options)

    @operation
    def get_settings(self) -> Steps[OrgSettings]:
        return get(OrgSettings, "/v1/settings")

    @operation
    def patch_settings(self, **body: Unpack[fields.Settings]) -> Steps[OrgSettings]:
        return write(OrgSettings, "PATCH", "/v1/settings", body)

    @paged
    def list_scopes(self, **query: Unpack[fields.Paging]) -> Listing[Scope, Page[Scope]]:
        return Listing(Page[Scope], "/v1/scopes", query)

    @operation
    def delete_scope(self, name: str, **options: Unpack[fields.Writing]) -> Steps[DeletedScope]:
        return write(DeletedScope, "DELETE", f"/v1/scopes/{segment(name)}", options)

    @paged
    def list_usage(self, **query: Unpack[fields.UsageQuery]) -> Listing[DayUsage, Usage]:
        return Listing(Usage, "/v1/usage", query)
