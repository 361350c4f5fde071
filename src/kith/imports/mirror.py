"""Stores entries, so that Kith holds what their source does, in whatever order its files come."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from typing import NamedTuple

from sqlalchemy import Connection

from kith.domain.claims import ARCHIVED, Claim
from kith.domain.identity.keys import ROW_KEY, UNIQUE_KINDS, Party
from kith.domain.ids import digest
from kith.domain.registry import Registry
from kith.errors import KithError
from kith.imports import row_versions
from kith.imports.entries import Entry, RowMark, absent
from kith.imports.row_versions import RowVersion
from kith.ledger.writer import Ledger
from kith.saves.drafts import Draft, make_draft
from kith.saves.storage import StoredSave, store_all
from kith.schemas.imports import Mapping
from kith.schemas.saves import Save

_INSTANT = timedelta(microseconds=1)
# Pydantic would make a deep copy of each of these defaults, for each row.
_UNUSED: dict[str, object] = {
    "aliases": [],
    "remove_identities": [],
    "properties": {},
    "relations": [],
    "tags": [],
}


class Arrival(NamedTuple):
    """The import that entries come with."""

    import_id: str
    mapping: Mapping
    # The latest modifiedAt in its file. The file is at least that new.
    latest_change: datetime | None
    has_model: bool
    # The id and the `latest_change` of a complete file that came before it, and is newer.
    newer_complete: tuple[str, datetime] | None = None


@dataclass
class Plan:
    """The saves that an entry comes to."""

    entry: Entry
    current: RowVersion | None
    drafts: list[Draft] = field(default_factory=list)
    # The saves of a text whose date has moved back, each with that date.
    backdated: dict[str, datetime] = field(default_factory=dict)
    is_retired: bool = False
    # Whether its record is archived though the row is there, because its file is older than the archiving.
    stays_archived: bool = False
    # These are set when it is stored.
    stored: list[StoredSave] = field(default_factory=list)
    error: KithError | None = None
    is_changed: bool = False
    has_merged: bool = False

    @property
    def version_id(self) -> int:
        return self.stored[0].plan.source.id

    @property
    def digest(self) -> str:
        """Empty where the same row again might do more: a newer file brings its record back, and a dropped
        relation is tried again.
        """
        is_open = self.stays_archived or self.stored[0].plan.source.until
        return "" if is_open or self.stored[0].outcome.dropped else self.entry.digest()


def plan(
    conn: Connection,
    scope_id: int,
    entries: Sequence[Entry],
    arrival: Arrival,
    registry: Registry,
    now: datetime,
) -> list[Plan]:
    """Only imports write a source's rows, one at a time, so what is read here still holds under the lock."""
    since = {entry.external_id: min(entry.modified_at or entry.arrived_at or now, now) for entry in entries}
    versions = row_versions.load(conn, scope_id, since)
    lost = (
        row_versions.current(versions.get(one.external_id, ()))
        for one in entries
        if one.kind != "row" and not one.is_attachment
    )
    others = row_versions.on_records(
        conn, scope_id, arrival.mapping.source, {one.record_id for one in lost if one}
    )
    going = {entry.external_id for entry in entries if entry.kind != "row"}
    kept = {row.record_id for row in others if not row.is_gone and row.external_id not in going}
    plans = []
    for entry in entries:
        own = versions.get(entry.external_id, [])
        current = row_versions.current(own)
        plans.append(planned := Plan(entry, current))
        is_shared = entry.kind != "row" and current is not None and current.record_id in kept
        was_merged = any(version.mark and version.mark.kind == "merged" for version in own)
        planned.is_retired = not entry.is_attachment and (entry.kind == "merged" or was_merged or is_shared)
        try:
            planned.drafts = _drafts(planned, own, arrival, registry, now)
            planned.drafts += _gone_since(planned, arrival, registry, now)
        except KithError as error:
            planned.error = error
    return plans


