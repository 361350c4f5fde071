"""Background work: the job queue, the model answers that jobs have paid for, and imports."""

from sqlalchemy import (
    BigInteger,
    CheckConstraint,
    Column,
    Double,
    Index,
    Integer,
    LargeBinary,
    Table,
    Text,
    text,
)
from sqlalchemy.dialects.postgresql import ARRAY, JSON, JSONB

from kith.db.tables.columns import Id, Timestamp, in_scope, metadata, part_of, required, scope_key

# A job is all of one save's background work. It has one step on each queue that it needs.
job_steps = Table(
    "job_steps",
    metadata,
    scope_key(),
    Column("job_id", Id, primary_key=True),
    Column("queue", Id, primary_key=True),
    # The scope's org, so that one index lets orgs take turns.
    required("org_id", Integer),
    Column("source_id", BigInteger),
    # The version that holds the save's text, which may be an earlier one.
    Column("text_source_id", BigInteger),
    # What the step is to do: switches, or on the embed queue the records to describe again.
    required("work", ARRAY(Text)),
    # Model steps on one record share a lane and run in order, so that each sees what the last one wrote.
    Column("lane", Id),
    required("status", Id, "queued"),
    # How often it was started, and how often it ended in an error. The rest were lost with their worker.
    required("attempts", Integer, "0"),
    required("failures", Integer, "0"),
    # When a queued step is due, or when a running one's lease ends.
    required("due_at", Timestamp),
    Column("lease", Id),
    # When a provider first answered it with 429, since its last failure.
    Column("throttled_at", Timestamp),
    Column("error", Text),
    Column("result", JSONB),
    required("created_at", Timestamp),
    Column("finished_at", Timestamp),
    in_scope(),
    CheckConstraint("status IN ('queued', 'running', 'done', 'failed')", name="job_steps_status"),
    Index(
        "job_steps_due",
        "queue",
        "org_id",
        "scope_id",
        "due_at",
        postgresql_where=text("status IN ('queued', 'running')"),
    ),
    Index(
        "job_steps_in_lane",
        "scope_id",
        "lane",
        "source_id",
        "job_id",
        postgresql_where=text("lane IS NOT NULL AND status IN ('queued', 'running')"),
    ),
    Index(
        "job_steps_in_no_lane",
        "scope_id",
        "due_at",
        postgresql_where=text("queue = 'model' AND lane IS NULL AND status IN ('queued', 'running')"),
    ),
    # No search for due steps implies a condition that is so worded, which keeps the planner from choosing it there.
    Index("job_steps_open", "scope_id", "job_id", postgresql_where=text("status || '' <> 'done'")),
    Index("job_steps_by_age", "finished_at", postgresql_where=text("status = 'done'")),
    Index("job_steps_by_source", "scope_id", "source_id"),
)

# A queue that is paused, because its model or embedder is down.
outages = Table(
    "outages",
    metadata,
    Column("queue", Id, primary_key=True),
    # Every org reads it, so it has no words of the provider's.
    required("symptom", Text),
    # The seconds between the last trial and the next, which is at `retry_at`.
    required("pause", Double),
    required("retry_at", Timestamp),
)

model_answers = Table(
    "model_answers",
    metadata,
    scope_key(),
    Column("digest", Id, primary_key=True),
    Column("source_id", BigInteger, primary_key=True, autoincrement=False),
    required("answer", JSONB),
    part_of("sources", "source_id"),
    Index("model_answers_by_source", "scope_id", "source_id"),
)


# It holds no cell of the file, so an erasure has nothing to do here.
imports = Table(
    "imports",
    metadata,
    scope_key(),
    Column("id", Id, primary_key=True),
    required("mapping", JSON),
    required("headers", ARRAY(Text)),
    required("row_count", Integer),
    required("progress", JSON),
    # Nothing reads it. An export of version 1 has it.
    required("first_number", BigInteger, "0"),
    required("created_at", Timestamp),
    Column("written_at", Timestamp),
    Column("file_name", Text),
    # The latest modifiedAt in the file.
    Column("latest_change", Timestamp),
    # Null for an import of version 0.1.0, which cannot be undone. Otherwise "partial", "complete" or "forced".
    Column("extent", Id),
    # The job that takes it back.
    Column("undo_id", Id),
    in_scope(),
)

# The versions that an import's rows came to, whether it stored them or they were there. Undoing another import
# needs them, and so does finding what a complete file lacks.
import_sightings = Table(
    "import_sightings",
    metadata,
    scope_key(),
    Column("import_id", Id, primary_key=True),
    Column("number", BigInteger, primary_key=True, autoincrement=False),
    # Ids of sources, negated where the row was there but could not be used.
    required("versions", ARRAY(BigInteger)),
    part_of("imports", "import_id"),
)

# One transaction's share of a file, as compressed JSON. That transaction deletes it.
import_parts = Table(
    "import_parts",
    metadata,
    scope_key(),
    Column("import_id", Id, primary_key=True),
    Column("number", Integer, primary_key=True, autoincrement=False),
    required("content", LargeBinary),
    part_of("imports", "import_id"),
)

# What a row said when it was last stored, so that an unchanged one costs one look-up.
imported_rows = Table(
    "imported_rows",
    metadata,
    scope_key(),
    Column("external_id", Id, primary_key=True),
    required("digest", Id),
    required("source_id", BigInteger),
    part_of("sources", "source_id"),
    Index("imported_rows_by_source", "scope_id", "source_id"),
)
