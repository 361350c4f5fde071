"""Guesses the columns that point at other records: a record's relations, and what an activity is about."""

from functools import partial

from kith.domain.registry import COMPANY, CONTACT, DEAL, IdentityKind
from kith.errors import Invalid
from kith.imports import headers
from kith.imports.headers import ASSOCIATIONS
from kith.imports.mapping_draft import MappingDraft
from kith.schemas.imports import RelationColumn, TargetColumn

# For each type that an activity can be about, the meanings of the columns with its id and its name.
_TARGETS = {
    CONTACT: ("contact_id", "contact_person"),
    DEAL: ("deal_id", "deal_name"),
    COMPANY: ("company_id", "company_name"),
}
_TYPES_BY_TABLE = {
    **dict.fromkeys(("contacts", "leads", "people"), CONTACT),
    **dict.fromkeys(("accounts", "companies"), COMPANY),
    **dict.fromkeys(("deals", "potentials"), DEAL),
}


def guess_relations(draft: MappingDraft) -> None:
    if "relations" in draft.fixed:
        return
    links = {meaning: link for (kind, meaning), link in headers.LINKS.items() if kind == draft.type}
    mapping = draft.mapping
    columns = {mapped.name: column for column, mapped in mapping.properties.items()} | draft.column_for
    linked = {(mapped.relation_type, mapped.to_entity_type): mapped for mapped in mapping.relations}
    # Beside a company's name as somebody typed it, a CRM may write that of the company that is linked.
    spare = (column for column in draft.unmapped if column != columns.get("company_name"))
    associated = next((column for column in spare if draft.words[column] in headers.ASSOCIATED_COMPANY), None)
    for meaning, (relation, to_type, named) in (links | {"owner_id": headers.OWNER_LINK}).items():
        if relation not in draft.registry.relation_types:
            continue
        association = associated if meaning == "company_id" else None
        earlier = linked.get((relation, to_type))
        link = partial(RelationColumn, relation_type=relation, to_entity_type=to_type)
        if earlier and earlier.kind == "customKey":
            earlier.name_column = earlier.name_column or association or draft.column_for.get(named)
        elif column := draft.take(meaning):
            name_column = association or columns.get(named)
            mapping.relations.append(link(column=column, kind="customKey", name_column=name_column))
        elif association:
            mapping.relations.append(link(column=association, kind="name"))


def guess_activity(draft: MappingDraft) -> None:
    mapping = draft.mapping
    if draft.is_open("deleted"):
        mapping.deleted = draft.take("deleted")
    if draft.type in ASSOCIATIONS and not mapping.content:
        _association(draft, *ASSOCIATIONS[draft.type])
    else:
        if draft.is_open("content") and not mapping.relations:
            mapping.content = list(filter(None, map(draft.take, ("subject", "body"))))
        if "about" not in draft.fixed:
            mapping.about += _targets(draft)


def complete(draft: MappingDraft) -> None:
    """Gives each such column, guessed or given, its kind of key, its type of record and its key's name."""
    mapping = draft.mapping
    for target in mapping.about:
        _complete_about(draft, target)
    from_type = mapping.about[0].to_entity_type if mapping.about else draft.type
    for relation in mapping.relations:
        _complete_relation(draft, relation, from_type)
    for target in (*mapping.about, *mapping.relations):
        if target.kind == "customKey" and not target.key_name:
            by_prefix = draft.origin.profile.key if target.type_by_prefix else None
            target.key_name = by_prefix or draft.key_name(target.column, target.to_entity_type or draft.type)


def _complete_about(draft: MappingDraft, target: TargetColumn) -> None:
    target.kind = target.kind or _kind(draft, target)
    if not (target.to_entity_type or target.type_by_prefix):
        target.to_entity_type = _type_of(draft, target.column)
    if target.kind == "customKey" and not (target.to_entity_type or target.type_by_prefix):
        types = draft.origin.profile.types_by_prefix().items()
        target.type_by_prefix = {start: kind for start, kind in types if kind in _TARGETS}
        target.to_entity_type = None if target.type_by_prefix else CONTACT


