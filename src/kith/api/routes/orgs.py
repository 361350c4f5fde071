"""What belongs to the whole org: its registry, settings, scopes and usage."""

from typing import Annotated

from fastapi import Path

from kith.api.routing import make_router
from kith.domain.registry import OrgSettings, PropertyName, Word
from kith.orgs import registry, scopes
from kith.orgs.keys import describe_caller
from kith.orgs.usage import read_usage
from kith.schemas.accounts import DeletedScope, Me, Scope, Usage, UsageQuery
from kith.schemas.base import Page, Paging
from kith.schemas.registry import NamedProperty, NamedRelationType, NamedRule, PropertiesQuery, SettingsPatch
from kith.web.access import Admin, InQuery, Reader, Rt

registry_router = make_router("Registry")
settings_router = make_router("Settings")
scope_router = make_router("Scopes")
usage_router = make_router("Usage")

RelationName = Annotated[Word, Path(examples=["audits"])]
RecordType = Annotated[Word, Path(alias="type", examples=["company"])]
PropertyInPath = Annotated[PropertyName, Path(examples=["plan"])]
RuleName = Annotated[Word, Path(examples=["contact_school"])]


@registry_router.get("/relation-types")
def list_relation_types(rt: Rt, caller: Reader, paging: InQuery[Paging]) -> Page[NamedRelationType]:
    return registry.list_relation_types(rt, caller, paging)


@registry_router.put("/relation-types/{name}")
def put_relation_type(
    rt: Rt, caller: Admin, name: RelationName, body: NamedRelationType
) -> NamedRelationType:
    """Adds or replaces the type. A change to `singleValued` or `symmetric` applies to stored edges too."""
    return registry.put_relation_type(rt, caller, name, body)


@registry_router.get("/relation-types/{name}")
def get_relation_type(rt: Rt, caller: Reader, name: RelationName) -> NamedRelationType:
    return registry.get_relation_type(rt, caller, name)


@registry_router.delete("/relation-types/{name}")
def delete_relation_type(rt: Rt, caller: Admin, name: RelationName) -> NamedRelationType:
    """Refused with `in_use` while a rule or an edge has the type."""
    return registry.delete_relation_type(rt, caller, name)


@registry_router.get("/properties")
def list_properties(rt: Rt, caller: Reader, query: InQuery[PropertiesQuery]) -> Page[NamedProperty]:
    return registry.list_properties(rt, caller, query)


@registry_router.get("/properties/{type}")
def list_properties_of_type(
    rt: Rt, caller: Reader, record_type: RecordType, paging: InQuery[Paging]
) -> Page[NamedProperty]:
    return registry.list_properties(rt, caller, PropertiesQuery(type=record_type, **dict(paging)))


@registry_router.put("/properties/{type}/{name}")
def put_property(
    rt: Rt, caller: Admin, record_type: RecordType, name: PropertyInPath, body: NamedProperty
) -> NamedProperty:
    """Adds or replaces the property. Values that are already stored stay as they are."""
    return registry.put_property(rt, caller, record_type, name, body)


@registry_router.get("/properties/{type}/{name}")
def get_property(rt: Rt, caller: Reader, record_type: RecordType, name: PropertyInPath) -> NamedProperty:
    return registry.get_property(rt, caller, record_type, name)


@registry_router.delete("/properties/{type}/{name}")
def delete_property(rt: Rt, caller: Admin, record_type: RecordType, name: PropertyInPath) -> NamedProperty:
    """Takes the property out of the schema. Its values stay."""
    return registry.delete_property(rt, caller, record_type, name)


@registry_router.get("/rules")
def list_rules(rt: Rt, caller: Reader, paging: InQuery[Paging]) -> Page[NamedRule]:
    return registry.list_rules(rt, caller, paging)


@registry_router.put("/rules/{name}")
def put_rule(rt: Rt, caller: Admin, name: RuleName, body: NamedRule) -> NamedRule:
    """Adds or replaces the rule, for saves from now on."""
    return registry.put_rule(rt, caller, name, body)


@registry_router.get("/rules/{name}")
def get_rule(rt: Rt, caller: Reader, name: RuleName) -> NamedRule:
    return registry.get_rule(rt, caller, name)


@registry_router.delete("/rules/{name}")
def delete_rule(rt: Rt, caller: Admin, name: RuleName) -> NamedRule:
    """The edges that the rule made stay."""
    return registry.delete_rule(rt, caller, name)


@settings_router.get("/settings")
def get_settings(rt: Rt, caller: Reader) -> OrgSettings:
    return registry.read_registry(rt, caller).settings


@settings_router.patch("/settings")
def patch_settings(rt: Rt, caller: Admin, patch: SettingsPatch) -> OrgSettings:
    """Changes the settings that are given, and answers with all of them."""
    return registry.patch_settings(rt, caller, patch)


@scope_router.get("/scopes")
def list_scopes(rt: Rt, caller: Reader, paging: InQuery[Paging]) -> Page[Scope]:
    """The org's scopes, by name. A key that is bound to a scope sees only that one."""
    return scopes.list_scopes(rt.engine, caller, paging)


@scope_router.delete("/scopes/{name}")
def delete_scope(rt: Rt, caller: Admin, name: str) -> DeletedScope:
    """Erases all that the scope holds, history included."""
    return scopes.delete_scope(rt.engine, caller, name)


@scope_router.get("/me")
def get_me(rt: Rt, caller: Reader) -> Me:
    """The key's org and role, and the scope that this request reaches."""
    return describe_caller(rt.engine, caller)


@usage_router.get("/usage")
def get_usage(rt: Rt, caller: Reader, query: InQuery[UsageQuery]) -> Usage:
    """The org's model calls, tokens and cost, by day and channel, oldest first."""
    return read_usage(rt.engine, caller, query)
