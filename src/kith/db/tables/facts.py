"""Assertions, and the edges and property values that are folded from them."""

from typing import Any

from sqlalchemy import BigInteger, Boolean, CheckConstraint, Column, Double, Index, Table, Text, text
from sqlalchemy.dialects.postgresql import ARRAY, JSON, JSONB

from kith.db.comparable import folded_of, members_of, number_of, prefix_of
from kith.db.tables.columns import Id, Timestamp, in_scope, metadata, part_of, required, scope_key

assertions = Table(
    "assertions",
    metadata,
    scope_key(),
    Column("id", BigInteger, primary_key=True, autoincrement=False),
    required("source_id", BigInteger),
    # The memory that it was extracted from.
    Column("memory_id", BigInteger),
    required("subject_id", Id),
    required("given_subject_id", Id),
    required("is_edge", Boolean),
    required("predicate", Id),
    Column("object_id", Id),
    Column("given_object_id", Id),
    # A property's value. On an edge, its target as given, or the properties that a rule read.
    Column("value", JSONB),
    Column("label", Text),
    # holds, ended or rejected.
    required("stance", Id),
    required("channel", Id),
    # Whether a caller stated it, or the property that a rule read. Otherwise it was extracted.
    required("stated", Boolean),
    # The property that a rule read, and the name that the rule had.
    Column("via", Id),
    Column("rule", Id),
    required("confidence", Double),
    Column("valid_from", Timestamp),
    Column("valid_to", Timestamp),
    Column("quote", Text),
    # What a save with an externalId states is stored once, with the version that first stated it. `series` is then
    # the saveId. When a version stops stating it, the other two are set: the version before, and the new one's time.
    Column("series", Id),
    Column("last_source_id", BigInteger),
    Column("until", Timestamp),
    # When a caller said that this extracted claim is wrong.
    Column("dismissed_at", Timestamp),
    required("recorded_at", Timestamp),
    part_of("sources", "source_id"),
    CheckConstraint("stance IN ('holds', 'ended', 'rejected')", name="assertions_stance"),
    Index("assertions_by_slot", "scope_id", "subject_id", "predicate", "object_id"),
    Index("assertions_by_object", "scope_id", "object_id", postgresql_where=text("object_id IS NOT NULL")),
    Index("assertions_by_source", "scope_id", "source_id"),
    Index(
        "assertions_by_series",
        "scope_id",
        "series",
        "last_source_id",
        postgresql_where=text("series IS NOT NULL"),
    ),
)


def _folded(table: str) -> list[Any]:
    """One version of an interval. Intervals are [from, to), and a null bound is open."""
    return [
        scope_key(),
        Column("id", BigInteger, primary_key=True, autoincrement=False),
        required("source", Id),
        required("confidence", Double),
        Column("valid_from", Timestamp),
        Column("valid_to", Timestamp),
        required("recorded_from", Timestamp),
        Column("recorded_to", Timestamp),
        # Assertions that support the interval, and extracted ones that disagree with it. Both grow in
        # place, so a read with knownAt leaves out those that were recorded later.
        required("evidence_ids", ARRAY(BigInteger)),
        required("conflict_ids", ARRAY(BigInteger)),
        CheckConstraint("valid_from < valid_to", name=f"{table}_valid"),
        CheckConstraint("recorded_from < recorded_to", name=f"{table}_recorded"),
        Index(f"{table}_in_conflict", "scope_id", "id", postgresql_where=text("conflict_ids <> '{}'")),
    ]


edges = Table(
    "edges",
    metadata,
    *_folded("edges"),
    # The public id, which all versions share.
    required("edge_id", Id),
    required("from_id", Id),
    required("relation_type", Id),
    required("to_id", Id),
    Column("label", Text),
    required("evidence_document_ids", ARRAY(Text)),
    part_of("records", "from_id"),
    part_of("records", "to_id"),
    Index("edges_out", "scope_id", "from_id", "relation_type", "to_id"),
    Index("edges_in", "scope_id", "to_id", "relation_type", "from_id"),
    Index("edges_by_public_id", "scope_id", "edge_id"),
    Index(
        "edges_by_document",
        "evidence_document_ids",
        postgresql_using="gin",
        postgresql_where=text("evidence_document_ids <> '{}'"),
    ),
)

property_values = Table(
    "property_values",
    metadata,
    *_folded("property_values"),
    required("record_id", Id),
    required("name", Id),
    required("value", JSONB),
    # See `db.comparable`.
    Column("folded", JSONB),
    part_of("records", "record_id"),
    Index("property_values_by_record", "scope_id", "record_id", "name"),
    # These serve record search. Their conditions keep the planner from choosing them for other look-ups.
    *(
        Index(name, "scope_id", "name", text(f"({form})"), postgresql_where=text(f"({form}) IS NOT NULL"))
        for name, form in (
            ("property_values_by_text", prefix_of(folded_of())),
            ("property_values_by_number", number_of("value")),
        )
    ),
    Index(
        "property_values_by_member",
        text(f"({members_of('scope_id', 'name', folded_of())}) jsonb_path_ops"),
        postgresql_using="gin",
        postgresql_where=text("jsonb_typeof(value) = 'array'"),
    ),
)

# What each commit changed, in commit order. It holds ids and no text.
changes = Table(
    "changes",
    metadata,
    scope_key(),
    Column("id", BigInteger, primary_key=True, autoincrement=False),
    # Each entry is a kind, an id and an action.
    required("entries", JSON),
    required("recorded_at", Timestamp),
    in_scope(),
)
