"""Reads a save with its versions."""

from kith.domain.claims import ARCHIVED
from kith.errors import NotFound
from kith.ledger.assertion_rows import held_by
from kith.records.evidence import summary
from kith.records.moment import NOW
from kith.records.reader import read_scope, time_key
from kith.runtime import Caller, Runtime
from kith.schemas.base import Paging
from kith.schemas.saves import SavedSave

_OF_SAVE = "scope_id = :scope AND public_id = :id AND kind = 'save'"
# A version that repeats the text of an earlier one does not hold it again.
_VERSIONS = f"""
    SELECT s.position, s.public_id AS save_id, s.record_id, s.external_id, s.observed_at AS timestamp, s.recorded_at,
        s.until, s.name, s.tags, s.import_id, s.import_row, text.content,
        coalesce(CASE WHEN s.external_id IS NULL THEN text.metadata END, s.metadata, '{{}}') AS metadata,
        coalesce(s.speaker, text.speaker) AS speaker, coalesce(s.role, text.role) AS role,
        coalesce(s.conversation_id, text.conversation_id) AS conversation_id, stated.*
    FROM (SELECT * FROM (
            SELECT *, {time_key("observed_at", "id")} AS position FROM sources WHERE {_OF_SAVE} OFFSET 0) versions
        WHERE :after = '' OR position < :after ORDER BY position DESC LIMIT :limit) s
    LEFT JOIN LATERAL (
        SELECT content, speaker, role, conversation_id, metadata
        FROM (SELECT * FROM sources WHERE {_OF_SAVE} OFFSET 0) holder
        WHERE content IS NOT NULL AND (id = s.id OR (
            id < s.id AND observed_at <= s.observed_at AND (withdrawn_at <= s.recorded_at) IS NOT TRUE
            AND (s.withdrawn_at = s.recorded_at) IS NOT TRUE))
        ORDER BY id DESC LIMIT 1) text ON TRUE,
    LATERAL (
        SELECT coalesce(json_object_agg(predicate, value ORDER BY id)
                FILTER (WHERE NOT is_edge AND predicate <> '{ARCHIVED}'), '{{}}') AS properties,
            bool_or(stance = 'holds') FILTER (WHERE predicate = '{ARCHIVED}') AS is_archived,
            coalesce(json_agg(json_build_object(
                'relationType', predicate, 'to', {summary("held.object_id", NOW)}, 'label', label,
                'validFrom', valid_from, 'validTo', valid_to) ORDER BY id) FILTER (WHERE is_edge), '[]') AS relations
        FROM ({held_by("s")}) held WHERE channel = 'declared') stated
    ORDER BY s.position DESC
"""


def get(rt: Runtime, caller: Caller, save_id: str, query: Paging) -> SavedSave:
    with read_scope(rt, caller) as reader:
        rows, cursor = reader.page(_VERSIONS, query, "position", id=save_id)
        newest = reader.fetch(_VERSIONS, id=save_id, after="", limit=1) if query.cursor else rows
    if not newest:
        raise NotFound("unknown_save", f"No save has the id {save_id[:100]!r}.")
    versions = [row._asdict() for row in rows]
    return SavedSave.model_validate(newest[0]._asdict() | {"versions": versions, "next_cursor": cursor})
