"""A small registry, and extractor inputs for texts saved on Ines."""

from datetime import UTC, datetime

from kith.domain.identity.keys import Party, make_key
from kith.domain.registry import Property, Registry, RelationType, Rule
from kith.extraction.contract import ExtractionInput

REGISTRY = Registry(
    relation_types={
        "works_at": RelationType(from_types=["contact"], to_types=["company"]),
        "reports_to": RelationType(from_types=["contact"], to_types=["contact"]),
        "uses_vendor": RelationType(to_types=["company"]),
        "related_to": RelationType(),
    },
    properties={
        "contact": {
            "job_title": Property(),
            "company_name": Property(),
            "manager_email": Property(),
            "seats": Property(value_type="number"),
            "decision_maker": Property(value_type="boolean"),
            "stage": Property(value_type="options", options=["Trial", "Won"]),
            "interests": Property(value_type="list"),
        },
        "company": {"industry": Property()},
    },
    rules={
        "employer": Rule(
            record_type="contact",
            property="company_name",
            relation_type="works_at",
            to_entity_type="company",
            to_identity_kind="name",
        )
    },
)


def contact(email, name=None):
    return Party("contact", name=name, keys=(make_key("email", email),))


def company(domain, name=None):
    return Party("company", name=name, keys=(make_key("websiteUrl", domain),))


INES = contact("ines@larkfield.example", "Ines Okafor")


def reading(text, subject=INES, **fields):
    return ExtractionInput(text, datetime(2024, 3, 1, 9, tzinfo=UTC), REGISTRY, subject, **fields)


def values(extraction):
    return {
        claim.predicate: claim.value
        for claim in extraction.claims
        if not claim.is_edge and claim.stance == "holds"
    }


def reasons(extraction):
    return [drop.reason for drop in extraction.dropped]
