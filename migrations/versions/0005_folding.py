"""Folded copies of values and keys, by which search ignores case and accents in any locale."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import JSONB

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.add_column("identities", sa.Column("folded", sa.Text(collation="C")))
    op.create_index(
        "identities_by_folded",
        "identities",
        ["scope_id", sa.literal_column("left(folded, 100)")],
        postgresql_where=sa.text("folded IS NOT NULL"),
    )
    op.add_column("property_values", sa.Column("folded", JSONB()))
    op.drop_index("property_values_by_text")
    prefix = """(lower(left(coalesce(folded, value) #>> '{}', 100) COLLATE "C"))"""
    op.create_index(
        "property_values_by_text",
        "property_values",
        ["scope_id", "name", sa.literal_column(prefix)],
        postgresql_where=sa.text(f"{prefix} IS NOT NULL"),
    )
    op.drop_index("property_values_by_member")
    members = """CAST('{"' || CAST(scope_id AS text) || md5(name) || '": '
        || lower(CAST(coalesce(folded, value) AS text) COLLATE "C") || '}' AS jsonb)"""
    op.create_index(
        "property_values_by_member",
        "property_values",
        [sa.literal_column(f"({members}) jsonb_path_ops")],
        postgresql_using="gin",
        postgresql_where=sa.text("jsonb_typeof(value) = 'array'"),
    )
