"""Reads entries back from the versions that they became. Nothing that has been erased since comes back."""

from collections.abc import Sequence

from sqlalchemy import Connection

from kith.db.sql import fetch
from kith.domain.claims import ARCHIVED, field_of
from kith.domain.identity.keys import Key, Party
from kith.imports.entries import TEXT, Entry, RowRelation
from kith.imports.row_versions import RowVersion
from kith.ledger.assertion_rows import held_by, party_from_json

_FROM_MARK = {"kind", "type", "name", "modified_at", "written_at", "is_attachment", "has_bad_email"}
_THESE = "s.scope_id = :scope AND s.id = ANY(CAST(:ids AS bigint[]))"
_STATED = f"""
    SELECT s.id, a.predicate, a.is_edge, a.value, a.label, a.valid_from, a.valid_to
    FROM sources s, LATERAL ({held_by("s")}) a
    WHERE {_THESE} AND a.channel = 'declared' AND a.stance = 'holds' ORDER BY a.id
"""
# A version that repeats the text of the one before has none of its own.
_TEXTS = f"""
    SELECT s.id, s.import_row, coalesce(s.content, (
        SELECT content FROM sources WHERE scope_id = :scope AND public_id = s.public_id AND content IS NOT NULL
            AND id + 0 < s.id AND withdrawn_at IS DISTINCT FROM recorded_at ORDER BY id + 0 DESC LIMIT 1)) AS content
    FROM sources s WHERE {_THESE}
"""
# The records that each version is linked to, its own first, with the keys by which it knew them.
_TARGETS = f"""
    SELECT s.id, r.id AS record_id, r.type, r.name, (
        SELECT json_agg(json_build_array(kind, key, value) ORDER BY id) FROM identities i
        WHERE scope_id = :scope AND record_id = l.record_id AND kind <> 'name' AND EXISTS (
            SELECT FROM identity_evidence WHERE scope_id = :scope AND identity_id = i.id AND source_id = s.id OFFSET 0)
            AND given_record_id || '' = r.id) AS keys
    FROM sources s, LATERAL (SELECT * FROM links WHERE scope_id = :scope AND source_id = s.id OFFSET 0) l,
    LATERAL (SELECT id, type, name FROM records WHERE scope_id = :scope AND id = l.given_record_id LIMIT 1) r
    WHERE {_THESE} AND l.channel = 'declared' ORDER BY r.id <> s.given_record_id, r.id
"""


def load(conn: Connection, scope_id: int, versions: Sequence[RowVersion]) -> dict[int, Entry]:
    """The entry of each version that came from a row of a file, by the version's id."""
    found = {
        version.id: Entry(
            **mark.model_dump(include=_FROM_MARK),
            external_id=version.external_id,
            keys=mark.keys,
            fields=set(mark.fields),
            record_id=None if mark.is_attachment else version.given_record_id,
        )
        for version in versions
        if (mark := version.mark) and mark.kind in ("row", "deleted", "merged")
    }
    these = {"scope": scope_id, "ids": list(found)}
    for row in fetch(conn, _STATED, **these):
        entry, target = found[row.id], party_from_json(*row.value) if row.is_edge else None
        if field_of(row.predicate, target) in entry.fields - {ARCHIVED}:
            entry.valid_from, entry.valid_to = (
                time and time.isoformat() for time in (row.valid_from, row.valid_to)
            )
            if target:
                entry.relations.append(RowRelation(row.predicate, target, row.label))
            else:
                entry.properties[row.predicate] = row.value
    for row in fetch(conn, _TEXTS, **these):
        found[row.id].number = row.import_row
        found[row.id].text = row.content if TEXT in found[row.id].fields else None
    for row in fetch(conn, _TARGETS, **these):
        keys = tuple(Key(*key) for key in row.keys or ())
        found[row.id].targets.append(
            Party(row.type, keys=keys) if keys else Party(row.type, row.record_id, row.name)
        )
    return found