def store(ledger: Ledger, plans: Sequence[Plan], arrival: Arrival) -> None:
    """It may merge records, so give it a ledger that has nothing else to store afterwards."""
    ledger.backdate({public_id: at for one in plans for public_id, at in one.backdated.items()})
    drafts = [(one, draft) for one in plans for draft in one.drafts]
    results = store_all(ledger, [draft for _, draft in drafts], arrival.has_model) if drafts else []
    ledger.apply()
    changed = ledger.changed_records()
    for (one, _), result in zip(drafts, results, strict=True):
        if isinstance(result, KithError):
            one.error = one.error or result
        else:
            one.stored.append(result)
            is_current = result.plan.source.until is None
            is_new_text = result.plan.text is result.plan.source or one.entry.kind != "row"
            is_news = result.states_more or result.ended or is_new_text or result.about.record.id in changed
            one.is_changed |= bool(result.plan.new and is_current and is_news)
    done = [one for one in plans if one.stored and not one.error]
    if moved := [draft for one in done if (draft := _moved(one, arrival, ledger.registry))]:
        store_all(ledger, moved, arrival.has_model)
        ledger.apply()
    ledger.retire_saves({one.stored[0].plan.source.public_id for one in done if one.is_retired})
    for one in done:
        if one.entry.kind == "merged" and (linked := one.stored[0].linked):
            one.has_merged = ledger.merge_from_source(
                one.version_id, one.stored[0].about.record.id, linked[0].record.id
            )


def _drafts(
    planned: Plan, versions: Sequence[RowVersion], arrival: Arrival, registry: Registry, now: datetime
) -> list[Draft]:
    entry, current = planned.entry, planned.current
    at = min(entry.modified_at, now) if entry.modified_at else entry.arrived_at
    if entry.kind == "absent" and current and arrival.latest_change:
        at = max(min(arrival.latest_change, now), current.observed_at)

    def draft(part: Entry, time: datetime | None) -> Draft:
        return _draft(part, time, planned, arrival, registry)

    if arrival.mapping.content:
        # A text is dated by when it was written, so only its mark tells which of two versions is the later.
        at = entry.written_at or (at if entry.kind == "row" or not current else current.observed_at)
        if current and _is_late(entry, current, arrival):
            return [draft(entry, min(at or now, current.observed_at - _INSTANT))]
        planned.backdated = {one.public_id: at or now for one in versions if one.observed_at > (at or now)}
        return [draft(entry, at)]
    if not (at and current):
        return [draft(entry, at)]
    later = [version for version in versions if version.observed_at > at]
    archiving = (
        current.mark if current.is_gone and current.observed_at >= at and entry.kind == "row" else None
    )
    if archiving and archiving.latest_change and arrival.latest_change:
        planned.stays_archived = arrival.latest_change < archiving.latest_change
    # A row that was only absent is back with any file that is no older. One that was deleted needs a later change.
    known_better = {name for one in later if one.mark and one.mark.modified_at for name in one.mark.fields}
    fields = entry.fields - ({ARCHIVED} if planned.stays_archived else set())
    if not later:
        return [draft(replace(entry, fields=fields), at)]
    if entry.is_attachment or planned.is_retired or not (news := fields - known_better):
        return [draft(entry, at)]
    restated = entry.only(news)
    if entry.kind == "deleted":
        restated = replace(entry, keys=[], modified_at=None)
    return [draft(entry, at), draft(restated, current.observed_at)]


def _is_late(entry: Entry, current: RowVersion, arrival: Arrival) -> bool:
    """A row that was absent has no time of its own, so its file's counts."""
    mark = current.mark
    ours, theirs = (entry.modified_at, mark and mark.modified_at)
    if mark and mark.kind == "absent":
        ours, theirs = arrival.latest_change, mark.latest_change
    return bool(ours and theirs and ours < theirs)


def _gone_since(planned: Plan, arrival: Arrival, registry: Registry, now: datetime) -> list[Draft]:
    """A row that is first seen in an old file has been deleted since, if a newer complete file lacked it."""
    entry = planned.entry
    if planned.current or entry.kind != "row" or not arrival.newer_complete:
        return []
    import_id, latest = arrival.newer_complete
    gone = absent(entry.external_id, entry.type, is_attachment=entry.is_attachment)
    gone.keys, gone.name, gone.targets = entry.keys, entry.name, entry.targets[:1]
    at = planned.drafts[0].save.timestamp if arrival.mapping.content else min(latest, now)
    return [_draft(gone, at, planned, arrival._replace(import_id=import_id, latest_change=latest), registry)]


