"""The whole schema."""

import sqlalchemy as sa
from alembic import op
from pgvector.sqlalchemy import HALFVEC
from sqlalchemy.dialects import postgresql

revision = "0001"
down_revision = None

Id = sa.Text(collation="C")
Time = sa.DateTime(timezone=True)


def upgrade() -> None:
    op.execute("CREATE EXTENSION IF NOT EXISTS vector")
    op.create_table(
        "orgs",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("name", Id, nullable=False),
        sa.Column("registry", postgresql.JSONB(), nullable=False),
        sa.Column("registry_version", sa.Integer(), server_default="1", nullable=False),
        sa.Column("created_at", Time, server_default=sa.text("now()"), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("orgs_pkey")),
        sa.UniqueConstraint("name", name=op.f("orgs_name_key")),
    )
    op.create_table(
        "api_keys",
        sa.Column("id", Id, nullable=False),
        sa.Column("org_id", sa.Integer(), nullable=False),
        sa.Column("digest", Id, nullable=False),
        sa.Column("role", sa.Text(), nullable=False),
        sa.Column("scope", Id, nullable=True),
        sa.Column("label", sa.Text(), nullable=True),
        sa.Column("created_at", Time, server_default=sa.text("now()"), nullable=False),
        sa.Column("revoked_at", Time, nullable=True),
        sa.CheckConstraint("role IN ('read', 'write', 'admin')", name="api_keys_role"),
        sa.ForeignKeyConstraint(
            ["org_id"], ["orgs.id"], name=op.f("api_keys_org_id_fkey"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("api_keys_pkey")),
        sa.UniqueConstraint("digest", name=op.f("api_keys_digest_key")),
    )
    op.create_table(
        "scopes",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("org_id", sa.Integer(), nullable=True),
        sa.Column("name", Id, nullable=False),
        sa.Column("last_number", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("registry_version", sa.Integer(), server_default="0", nullable=False),
        sa.Column("has_text", sa.Boolean(), server_default="false", nullable=False),
        sa.Column("stamped_at", Time, server_default=sa.text("now()"), nullable=False),
        sa.Column("created_at", Time, server_default=sa.text("now()"), nullable=False),
        sa.ForeignKeyConstraint(["org_id"], ["orgs.id"], name=op.f("scopes_org_id_fkey")),
        sa.PrimaryKeyConstraint("id", name=op.f("scopes_pkey")),
        sa.UniqueConstraint("org_id", "name", name=op.f("scopes_org_id_name_key")),
    )
    op.create_table(
        "usage",
        sa.Column("org_id", sa.Integer(), nullable=False),
        sa.Column("day", sa.Date(), nullable=False),
        sa.Column("channel", Id, nullable=False),
        sa.Column("calls", sa.BigInteger(), nullable=False),
        sa.Column("input_tokens", sa.BigInteger(), nullable=False),
        sa.Column("output_tokens", sa.BigInteger(), nullable=False),
        sa.Column("cost_usd", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(["org_id"], ["orgs.id"], name=op.f("usage_org_id_fkey"), ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("org_id", "day", "channel", name=op.f("usage_pkey")),
    )
    op.create_table(
        "changes",
        sa.Column("scope_id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("id", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("entries", postgresql.JSON(), nullable=False),
        sa.Column("recorded_at", Time, nullable=False),
        sa.ForeignKeyConstraint(
            ["scope_id"], ["scopes.id"], name=op.f("changes_scope_id_fkey"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("scope_id", "id", name=op.f("changes_pkey")),
    )
    op.create_table(
        "imports",
        sa.Column("scope_id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("id", Id, nullable=False),
        sa.Column("mapping", postgresql.JSON(), nullable=False),
        sa.Column("headers", postgresql.ARRAY(sa.Text()), nullable=False),
        sa.Column("row_count", sa.Integer(), nullable=False),
        sa.Column("progress", postgresql.JSON(), nullable=False),
        sa.Column("first_number", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("created_at", Time, nullable=False),
        sa.Column("written_at", Time, nullable=True),
        sa.ForeignKeyConstraint(
            ["scope_id"], ["scopes.id"], name=op.f("imports_scope_id_fkey"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("scope_id", "id", name=op.f("imports_pkey")),
    )
    op.create_table(
        "job_steps",
        sa.Column("scope_id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("job_id", Id, nullable=False),
        sa.Column("queue", Id, nullable=False),
        sa.Column("org_id", sa.Integer(), nullable=False),
        sa.Column("source_id", sa.BigInteger(), nullable=True),
        sa.Column("text_source_id", sa.BigInteger(), nullable=True),
        sa.Column("work", postgresql.ARRAY(sa.Text()), nullable=False),
        sa.Column("lane", Id, nullable=True),
        sa.Column("status", Id, server_default="queued", nullable=False),
        sa.Column("attempts", sa.Integer(), server_default="0", nullable=False),
        sa.Column("failures", sa.Integer(), server_default="0", nullable=False),
        sa.Column("due_at", Time, nullable=False),
        sa.Column("lease", Id, nullable=True),
        sa.Column("error", sa.Text(), nullable=True),
        sa.Column("result", postgresql.JSONB(), nullable=True),
        sa.Column("created_at", Time, nullable=False),
        sa.Column("finished_at", Time, nullable=True),
        sa.CheckConstraint("status IN ('queued', 'running', 'done', 'failed')", name="job_steps_status"),
        sa.ForeignKeyConstraint(
            ["scope_id"], ["scopes.id"], name=op.f("job_steps_scope_id_fkey"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("scope_id", "job_id", "queue", name=op.f("job_steps_pkey")),
    )
    op.create_index(
        "job_steps_by_age", "job_steps", ["finished_at"], postgresql_where=sa.text("status = 'done'")
    )
    op.create_index("job_steps_by_source", "job_steps", ["scope_id", "source_id"])
    op.create_index(
        "job_steps_due",
        "job_steps",
        ["queue", "org_id", "scope_id", "due_at"],
        postgresql_where=sa.text("status IN ('queued', 'running')"),
    )
    op.create_index(
        "job_steps_in_lane",
        "job_steps",
        ["scope_id", "lane", "source_id", "job_id"],
        postgresql_where=sa.text("lane IS NOT NULL AND status IN ('queued', 'running')"),
    )
    op.create_index(
        "job_steps_open", "job_steps", ["scope_id", "job_id"], postgresql_where=sa.text("status <> 'done'")
    )
    op.create_table(
        "postings",
        sa.Column("scope_id", sa.Integer(), nullable=False),
        sa.Column("shelf", sa.SmallInteger(), nullable=False),
        sa.Column("term", Id, nullable=False),
        sa.Column("memory_id", sa.BigInteger(), nullable=False),
        sa.Column("frequency", sa.SmallInteger(), nullable=False),
        sa.Column("length", sa.SmallInteger(), nullable=False),
        sa.ForeignKeyConstraint(
            ["scope_id"], ["scopes.id"], name=op.f("postings_scope_id_fkey"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint(
            "scope_id",
            "shelf",
            "term",
            "memory_id",
            name=op.f("postings_pkey"),
            postgresql_include=["frequency", "length"],
        ),
    )
    op.create_table(
        "records",
        sa.Column("scope_id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("id", Id, nullable=False),
        sa.Column("type", Id, nullable=False),
        sa.Column("name", sa.Text(), nullable=True),
        sa.Column("named_at", Time, nullable=True),
        sa.Column("owner_id", Id, nullable=True),
        sa.Column("recorded_at", Time, nullable=False),
        sa.Column("promoted_at", Time, nullable=True),
        sa.Column("removed_at", Time, nullable=True),
        sa.Column("canonical_id", Id, nullable=True),
        sa.ForeignKeyConstraint(
            ["scope_id"], ["scopes.id"], name=op.f("records_scope_id_fkey"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("scope_id", "id", name=op.f("records_pkey")),
    )
    op.create_index(
        "records_by_owner",
        "records",
        ["scope_id", "owner_id"],
        postgresql_where=sa.text("owner_id IS NOT NULL"),
    )
    op.create_index("records_by_type", "records", ["scope_id", "type", "id"])
    op.create_index(
        "records_merged",
        "records",
        ["scope_id", "canonical_id"],
        postgresql_where=sa.text("canonical_id IS NOT NULL"),
    )
    op.create_table(
        "replies",
        sa.Column("scope_id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("key", Id, nullable=False),
        sa.Column("part", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("request_digest", Id, nullable=False),
        sa.Column("reply", postgresql.JSONB(), nullable=True),
        sa.Column("created_at", Time, server_default=sa.text("now()"), nullable=False),
        sa.ForeignKeyConstraint(
            ["scope_id"], ["scopes.id"], name=op.f("replies_scope_id_fkey"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("scope_id", "key", "part", name=op.f("replies_pkey")),
    )
    op.create_index("replies_by_age", "replies", ["created_at"])
    op.create_table(
        "shelves",
        sa.Column("scope_id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("shelf", sa.SmallInteger(), autoincrement=False, nullable=False),
        sa.Column("memories", sa.Integer(), nullable=False),
        sa.Column("length", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(
            ["scope_id"], ["scopes.id"], name=op.f("shelves_scope_id_fkey"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("scope_id", "shelf", name=op.f("shelves_pkey")),
    )
    op.create_table(
        "sources",
        sa.Column("scope_id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("id", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("public_id", Id, nullable=False),
        sa.Column("kind", Id, nullable=False),
        sa.Column("record_id", Id, nullable=True),
        sa.Column("given_record_id", Id, nullable=True),
        sa.Column("external_id", Id, nullable=True),
        sa.Column("name", Id, nullable=True),
        sa.Column("type", sa.Text(), nullable=True),
        sa.Column("content", sa.Text(), nullable=True),
        sa.Column("speaker", sa.Text(), nullable=True),
        sa.Column("role", sa.Text(), nullable=True),
        sa.Column("conversation_id", Id, nullable=True),
        sa.Column("tags", postgresql.ARRAY(sa.Text()), nullable=False),
        sa.Column("switches", postgresql.ARRAY(sa.Text()), nullable=False),
        sa.Column("registry_version", sa.Integer(), nullable=False),
        sa.Column("digest", Id, nullable=False),
        sa.Column("stated_digest", Id, nullable=False),
        sa.Column("text_digest", Id, nullable=True),
        sa.Column("observed_at", Time, nullable=False),
        sa.Column("dated", sa.Boolean(), nullable=False),
        sa.Column("utc_offset", sa.Integer(), nullable=False),
        sa.Column("repeats", postgresql.ARRAY(Time), nullable=False),
        sa.Column("text_repeats", postgresql.ARRAY(Time), nullable=False),
        sa.Column("until", Time, nullable=True),
        sa.Column("recorded_at", Time, nullable=False),
        sa.Column("withdrawn_at", Time, nullable=True),
        sa.CheckConstraint("kind IN ('save', 'document', 'correction')", name="sources_kind"),
        sa.ForeignKeyConstraint(
            ["scope_id"], ["scopes.id"], name=op.f("sources_scope_id_fkey"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("scope_id", "id", name=op.f("sources_pkey")),
    )
    op.create_index(
        "sources_by_conversation",
        "sources",
        ["scope_id", "conversation_id", "observed_at", "id"],
        postgresql_where=sa.text("conversation_id IS NOT NULL"),
    )
    op.create_index("sources_by_public_id", "sources", ["scope_id", "public_id"])
    op.create_index("sources_by_record", "sources", ["scope_id", "record_id", "digest"])
    op.create_index(
        "sources_by_record_time",
        "sources",
        ["scope_id", "record_id", "observed_at"],
        postgresql_where=sa.text("kind = 'save'"),
    )
    op.create_index(
        "sources_by_tag",
        "sources",
        ["tags"],
        postgresql_using="gin",
        postgresql_where=sa.text("tags <> '{}'"),
    )
    op.create_index(
        "sources_by_time",
        "sources",
        ["scope_id", "observed_at"],
        postgresql_where=sa.text("kind <> 'correction'"),
    )
    op.create_index(
        "sources_documents",
        "sources",
        ["scope_id", "name"],
        unique=True,
        postgresql_where=sa.text("kind = 'document' AND withdrawn_at IS NULL"),
    )
    op.create_table(
        "term_counts",
        sa.Column("scope_id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("shelf", sa.SmallInteger(), autoincrement=False, nullable=False),
        sa.Column("term", Id, nullable=False),
        sa.Column("memories", sa.Integer(), nullable=False),
        sa.ForeignKeyConstraint(
            ["scope_id"], ["scopes.id"], name=op.f("term_counts_scope_id_fkey"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("scope_id", "shelf", "term", name=op.f("term_counts_pkey")),
    )
    op.create_table(
        "tombstones",
        sa.Column("scope_id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("mark", Id, nullable=False),
        sa.Column("number", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(
            ["scope_id"], ["scopes.id"], name=op.f("tombstones_scope_id_fkey"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("scope_id", "mark", name=op.f("tombstones_pkey")),
    )
    op.create_table(
        "vector_indexes",
        sa.Column("scope_id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("embedder", Id, nullable=False),
        sa.Column("dimensions", sa.SmallInteger(), autoincrement=False, nullable=False),
        sa.Column("shelf", sa.SmallInteger(), autoincrement=False, nullable=False),
        sa.Column("name", Id, nullable=False),
        sa.Column("indexed_through", sa.BigInteger(), nullable=False),
        sa.Column("indexed", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(
            ["scope_id"], ["scopes.id"], name=op.f("vector_indexes_scope_id_fkey"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint(
            "scope_id", "embedder", "dimensions", "shelf", name=op.f("vector_indexes_pkey")
        ),
    )
    op.create_table(
        "assertions",
        sa.Column("scope_id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("id", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("source_id", sa.BigInteger(), nullable=False),
        sa.Column("memory_id", sa.BigInteger(), nullable=True),
        sa.Column("subject_id", Id, nullable=False),
        sa.Column("given_subject_id", Id, nullable=False),
        sa.Column("is_edge", sa.Boolean(), nullable=False),
        sa.Column("predicate", Id, nullable=False),
        sa.Column("object_id", Id, nullable=True),
        sa.Column("given_object_id", Id, nullable=True),
        sa.Column("value", postgresql.JSONB(), nullable=True),
        sa.Column("label", sa.Text(), nullable=True),
        sa.Column("stance", Id, nullable=False),
        sa.Column("channel", Id, nullable=False),
        sa.Column("stated", sa.Boolean(), nullable=False),
        sa.Column("via", Id, nullable=True),
        sa.Column("confidence", sa.Double(), nullable=False),
        sa.Column("valid_from", Time, nullable=True),
        sa.Column("valid_to", Time, nullable=True),
        sa.Column("quote", sa.Text(), nullable=True),
        sa.Column("recorded_at", Time, nullable=False),
        sa.CheckConstraint("stance IN ('holds', 'ended', 'rejected')", name="assertions_stance"),
        sa.ForeignKeyConstraint(
            ["scope_id", "source_id"],
            ["sources.scope_id", "sources.id"],
            name=op.f("assertions_scope_id_source_id_fkey"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("scope_id", "id", name=op.f("assertions_pkey")),
    )
    op.create_index(
        "assertions_by_object",
        "assertions",
        ["scope_id", "object_id"],
        postgresql_where=sa.text("object_id IS NOT NULL"),
    )
    op.create_index("assertions_by_slot", "assertions", ["scope_id", "subject_id", "predicate", "object_id"])
    op.create_index("assertions_by_source", "assertions", ["scope_id", "source_id"])
    op.create_table(
        "dismissals",
        sa.Column("scope_id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("first_id", Id, nullable=False),
        sa.Column("second_id", Id, nullable=False),
        sa.ForeignKeyConstraint(
            ["scope_id", "first_id"],
            ["records.scope_id", "records.id"],
            name=op.f("dismissals_scope_id_first_id_fkey"),
            ondelete="CASCADE",
        ),
        sa.ForeignKeyConstraint(
            ["scope_id", "second_id"],
            ["records.scope_id", "records.id"],
            name=op.f("dismissals_scope_id_second_id_fkey"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("scope_id", "first_id", "second_id", name=op.f("dismissals_pkey")),
    )
    op.create_index("dismissals_by_second", "dismissals", ["scope_id", "second_id"])
    op.create_table(
        "edges",
        sa.Column("scope_id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("id", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("source", Id, nullable=False),
        sa.Column("confidence", sa.Double(), nullable=False),
        sa.Column("valid_from", Time, nullable=True),
        sa.Column("valid_to", Time, nullable=True),
        sa.Column("recorded_from", Time, nullable=False),
        sa.Column("recorded_to", Time, nullable=True),
        sa.Column("evidence_ids", postgresql.ARRAY(sa.BigInteger()), nullable=False),
        sa.Column("conflict_ids", postgresql.ARRAY(sa.BigInteger()), nullable=False),
        sa.Column("edge_id", Id, nullable=False),
        sa.Column("from_id", Id, nullable=False),
        sa.Column("relation_type", Id, nullable=False),
        sa.Column("to_id", Id, nullable=False),
        sa.Column("label", sa.Text(), nullable=True),
        sa.Column("evidence_document_ids", postgresql.ARRAY(sa.Text()), nullable=False),
        sa.CheckConstraint("recorded_from < recorded_to", name="edges_recorded"),
        sa.CheckConstraint("valid_from < valid_to", name="edges_valid"),
        sa.ForeignKeyConstraint(
            ["scope_id", "from_id"],
            ["records.scope_id", "records.id"],
            name=op.f("edges_scope_id_from_id_fkey"),
            ondelete="CASCADE",
        ),
        sa.ForeignKeyConstraint(
            ["scope_id", "to_id"],
            ["records.scope_id", "records.id"],
            name=op.f("edges_scope_id_to_id_fkey"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("scope_id", "id", name=op.f("edges_pkey")),
    )
    op.create_index(
        "edges_by_document",
        "edges",
        ["evidence_document_ids"],
        postgresql_using="gin",
        postgresql_where=sa.text("evidence_document_ids <> '{}'"),
    )
    op.create_index("edges_by_public_id", "edges", ["scope_id", "edge_id"])
    op.create_index("edges_in", "edges", ["scope_id", "to_id", "relation_type", "from_id"])
    op.create_index(
        "edges_in_conflict", "edges", ["scope_id", "id"], postgresql_where=sa.text("conflict_ids <> '{}'")
    )
    op.create_index("edges_out", "edges", ["scope_id", "from_id", "relation_type", "to_id"])
    op.create_table(
        "identities",
        sa.Column("scope_id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("id", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("record_id", Id, nullable=False),
        sa.Column("given_record_id", Id, nullable=False),
        sa.Column("kind", Id, nullable=False),
        sa.Column("key", Id, nullable=False),
        sa.Column("short_key", Id, nullable=True),
        sa.Column("value", sa.Text(), nullable=False),
        sa.Column("recorded_at", Time, nullable=False),
        sa.Column("removed_at", Time, nullable=True),
        sa.Column("removed_by", sa.BigInteger(), nullable=True),
        sa.ForeignKeyConstraint(
            ["scope_id", "record_id"],
            ["records.scope_id", "records.id"],
            name=op.f("identities_scope_id_record_id_fkey"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("scope_id", "id", name=op.f("identities_pkey")),
    )
    op.create_index("identities_by_key", "identities", ["scope_id", "key"])
    op.create_index("identities_by_record", "identities", ["scope_id", "record_id"])
    op.create_index(
        "identities_by_remover",
        "identities",
        ["scope_id", "removed_by"],
        postgresql_where=sa.text("removed_by IS NOT NULL"),
    )
    op.create_index(
        "identities_by_short_key",
        "identities",
        ["scope_id", "short_key"],
        postgresql_where=sa.text("short_key IS NOT NULL"),
    )
    op.create_table(
        "import_parts",
        sa.Column("scope_id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("import_id", Id, nullable=False),
        sa.Column("number", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("content", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(
            ["scope_id", "import_id"],
            ["imports.scope_id", "imports.id"],
            name=op.f("import_parts_scope_id_import_id_fkey"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("scope_id", "import_id", "number", name=op.f("import_parts_pkey")),
    )
    op.create_table(
        "imported_rows",
        sa.Column("scope_id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("external_id", Id, nullable=False),
        sa.Column("digest", Id, nullable=False),
        sa.Column("source_id", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(
            ["scope_id", "source_id"],
            ["sources.scope_id", "sources.id"],
            name=op.f("imported_rows_scope_id_source_id_fkey"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("scope_id", "external_id", name=op.f("imported_rows_pkey")),
    )
    op.create_index("imported_rows_by_source", "imported_rows", ["scope_id", "source_id"])
    op.create_table(
        "links",
        sa.Column("scope_id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("source_id", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("given_record_id", Id, nullable=False),
        sa.Column("record_id", Id, nullable=False),
        sa.Column("channel", Id, nullable=False),
        sa.Column("recorded_at", Time, nullable=False),
        sa.ForeignKeyConstraint(
            ["scope_id", "record_id"],
            ["records.scope_id", "records.id"],
            name=op.f("links_scope_id_record_id_fkey"),
            ondelete="CASCADE",
        ),
        sa.ForeignKeyConstraint(
            ["scope_id", "source_id"],
            ["sources.scope_id", "sources.id"],
            name=op.f("links_scope_id_source_id_fkey"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("scope_id", "source_id", "given_record_id", name=op.f("links_pkey")),
    )
    op.create_index("links_by_record", "links", ["scope_id", "record_id"])
    op.create_table(
        "memories",
        sa.Column("scope_id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("id", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("public_id", Id, nullable=False),
        sa.Column("source_id", sa.BigInteger(), nullable=False),
        sa.Column("kind", Id, nullable=False),
        sa.Column("passage_id", sa.BigInteger(), nullable=True),
        sa.Column("heading", sa.Text(), nullable=True),
        sa.Column("text", sa.Text(), nullable=False),
        sa.Column("span_start", sa.Integer(), nullable=False),
        sa.Column("span_end", sa.Integer(), nullable=False),
        sa.Column("recorded_at", Time, nullable=False),
        sa.CheckConstraint("kind IN ('passage', 'section', 'fact')", name="memories_kind"),
        sa.ForeignKeyConstraint(
            ["scope_id", "source_id"],
            ["sources.scope_id", "sources.id"],
            name=op.f("memories_scope_id_source_id_fkey"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("scope_id", "id", name=op.f("memories_pkey")),
    )
    op.create_index("memories_by_public_id", "memories", ["scope_id", "public_id"])
    op.create_index("memories_by_source", "memories", ["scope_id", "source_id"])
    op.create_table(
        "merges",
        sa.Column("scope_id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("id", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("record_id", Id, nullable=False),
        sa.Column("into_id", Id, nullable=False),
        sa.Column("merged_at", Time, nullable=False),
        sa.Column("undone_at", Time, nullable=True),
        sa.Column("source_id", sa.BigInteger(), nullable=True),
        sa.ForeignKeyConstraint(
            ["scope_id", "into_id"],
            ["records.scope_id", "records.id"],
            name=op.f("merges_scope_id_into_id_fkey"),
            ondelete="CASCADE",
        ),
        sa.ForeignKeyConstraint(
            ["scope_id", "record_id"],
            ["records.scope_id", "records.id"],
            name=op.f("merges_scope_id_record_id_fkey"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("scope_id", "id", name=op.f("merges_pkey")),
    )
    op.create_index("merges_by_record", "merges", ["scope_id", "record_id"])
    op.create_index("merges_by_source", "merges", ["scope_id", "source_id"])
    op.create_index("merges_by_survivor", "merges", ["scope_id", "into_id"])
    op.create_table(
        "model_answers",
        sa.Column("scope_id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("digest", Id, nullable=False),
        sa.Column("source_id", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("answer", postgresql.JSONB(), nullable=False),
        sa.ForeignKeyConstraint(
            ["scope_id", "source_id"],
            ["sources.scope_id", "sources.id"],
            name=op.f("model_answers_scope_id_source_id_fkey"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("scope_id", "digest", "source_id", name=op.f("model_answers_pkey")),
    )
    op.create_index("model_answers_by_source", "model_answers", ["scope_id", "source_id"])
    op.create_table(
        "property_values",
        sa.Column("scope_id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("id", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("source", Id, nullable=False),
        sa.Column("confidence", sa.Double(), nullable=False),
        sa.Column("valid_from", Time, nullable=True),
        sa.Column("valid_to", Time, nullable=True),
        sa.Column("recorded_from", Time, nullable=False),
        sa.Column("recorded_to", Time, nullable=True),
        sa.Column("evidence_ids", postgresql.ARRAY(sa.BigInteger()), nullable=False),
        sa.Column("conflict_ids", postgresql.ARRAY(sa.BigInteger()), nullable=False),
        sa.Column("record_id", Id, nullable=False),
        sa.Column("name", Id, nullable=False),
        sa.Column("value", postgresql.JSONB(), nullable=False),
        sa.CheckConstraint("recorded_from < recorded_to", name="property_values_recorded"),
        sa.CheckConstraint("valid_from < valid_to", name="property_values_valid"),
        sa.ForeignKeyConstraint(
            ["scope_id", "record_id"],
            ["records.scope_id", "records.id"],
            name=op.f("property_values_scope_id_record_id_fkey"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("scope_id", "id", name=op.f("property_values_pkey")),
    )
    op.create_index(
        "property_values_by_member",
        "property_values",
        [
            sa.literal_column(
                "(CAST('{\"' || CAST(scope_id AS text) || md5(name) || '\": ' || lower(CAST(value AS text)) || '}' AS jsonb)) jsonb_path_ops"
            )
        ],
        postgresql_using="gin",
        postgresql_where=sa.text("jsonb_typeof(value) = 'array'"),
    )
    op.create_index(
        "property_values_by_number",
        "property_values",
        [
            "scope_id",
            "name",
            sa.literal_column(
                "((CASE WHEN jsonb_typeof(value) = 'number' OR (octet_length((value #>> '{}')) < 40 AND (value #>> '{}') ~ '^-?[0-9]+([.][0-9]+)?$') THEN CAST((value #>> '{}') AS numeric) END))"
            ),
        ],
        postgresql_where=sa.text(
            "((CASE WHEN jsonb_typeof(value) = 'number' OR (octet_length((value #>> '{}')) < 40 AND (value #>> '{}') ~ '^-?[0-9]+([.][0-9]+)?$') THEN CAST((value #>> '{}') AS numeric) END)) IS NOT NULL"
        ),
    )
    op.create_index("property_values_by_record", "property_values", ["scope_id", "record_id", "name"])
    op.create_index(
        "property_values_by_text",
        "property_values",
        ["scope_id", "name", sa.literal_column("(lower(left(value #>> '{}', 100)) COLLATE \"C\")")],
        postgresql_where=sa.text("(lower(left(value #>> '{}', 100)) COLLATE \"C\") IS NOT NULL"),
    )
    op.create_index(
        "property_values_in_conflict",
        "property_values",
        ["scope_id", "id"],
        postgresql_where=sa.text("conflict_ids <> '{}'"),
    )
    op.create_table(
        "record_vectors",
        sa.Column("scope_id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("record_id", Id, nullable=False),
        sa.Column("digest", Id, nullable=False),
        sa.Column("dimensions", sa.SmallInteger(), nullable=False),
        sa.Column("embedder", Id, nullable=False),
        sa.Column("vector", HALFVEC(), nullable=False),
        sa.Column("shelf", sa.SmallInteger(), nullable=False),
        sa.Column("arrival", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.ForeignKeyConstraint(
            ["scope_id", "record_id"],
            ["records.scope_id", "records.id"],
            name=op.f("record_vectors_scope_id_record_id_fkey"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("scope_id", "record_id", name=op.f("record_vectors_pkey")),
    )
    op.create_index(
        "record_vectors_by_space",
        "record_vectors",
        ["scope_id", "embedder", "dimensions", "shelf", "arrival"],
    )
    op.create_table(
        "contradictions",
        sa.Column("scope_id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("memory_id", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("other_id", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("recorded_at", Time, nullable=False),
        sa.ForeignKeyConstraint(
            ["scope_id", "memory_id"],
            ["memories.scope_id", "memories.id"],
            name=op.f("contradictions_scope_id_memory_id_fkey"),
            ondelete="CASCADE",
        ),
        sa.ForeignKeyConstraint(
            ["scope_id", "other_id"],
            ["memories.scope_id", "memories.id"],
            name=op.f("contradictions_scope_id_other_id_fkey"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("scope_id", "memory_id", "other_id", name=op.f("contradictions_pkey")),
    )
    op.create_index("contradictions_by_other", "contradictions", ["scope_id", "other_id"])
    op.create_table(
        "identity_evidence",
        sa.Column("scope_id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("identity_id", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("source_id", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("names", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(
            ["scope_id", "identity_id"],
            ["identities.scope_id", "identities.id"],
            name=op.f("identity_evidence_scope_id_identity_id_fkey"),
            ondelete="CASCADE",
        ),
        sa.ForeignKeyConstraint(
            ["scope_id", "source_id"],
            ["sources.scope_id", "sources.id"],
            name=op.f("identity_evidence_scope_id_source_id_fkey"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("scope_id", "identity_id", "source_id", name=op.f("identity_evidence_pkey")),
    )
    op.create_index("identity_evidence_by_source", "identity_evidence", ["scope_id", "source_id"])
    op.create_table(
        "memory_terms",
        sa.Column("scope_id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("memory_id", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("shelf", sa.SmallInteger(), nullable=False),
        sa.Column("length", sa.SmallInteger(), nullable=False),
        sa.Column("terms", postgresql.ARRAY(sa.Text()), nullable=False),
        sa.ForeignKeyConstraint(
            ["scope_id", "memory_id"],
            ["memories.scope_id", "memories.id"],
            name=op.f("memory_terms_scope_id_memory_id_fkey"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("scope_id", "memory_id", name=op.f("memory_terms_pkey")),
    )
    op.create_table(
        "memory_vectors",
        sa.Column("scope_id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("memory_id", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("shelf", sa.SmallInteger(), nullable=False),
        sa.Column("dimensions", sa.SmallInteger(), nullable=False),
        sa.Column("embedder", Id, nullable=False),
        sa.Column("vector", HALFVEC(), nullable=False),
        sa.Column("arrival", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.ForeignKeyConstraint(
            ["scope_id", "memory_id"],
            ["memories.scope_id", "memories.id"],
            name=op.f("memory_vectors_scope_id_memory_id_fkey"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("scope_id", "memory_id", name=op.f("memory_vectors_pkey")),
    )
    op.create_index(
        "memory_vectors_by_space",
        "memory_vectors",
        ["scope_id", "embedder", "dimensions", "shelf", "arrival"],
    )
    op.create_table(
        "mentions",
        sa.Column("scope_id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("key", Id, nullable=False),
        sa.Column("memory_id", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.ForeignKeyConstraint(
            ["scope_id", "memory_id"],
            ["memories.scope_id", "memories.id"],
            name=op.f("mentions_scope_id_memory_id_fkey"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("scope_id", "key", "memory_id", name=op.f("mentions_pkey")),
    )
    op.create_index("mentions_by_memory", "mentions", ["scope_id", "memory_id"])
    op.create_table(
        "record_terms",
        sa.Column("scope_id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("term", Id, nullable=False),
        sa.Column("record_id", Id, nullable=False),
        sa.ForeignKeyConstraint(
            ["scope_id", "record_id"],
            ["record_vectors.scope_id", "record_vectors.record_id"],
            name=op.f("record_terms_scope_id_record_id_fkey"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("scope_id", "term", "record_id", name=op.f("record_terms_pkey")),
    )
    op.create_index("record_terms_by_record", "record_terms", ["scope_id", "record_id"])
