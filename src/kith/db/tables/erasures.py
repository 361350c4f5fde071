"""What an erasure left to be looked at."""

from sqlalchemy import BigInteger, Column, Table

from kith.db.tables.columns import Id, in_scope, metadata, required, scope_key

# A place that may still name an erased record. See `ledger.places`.
named_places = Table(
    "named_places",
    metadata,
    scope_key(),
    Column("erasure_id", Id, primary_key=True),
    Column("id", BigInteger, primary_key=True, autoincrement=False),
    required("kind", Id),
    required("row_id", BigInteger),
    in_scope(),
)
