"""A record's circle: its neighbours, the people whom its texts have named, and its colleagues. It writes nothing."""

from collections.abc import Collection, Iterable

from sqlalchemy import Connection

from kith.db.sql import Row, fetch
from kith.domain.identity.employers import DEAL_WITH, WORKS_AT, employer_from, mail_domains
from kith.domain.identity.keys import Key
from kith.domain.identity.names import words
from kith.domain.identity.people import Acquaintance, Person
from kith.domain.registry import COMPANY, CONTACT

_MAX_NEIGHBOURS = 300
_HOLDS = "recorded_to IS NULL AND (valid_to IS NULL OR valid_to > now())"

# The records as they are now, with the ids that were merged into them, and the firms that they belong to.
_CENTRES = f"""
    SELECT r.id, ARRAY(SELECT id FROM records WHERE scope_id = :scope AND canonical_id = r.id) AS merged, firms.ids, (
        SELECT json_agg(json_build_array(kind, key, value)) FROM identities
        WHERE scope_id = :scope AND record_id = ANY(r.id || firms.ids) AND removed_at IS NULL
            AND (kind = 'websiteUrl' OR (kind = 'email' AND record_id = r.id))) AS keys
    FROM records given, LATERAL (
        SELECT id, type FROM records WHERE scope_id = :scope AND id = coalesce(given.canonical_id, given.id) LIMIT 1) r,
    LATERAL (SELECT CASE r.type WHEN '{COMPANY}' THEN ARRAY[r.id] ELSE ARRAY(
        SELECT to_id FROM edges WHERE scope_id = :scope AND from_id = r.id AND {_HOLDS}
            AND relation_type = CASE r.type WHEN '{CONTACT}' THEN '{WORKS_AT}' ELSE '{DEAL_WITH}' END
        UNION SELECT from_id FROM edges WHERE scope_id = :scope AND to_id = r.id AND {_HOLDS}
            AND relation_type = '{DEAL_WITH}' AND r.type <> '{CONTACT}') END AS ids) firms
    WHERE given.scope_id = :scope AND given.id = ANY(CAST(:ids AS text[]))
"""
_NEIGHBOURS = f"""
    SELECT coalesce(canonical_id, id) AS id FROM records
    WHERE scope_id = :scope AND owner_id = ANY(CAST(:about AS text[]))
    UNION (SELECT to_id FROM edges WHERE scope_id = :scope AND from_id = ANY(:about) AND recorded_to IS NULL
        LIMIT {_MAX_NEIGHBOURS})
    UNION (SELECT from_id FROM edges WHERE scope_id = :scope AND to_id = ANY(:about) AND recorded_to IS NULL
        LIMIT {_MAX_NEIGHBOURS})
"""
# It starts from the names and mailboxes that begin with a word, so a firm of any size shows all its namesakes.
# A work address counts only for somebody who has no employer on record.
_COLLEAGUES = f"""
    SELECT DISTINCT r.id FROM unnest(CAST(:words AS text[])) AS word, LATERAL (
        SELECT record_id FROM identities
        WHERE scope_id = :scope AND key >= word AND key < word || 'A' AND removed_at IS NULL OFFSET 0) named,
    LATERAL (
        SELECT id FROM records
        WHERE scope_id = :scope AND id = named.record_id AND type = '{CONTACT}' AND owner_id IS NULL OFFSET 0) r
    WHERE coalesce(
        (SELECT bool_or(to_id = ANY(CAST(:firms AS text[])) AND {_HOLDS}) FROM edges
            WHERE scope_id = :scope AND from_id = r.id AND relation_type = '{WORKS_AT}' AND recorded_to IS NULL
                AND cardinality(CAST(:firms AS text[])) > 0),
        (SELECT bool_or(split_part(key, '@', 2) = ANY(CAST(:domains AS text[]))) FROM identities
            WHERE scope_id = :scope AND record_id = r.id AND kind = 'email' AND removed_at IS NULL))
"""
_ACQUAINTANCES = f"""
    SELECT r.id, r.type, r.name, r.owner_id IS NOT NULL AS has_owner, (
            SELECT json_agg(json_build_array(kind, key, value) ORDER BY id) FROM identities
            WHERE scope_id = :scope AND record_id = r.id AND removed_at IS NULL) AS keys, (
            SELECT json_agg(json_build_array(kind, key, value)) FROM identities
            WHERE scope_id = :scope AND removed_at IS NULL AND record_id = ANY(ARRAY(
                SELECT to_id FROM edges
                WHERE scope_id = :scope AND from_id = r.id AND relation_type = '{WORKS_AT}' AND {_HOLDS}))) AS employer,
        ARRAY(
            SELECT relation_type FROM edges WHERE r.type = '{CONTACT}' AND scope_id = :scope AND from_id = r.id
                AND to_id = ANY(CAST(:about AS text[])) AND {_HOLDS}
            UNION SELECT relation_type FROM edges WHERE r.type = '{CONTACT}' AND scope_id = :scope AND to_id = r.id
                AND from_id = ANY(:about) AND {_HOLDS}) AS ties,
        r.id = ANY(ARRAY(
            SELECT coalesce(canonical_id, id) FROM records WHERE scope_id = :scope AND owner_id = ANY(:about)
        )) AS is_own,
        r.promoted_at IS NULL AND EXISTS (
            SELECT FROM identities i, LATERAL (
                SELECT source_id FROM identity_evidence WHERE scope_id = :scope AND identity_id = i.id OFFSET 0) v
            WHERE i.scope_id = :scope AND i.record_id = r.id AND (v.source_id = ANY(CAST(:sources AS bigint[]))
                OR (SELECT conversation_id FROM sources WHERE scope_id = :scope AND id = v.source_id) = ANY(ARRAY(
                    SELECT conversation_id FROM sources WHERE scope_id = :scope AND id = ANY(:sources))))
            OFFSET 0) AS is_recent
    FROM records r
    WHERE r.scope_id = :scope AND r.id = ANY(CAST(:ids AS text[])) AND r.removed_at IS NULL AND r.canonical_id IS NULL
    ORDER BY r.id
"""


