"""Brings the rows that an earlier release wrote into today's form.

Migrations change only the tables. These steps run after them, on today's tables, and also on a scope that was
restored from an older export.
"""

from collections.abc import Callable

from sqlalchemy import Connection

from kith.db.sql import execute, fetch
from kith.index import mentions, periods, valid_time
from kith.ledger import addresses, folded_text, sources, stored_terms

# It is also the version of the export format.
DATA_VERSION = 2


def _span_versions(conn: Connection, scope_id: int) -> None:
    """Each version of a save held its own copy of all that it stated, so each copy spans that one version."""
    execute(
        conn,
        """UPDATE assertions a SET (series, last_source_id, until) = (
            SELECT public_id, CASE WHEN until IS NOT NULL THEN id END, until FROM sources
            WHERE scope_id = :scope AND id = a.source_id)
        WHERE scope_id = :scope AND stated
            AND (SELECT external_id FROM sources WHERE scope_id = :scope AND id = a.source_id) IS NOT NULL""",
        scope=scope_id,
    )


def _name_rules(conn: Connection, scope_id: int) -> None:
    """The rule of an edge is the one that the org now has for the same record type, property and relation."""
    execute(
        conn,
        """WITH rules AS MATERIALIZED (
            SELECT key AS name, value AS rule FROM jsonb_each((
                SELECT o.registry -> 'rules' FROM scopes s JOIN orgs o ON o.id = s.org_id WHERE s.id = :scope)))
        UPDATE assertions a SET rule = (
            SELECT min(name) FROM rules WHERE rules.rule ->> 'property' = a.via
                AND rules.rule ->> 'relation_type' = a.predicate
                AND rules.rule ->> 'record_type' = (
                    SELECT type FROM records WHERE scope_id = :scope AND id = a.subject_id))
        WHERE scope_id = :scope AND via IS NOT NULL""",
        scope=scope_id,
    )


def derive_unexported(conn: Connection, scope_id: int) -> None:
    """Derives the parts of the indexes that version 1 lacked, and that no export holds."""
    sources.set_replaced_aside(conn, scope_id)
    valid_time.update_all(conn, scope_id)
    periods.add_all(conn, scope_id)


# By the version that they lead to.
_STEPS: dict[int, list[Callable[[Connection, int], None]]] = {
    2: [
        _span_versions,
        _name_rules,
        stored_terms.rewrite,
        folded_text.rewrite,
        mentions.drop_ordinary_words,
        addresses.find_former,
        derive_unexported,
    ]
}


def upgrade_scope(conn: Connection, scope_id: int, version: int) -> None:
    for next_version in range(version + 1, DATA_VERSION + 1):
        for step in _STEPS[next_version]:
            step(conn, scope_id)
    execute(
        conn,
        "UPDATE scopes SET data_version = :version WHERE id = :scope",
        version=DATA_VERSION,
        scope=scope_id,
    )


def upgrade_all_scopes(conn: Connection) -> None:
    sql = (
        "SELECT id, data_version FROM scopes WHERE data_version < :version AND org_id IS NOT NULL ORDER BY id"
    )
    for scope in fetch(conn, sql, version=DATA_VERSION):
        upgrade_scope(conn, scope.id, scope.data_version)
