"""Alembic's entry point. The caller passes a connection and owns its transaction."""

from alembic import context

from kith.db.tables import metadata
from kith.ledger.upgrades import upgrade_all_scopes

connection = context.config.attributes["connection"]
context.configure(connection=connection, target_metadata=metadata)
context.run_migrations()
upgrade_all_scopes(connection)
