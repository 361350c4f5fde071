"""The places that still name an erased record, and indexes that lead an erasure to kept replies."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

Id = sa.Text(collation="C")


def upgrade() -> None:
    op.create_table(
        "named_places",
        sa.Column("scope_id", sa.Integer(), primary_key=True, autoincrement=False),
        sa.Column("erasure_id", Id, primary_key=True),
        sa.Column("id", sa.BigInteger(), primary_key=True, autoincrement=False),
        sa.Column("kind", Id, nullable=False),
        sa.Column("row_id", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(
            ["scope_id"], ["scopes.id"], name="named_places_scope_id_fkey", ondelete="CASCADE"
        ),
    )
    op.execute(
        """CREATE INDEX replies_by_string ON replies
        USING gin (jsonb_path_query_array(reply, 'strict $.**?(@.type() == "string")'))
        WITH (gin_pending_list_limit = 64)"""
    )
    op.execute(
        """CREATE INDEX replies_by_shown_record ON replies
        USING gin (jsonb_path_query_array(reply, 'strict $.**."recordId"')) WITH (gin_pending_list_limit = 64)
        WHERE reply @? '$?(exists (@."properties") || exists (@."records"."properties"))'"""
    )
    op.execute(
        """CREATE INDEX replies_with_remarks ON replies ((scope_id + 0)) WHERE reply @?
        '$?(exists (@."warnings"[0]) || exists (@."dropped"[0]) || exists (@."job"."dropped"[0]) || exists (@."error"))'"""
    )
