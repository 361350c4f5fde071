"""Works out which known records the names in a model's extraction mean, before the scope is locked.

An exact name needs no help, and the ledger finds it. Similar names and descriptions nominate candidates, and
the model decides among them. A first name is only ever compared with the people around the text's own record.
"""

from collections.abc import Sequence
from dataclasses import replace

from sqlalchemy import Connection

from kith.db.engine import snapshot
from kith.db.sql import Row, fetch
from kith.domain.claims import DESCRIPTION
from kith.domain.identity.keys import Party, is_first_name, make_name
from kith.domain.identity.likeness import likeness, tells_apart
from kith.domain.registry import CONTACT
from kith.extraction import sameness
from kith.extraction.contract import Ask, Extraction
from kith.extraction.texts import SourceText
from kith.index.spaces import IN_SPACE
from kith.index.vectors import literal
from kith.runtime import Runtime

_ALIKE = 0.8
# The cosine from which two descriptions may be of one thing under different names.
_NEAR = 0.75
_CANDIDATES = 4
_LOOKED_AT = 300

_AROUND = f"""
    SELECT id FROM records WHERE scope_id = :scope AND owner_id = ANY(CAST(:about AS text[]))
    UNION (SELECT to_id FROM edges WHERE scope_id = :scope AND from_id = ANY(:about) AND recorded_to IS NULL
        LIMIT {_LOOKED_AT})
    UNION (SELECT from_id FROM edges WHERE scope_id = :scope AND to_id = ANY(:about) AND recorded_to IS NULL
        LIMIT {_LOOKED_AT})
"""
# Names that sort beside it, names that start with one of its words, and the nearest descriptions.
_SIMILAR = f"""
    (SELECT record_id AS id, FALSE AS near FROM identities WHERE scope_id = :scope AND key >= :key
        ORDER BY key LIMIT 20)
    UNION ALL (SELECT record_id, FALSE FROM identities WHERE scope_id = :scope AND key < :key
        ORDER BY key DESC LIMIT 10)
    UNION ALL SELECT i.record_id, FALSE FROM unnest(CAST(:words AS text[])) AS word, LATERAL (
        (SELECT record_id FROM identities WHERE scope_id = :scope AND key >= word AND key < word || '!' LIMIT 20)
        UNION ALL (SELECT record_id FROM record_terms WHERE scope_id = :scope AND term = word LIMIT 20)) i
    UNION ALL (SELECT record_id, TRUE FROM (
        SELECT record_id, -(vector <#> (SELECT CAST(:vector AS halfvec))) AS cosine FROM record_vectors
        WHERE scope_id = :scope AND {IN_SPACE} OFFSET 0) v WHERE cosine >= {_NEAR} ORDER BY cosine DESC LIMIT 3)
"""
_NAMED = """
    SELECT r.id, r.type, r.name, r.owner_id, array_agg(i.value ORDER BY i.id) FILTER (WHERE i.kind = 'name') AS names
    FROM records r, LATERAL (
        SELECT id, kind, value FROM identities
        WHERE scope_id = :scope AND record_id = r.id AND removed_at IS NULL OFFSET 0) i
    WHERE r.scope_id = :scope AND r.id = ANY(CAST(:ids AS text[])) AND r.name IS NOT NULL
        AND r.removed_at IS NULL AND r.canonical_id IS NULL
    GROUP BY r.scope_id, r.id
"""
_KNOWN = """
    SELECT asked AS id, ARRAY(
        (SELECT left(CASE WHEN name = :description THEN '' ELSE name || ': ' END || (value #>> '{}'), 300)
        FROM property_values WHERE scope_id = :scope AND record_id = asked AND recorded_to IS NULL
            AND valid_to IS NULL ORDER BY name <> :description, name LIMIT 5)
        UNION ALL (SELECT relation_type || ' ' || (SELECT name FROM records WHERE scope_id = :scope AND id = to_id)
        FROM edges WHERE scope_id = :scope AND from_id = asked AND recorded_to IS NULL LIMIT 4)
        UNION ALL (SELECT (SELECT name FROM records WHERE scope_id = :scope AND id = from_id) || ' ' || relation_type
            || ' it'
        FROM edges WHERE scope_id = :scope AND to_id = asked AND recorded_to IS NULL LIMIT 3)) AS known
    FROM unnest(CAST(:ids AS text[])) AS asked
"""


