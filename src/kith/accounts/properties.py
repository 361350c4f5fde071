"""The property schema. It types what is saved from now on; stored values stay as they were given."""

from kith.accounts.registry import (
    changing,
    entry_named,
    page_of,
    read_registry,
    with_names,
    without,
    without_names,
)
from kith.domain.registry import Property
from kith.runtime import Caller, Runtime
from kith.schemas.base import Page
from kith.schemas.registry import NamedProperty, PropertiesQuery


def list_properties(rt: Runtime, caller: Caller, query: PropertiesQuery) -> Page[NamedProperty]:
    properties = {
        f"{record_type} {name}": (record_type, name, entry)
        for record_type, entries in read_registry(rt, caller).properties.items()
        if query.type in (None, record_type)
        for name, entry in entries.items()
    }
    return page_of(properties, query, lambda key: _named(*properties[key]))


def get_property(rt: Runtime, caller: Caller, record_type: str, name: str) -> NamedProperty:
    entries = read_registry(rt, caller).properties.get(record_type, {})
    return _named(record_type, name, entry_named(entries, name, "property"))


def put_property(
    rt: Runtime, caller: Caller, record_type: str, name: str, given: NamedProperty
) -> NamedProperty:
    new = without_names(Property, given, type=record_type, name=name)
    with changing(rt, caller) as change:
        schema = change.registry.properties
        change.store(properties=schema | {record_type: schema.get(record_type, {}) | {name: new}})
    return _named(record_type, name, new)


def delete_property(rt: Runtime, caller: Caller, record_type: str, name: str) -> NamedProperty:
    with changing(rt, caller) as change:
        schema = change.registry.properties
        old = entry_named(schema.get(record_type, {}), name, "property")
        rest = schema | {record_type: without(schema[record_type], name)}
        change.store(properties={kept_type: entries for kept_type, entries in rest.items() if entries})
    return _named(record_type, name, old)


def _named(record_type: str, name: str, entry: Property) -> NamedProperty:
    return with_names(NamedProperty, entry, type=record_type, name=name)
