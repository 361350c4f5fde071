"""The keyword and vector indexes. All of it can be rebuilt from the other tables.

A `shelf` is what one search ranks: the memories of saves, or the sections of documents. The replaced text of
each has a shelf of its own.
"""

from pgvector.sqlalchemy import HALFVEC
from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    ForeignKeyConstraint,
    Identity,
    Index,
    Integer,
    PrimaryKeyConstraint,
    SmallInteger,
    Table,
    Text,
)
from sqlalchemy.dialects.postgresql import ARRAY

from kith.db.tables.columns import Id, Timestamp, in_scope, metadata, part_of, required, scope_key

# All that BM25 needs of one term in one memory, read from the index alone.
postings = Table(
    "postings",
    metadata,
    required("scope_id", Integer),
    required("shelf", SmallInteger),
    required("term", Id),
    required("memory_id", BigInteger),
    required("frequency", SmallInteger),
    required("length", SmallInteger),
    PrimaryKeyConstraint(
        "scope_id", "shelf", "term", "memory_id", postgresql_include=["frequency", "length"]
    ),
    in_scope(),
)

# Leads from a memory to its postings, at a fraction of the cost of a second index on them.
memory_terms = Table(
    "memory_terms",
    metadata,
    scope_key(),
    Column("memory_id", BigInteger, primary_key=True, autoincrement=False),
    required("shelf", SmallInteger),
    required("length", SmallInteger),
    required("terms", ARRAY(Text)),
    part_of("memories", "memory_id"),
)

# How many memories hold each term.
term_counts = Table(
    "term_counts",
    metadata,
    scope_key(),
    Column("shelf", SmallInteger, primary_key=True, autoincrement=False),
    Column("term", Id, primary_key=True),
    required("memories", Integer),
    in_scope(),
)

# How many memories a shelf holds, and the sum of their lengths.
shelves = Table(
    "shelves",
    metadata,
    scope_key(),
    Column("shelf", SmallInteger, primary_key=True, autoincrement=False),
    required("memories", Integer),
    required("length", BigInteger),
    in_scope(),
)

# The times that a memory's text tells of: whole days in UTC, from `starts_at` up to but without `ends_at`.
memory_periods = Table(
    "memory_periods",
    metadata,
    scope_key(),
    Column("memory_id", BigInteger, primary_key=True, autoincrement=False),
    Column("starts_at", Timestamp, primary_key=True),
    Column("ends_at", Timestamp, primary_key=True),
    part_of("memories", "memory_id"),
    Index("memory_periods_by_time", "scope_id", "ends_at", "starts_at", "memory_id"),
)

memory_vectors = Table(
    "memory_vectors",
    metadata,
    scope_key(),
    Column("memory_id", BigInteger, primary_key=True, autoincrement=False),
    required("shelf", SmallInteger),
    required("dimensions", SmallInteger),
    required("embedder", Id),
    required("vector", HALFVEC),
    # Rises as vectors are stored. An HNSW index covers those up to some number.
    Column("arrival", BigInteger, Identity(), nullable=False),
    part_of("memories", "memory_id"),
    Index("memory_vectors_by_space", "scope_id", "embedder", "dimensions", "shelf", "arrival"),
)

# A record's description is its name and current properties as one text. Only its digest is kept.
record_vectors = Table(
    "record_vectors",
    metadata,
    scope_key(),
    Column("record_id", Id, primary_key=True),
    required("digest", Id),
    required("dimensions", SmallInteger),
    required("embedder", Id),
    required("vector", HALFVEC),
    required("shelf", SmallInteger),
    Column("arrival", BigInteger, Identity(), nullable=False),
    part_of("records", "record_id"),
    Index("record_vectors_by_space", "scope_id", "embedder", "dimensions", "shelf", "arrival"),
)

# The HNSW indexes that are ready. They are made as scopes grow, so no migration knows them.
vector_indexes = Table(
    "vector_indexes",
    metadata,
    scope_key(),
    Column("embedder", Id, primary_key=True),
    Column("dimensions", SmallInteger, primary_key=True, autoincrement=False),
    Column("shelf", SmallInteger, primary_key=True, autoincrement=False),
    required("name", Id),
    required("indexed_through", BigInteger),
    required("indexed", BigInteger),
    in_scope(),
)

record_terms = Table(
    "record_terms",
    metadata,
    scope_key(),
    Column("term", Id, primary_key=True),
    Column("record_id", Id, primary_key=True),
    ForeignKeyConstraint(
        ["scope_id", "record_id"], ["record_vectors.scope_id", "record_vectors.record_id"], ondelete="CASCADE"
    ),
    Index("record_terms_by_record", "scope_id", "record_id"),
)

# The terms of each row of `property_values`, for the records whose values have not always been the same.
value_terms = Table(
    "value_terms",
    metadata,
    scope_key(),
    Column("term", Id, primary_key=True),
    Column("record_id", Id, primary_key=True),
    Column("value_id", BigInteger, primary_key=True, autoincrement=False),
    part_of("records", "record_id"),
    Index("value_terms_by_record", "scope_id", "record_id", "value_id"),
)

# When one of a record's values next starts or stops holding, so that it must be described again.
description_expiries = Table(
    "description_expiries",
    metadata,
    scope_key(),
    Column("record_id", Id, primary_key=True),
    required("expires_at", Timestamp),
    part_of("records", "record_id"),
    Index("description_expiries_by_time", "expires_at"),
)

mentions = Table(
    "mentions",
    metadata,
    scope_key(),
    Column("key", Id, primary_key=True),
    # Whether the memory's text has been replaced.
    Column("replaced", Boolean, primary_key=True, server_default="false"),
    Column("memory_id", BigInteger, primary_key=True, autoincrement=False),
    part_of("memories", "memory_id"),
    Index("mentions_by_memory", "scope_id", "memory_id"),
)
