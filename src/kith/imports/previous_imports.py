"""What a scope already holds decides two things about a new file: its source, and the name of its key."""

from collections.abc import Collection
from itertools import count, islice
from typing import NamedTuple

from sqlalchemy import Connection

from kith.db.sql import fetch, fetch_as
from kith.domain.identity.keys import custom_key
from kith.domain.identity.names import share_a_word
from kith.domain.ids import digest
from kith.imports.cells import emails_of, key_of, name_of
from kith.imports.headers import plain
from kith.imports.survey import Survey
from kith.schemas.imports import Mapping

_RECENT_IMPORTS = 200
_SAMPLE = 200

_HOLDERS = """
    SELECT wanted.key, r.* FROM unnest(CAST(:keys AS text[])) AS wanted(key), LATERAL (
        SELECT record_id FROM identities
        WHERE scope_id = :scope AND key = wanted.key AND kind = 'customKey' AND removed_at IS NULL OFFSET 0) i,
    LATERAL (
        SELECT id, name, promoted_at IS NULL AS is_stub, ARRAY(
            SELECT key FROM identities WHERE scope_id = :scope AND record_id = i.record_id AND kind = 'email') AS emails
        FROM records WHERE scope_id = :scope AND id = i.record_id AND type || '' = :type OFFSET 0) r
"""


class KeyHolder(NamedTuple):
    key: str
    id: str
    name: str | None
    is_stub: bool
    emails: list[str]


def holders(
    conn: Connection, scope_id: int, record_type: str | None, keys: Collection[str]
) -> dict[str, KeyHolder]:
    """The record of this type that has each custom key."""
    found = fetch_as(KeyHolder, conn, _HOLDERS, scope=scope_id, type=record_type, keys=list(keys))
    return {holder.key: holder for holder in found}


def source(conn: Connection, scope_id: int, mapping: Mapping, headers: list[str]) -> str:
    """A file continues an earlier one that had the same columns, or only more, or only fewer."""
    ours = set(map(plain, headers))
    sql = """SELECT headers, mapping ->> 'source' AS source, mapping ->> 'type' AS type FROM imports
        WHERE scope_id = :scope ORDER BY id DESC LIMIT :limit"""
    alike = [
        (len(ours ^ theirs), row.source)
        for row in fetch(conn, sql, scope=scope_id, limit=_RECENT_IMPORTS)
        if row.type == mapping.type and (ours <= (theirs := set(map(plain, row.headers))) or theirs <= ours)
    ]
    return str(min(alike, key=lambda pair: pair[0])[1]) if alike else digest(mapping.type, sorted(ours))[:8]


def rename_clashing_key(
    conn: Connection, scope_id: int, given: Mapping, mapping: Mapping, survey: Survey
) -> list[str]:
    """Two systems may use the same ids. A guessed key whose values belong to other records gets a new name."""
    key = mapping.key
    if key is None or (given.key and given.key.name):
        return []
    sample = {
        value: (name, emails_of(mapping, cells))
        for _, cells in islice(survey.records(), _SAMPLE)
        if (value := key_of(mapping, cells)) and (name := name_of(mapping, cells))
    }
    usual = key.name
    for number in count(2):
        held = holders(conn, scope_id, mapping.type, [custom_key(key.name, value) for value in sample])
        pairs = [
            (name, emails, row.name, row.emails)
            for value, (name, emails) in sample.items()
            if (row := held.get(custom_key(key.name, value))) and row.name and not row.is_stub
        ]
        # A lone record under another name may have been renamed, unless its email differs too.
        strangers = sum(
            not share_a_word(name, held_name)
            and not set(emails) & set(held_emails)
            and (len(pairs) > 1 or bool(emails and held_emails))
            for name, emails, held_name, held_emails in pairs
        )
        if 2 * strangers <= len(pairs):
            break
        key.name = f"{usual}_{number}"
    if key.name == usual:
        return []
    for relation in mapping.relations:
        if relation.key_name == usual and relation.to_entity_type == mapping.type:
            relation.key_name = key.name
    return [
        f"Other records have the ids in {key.column!r} as their {usual}, so this file's key is {key.name}."
    ]
