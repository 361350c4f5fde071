"""Ends the right `works_at` edge when a text says that somebody has left a company."""

from dataclasses import replace

from kith.domain.identity.employers import COMPANY_NAME, WORKS_AT, Employer, employer_from
from kith.domain.identity.keys import Key, Party
from kith.domain.identity.names import company_parts, forms_differ
from kith.domain.registry import COMPANY
from kith.ledger.assertion_rows import AssertionRow, party_as_json
from kith.ledger.transaction import Transaction

_EMPLOYERS = f"""
    SELECT object_id, min(given_object_id) AS given_object_id, (
            SELECT json_agg(json_build_array(kind, key, value)) FROM identities
            WHERE scope_id = :scope AND record_id = a.object_id AND removed_at IS NULL) AS keys,
        bool_or(source_id = :source AND stance = 'ended' AND via IS NULL) AS is_ended
    FROM assertions a
    WHERE scope_id = :scope AND subject_id = :person AND predicate = '{WORKS_AT}' AND object_id IS NOT NULL
    GROUP BY object_id HAVING bool_or(stance = 'holds')
"""


def is_departure(row: AssertionRow) -> bool:
    return (
        row.predicate == COMPANY_NAME
        and row.stance == "ended"
        and not row.stated
        and isinstance(row.value, str)
    )


def ended_edge(tx: Transaction, departure: AssertionRow, person_id: str) -> AssertionRow | None:
    """The end of the edge to the person's one employer of that name, unless the source already ends that edge."""
    name = departure.value
    rows = tx.fetch(_EMPLOYERS, source=departure.source_id, person=person_id)
    employers = [(row, employer_from(Key(*key) for key in row.keys or ())) for row in rows]
    named = [row for row, employer in employers if employer.is_also(Employer(frozenset([name])))]
    if not named:
        named = [row for row, employer in employers if any(_shortens(name, own) for own in employer.names)]
    if len(named) != 1 or named[0].is_ended:
        return None
    return replace(
        departure,
        predicate=WORKS_AT,
        is_edge=True,
        value=party_as_json(Party(COMPANY, name=name)),
        subject_id=person_id,
        object_id=named[0].object_id,
        given_object_id=named[0].given_object_id,
    )


def _shortens(one: str, other: str) -> bool:
    """Whether one name is the first words of the other, as Alder is of Alder Bank."""
    short, long = sorted((company_parts(one)[0], company_parts(other)[0]), key=len)
    return bool(short) and long[: len(short)] == short and not forms_differ(one, other)
