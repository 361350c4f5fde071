"""Imports, the rows that they have yet to store, and what they stored last."""

from sqlalchemy import BigInteger, Column, Index, Integer, LargeBinary, Table, Text
from sqlalchemy.dialects.postgresql import ARRAY, JSON

from kith.db.tables.columns import Id, Timestamp, in_scope, metadata, part_of, required, scope_key

# It holds no cell of the file, so an erasure has nothing to do here.
imports = Table(
    "imports",
    metadata,
    scope_key(),
    Column("id", Id, primary_key=True),
    required("mapping", JSON),
    required("headers", ARRAY(Text)),
    required("row_count", Integer),
    required("progress", JSON),
    # The scope's number when it was accepted, which tells later erasures from earlier ones.
    required("first_number", BigInteger, "0"),
    required("created_at", Timestamp),
    Column("written_at", Timestamp),
    in_scope(),
)

# One transaction's share of a file, as compressed JSON. That transaction deletes it.
import_parts = Table(
    "import_parts",
    metadata,
    scope_key(),
    Column("import_id", Id, primary_key=True),
    Column("number", Integer, primary_key=True, autoincrement=False),
    required("content", LargeBinary),
    part_of("imports", "import_id"),
)

# What a row said when it was last stored, so that an unchanged one costs one look-up.
imported_rows = Table(
    "imported_rows",
    metadata,
    scope_key(),
    Column("external_id", Id, primary_key=True),
    required("digest", Id),
    required("source_id", BigInteger),
    part_of("sources", "source_id"),
    Index("imported_rows_by_source", "scope_id", "source_id"),
)
