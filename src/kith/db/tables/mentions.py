"""The mention index: the keys of known records that each memory holds."""

from sqlalchemy import BigInteger, Column, Index, Table

from kith.db.tables.columns import Id, metadata, part_of, scope_key

mentions = Table(
    "mentions",
    metadata,
    scope_key(),
    Column("key", Id, primary_key=True),
    Column("memory_id", BigInteger, primary_key=True, autoincrement=False),
    part_of("memories", "memory_id"),
    Index("mentions_by_memory", "scope_id", "memory_id"),
)
