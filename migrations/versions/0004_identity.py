"""When an address stopped or started being a record's current one."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.create_table(
        "address_changes",
        sa.Column("scope_id", sa.Integer(), primary_key=True, autoincrement=False),
        sa.Column("identity_id", sa.BigInteger(), primary_key=True, autoincrement=False),
        sa.Column("recorded_at", sa.DateTime(timezone=True), primary_key=True),
        sa.Column("is_current", sa.Boolean(), nullable=False),
        sa.Column("source_id", sa.BigInteger()),
        sa.ForeignKeyConstraint(
            ["scope_id", "identity_id"], ["identities.scope_id", "identities.id"], ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(
            ["scope_id", "source_id"], ["sources.scope_id", "sources.id"], ondelete="SET NULL (source_id)"
        ),
    )
    op.create_index("address_changes_by_source", "address_changes", ["scope_id", "source_id"])
