"""Tells the planner that `scope_id` alone narrows nothing down.

Most indexes start with it. Where the planner expects one row in a scope, as in a new table or among many small
scopes, they all look equally good, and a look-up that gets the wrong one reads the whole scope.
"""

from sqlalchemy import Connection

from kith.db.sql import execute, fetch

_UNTOLD = """
    SELECT c.relname AS name, current_setting('server_version_num')::int >= 180000 AS settable
    FROM pg_class c JOIN pg_attribute a ON a.attrelid = c.oid AND a.attname = 'scope_id'
    WHERE c.relkind = 'r' AND c.relnamespace = current_schema()::regnamespace AND a.attoptions IS NULL
"""
_SET_NOW = """
    SELECT pg_restore_attribute_stats('schemaname', current_schema()::text, 'relname', CAST(:table AS text),
        'attname', 'scope_id'::text, 'inherited', false, 'n_distinct', 1::real)
"""


def discount_scopes(conn: Connection) -> None:
    for table in fetch(conn, _UNTOLD):
        # This holds from the first ANALYZE on. Before Postgres 18, nothing can be said for the time until then.
        execute(conn, f'ALTER TABLE "{table.name}" ALTER COLUMN scope_id SET (n_distinct = 1)')
        if table.settable:
            execute(conn, _SET_NOW, table=table.name)
