"""SQL that gives record summaries and assertions as JSON in their wire form."""

from kith.records.moment import Moment

# An edge that every turn of a long conversation restates would otherwise fill the reply.
MAX_EVIDENCE = 100


def name_of(record: str, moment: Moment) -> str:
    """The latest name that the record's own saves gave, or else the first that others gave."""
    if moment.known_at is None:
        return f"{record}.name"
    return f"""(
        SELECT i.value FROM identities i
        JOIN identity_evidence v ON v.scope_id = i.scope_id AND v.identity_id = i.id
        JOIN sources s ON s.scope_id = i.scope_id AND s.id = v.source_id
        WHERE {held_by("i", record, moment)} AND i.kind = 'name' AND s.recorded_at <= :known_at
        ORDER BY v.names DESC, CASE WHEN v.names THEN s.observed_at END DESC, i.id LIMIT 1)"""


def held_by(identity: str, record: str, moment: Moment) -> str:
    """The record had the identity."""
    held = f"{identity}.scope_id = :scope AND {moment.present(identity)}"
    if moment.known_at is None:
        return f"{held} AND {identity}.record_id = {record}.id"
    return f"""{held} AND {moment.stood_as(f"{identity}.given_record_id")} = {record}.id
        AND {identity}.record_id = ANY(ARRAY(
            WITH RECURSIVE part (id) AS (
                SELECT {record}.id
                UNION SELECT step.record_id FROM part, LATERAL (
                    SELECT record_id FROM merges WHERE scope_id = :scope AND into_id = part.id OFFSET 0) step)
            SELECT (SELECT coalesce(canonical_id, id) FROM records WHERE scope_id = :scope AND id = part.id)
            FROM part))"""


def summary(record_id: str, moment: Moment) -> str:
    return f"""(
        SELECT json_build_object(
            'recordId', one.id, 'type', one.type, 'name', {name_of("one", moment)}, 'isStub', {moment.is_stub("one")})
        FROM records one WHERE one.scope_id = :scope AND one.id = {record_id})"""


def origin(source: str) -> str:
    """Arguments for json_build_object."""
    return f"""'saveId', CASE WHEN {source}.kind = 'save' THEN {source}.public_id END,
        'documentId', CASE WHEN {source}.kind = 'document' THEN {source}.public_id END"""


def evidence(ids: str, moment: Moment, more: str = "") -> str:
    known = "AND a.recorded_at <= :known_at" if moment.known_at else ""
    return f"""coalesce((
        SELECT json_agg(item ORDER BY id) FROM (
            SELECT a.id, (
                SELECT json_build_object(
                    {origin("s")}, 'channel', a.channel, 'quote', a.quote, 'timestamp', s.observed_at {more})
                FROM sources s WHERE s.scope_id = :scope AND s.id = a.source_id) AS item
            FROM assertions a WHERE {ids} <> '{{}}' AND a.scope_id = :scope AND a.id = ANY({ids}) {known}
            ORDER BY a.id DESC LIMIT {MAX_EVIDENCE}) newest), '[]')"""


def conflicts(ids: str, moment: Moment) -> str:
    more = f""", 'stance', a.stance, 'to', {summary("a.object_id", moment)},
        'property', CASE WHEN NOT a.is_edge THEN a.predicate END, 'value', CASE WHEN NOT a.is_edge THEN a.value END"""
    return evidence(ids, moment, more)
