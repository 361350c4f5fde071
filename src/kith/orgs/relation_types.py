"""The kinds of edge that an org allows."""

from collections.abc import Iterable

from kith.db.sql import fetch_one
from kith.domain.registry import RelationType
from kith.errors import Conflict
from kith.ledger.refold import announce_version, refold_relation
from kith.orgs.registry import (
    entry_named,
    page_of,
    read_registry,
    registry_change,
    with_names,
    without,
    without_names,
)
from kith.runtime import Caller, Runtime
from kith.schemas.base import Page, Paging
from kith.schemas.registry import NamedRelationType


def list_relation_types(rt: Runtime, caller: Caller, paging: Paging) -> Page[NamedRelationType]:
    types = read_registry(rt, caller).relation_types
    return page_of(types, paging, lambda name: with_names(NamedRelationType, types[name], name=name))


def get_relation_type(rt: Runtime, caller: Caller, name: str) -> NamedRelationType:
    found = entry_named(read_registry(rt, caller).relation_types, name, "relation type")
    return with_names(NamedRelationType, found, name=name)


def put_relation_type(rt: Runtime, caller: Caller, name: str, given: NamedRelationType) -> NamedRelationType:
    new = without_names(RelationType, given, name=name)
    with registry_change(rt, caller) as change:
        _refuse_for_rules(
            "These end types do not fit",
            (
                rule_name
                for rule_name, rule in change.registry.rules.items()
                if rule.relation_type == name and not new.allows(rule.record_type, rule.to_entity_type)
            ),
        )
        old = change.registry.relation_types.get(name)
        change.store(relation_types=change.registry.relation_types | {name: new})
        if old and (old.single_valued, old.symmetric) != (new.single_valued, new.symmetric):
            refold_relation(change.conn, caller.org_id, name, change.registry, change.version)
        return change.reply.set(with_names(NamedRelationType, new, name=name))


def delete_relation_type(rt: Runtime, caller: Caller, name: str) -> NamedRelationType:
    with registry_change(rt, caller) as change:
        old = entry_named(change.registry.relation_types, name, "relation type")
        _refuse_for_rules(
            f"{name} is used by",
            (rule_name for rule_name, rule in change.registry.rules.items() if rule.relation_type == name),
        )
        change.store(relation_types=without(change.registry.relation_types, name))
        announce_version(change.conn, caller.org_id, change.version)
        if stated := fetch_one(
            change.conn,
            """SELECT s.name FROM scopes s, LATERAL (
                SELECT FROM assertions a WHERE a.scope_id = s.id AND a.is_edge AND a.predicate = :name LIMIT 1
            ) AS found WHERE s.org_id = :org LIMIT 1""",
            name=name,
            org=caller.org_id,
        ):
            raise Conflict(
                "in_use", f"{name} is used by edges, current or past, in the scope {stated.name!r}."
            )
        return change.reply.set(with_names(NamedRelationType, old, name=name))


def _refuse_for_rules(why: str, names: Iterable[str]) -> None:
    if rules := sorted(names):
        raise Conflict(
            "in_use", f"{why} the rules {', '.join(rules)}. Change or delete them first.", rules=rules
        )
