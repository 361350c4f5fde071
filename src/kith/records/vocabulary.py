"""The record types, properties, values and relations that a scope uses, and checks of names against them."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from kith.db.comparable import number_of
from kith.domain.claims import ARCHIVED, DESCRIPTION
from kith.errors import Invalid
from kith.records.properties import DERIVED, Properties
from kith.records.reader import ScopeReader

# Properties and relations are those of this many records of each type.
SAMPLE = 2000
_MAX_TYPES = 30
_MAX_PROPERTIES = 60
_MAX_VALUES = 12


class UsedProperty(NamedTuple):
    name: str
    records: int
    distinct: int
    # The most common first.
    values: list[Any]
    # Where all values are numbers or all are dates, the least and the greatest.
    span: list[Any] | None


class UsedRelation(NamedTuple):
    name: str
    to_type: str


class UsedType(NamedTuple):
    name: str
    records: int
    stubs: int
    properties: list[UsedProperty]
    relations: list[UsedRelation]


def describe(reader: ScopeReader, record_type: str | None = None) -> list[UsedType]:
    """The most common type comes first."""
    counts = reader.fetch(
        f"""SELECT type, count(*) AS records, count(*) FILTER (WHERE {reader.moment.is_stub("r")}) AS stubs
        FROM records r WHERE {_listed(reader)} {"AND type = :type" if record_type else ""}
        GROUP BY type ORDER BY records DESC, type LIMIT {_MAX_TYPES}""",
        type=record_type,
    )
    return [
        UsedType(
            row.type, row.records, row.stubs, _properties(reader, row.type), _relations(reader, row.type)
        )
        for row in counts
    ]


def check_type(reader: ScopeReader, name: str) -> None:
    sql = "SELECT id FROM records WHERE scope_id = :scope AND type = :type LIMIT 1"
    if name not in reader.registry.properties and not reader.fetch(sql, type=name):
        types = [used.name for used in describe(reader)]
        raise Invalid(
            "unknown_type", f"No record has the type {name[:100]!r}. Use one of types.", types=types
        )


def check_properties(reader: ScopeReader, record_type: str | None, names: Iterable[str]) -> None:
    """A property is known if the registry has it, or if any record does."""
    for name in dict.fromkeys(names):
        properties = Properties(reader, record_type)
        if properties.is_defined(name):
            continue
        if not reader.fetch(f"{properties.holders_of(name)} LIMIT 1", **properties.params):
            raise Invalid(
                "unknown_property",
                f"No record has the property {name[:100]!r}. "
                f"Use one of properties, shown with their usual values, or one of {', '.join(DERIVED)}.",
                properties={
                    used.name: {held.name: held.span or held.values for held in used.properties}
                    for used in describe(reader, record_type)
                },
            )


def check_relations(reader: ScopeReader, names: Iterable[str]) -> None:
    types = reader.registry.relation_types
    for name in names:
        if name not in types:
            raise Invalid(
                "unknown_relation_type",
                f"There is no relation type {name[:100]!r}. Use one of relationTypes.",
                relationTypes=sorted(types),
            )


def _listed(reader: ScopeReader) -> str:
    return f"scope_id = :scope AND {reader.moment.canonical('r')} AND NOT {reader.moment.archived('r.id')}"


def _sample(reader: ScopeReader) -> str:
    return f"(SELECT id FROM records r WHERE {_listed(reader)} AND type = :type ORDER BY id LIMIT {SAMPLE}) r"


def _properties(reader: ScopeReader, record_type: str) -> list[UsedProperty]:
    return reader.fetch_as(
        UsedProperty,
        f"""WITH held AS (
            SELECT p.name, p.value FROM {_sample(reader)}, LATERAL (
                SELECT name, value FROM property_values p
                WHERE scope_id = :scope AND record_id = r.id AND {reader.moment.holds("p")} OFFSET 0) p
            WHERE p.name NOT IN ('{ARCHIVED}', '{DESCRIPTION}')),
        members AS (
            SELECT name, member, member #>> '{{}}' AS text, {number_of("member")} AS number, count(*) AS uses
            FROM held, jsonb_path_query(value, 'lax $[*]') AS member GROUP BY name, member)
        SELECT name, records, count(*), to_jsonb((array_agg(
                CASE WHEN length(text) > 80 THEN to_jsonb(left(text, 80) || '…') ELSE member END
                ORDER BY uses DESC, text))[1:{_MAX_VALUES}]),
            CASE WHEN count(number) = count(*) THEN jsonb_build_array(min(number), max(number))
                WHEN bool_and(text ~ '^[0-9]{{4}}-[0-9]{{2}}-[0-9]{{2}}(T|$)')
                THEN jsonb_build_array(left(min(text), 10), left(max(text), 10)) END
        FROM members JOIN (SELECT name, count(*) AS records FROM held GROUP BY name) holders USING (name)
        GROUP BY name, records ORDER BY records DESC, name LIMIT {_MAX_PROPERTIES}""",
        type=record_type,
    )


def _relations(reader: ScopeReader, record_type: str) -> list[UsedRelation]:
    return reader.fetch_as(
        UsedRelation,
        f"""SELECT DISTINCT e.relation_type, (SELECT type FROM records WHERE scope_id = :scope AND id = e.to_id)
        FROM {_sample(reader)}, LATERAL (
            SELECT relation_type, to_id FROM edges e
            WHERE scope_id = :scope AND from_id = r.id AND {reader.moment.holds("e")} LIMIT 1000) e
        ORDER BY 1, 2""",
        type=record_type,
    )
