"""Turns the relations that a save or a document declares into claims."""

from collections.abc import Iterable
from datetime import datetime

from kith.domain.claims import Claim, Drop
from kith.domain.identity.keys import Party, make_party
from kith.errors import Invalid
from kith.schemas.documents import DocumentRelation
from kith.schemas.records import Identity
from kith.schemas.saves import Relation


def claims_of(
    relations: Iterable[Relation],
    region: str,
    valid_from: datetime | None = None,
    valid_to: datetime | None = None,
) -> tuple[list[Claim], list[Drop]]:
    """A relation that gives no bounds of its own takes those of its save."""
    claims, dropped = [], []
    for relation in relations:
        try:
            target = _party(relation.to_record_id, relation.to_identity, relation.to_entity_type, region)
            subject = None
            if isinstance(relation, DocumentRelation):
                subject = _party(relation.from_record_id, relation.from_identity, None, region)
        except Invalid as error:
            dropped.append(Drop(error.code, f"{relation.relation_type}: {error.detail}"))
            continue
        bounded = relation.valid_from or relation.valid_to
        claims.append(
            Claim(
                relation.relation_type,
                "declared",
                is_edge=True,
                subject=subject,
                target=target,
                valid_from=relation.valid_from if bounded else valid_from,
                valid_to=relation.valid_to if bounded else valid_to,
                confidence=relation.confidence,
                label=relation.label,
                stated=True,
            )
        )
    return claims, dropped


def _party(
    record_id: str | None, identity: Identity | None, record_type: str | None, region: str
) -> Party | None:
    if identity is None:
        return Party(record_type, record_id) if record_id else None
    if identity.type and record_type and identity.type != record_type:
        raise Invalid("type_not_allowed", f"The target cannot be both a {identity.type} and a {record_type}.")
    party = make_party(
        identity.kind, identity.value, identity.type or record_type, name=identity.name, region=region
    )
    if party is None:
        raise Invalid(
            "invalid_identity", f"The {identity.kind} {identity.value[:100]!r} stands for no one record."
        )
    return party
