"""Completes a mapping from a file's headers and cells."""

import json
from collections import Counter
from typing import Any

from kith.domain.identity.names import share_a_word
from kith.domain.registry import COMPANY, CONTACT
from kith.errors import Invalid
from kith.imports import cell_types, headers, target_columns
from kith.imports.cells import emails_of, is_deleted, key_of, name_of
from kith.imports.headers import ASSOCIATIONS
from kith.imports.mapping_draft import MappingDraft
from kith.imports.spellings import plain, property_name
from kith.imports.survey import Survey
from kith.schemas.imports import CellType, KeyColumn, PropertyColumn

_ROLES = ("website_url", "linkedin_url", "valid_from", "valid_to", "deleted", "merged_ids")
_CELL_TYPES: dict[str, CellType] = {"number": "number", "date": "date", "boolean": "boolean"}


def complete(draft: MappingDraft) -> None:
    """Gives a role to each column that has none yet."""
    mapping = draft.mapping
    _guess_times(draft)
    if draft.is_record:
        _guess_identity(draft)
        _guess_validity(draft)
        _guess_key(draft)
        target_columns.guess_relations(draft)
    else:
        _guess_key(draft)
        target_columns.guess_activity(draft)
        if not (mapping.about and (mapping.content or mapping.relations)):
            raise refusal(draft)
    target_columns.complete(draft)
    unused = [column for column in draft.unmapped if draft.meaning(column) == "unused"]
    draft.unmapped = [column for column in draft.unmapped if column not in unused]
    mapping.ignore += unused
    if draft.is_record:
        _guess_properties(draft)


def settle(draft: MappingDraft) -> None:
    """Settles the types of cells. An activity has no properties, so its other columns are ignored."""
    mapping, declared = draft.mapping, set(draft.registry.properties.get(draft.type, {}))
    draft.warnings += cell_types.settle(mapping, draft.given, draft.survey, declared)
    if not draft.is_record:
        used = mapping.columns()
        mapping.ignore += [column for column in draft.survey.headers if column not in used]


def is_nameless(draft: MappingDraft) -> bool:
    """Whether nothing but an id would say what a row's record is."""
    mapping = draft.mapping
    site = mapping.website_url and draft.type != CONTACT
    return draft.is_record and not (
        mapping.name or mapping.email or mapping.phone or mapping.linkedin_url or site
    )


def refusal(draft: MappingDraft) -> Invalid:
    """The error for a file that is not understood. It offers a mapping that reads the rows as notes or records."""
    survey, key = draft.survey, draft.mapping.key
    if not draft.is_record:
        cause = (
            f"The rows look like those of a {draft.type}, but their text or what they are about is not found."
        )
    else:
        cause = " ".join(draft.warnings) or f"No column names the {draft.type} that a row is about."
    others = [column for column in survey.headers if not key or column != key.column]
    ids = [column for column in others if draft.words[column].endswith(("id", "ids"))]
    texts = [
        column for column in others if column not in ids and survey.columns[column].likely_type == "text"
    ]
    start: dict[str, Any] = {"key": key.column} if key else {}
    if ids and texts:
        about = {"column": ids[0], "toEntityType": CONTACT, "keyName": draft.key_name(ids[0], CONTACT)}
        start |= {"type": "note", "about": [about], "content": texts[:5]}
    else:
        start |= {"type": draft.type, "name": texts[:1]}
    return invalid_mapping(
        f"{cause} For records, give `key`, `name` or `email` in the mapping, or `headerRow`. For activities, give "
        f"`content` and `about`. A mapping to start from is {json.dumps(start, ensure_ascii=False)}.",
        survey,
        mapping=start,
    )


def invalid_mapping(detail: str, survey: Survey, **more: Any) -> Invalid:
    columns = [column.model_dump() for column in survey.sample_columns()]
    detail = f"{detail} Its columns are: {', '.join(survey.headers)[:2000]}."
    return Invalid("invalid_mapping", detail, columns=columns, **more)


def _guess_times(draft: MappingDraft) -> None:
    """A time that the source's earlier files left in doubt is tried again."""
    mapping = draft.mapping
    if draft.is_open("modified_at"):
        untyped = {column for column, mapped in mapping.properties.items() if mapped.type is None}
        found = (
            column
            for column in draft.columns_meaning("modified_at")
            if column not in draft.precedent.columns - untyped
        )
        mapping.modified_at = next(found, None)
    if not draft.is_record and draft.type not in ASSOCIATIONS and draft.is_open("timestamp"):
        columns = draft.survey.columns
        found = (
            column
            for column in draft.known
            if draft.meaning(column) == "timestamp" and column not in draft.given.ignore
            if column not in mapping.ignore or columns[column].orders or "date" in columns[column].doubts
        )
        mapping.timestamp = max(found, key=lambda column: columns[column].filled > 0, default=None)
        mapping.ignore = [column for column in mapping.ignore if column != mapping.timestamp]


