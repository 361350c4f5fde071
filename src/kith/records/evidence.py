"""SQL for the parts that many replies share: a record's name and summary, and a fact's evidence."""

from kith.domain.claims import CONFLICT_PREFIX
from kith.records.moment import Moment

# An edge that every turn of a long conversation restates would otherwise fill the reply.
_MAX_EVIDENCE = 100


def name_of(record: str, moment: Moment) -> str:
    """The latest name that the record's own saves gave, or else the first that others gave."""
    if moment.known_at is None:
        return f"{record}.name"
    return f"""(
        SELECT i.value FROM identities i,
            LATERAL (SELECT * FROM identity_evidence WHERE scope_id = :scope AND identity_id = i.id OFFSET 0) v,
            LATERAL (SELECT * FROM sources WHERE scope_id = :scope AND id = v.source_id LIMIT 1) s
        WHERE {moment.identifies("i", f"{record}.id")} AND i.kind = 'name' AND s.recorded_at <= :known_at
        ORDER BY v.names DESC, CASE WHEN v.names THEN s.observed_at END DESC, i.id LIMIT 1)"""


def summary(record_id: str, moment: Moment) -> str:
    return f"""(
        SELECT json_build_object('recordId', brief.id, 'type', brief.type, 'name', {name_of("brief", moment)},
            'isStub', {moment.is_stub("brief")})
        FROM records brief WHERE brief.scope_id = :scope AND brief.id = {record_id})"""


def origin(source: str) -> str:
    """The `saveId` and `documentId` of a source, as arguments for json_build_object."""
    return f"""'saveId', CASE WHEN {source}.kind = 'save' THEN {source}.public_id END,
        'documentId', CASE WHEN {source}.kind = 'document' THEN {source}.public_id END"""


def evidence(assertion_ids: str, moment: Moment, *, with_claims: bool = False) -> str:
    """The newest of these assertions as a JSON list. `with_claims` adds what each one asserts."""
    claim = f""", 'conflictId', '{CONFLICT_PREFIX}' || lpad(to_hex(a.id), 23, '0'), 'stance', a.stance,
        'to', {summary("a.object_id", moment)},
        'property', CASE WHEN NOT a.is_edge THEN a.predicate END, 'value', CASE WHEN NOT a.is_edge THEN a.value END"""
    return f"""coalesce((
        SELECT json_agg(item ORDER BY id) FROM (
            SELECT a.id, (
                SELECT json_build_object({origin("s")}, 'channel', a.channel, 'quote', a.quote,
                    'rule', a.rule, 'importId', s.import_id, 'importRow', s.import_row,
                    'isCorrection', s.kind = 'correction', 'timestamp', s.observed_at {claim if with_claims else ""})
                FROM sources s WHERE s.scope_id = :scope AND s.id = a.source_id) AS item
            FROM assertions a WHERE {assertion_ids} <> '{{}}' AND a.scope_id = :scope
                AND a.id = ANY({assertion_ids}) AND {moment.recorded("a")}
            ORDER BY a.id DESC LIMIT {_MAX_EVIDENCE}) newest), '[]')"""


def conflicts(assertion_ids: str, moment: Moment) -> str:
    return evidence(assertion_ids, moment, with_claims=True)
