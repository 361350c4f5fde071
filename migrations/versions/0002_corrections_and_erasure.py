"""The tables of data version 2. `kith.ledger.upgrades` then rewrites the stored rows."""

from typing import Any

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import JSONB

revision = "0002"
down_revision = "0001"

Id = sa.Text(collation="C")
Time = sa.DateTime(timezone=True)


def upgrade() -> None:
    _versions_and_evidence()
    _erasure()
    _former_addresses()
    _folded_text()
    _told_times()
    _index_in_time()
    _pins_and_chats()
    _outages()
    _throttled_steps()
    _mirrored_imports()
    _identity_words()
    _steps_in_no_lane()
    _open_steps()
    _kept_duplicates()


def _versions_and_evidence() -> None:
    """Assertions that span the versions of a save, dismissed conflicts, and where evidence came from."""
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


def _erasure() -> None:
    """The places that still name an erased record, and indexes that lead an erasure to kept replies."""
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


def _former_addresses() -> None:
    """When an address stopped or started being a record's current one."""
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


def _folded_text() -> None:
    """Folded copies of values and keys, by which search ignores case and accents in any locale."""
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


def _told_times() -> None:
    """The periods that the dates in a memory's text stand for."""
    op.create_table(
        "memory_periods",
        sa.Column("scope_id", sa.Integer(), primary_key=True, autoincrement=False),
        sa.Column("memory_id", sa.BigInteger(), primary_key=True, autoincrement=False),
        sa.Column("starts_at", Time, primary_key=True),
        sa.Column("ends_at", Time, primary_key=True),
        sa.ForeignKeyConstraint(
            ["scope_id", "memory_id"], ["memories.scope_id", "memories.id"], ondelete="CASCADE"
        ),
    )
    op.create_index(
        "memory_periods_by_time", "memory_periods", ["scope_id", "ends_at", "starts_at", "memory_id"]
    )


def _index_in_time() -> None:
    """Replaced text apart from current text, and records' descriptions in valid time."""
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


def _pins_and_chats() -> None:
    """Memories that are pinned or retired by hand, callers' metadata, and the list of conversations."""
    op.add_column("memories", sa.Column("pin_toggles", sa.ARRAY(Time)))
    op.add_column("memories", sa.Column("retirement_toggles", sa.ARRAY(Time)))
    op.add_column("sources", sa.Column("metadata", JSONB()))
    op.add_column("sources", sa.Column("has_pins", sa.Boolean()))
    op.create_index(
        "sources_with_pins",
        "sources",
        ["scope_id", "record_id", "observed_at"],
        postgresql_where=sa.text("has_pins"),
    )
    op.create_index(
        "sources_turns_by_time",
        "sources",
        ["scope_id", "observed_at", "id"],
        postgresql_where=sa.text("conversation_id IS NOT NULL AND octet_length(content) > 0"),
    )


def _outages() -> None:
    """The queues that wait for a provider."""
    op.create_table(
        "outages",
        sa.Column("queue", Id, primary_key=True),
        sa.Column("symptom", sa.Text(), nullable=False),
        sa.Column("pause", sa.Double(), nullable=False),
        sa.Column("retry_at", Time, nullable=False),
    )


def _throttled_steps() -> None:
    op.add_column("job_steps", sa.Column("throttled_at", Time))


def _mirrored_imports() -> None:
    """What it takes to undo an import, and to find the rows that a complete file lacks."""
    for name, kind in (("file_name", sa.Text()), ("latest_change", Time), ("extent", Id), ("undo_id", Id)):
        op.add_column("imports", sa.Column(name, kind))
    op.add_column("sources", sa.Column("import_mark", JSONB()))
    for name, column, where in (
        ("sources_by_import", "import_id", "import_id IS NOT NULL"),
        ("sources_by_row", "external_id", "starts_with(external_id, 'import:')"),
    ):
        op.create_index(name, "sources", ["scope_id", column], postgresql_where=sa.text(where))
    op.create_table(
        "import_sightings",
        sa.Column("scope_id", sa.Integer(), primary_key=True, autoincrement=False),
        sa.Column("import_id", Id, primary_key=True),
        sa.Column("number", sa.BigInteger(), primary_key=True, autoincrement=False),
        sa.Column("versions", sa.ARRAY(sa.BigInteger()), nullable=False),
        sa.ForeignKeyConstraint(
            ["scope_id", "import_id"], ["imports.scope_id", "imports.id"], ondelete="CASCADE"
        ),
    )


