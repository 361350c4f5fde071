"""Settles a conflict between a stated fact and an extracted claim, either way, and takes that back."""

import re
from collections.abc import Sequence

from kith.domain.claims import CONFLICT_PREFIX
from kith.domain.identity.employers import COMPANY_NAME, WORKS_AT
from kith.domain.rules import still_follows
from kith.errors import Conflict, NotFound
from kith.ledger import slots
from kith.ledger.assertion_rows import ASSERTION_COLUMNS, AssertionRow, load_assertions
from kith.ledger.corrections import as_corrections, store_correction, with_properties, withdraw_corrections
from kith.ledger.sources import CORRECTION_PREFIX
from kith.ledger.transaction import BY_IDS, Transaction

_ASSERTIONS = f"SELECT {ASSERTION_COLUMNS} FROM assertions WHERE scope_id = :scope"


def accept(tx: Transaction, conflict_id: str) -> str:
    """The extracted claim counts as stated, and what it disagreed with ends where it begins."""
    claims = _conflicting_claims(tx, conflict_id)
    opposed = _opposed_facts(tx, claims)
    first = claims[0]
    (source,) = tx.fetch(
        "SELECT observed_at FROM sources WHERE scope_id = :scope AND id = :id", id=first.source_id
    )
    start = max(
        [first.valid_from or source.observed_at, *filter(None, (fact.valid_from for fact in opposed))]
    )
    overruled = load_assertions(tx, [assertion_id for fact in opposed for assertion_id in fact.evidence_ids])
    overruled += _rule_edges(tx, overruled)
    accepted = [claim for claim in claims if claim.stance == "holds"]
    rows = as_corrections(with_properties(overruled), "ended", start, None)
    rows += as_corrections(accepted, "holds", start, first.valid_to)
    store_correction(tx, rows, accepts=first.id)
    return first.subject_id


def dismiss(tx: Transaction, conflict_id: str) -> str:
    """The extracted claim is wrong. It does not take over when the stated fact ends."""
    claims = _conflicting_claims(tx, conflict_id)
    _opposed_facts(tx, claims)
    for claim in claims:
        tx.update("assertions", claim.id, dismissed_at=tx.now)
        claim.mark_dirty(tx)
        tx.maybe_unused.update(filter(None, [claim.object_id]))
    return claims[0].subject_id


def reopen(tx: Transaction, conflict_id: str) -> str:
    """Undoes the acceptance or the dismissal."""
    claims = _conflicting_claims(tx, conflict_id)
    sql = f"UPDATE assertions SET dismissed_at = NULL WHERE {BY_IDS} AND dismissed_at IS NOT NULL"
    was_dismissed = tx.execute(sql, ids=[claim.id for claim in claims])
    sql = """SELECT id FROM sources
        WHERE scope_id = :scope AND public_id = ANY(CAST(:ids AS text[])) AND withdrawn_at IS NULL"""
    acceptances = tx.fetch(sql, ids=[f"{CORRECTION_PREFIX}_{claim.id}" for claim in claims])
    if not (was_dismissed or acceptances):
        raise Conflict("not_corrected", "This conflict has been neither accepted nor dismissed.")
    for claim in claims:
        claim.mark_dirty(tx)
        tx.maybe_unused.update(filter(None, [claim.object_id]))
    withdraw_corrections(tx, [row.id for row in acceptances])
    return claims[0].subject_id


def _rule_edges(tx: Transaction, rows: Sequence[AssertionRow]) -> list[AssertionRow]:
    """The assertions of the edges that rules drew from these property values."""
    sql = f"{_ASSERTIONS} AND subject_id = :subject AND via IS NOT NULL AND stance = 'holds'"
    return [
        edge
        for edge in tx.fetch_as(AssertionRow, sql, subject=rows[0].subject_id)
        if any(_is_input_of(row, edge) for row in rows)
    ]


def _is_input_of(row: AssertionRow, edge: AssertionRow) -> bool:
    """Whether a rule drew the edge from this value of a property."""
    if row.is_edge or not edge.via or row.predicate not in edge.value:
        return False
    return still_follows({row.predicate: edge.value[row.predicate]}, {row.predicate: row.value})


def _is_one_fact(row: AssertionRow, edge: AssertionRow) -> bool:
    """Whether the edge was drawn from the property, by a rule or because it tells of leaving an employer."""
    says = (row.predicate, row.stance, edge.predicate, edge.stance, edge.quote)
    return says == (COMPANY_NAME, "ended", WORKS_AT, "ended", row.quote) or _is_input_of(row, edge)


def _conflicting_claims(tx: Transaction, conflict_id: str) -> list[AssertionRow]:
    """The extracted claim, and then the property or edge of the same text that is one fact with it."""
    # The id ends with the assertion's id in hexadecimal, which must fit a bigint.
    number = re.fullmatch(f"{CONFLICT_PREFIX}0{{7}}([0-7][0-9a-f]{{15}})", conflict_id)
    found = [row for row in load_assertions(tx, [int(number[1], 16)] if number else []) if not row.stated]
    if not found:
        raise NotFound("unknown_conflict", f"No conflict has the id {conflict_id[:100]!r}.")
    sql = f"{_ASSERTIONS} AND source_id = :source AND subject_id || '' = :subject AND NOT stated ORDER BY id"
    siblings = tx.fetch_as(AssertionRow, sql, source=found[0].source_id, subject=found[0].subject_id)
    found += [edge for edge in siblings if _is_one_fact(found[0], edge)]
    return found + [
        row for row in siblings if row not in found and any(_is_one_fact(row, edge) for edge in found)
    ]


def _opposed_facts(tx: Transaction, claims: Sequence[AssertionRow]) -> list[slots.FactVersion]:
    """The stated facts that list any of these claims as a conflict. Raises Conflict if there is none."""
    ids = {claim.id for claim in claims}
    stored = slots.versions(
        tx, {tx.slot(row.subject_id, row.predicate, row.is_edge, row.object_id) for row in claims}
    )
    opposed = [fact for found in stored.values() for fact in found if ids.intersection(fact.conflict_ids)]
    if not opposed:
        raise Conflict("not_in_conflict", "This claim is no longer in conflict with anything.")
    return opposed
