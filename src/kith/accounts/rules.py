"""The rules that turn an org's properties into edges."""

from kith.accounts.registry import (
    changing,
    entry_named,
    page_of,
    read_registry,
    with_names,
    without,
    without_names,
)
from kith.domain.registry import Rule
from kith.errors import Invalid
from kith.runtime import Caller, Runtime
from kith.schemas.base import Page, Paging
from kith.schemas.registry import NamedRule


def list_rules(rt: Runtime, caller: Caller, paging: Paging) -> Page[NamedRule]:
    rules = read_registry(rt, caller).rules
    return page_of(rules, paging, lambda name: with_names(NamedRule, rules[name], name=name))


def get_rule(rt: Runtime, caller: Caller, name: str) -> NamedRule:
    return with_names(NamedRule, entry_named(read_registry(rt, caller).rules, name, "rule"), name=name)


def put_rule(rt: Runtime, caller: Caller, name: str, given: NamedRule) -> NamedRule:
    rule = without_names(Rule, given, name=name)
    with changing(rt, caller) as change:
        relation = change.registry.relation_types.get(rule.relation_type)
        if relation is None:
            raise Invalid("unknown_relation_type", f"There is no relation type named {rule.relation_type!r}.")
        if not relation.allows(rule.record_type, rule.to_entity_type):
            raise Invalid(
                "type_not_allowed",
                f"{rule.relation_type} does not lead from {rule.record_type} to {rule.to_entity_type}.",
            )
        change.store(rules=change.registry.rules | {name: rule})
    return with_names(NamedRule, rule, name=name)


def delete_rule(rt: Runtime, caller: Caller, name: str) -> NamedRule:
    with changing(rt, caller) as change:
        old = entry_named(change.registry.rules, name, "rule")
        change.store(rules=without(change.registry.rules, name))
    return with_names(NamedRule, old, name=name)
