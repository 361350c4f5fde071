"""The Postgres that Kith runs for itself."""