def resolved(rt: Runtime, scope_id: int, text: SourceText, extraction: Extraction, ask: Ask) -> Extraction:
    """The extraction, with `same_as` set on each party whose record has been found."""
    ends = (end for claim in extraction.claims for end in (claim.subject, claim.target))
    parties = [one for one in dict.fromkeys((*ends, *extraction.found)) if one and one.name and not one.keys]
    parties = [party for party in parties if not party.record_id]
    if not parties:
        return extraction
    said = {claim.subject: claim.value[0] for claim in extraction.claims if claim.predicate == DESCRIPTION}
    vectors = rt.embedder.embed([f"{party.name} ({party.type}). {said.get(party, '')}" for party in parties])
    same: dict[Party, str] = {}
    doubts = []
    with snapshot(rt.engine) as conn:
        around = _named(
            conn, scope_id, [row.id for row in fetch(conn, _AROUND, scope=scope_id, about=text.about)]
        )
        for party, vector in zip(parties, vectors, strict=True):
            similar: Sequence[Row] = ()
            if not is_first_name(party):
                key = make_name(party.name or "", party.type).key
                space = {"vector": literal(vector), "embedder": rt.embedder.name, "dimensions": len(vector)}
                similar = fetch(conn, _SIMILAR, scope=scope_id, key=key, words=key.split()[:6], **space)
            others = [row for row in _named(conn, scope_id, [row.id for row in similar]) if not row.owner_id]
            exact, doubtful = _sort_out(party, around, others, {row.id for row in similar if row.near})
            if exact:
                same[party] = exact
            elif doubtful := [row for row in doubtful if row.id not in text.about]:
                doubts.append(sameness.Doubt(party, _candidates(conn, scope_id, doubtful)))
    same |= sameness.decide(text.reading.text, doubts, ask)
    meant: dict[Party | None, Party] = {party: replace(party, same_as=found) for party, found in same.items()}
    return replace(
        extraction,
        claims=[
            replace(
                one, subject=meant.get(one.subject, one.subject), target=meant.get(one.target, one.target)
            )
            for one in extraction.claims
        ],
        found=[meant.get(party, party) for party in extraction.found],
    )


def _sort_out(
    party: Party, around: Sequence[Row], others: Sequence[Row], near: set[str]
) -> tuple[str | None, list[Row]]:
    """The one record of exactly this name, or else the likeliest candidates."""
    name, record_type = party.name or "", party.type or CONTACT
    key = make_name(name, record_type).key

    def has_name(row: Row) -> bool:
        return any(
            make_name(one, row.type).key == key and not tells_apart(name, one, row.type) for one in row.names
        )

    def score(row: Row) -> float:
        alike = max(likeness(name, one, record_type) for one in row.names)
        described = row.id in near and record_type != CONTACT and not tells_apart(name, row.name, record_type)
        return max(alike, _ALIKE if described else 0)

    # A model takes Morgan Stanley or Florence for a person more easily than a caller does.
    firms = [row for row in (*around, *others) if record_type == CONTACT != row.type and has_name(row)]
    around, others = ([row for row in rows if row.type == record_type] for rows in (around, others))
    # Strangers share names, so the name alone finds a person only among those around the text's record.
    for exact in (
        [row for row in rows if has_name(row)] for rows in (around, () if record_type == CONTACT else others)
    ):
        if len(exact) == 1:
            return exact[0].id, []
    ranked = sorted({row.id: row for row in (*around, *others)}.values(), key=score, reverse=True)
    return None, [*firms, *(row for row in ranked if score(row) >= _ALIKE)][:_CANDIDATES]


def _named(conn: Connection, scope_id: int, record_ids: Sequence[str]) -> list[Row]:
    return [row for row in fetch(conn, _NAMED, scope=scope_id, ids=list(record_ids)) if row.names]


def _candidates(conn: Connection, scope_id: int, rows: Sequence[Row]) -> tuple[sameness.Candidate, ...]:
    known = fetch(conn, _KNOWN, scope=scope_id, ids=[row.id for row in rows], description=DESCRIPTION)
    return tuple(
        sameness.Candidate(
            row.id,
            tuple(dict.fromkeys([row.name, *row.names])),
            (f"a {row.type}", *filter(None, about.known)),
        )
        for row, about in zip(rows, known, strict=True)
    )
