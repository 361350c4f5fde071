"""Assertions that span the versions of a save, dismissed conflicts, and where evidence came from."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

Id = sa.Text(collation="C")
Time = sa.DateTime(timezone=True)


def upgrade() -> None:
    op.add_column("scopes", sa.Column("data_version", sa.Integer(), nullable=False, server_default="1"))
    op.alter_column("scopes", "data_version", server_default="2")
    op.add_column("sources", sa.Column("import_id", Id))
    op.add_column("sources", sa.Column("import_row", sa.Integer()))
    op.add_column("assertions", sa.Column("rule", Id))
    op.add_column("assertions", sa.Column("series", Id))
    op.add_column("assertions", sa.Column("last_source_id", sa.BigInteger()))
    op.add_column("assertions", sa.Column("until", Time))
    op.add_column("assertions", sa.Column("dismissed_at", Time))
    op.create_index(
        "assertions_by_series",
        "assertions",
        ["scope_id", "series", "last_source_id"],
        postgresql_where=sa.text("series IS NOT NULL"),
    )
