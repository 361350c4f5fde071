"""Alembic's entry point. The caller passes a connection and owns its transaction."""

from alembic import context

from kith.db.tables import metadata

context.configure(connection=context.config.attributes["connection"], target_metadata=metadata)
context.run_migrations()
