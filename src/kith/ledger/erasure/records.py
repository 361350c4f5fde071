"""Erases a record: its own saves, and what other sources state about it."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Any

from kith.db.engine import lift_timeouts
from kith.db.sql import Row, execute, fetch
from kith.domain.identity.keys import Key, search_keys
from kith.domain.registry import Rule
from kith.domain.rules import target_of
from kith.errors import Invalid
from kith.ledger.erasure import sources, tombstones
from kith.ledger.transaction import Transaction
from kith.schemas.erasures import Erased

_OF_RECORD = "scope_id = :scope AND record_id = :record"
_STATEMENTS = """
    DELETE FROM assertions WHERE scope_id = :scope AND {} = :record
    RETURNING subject_id, predicate, is_edge, object_id, source_id, via, value
"""
# There is no index on values, and erasing a record is rare. The text only narrows the search.
_HOLDING = """
    SELECT id, source_id, subject_id, predicate, value FROM assertions
    WHERE scope_id = :scope AND NOT is_edge AND predicate || '' = ANY(CAST(:properties AS text[])) AND (
        subject_id = ANY(CAST(:subjects AS text[]))
        OR lower(value::text) LIKE ANY(CAST(:patterns AS text[])))
"""


def erase_record(tx: Transaction, record_id: str, naming_sources: Collection[int]) -> Erased:
    """`naming_sources` are the other texts that name it. They stay, and what a model made of them goes."""
    conn, this = tx.conn, {"scope": tx.scope_id, "record": record_id}
    lift_timeouts(conn)
    identities = fetch(conn, f"SELECT id, kind, key, value FROM identities WHERE {_OF_RECORD}", **this)
    keys = [Key(*row[1:]) for row in identities]
    said = [
        row for end in ("subject_id", "object_id") for row in fetch(conn, _STATEMENTS.format(end), **this)
    ]
    for row in said:
        tx.mark_dirty(*row[:4])
        tx.maybe_unused.update(filter(None, (row.subject_id, row.object_id)))
    stating = _erase_pointing_values(tx, keys, [row for row in said if row.object_id == record_id])
    execute(conn, f"DELETE FROM links WHERE {_OF_RECORD}", **this)
    ids = [row.id for row in identities]
    sql = (
        "DELETE FROM identity_evidence WHERE scope_id = :scope AND identity_id = ANY(CAST(:ids AS bigint[]))"
    )
    execute(conn, sql, scope=tx.scope_id, ids=ids)
    sources.drop_identities(tx, ids)
    sources.restart_jobs(tx, {*naming_sources, *stating, *(row.source_id for row in said)})
    tombstones.add(tx, keys)
    own = fetch(conn, f"SELECT id FROM sources WHERE {_OF_RECORD}", **this)
    return sources.erase_sources(tx, [row.id for row in own], also=[record_id])


def _erase_pointing_values(tx: Transaction, keys: Sequence[Key], edges: Sequence[Row]) -> set[int]:
    """Others' property values that name the record, such as a manager's email. Gives their sources.

    A key names it wherever it stands. Others may share its name, so that counts only where a rule has
    resolved it so, or beside the rule's edge to the record, as a manager's name stands beside their id.
    """
    rules: dict[str, list[Rule]] = defaultdict(list)
    for rule in tx.registry.rules.values():
        rules[rule.property].append(rule)
    strong = {key[:2] for key in keys if key.kind not in ("name", "phone")}
    every = {key[:2] for key in keys}
    linked = {(row.subject_id, row.predicate) for row in edges}
    ruled = (row for row in edges if row.via)
    read = {(row.subject_id, name, str(value)) for row in ruled for name, value in row.value.items()}

    def points_at_it(rule: Rule, subject_id: str, value: Any) -> bool:
        deciding = every if (subject_id, rule.relation_type) in linked else strong
        try:
            party = target_of(rule, value, tx.registry.settings.phone_region)
        except Invalid:
            return False
        return any(key[:2] in deciding for key in (search_keys(party) if party else ()))

    def names_it(row: Row, value: Any) -> bool:
        return (row.subject_id, row.predicate, str(value)) in read or any(
            points_at_it(rule, row.subject_id, value) for rule in rules[row.predicate]
        )

    source_ids, gone = set(), []
    for row in fetch(
        tx.conn,
        _HOLDING,
        scope=tx.scope_id,
        properties=list(rules),
        subjects=list({row.subject_id for row in edges}),
        patterns=[f"%{key.rpartition(':')[2].lower().replace(chr(92), '_')}%" for _, key in strong],
    ):
        values = row.value if isinstance(row.value, list) else [row.value]
        if (left := [value for value in values if not names_it(row, value)]) == values:
            continue
        source_ids.add(row.source_id)
        tx.mark_dirty(row.subject_id, row.predicate, False, None)
        if left:
            tx.update("assertions", row.id, value=left, quote=None)
        else:
            gone.append(row.id)
    sql = "DELETE FROM assertions WHERE scope_id = :scope AND id = ANY(CAST(:ids AS bigint[]))"
    execute(tx.conn, sql, scope=tx.scope_id, ids=gone)
    tx.flush()
    return source_ids