def around(
    conn: Connection, scope_id: int, about: Collection[str], source_ids: Collection[int], names: Iterable[str]
) -> list[Acquaintance]:
    """The circle of the records that these sources are about. Of colleagues, it has those with such a first name."""
    centres = fetch(conn, _CENTRES, scope=scope_id, ids=list(about))
    own_ids = [record_id for row in centres for record_id in (row.id, *row.merged)]
    keys = [Key(*key) for row in centres for key in row.keys or ()]
    neighbours = fetch(conn, _NEIGHBOURS, scope=scope_id, about=own_ids)
    colleagues = fetch(
        conn,
        _COLLEAGUES,
        scope=scope_id,
        words=list({word for name in names for word in words(name)[:1]}),
        firms=[firm for row in centres for firm in row.ids],
        domains=[*mail_domains(keys), *employer_from(keys).domains],
    )
    colleague_ids = {row.id for row in colleagues}
    ids = list(({row.id for row in neighbours} | colleague_ids) - set(own_ids))
    rows = fetch(conn, _ACQUAINTANCES, scope=scope_id, ids=ids, about=own_ids, sources=list(source_ids))
    return [_acquaintance(row, is_colleague=row.id in colleague_ids) for row in rows]


def strangers(conn: Connection, scope_id: int, record_ids: Collection[str]) -> list[Acquaintance]:
    """Records from outside a circle. Those that belong to another record's texts are left out."""
    rows = fetch(conn, _ACQUAINTANCES, scope=scope_id, ids=list(record_ids), about=[], sources=[])
    return [_acquaintance(row, is_colleague=False) for row in rows if not row.has_owner]


def _acquaintance(row: Row, *, is_colleague: bool) -> Acquaintance:
    keys = [Key(*key) for key in row.keys or ()]
    person = Person(
        names=[key.value for key in keys if key.kind == "name"],
        emails=[key.key for key in keys if key.kind == "email"],
        ties=frozenset(set(row.ties) - {"mentions"} or (["colleague_of"] if is_colleague else [])),
        employer=employer_from(Key(*key) for key in row.employer or ()),
    )
    return Acquaintance(
        record_id=row.id,
        type=row.type,
        name=row.name,
        person=person,
        is_own=row.is_own,
        is_recent=row.is_recent,
    )