def _moved(planned: Plan, arrival: Arrival, registry: Registry) -> Draft | None:
    """A save belongs to one record, so an attachment that is about another now leaves an empty version behind."""
    entry, current, stored = planned.entry, planned.current, planned.stored[0]
    if not (entry.is_attachment and current) or current.public_id == stored.plan.source.public_id:
        return None
    # The earlier of the two is the one to empty.
    is_late = _is_late(entry, current, arrival)
    record_id, at = (
        (stored.about.given_id, stored.plan.source.observed_at)
        if is_late
        else (current.given_record_id, max(current.observed_at, stored.plan.source.observed_at))
    )
    emptied = Entry(
        external_id=entry.external_id, kind="moved", type=entry.type, is_attachment=True, record_id=record_id
    )
    return _draft(emptied, at, Plan(emptied, None), arrival, registry)


def _draft(entry: Entry, at: datetime | None, planned: Plan, arrival: Arrival, registry: Registry) -> Draft:
    """A row may hold more than a save's fields do: several emails, and a target's name beside its id."""
    mapping, is_gone = arrival.mapping, entry.kind not in ("row", "restated")
    party, links = _subject(entry, planned)
    is_archived = is_gone and not (entry.is_attachment or planned.is_retired)
    save = Save.model_validate(
        {
            **_UNUSED,
            "record_id": party.record_id,
            "type": party.type,
            "name": party.name,
            "content": entry.text,
            "timestamp": at,
            "valid_from": entry.valid_from,
            "valid_to": entry.valid_to,
            "external_id": entry.external_id,
            "extract": mapping.extract,
            "collection_graph": not planned.is_retired,
            "smart_graph": mapping.smart_graph if entry.text else False,
            "entity_graph": mapping.entity_graph if entry.text else False,
        }
    )
    draft = make_draft(save, registry, arrival.has_model)
    draft.party = Party(draft.party.type, draft.party.record_id, draft.party.name, party.keys)
    draft.properties = entry.properties | ({ARCHIVED: True} if is_archived else {})
    draft.relations = [
        Claim(
            kind,
            "declared",
            is_edge=True,
            target=to,
            valid_from=save.valid_from,
            valid_to=save.valid_to,
            label=label,
            stated=True,
        )
        for kind, to, label in entry.relations
    ]
    draft.stated_digest = digest(entry.digest(), planned.is_retired)
    # The links belong to the version that has the text, so other targets make it another text.
    draft.text_digest = draft.text_digest and digest(draft.text_digest, repr(entry.targets))
    draft.fields = None if is_gone and entry.is_attachment else entry.fields
    draft.links = links
    draft.attachment_type = entry.type if entry.is_attachment else None
    draft.import_id, draft.import_row = arrival.import_id, entry.number
    draft.import_mark = RowMark(
        kind=entry.kind,
        type=entry.type,
        name=entry.name,
        keys=entry.keys,
        fields=sorted(entry.fields),
        modified_at=entry.modified_at,
        written_at=entry.written_at,
        latest_change=arrival.latest_change,
        is_attachment=entry.is_attachment,
        is_retired=planned.is_retired,
        has_bad_email=entry.has_bad_email,
    ).model_dump(mode="json", exclude_defaults=True)
    return draft


def _subject(entry: Entry, planned: Plan) -> tuple[Party, list[Party]]:
    """The record that an entry is saved on, and the others that it is linked to."""
    before = entry.record_id or (planned.current and planned.current.given_record_id)
    if entry.is_attachment:
        if entry.kind != "row" and before:
            return Party(record_id=before), []
        first, *others = entry.targets
        return replace(first, name=None if first.keys else first.name), others
    keys = tuple(dict.fromkeys(entry.keys))
    name = entry.name
    if entry.kind in ("deleted", "merged") or planned.is_retired:
        # What is left of a row must not take an address or a name from the record that has it now.
        keys = tuple(key for key in keys if key.kind == "customKey") or (() if before else keys)
        name = None if before else name
    # A name alone may have come to fit other records too.
    is_found = any(
        key.kind in UNIQUE_KINDS and not key.key.startswith(f"{ROW_KEY}:") for key in keys
    ) and not (entry.keeps_record or entry.record_id)
    is_own = entry.kind != "restated"
    return Party(entry.type, None if is_found and is_own else before, name, keys), entry.targets
