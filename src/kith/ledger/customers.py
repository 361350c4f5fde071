"""Tells customers from sales reps. It is needed only for contacts who share an owner's name."""

from collections.abc import Iterable

from kith.domain.claims import Claim
from kith.domain.identity.employers import DEAL_WITH, Employer, employer_from, mail_domains
from kith.domain.identity.keys import Key, search_keys
from kith.domain.identity.owners import CUSTOMER_PROPERTIES, CUSTOMER_RELATIONS
from kith.domain.identity.resolution import KnownRecord
from kith.domain.registry import COMPANY
from kith.ledger.transaction import Transaction

_CUSTOMER_FACT = """
    SELECT FROM edges WHERE scope_id = :scope AND from_id = :id AND relation_type = ANY(:relations)
        AND recorded_to IS NULL AND valid_to IS NULL
    UNION ALL SELECT FROM property_values WHERE scope_id = :scope AND record_id = :id AND name = ANY(:properties)
        AND recorded_to IS NULL AND valid_to IS NULL
    LIMIT 1
"""

# A name that a domain spells starts as the domain does, but may have spaces anywhere after that.
_ACCOUNTS = f"""
    SELECT i.kind, i.key, i.value FROM unnest(CAST(:starts AS text[])) AS start, LATERAL (
        SELECT * FROM identities WHERE scope_id = :scope AND key >= start AND key < start || chr(1114111)
            AND kind IN ('name', 'websiteUrl') AND removed_at IS NULL OFFSET 0) i,
        LATERAL (SELECT * FROM records WHERE scope_id = :scope AND id = i.record_id LIMIT 1) r
    WHERE r.type = '{COMPANY}' AND (r.promoted_at IS NOT NULL OR EXISTS (
        SELECT FROM edges WHERE scope_id = :scope AND to_id = r.id AND relation_type = '{DEAL_WITH}'
            AND recorded_to IS NULL OFFSET 0))
"""


class Customers:
    def __init__(self, tx: Transaction) -> None:
        self._tx = tx
        # The keys of the companies that this transaction's deals are with.
        self._accounts: set[Key] = set()
        # The answers so far, by record and by mail domain.
        self._by_record: dict[str, bool] = {}
        self._by_domain: dict[str, bool] = {}

    def add_deals(self, claims: Iterable[Claim]) -> None:
        for claim in claims:
            if claim.predicate == DEAL_WITH and claim.target and claim.target.type in (COMPANY, None):
                self._accounts.update(search_keys(claim.target))
                self._by_domain.clear()

    def is_customer(self, record: KnownRecord) -> bool:
        return (
            bool(record.employer)
            or self._has_customer_facts(record.id)
            or self.has_account_email(record.current_keys)
        )

    def has_account_email(self, keys: Iterable[Key]) -> bool:
        """Whether one of these is an email at a company that was saved, or that a deal is with."""
        return any(map(self._is_account_domain, mail_domains(keys)))

    def _has_customer_facts(self, record_id: str) -> bool:
        if record_id not in self._by_record:
            names = {"relations": list(CUSTOMER_RELATIONS), "properties": list(CUSTOMER_PROPERTIES)}
            self._by_record[record_id] = bool(self._tx.fetch(_CUSTOMER_FACT, id=record_id, **names))
        return self._by_record[record_id]

    def _is_account_domain(self, domain: str) -> bool:
        if domain not in self._by_domain:
            starts = [domain[:2], f"{domain[0]} ", f"the {domain[0]}"]
            rows = self._tx.fetch(_ACCOUNTS, starts=starts)
            employer = Employer(domains=frozenset([domain]))
            keys = {*self._accounts, *(Key(*row) for row in rows)}
            self._by_domain[domain] = any(employer.is_also(employer_from([key])) for key in keys)
        return self._by_domain[domain]
