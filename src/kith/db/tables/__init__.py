"""The declared schema. A test compares it with what the migrations build."""

from kith.db.tables import accounts, duplicates, facts, imports, jobs, mentions, records, search, sources
from kith.db.tables.columns import metadata

__all__ = [
    "accounts",
    "duplicates",
    "facts",
    "imports",
    "jobs",
    "mentions",
    "metadata",
    "records",
    "search",
    "sources",
]
