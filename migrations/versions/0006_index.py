"""Replaced text apart from current text, and records' descriptions in valid time."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"

Id = sa.Text(collation="C")


def upgrade() -> None:
    for table in ("mentions", "links"):
        op.add_column(table, sa.Column("replaced", sa.Boolean(), nullable=False, server_default="false"))
    op.drop_constraint("mentions_pkey", "mentions")
    op.create_primary_key("mentions_pkey", "mentions", ["scope_id", "key", "replaced", "memory_id"])
    op.drop_index("links_by_record")
    op.create_index("links_by_record", "links", ["scope_id", "record_id", "replaced"])
    for name, columns, condition in (
        ("record", ["record_id", "observed_at"], "kind = 'save' AND content IS NOT NULL"),
        ("time", ["observed_at"], "kind <> 'correction' AND content IS NOT NULL"),
        ("conversation", ["conversation_id", "observed_at", "id"], "conversation_id IS NOT NULL"),
    ):
        op.create_index(
            f"sources_current_by_{name}",
            "sources",
            ["scope_id", *columns],
            postgresql_where=sa.text(f"{condition} AND withdrawn_at IS NULL"),
        )
    op.create_table(
        "value_terms",
        sa.Column("scope_id", sa.Integer(), primary_key=True),
        sa.Column("term", Id, primary_key=True),
        sa.Column("record_id", Id, primary_key=True),
        sa.Column("value_id", sa.BigInteger(), primary_key=True),
        _part_of_record(),
    )
    op.create_index("value_terms_by_record", "value_terms", ["scope_id", "record_id", "value_id"])
    op.create_table(
        "description_expiries",
        sa.Column("scope_id", sa.Integer(), primary_key=True),
        sa.Column("record_id", Id, primary_key=True),
        sa.Column("expires_at", sa.DateTime(timezone=True), nullable=False),
        _part_of_record(),
    )
    op.create_index("description_expiries_by_time", "description_expiries", ["expires_at"])


def _part_of_record() -> sa.ForeignKeyConstraint:
    return sa.ForeignKeyConstraint(
        ["scope_id", "record_id"], ["records.scope_id", "records.id"], ondelete="CASCADE"
    )
