"""Where a person works, which tells people of the same name apart."""

from collections.abc import Iterable
from dataclasses import dataclass

from kith.domain.claims import ARCHIVED
from kith.domain.identity.keys import Key, domain_label, registered_domain, work_domain
from kith.domain.identity.names import forms_differ, name_fits_domain, name_key
from kith.domain.registry import COMPANY

WORKS_AT = "works_at"
DEAL_WITH = "deal_with"
COMPANY_NAME = "company_name"
COMPANY_DOMAIN = "company_domain"
# Both ends of these relations are taken to be at one company.
WORKPLACE_RELATIONS = ("reports_to", "manages", "colleague_of")
# The properties and relations that decide where somebody works. Archiving a record ends its edges.
EMPLOYMENT = (WORKS_AT, COMPANY_NAME, COMPANY_DOMAIN, *WORKPLACE_RELATIONS, ARCHIVED)


@dataclass(frozen=True, slots=True)
class Employer:
    """A company as its names and domains. It is false if neither is known."""

    names: frozenset[str] = frozenset()
    domains: frozenset[str] = frozenset()

    def __bool__(self) -> bool:
        return bool(self.names or self.domains)

    def __or__(self, other: "Employer") -> "Employer":
        return Employer(self.names | other.names, self.domains | other.domains)

    def is_also(self, other: "Employer") -> bool:
        """Whether the two are one company. Names decide where both sides have them, and otherwise domains."""
        if self.names and other.names:
            return any(
                name_key(ours, COMPANY) == name_key(theirs, COMPANY) and not forms_differ(ours, theirs)
                for ours in self.names
                for theirs in other.names
            )
        return bool(self.domains & other.domains) or any(
            name_fits_domain(name, domain_label(domain))
            for name in self.names | other.names
            for domain in (other.domains if self.names else self.domains)
        )

    def differs_from(self, other: "Employer") -> bool:
        return bool(self and other) and not self.is_also(other)

    def with_mail(self, keys: Iterable[Key]) -> "Employer":
        """Adds the domains of a person's work addresses, except those that disagree with the company's name."""
        domains = {
            domain
            for domain in mail_domains(keys)
            if not self or any(name_fits_domain(name, domain_label(domain)) for name in self.names)
        }
        return Employer(self.names, self.domains | domains)


NO_EMPLOYER = Employer()


def mail_domains(keys: Iterable[Key]) -> list[str]:
    found = (work_domain(key.key) for key in keys if key.kind == "email")
    return [registered_domain(domain) for domain in found if domain]


def employer_from(keys: Iterable[Key]) -> Employer:
    """The company that has these keys and names."""
    keys = list(keys)
    return Employer(
        frozenset(key.value for key in keys if key.kind == "name"),
        frozenset(key.key for key in keys if key.kind == "websiteUrl"),
    )
