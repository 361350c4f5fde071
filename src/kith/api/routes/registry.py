"""Relation types, the property schema and rules."""

from typing import Annotated

from fastapi import Path, Query

from kith.api.routing import make_router
from kith.domain.registry import PropertyName, Word
from kith.orgs import registry, relation_types
from kith.schemas.base import Page, Paging
from kith.schemas.registry import NamedProperty, NamedRelationType, NamedRule, PropertiesQuery
from kith.web.access import Admin, Reader, Rt

router = make_router("Registry")

RelationName = Annotated[Word, Path(examples=["audits"])]
RecordType = Annotated[Word, Path(alias="type", examples=["company"])]
PropertyInPath = Annotated[PropertyName, Path(examples=["plan"])]
RuleName = Annotated[Word, Path(examples=["contact_school"])]


@router.get("/relation-types")
def list_relation_types(
    rt: Rt, caller: Reader, paging: Annotated[Paging, Query()]
) -> Page[NamedRelationType]:
    return relation_types.list_relation_types(rt, caller, paging)


@router.put("/relation-types/{name}")
def put_relation_type(
    rt: Rt, caller: Admin, name: RelationName, body: NamedRelationType
) -> NamedRelationType:
    """Adds or replaces the type. A change to `singleValued` or `symmetric` applies to stored edges too."""
    return relation_types.put_relation_type(rt, caller, name, body)


@router.get("/relation-types/{name}")
def get_relation_type(rt: Rt, caller: Reader, name: RelationName) -> NamedRelationType:
    return relation_types.get_relation_type(rt, caller, name)


@router.delete("/relation-types/{name}")
def delete_relation_type(rt: Rt, caller: Admin, name: RelationName) -> NamedRelationType:
    """Refused with `in_use` while a rule or an edge has the type."""
    return relation_types.delete_relation_type(rt, caller, name)


@router.get("/properties")
def list_properties(
    rt: Rt, caller: Reader, query: Annotated[PropertiesQuery, Query()]
) -> Page[NamedProperty]:
    return registry.list_properties(rt, caller, query)


@router.get("/properties/{type}")
def list_properties_of_type(
    rt: Rt, caller: Reader, record_type: RecordType, paging: Annotated[Paging, Query()]
) -> Page[NamedProperty]:
    return registry.list_properties(rt, caller, PropertiesQuery(type=record_type, **dict(paging)))


@router.put("/properties/{type}/{name}")
def put_property(
    rt: Rt, caller: Admin, record_type: RecordType, name: PropertyInPath, body: NamedProperty
) -> NamedProperty:
    """Adds or replaces the property. Values that are already stored stay as they are."""
    return registry.put_property(rt, caller, record_type, name, body)


@router.get("/properties/{type}/{name}")
def get_property(rt: Rt, caller: Reader, record_type: RecordType, name: PropertyInPath) -> NamedProperty:
    return registry.get_property(rt, caller, record_type, name)


@router.delete("/properties/{type}/{name}")
def delete_property(rt: Rt, caller: Admin, record_type: RecordType, name: PropertyInPath) -> NamedProperty:
    """Takes the property out of the schema. Its values stay."""
    return registry.delete_property(rt, caller, record_type, name)


@router.get("/rules")
def list_rules(rt: Rt, caller: Reader, paging: Annotated[Paging, Query()]) -> Page[NamedRule]:
    return registry.list_rules(rt, caller, paging)


@router.put("/rules/{name}")
def put_rule(rt: Rt, caller: Admin, name: RuleName, body: NamedRule) -> NamedRule:
    """Adds or replaces the rule, for saves from now on."""
    return registry.put_rule(rt, caller, name, body)


@router.get("/rules/{name}")
def get_rule(rt: Rt, caller: Reader, name: RuleName) -> NamedRule:
    return registry.get_rule(rt, caller, name)


@router.delete("/rules/{name}")
def delete_rule(rt: Rt, caller: Admin, name: RuleName) -> NamedRule:
    """The edges that the rule made stay."""
    return registry.delete_rule(rt, caller, name)