def _identity_words() -> None:
    """Finds a record by the start of any word of its names, emails and domains."""
    folded = """lower(left(coalesce(folded, value), 500) COLLATE "C")"""
    op.execute(
        rf"""CREATE INDEX identities_by_word ON identities USING gin (
            array_to_tsvector(string_to_array(ltrim(regexp_replace(
                ' ' || regexp_replace(
                    replace({folded}, '''', '') || ' ' || {folded}, '([\u3040-\u9fff\uac00-\ud7af])', ' \1 ', 'g'),
                '[\u0001-\u002f\u003a-\u0060\u007b-\u00bf\u2000-\u206f\u3000-\u303f]+',
                ' ' || CAST(scope_id AS text) || '_', 'g')), ' ')))
        WITH (gin_pending_list_limit = 256) WHERE kind IN ('name', 'email', 'websiteUrl')"""
    )


def _steps_in_no_lane() -> None:
    """Finds documents' model steps without reading the steps that wait in lanes."""
    where = sa.text("queue = 'model' AND lane IS NULL AND status IN ('queued', 'running')")
    op.create_index("job_steps_in_no_lane", "job_steps", ["scope_id", "due_at"], postgresql_where=where)


def _open_steps() -> None:
    """Keeps claims from reading a scope's whole backlog by this index, which they did where it had been empty."""
    op.drop_index("job_steps_open", "job_steps")
    where = sa.text("status || '' <> 'done'")
    op.create_index("job_steps_open", "job_steps", ["scope_id", "job_id"], postgresql_where=where)


def _kept_duplicates() -> None:
    """Suggested duplicates, and what keeps them up as records change."""
    op.add_column("scopes", sa.Column("compare_at", Time, server_default=sa.func.now()))
    op.create_index(
        "scopes_to_compare", "scopes", ["compare_at"], postgresql_where=sa.text("compare_at IS NOT NULL")
    )

    def key(name: str, kind: Any = Id) -> sa.Column[Any]:
        return sa.Column(name, kind, primary_key=True, autoincrement=False)

    def required(name: str, kind: Any = Id) -> sa.Column[Any]:
        return sa.Column(name, kind, nullable=False)

    for table, columns in {
        "duplicate_progress": [key("change_id", sa.BigInteger())],
        "duplicate_backlog": [key("due_at", Time), key("record_id"), key("is_forced", sa.Boolean())],
        "profiles": [key("record_id"), required("type"), required("profile", sa.Text())],
        "profile_counts": [key("type"), required("profiles", sa.Integer())],
        "duplicate_pairs": [
            key("first_id"),
            key("second_id"),
            required("type"),
            required("reason"),
            required("likeness", sa.Double()),
            sa.Column("score", sa.Double()),
            sa.Column("rank", Id),
        ],
    }.items():
        in_scope = sa.ForeignKeyConstraint(["scope_id"], ["scopes.id"], ondelete="CASCADE")
        op.create_table(table, key("scope_id", sa.Integer()), *columns, in_scope)
    op.create_table(
        "block_entries",
        key("scope_id", sa.Integer()),
        key("block", sa.BigInteger()),
        key("position"),
        key("record_id"),
        required("is_word", sa.Boolean()),
    )
    for table in ("duplicate_backlog", "block_entries"):
        op.create_index(f"{table}_by_record", table, ["scope_id", "record_id"])
    op.create_index("duplicate_pairs_by_second", "duplicate_pairs", ["scope_id", "second_id"])
    for name, order in (("rank", ["rank"]), ("type", ["type", "rank"])):
        op.create_index(
            f"duplicate_pairs_by_{name}",
            "duplicate_pairs",
            ["scope_id", *order],
            postgresql_where=sa.text("rank IS NOT NULL"),
        )


def _part_of_record() -> sa.ForeignKeyConstraint:
    return sa.ForeignKeyConstraint(
        ["scope_id", "record_id"], ["records.scope_id", "records.id"], ondelete="CASCADE"
    )
