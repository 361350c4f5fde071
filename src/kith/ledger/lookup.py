"""Reads the records that a set of parties could be, in a fixed number of statements."""

from collections.abc import Collection, Iterable, Sequence

from kith.db.sql import as_json, fetch
from kith.domain.identity.employers import (
    COMPANY_DOMAIN,
    COMPANY_NAME,
    WORKPLACE_RELATIONS,
    WORKS_AT,
    Employer,
    employer_from,
)
from kith.domain.identity.keys import UNIQUE_KINDS, Key, Party, make_name
from kith.domain.identity.resolution import HeldKey, KnownRecord
from kith.domain.registry import COMPANY
from kith.ledger.transaction import Transaction

# The custom key that an import gives to rows which share a name and have no id. It says that the name finds nothing.
ROW_KEY = "import_row"

# A party with a unique key can only be a namesake that lacks such a key. So a common name or a switchboard
# number is followed only where one of its first holders does, and a big import stays linear.
_RECORDS = """
    WITH wanted AS (
        SELECT key FROM json_array_elements_text(CAST(:keys AS json)) AS key
        UNION
        SELECT shared.key FROM json_to_recordset(CAST(:shared AS json)) AS shared(key text, kind text, prefix text)
        WHERE EXISTS (
            SELECT FROM (
                SELECT record_id FROM identities
                WHERE scope_id = :scope AND key = shared.key AND removed_at IS NULL LIMIT 200
            ) holder
            WHERE NOT EXISTS (
                SELECT FROM identities own
                WHERE own.scope_id = :scope AND own.record_id = holder.record_id AND own.removed_at IS NULL
                    AND own.kind = shared.kind AND starts_with(own.key, shared.prefix) OFFSET 0))
    ), found AS (
        SELECT holder.record_id AS id FROM wanted, LATERAL (
            SELECT record_id FROM identities
            WHERE scope_id = :scope AND key = wanted.key AND removed_at IS NULL OFFSET 0) holder
        UNION SELECT id COLLATE "C" FROM json_array_elements_text(CAST(:ids AS json)) AS id
    )
    SELECT r.*, (
        SELECT json_agg(json_build_array(i.id, i.given_record_id, i.kind, i.key, i.value) ORDER BY i.id)
        FROM identities i WHERE i.scope_id = :scope AND i.record_id = r.id AND i.removed_at IS NULL) AS held
    FROM found, LATERAL (
        SELECT id, type, name, named_at, promoted_at IS NULL AS is_stub, removed_at IS NOT NULL AS removed, owner_id
        FROM records WHERE scope_id = :scope AND id = found.id AND canonical_id IS NULL OFFSET 0) r
"""

_CURRENT = "recorded_to IS NULL AND (valid_to IS NULL OR valid_to > :now)"

# A person's own company, and that of the colleagues who named them.
_EMPLOYERS = f"""
    WITH people AS (
        SELECT id COLLATE "C" AS id, id COLLATE "C" AS person FROM unnest(CAST(:ids AS text[])) AS id
        UNION
        SELECT asked, colleague.subject_id FROM unnest(CAST(:unkeyed AS text[])) AS asked, LATERAL (
            SELECT subject_id FROM assertions
            WHERE scope_id = :scope AND object_id = asked AND predicate = ANY(:workplace) LIMIT 5) colleague
    )
    SELECT people.id, people.person, said.* FROM people, LATERAL (
        SELECT CASE name WHEN '{COMPANY_NAME}' THEN 'name' ELSE 'websiteUrl' END AS kind, value #>> '{{}}' AS value
        FROM property_values
        WHERE scope_id = :scope AND record_id = people.person AND {_CURRENT}
            AND name IN ('{COMPANY_NAME}', '{COMPANY_DOMAIN}')
        UNION ALL
        SELECT kind, value FROM identities
        WHERE scope_id = :scope AND record_id = people.person AND kind = 'email' AND removed_at IS NULL
        UNION ALL
        SELECT kind, value FROM identities
        WHERE scope_id = :scope AND kind IN ('name', 'websiteUrl') AND removed_at IS NULL AND record_id = ANY(ARRAY(
            SELECT to_id FROM edges
            WHERE scope_id = :scope AND from_id = people.person AND relation_type = '{WORKS_AT}' AND {_CURRENT}))
    ) said
"""


def search_keys(party: Party) -> list[Key]:
    """Every key under which the party's record may be filed."""
    types = [party.type] if party.type else [COMPANY, None]
    return [*party.keys, *(make_name(party.name, kind) for kind in types if party.name)]


def canonical_ids(tx: Transaction, record_ids: Collection[str]) -> dict[str, str]:
    """For each id that exists, the record that it is now merged into, or else itself."""
    if not record_ids:
        return {}
    rows = fetch(
        tx.conn,
        "SELECT id, coalesce(canonical_id, id) FROM records WHERE scope_id = :scope AND id = ANY(:ids)",
        scope=tx.scope_id,
        ids=list(record_ids),
    )
    return {row[0]: row[1] for row in rows}


def records(tx: Transaction, parties: Iterable[Party], record_ids: Iterable[str]) -> list[KnownRecord]:
    keys: set[str] = set()
    shared: set[tuple[str, str, str]] = set()
    for party in parties:
        unique = next((key for key in party.keys if key.kind in UNIQUE_KINDS), None)
        for key in search_keys(party):
            if unique and key.kind in ("name", "phone"):
                prefix = unique.key.partition(":")[0] + ":" if unique.kind == "customKey" else ""
                shared.add((key.key, unique.kind, prefix))
            else:
                keys.add(key.key)
    rows = fetch(
        tx.conn,
        _RECORDS,
        scope=tx.scope_id,
        keys=as_json(list(keys)),
        shared=as_json([{"key": key, "kind": kind, "prefix": prefix} for key, kind, prefix in shared]),
        ids=as_json(list(record_ids)),
    )
    return [
        KnownRecord(
            row.id,
            row.type,
            row.name,
            row.named_at,
            row.is_stub,
            row.removed,
            row.owner_id,
            {Key(*key[2:]): HeldKey(*key[:2]) for key in row.held or ()},
        )
        for row in rows
    ]


def add_employers(tx: Transaction, people: Sequence[KnownRecord]) -> None:
    if not people:
        return
    rows = fetch(
        tx.conn,
        _EMPLOYERS,
        scope=tx.scope_id,
        now=tx.now,
        ids=[known.id for known in people],
        unkeyed=[known.id for known in people if not any(key.kind in UNIQUE_KINDS for key in known.keys)],
        workplace=list(WORKPLACE_RELATIONS),
    )
    said: dict[str, dict[str, list[Key]]] = {}
    for row in rows:
        said.setdefault(row.id, {}).setdefault(row.person, []).append(Key(row.kind, row.value, row.value))
    for known in people:
        by_person = said.get(known.id, {})
        own, presumed = employer_from(by_person.pop(known.id, [])), Employer()
        for keys in by_person.values():
            presumed |= employer_from(keys).with_mail(keys)
        known.employer = known.employer or own or presumed
