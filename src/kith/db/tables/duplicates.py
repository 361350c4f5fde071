"""Pairs of records that a caller has said are two."""

from sqlalchemy import Column, Index, Table

from kith.db.tables.columns import Id, metadata, part_of, scope_key

dismissals = Table(
    "dismissals",
    metadata,
    scope_key(),
    Column("first_id", Id, primary_key=True),
    Column("second_id", Id, primary_key=True),
    part_of("records", "first_id"),
    part_of("records", "second_id"),
    # Erasing a record finds its rows from either end.
    Index("dismissals_by_second", "scope_id", "second_id"),
)