def _guess_identity(draft: MappingDraft) -> None:
    mapping = draft.mapping
    if draft.is_open("name"):
        parts = [draft.column_for[part] for part in ("first_name", "last_name") if part in draft.column_for]
        if len(parts) == 2 and all(draft.survey.columns[part].filled for part in parts):
            mapping.name = parts
        else:
            mapping.name = [whole] if (whole := draft.take("name")) else parts
    for role in filter(draft.is_open, _ROLES):
        setattr(mapping, role, draft.take(role))
    _take_all(draft, "merged_into", draft.columns_meaning("merged_into"))
    if draft.type in (CONTACT, COMPANY):
        for role, form in (("email", headers.EMAIL), ("phone", headers.PHONE)):
            _take_all(
                draft, role, [column for column in draft.unmapped if form.fullmatch(draft.words[column])]
            )


def _take_all(draft: MappingDraft, role: str, found: list[str]) -> None:
    if role not in draft.fixed:
        getattr(draft.mapping, role).extend(column for column in found if column in draft.unmapped)
        draft.unmapped = [column for column in draft.unmapped if column not in found]


def _guess_validity(draft: MappingDraft) -> None:
    """A start and an end date bound a row's values where a person has rows with different starts."""
    mapping, columns = draft.mapping, {draft.words[column]: column for column in draft.unmapped}
    start, end = columns.get("startdate"), columns.get("enddate")
    guessed = draft.column_for.get("key") or next(iter(mapping.email), None)
    who = mapping.key.column if mapping.key else guessed
    if not (start and end and who) or mapping.valid_from or draft.fixed & {"valid_from", "valid_to"}:
        return
    rows = (cells for _, cells in draft.survey.records() if who in cells and start in cells)
    if any(draft.survey.disagreeing((str(cells[who]), str(cells[start])) for cells in rows)):
        mapping.valid_from, mapping.valid_to = start, end
        draft.unmapped = [column for column in draft.unmapped if column not in (start, end)]


def _guess_key(draft: MappingDraft) -> None:
    mapping = draft.mapping
    guessed = draft.column_for.pop("key", None) if draft.is_open("key") else None
    if guessed:
        mapping.key = KeyColumn(column=guessed)
    if mapping.key:
        mapping.key.name = mapping.key.name or draft.key_name(mapping.key.column, draft.type, own=True)
    if guessed and _key_repeats(draft, guessed):
        mapping.key = None
        draft.warnings.append(
            f"The column {guessed!r} repeats with different names or emails, so it is a property and no key."
        )
    elif guessed:
        draft.unmapped.remove(guessed)
    if not mapping.key and not draft.given.merged_into and not draft.given.merged_ids:
        draft.unmapped += filter(None, [*mapping.merged_into, mapping.merged_ids])
        mapping.merged_into, mapping.merged_ids = [], None


def _key_repeats(draft: MappingDraft, column: str) -> bool:
    mapping = draft.mapping
    # A vendor's ids are sure, and in a history a name or an email may change.
    sure = draft.origin.key and draft.words[column] in ("id", "recordid")
    if sure or mapping.valid_from or mapping.modified_at or not draft.is_record:
        return False
    pairs = (
        (f"{kind}:{key}", value.casefold())
        for _, cells in draft.survey.records()
        if (key := key_of(mapping, cells)) and not is_deleted(mapping, cells)
        for kind, value in enumerate([name_of(mapping, cells), *emails_of(mapping, cells)[:1]])
        if value
    )
    return any(
        draft.type == CONTACT or not all(share_a_word(first, other) for other in others)
        for _, (first, *others) in draft.survey.disagreeing(pairs)
    )


def _guess_properties(draft: MappingDraft) -> None:
    mapping, schema = draft.mapping, draft.registry.properties.get(draft.type, {})
    by_meaning = {
        column: meaning
        for meaning, column in draft.column_for.items()
        if meaning in schema or meaning in ("salutation", "currency")
    }
    declared = {plain(name): name for name in schema}
    names = Counter[Any](mapped.name for mapped in mapping.properties.values())
    if twice := [name for name, count in names.items() if count > 1]:
        raise Invalid("invalid_mapping", f"Two columns are mapped to the property {twice[0]!r}.")
    for column in sorted(draft.unmapped, key=lambda column: column not in by_meaning):
        name = by_meaning.get(column) or declared.get(draft.words[column])
        name = stem = name or property_name(draft.bare[column])
        while name in names:
            names[stem] += 1
            name = f"{stem}_{names[stem]}"
        names[name] += 1
        mapping.properties[column] = PropertyColumn(name=name)
    for mapped in mapping.properties.values():
        if mapped.name in schema:
            mapped.type = _CELL_TYPES.get(schema[mapped.name].value_type, "text")
        elif mapped.name == "currency":
            mapped.type = mapped.type or "text"