def _complete_relation(draft: MappingDraft, mapped: RelationColumn, from_type: str | None) -> None:
    if (known := draft.registry.relation_types.get(mapped.relation_type)) is None:
        raise Invalid("invalid_mapping", f"The registry has no relation type {mapped.relation_type!r}.")
    mapped.kind = mapped.kind or _kind(draft, mapped)
    if (mapped.kind == "customKey" or len(known.to_types) == 1) and not mapped.type_by_prefix:
        usual = None if draft.is_record else _type_of(draft, mapped.column)
        mapped.to_entity_type = mapped.to_entity_type or usual or next(iter(known.to_types), from_type)
    if from_type and mapped.to_entity_type and not known.allows(from_type, mapped.to_entity_type):
        raise Invalid(
            "invalid_mapping",
            f"{mapped.relation_type} cannot lead from a {from_type} to a {mapped.to_entity_type}.",
        )


def _association(draft: MappingDraft, start: str, end: str, relation: str) -> None:
    mapping = draft.mapping
    if draft.is_open("about") and (column := draft.take(_TARGETS[start][0])):
        mapping.about = [TargetColumn(column=column, to_entity_type=start, kind="customKey")]
    if draft.is_open("relations") and (column := draft.take(_TARGETS[end][0])):
        mapping.relations = [
            RelationColumn(
                column=column,
                relation_type=relation,
                to_entity_type=end,
                kind="customKey",
                label_column=draft.take("role"),
            )
        ]


def _targets(draft: MappingDraft) -> list[TargetColumn]:
    """The person comes first. A name alone is used only where no id or email says whom a row is about."""
    people = [
        TargetColumn(column=column)
        for column in draft.columns_meaning("person_id")
        if column in draft.unmapped
    ]
    related = [
        TargetColumn(column=column)
        for column in draft.columns_meaning("related_id")[:1]
        if column in draft.unmapped
    ]
    related = [
        mapped
        for mapped in related
        if draft.origin.profile.types_by_prefix() or _type_of(draft, mapped.column)
    ]
    found = []
    for to_type, (id_meaning, name_meaning) in _TARGETS.items():
        # Beside what an activity relates to, a CRM fills in that one's company by itself.
        if not (related and to_type == COMPANY) and (column := draft.take(id_meaning)):
            found.append(TargetColumn(column=column, name_column=draft.take(name_meaning)))
        elif to_type == CONTACT and not people and (column := draft.take("contact_email")):
            found.append(TargetColumn(column=column, kind="email", name_column=draft.take(name_meaning)))
    if people or found or related or draft.mapping.about:
        return people + found + related
    names = [*(name for _, name in _TARGETS.values()), "related_name"]
    return [TargetColumn(column=column, kind="name") for column in map(draft.take, names) if column]


def _type_of(draft: MappingDraft, column: str) -> str | None:
    """The type of the records that a column of `about` points at."""
    meaning = draft.meaning(column)
    if meaning == "related_id":
        tables = (
            cell
            for column in draft.columns_meaning("related_type")
            for cell in draft.survey.columns[column].examples
        )
        types = {_TYPES_BY_TABLE.get(table.lower()) for table in tables}
        return types.pop() if len(types) == 1 else None
    if meaning in ("person_id", "contact_email"):
        return CONTACT
    return next((to_type for to_type, meanings in _TARGETS.items() if meaning in meanings), None)


def _kind(draft: MappingDraft, target: TargetColumn) -> IdentityKind:
    keyed = target.key_name or target.name_column or target.type_by_prefix
    if keyed or draft.words[target.column].endswith(("id", "ids")):
        return "customKey"
    return "email" if draft.mostly_contains(target.column, "@") else "name"
